// The interface of every source, operator and sink. An instance sees one record at a time, on one thread, and never
// blocks. It reaches the world through its context.
#pragma once

#include "runtime/record.h"

typedef struct context context_t;
typedef struct exhibit exhibit_t;
typedef struct plan plan_t;
typedef struct plan_node plan_node_t;

typedef enum {
    // It has no inputs, sets its own watermark, and is not polled while its chain is congested or paused.
    OPERATOR_SOURCE = 1 << 0,
    OPERATOR_SINK = 1 << 1,
    // It keeps state by the keys of its inputs, behind an exchange, and its watermark is checkpointed.
    OPERATOR_KEYED = 1 << 2,
    // Its results depend on the order of one key's rows, or on where watermarks fall among them.
    OPERATOR_MINDS_ORDER = 1 << 3,
    // Its deadlines release rows, so at the end of input they all fire. Other operators' stop at the last event time.
    OPERATOR_FLUSHES = 1 << 4,
    // It shares its actor with no other operator.
    OPERATOR_ALONE = 1 << 5,
    // It has inputs, but takes no time from them and sets its own watermark.
    OPERATOR_OWN_TIME = 1 << 6,
    // A source that never ends by itself.
    OPERATOR_LIVE = 1 << 7,
    // A source that reports on the job, and is ended once every other source has.
    OPERATOR_ATTENDANT = 1 << 8,
    // A sink whose reader is worth any wait, such as a person at a pager or a broker that is restarting. No deadline
    // applies to it unless the job is told to stop.
    OPERATOR_UNHURRIED = 1 << 9,
    // A source that has something to tell its senders while it must yield. It is then still polled when its descriptor
    // is ready, and emits nothing. The times that it asked for wait.
    OPERATOR_TURNS_AWAY = 1 << 10,
    // A source whose input was accepted before it is read. It is polled once more at a stop, however held back, and no
    // reload may remove it.
    OPERATOR_PUSHED = 1 << 11,
    // A sink that runs a program's code, which may block. It keeps the `calling` stopwatch of its vitals.
    OPERATOR_CALLS_BACK = 1 << 12,
    // It has alarms (see context_alarms). They and its deadlines may emit rows, so it is not idle while it has any.
    OPERATOR_HAS_TIMERS = 1 << 13,
    // It writes to a repartition topic, and is a sink; or reads one, and is a source. To users it is neither.
    OPERATOR_RELAYS = 1 << 14,
    // It is keyed only to have state: in a cluster it runs in whichever partition its rows are.
    OPERATOR_RUNS_ANYWHERE = 1 << 15,
    // It shares work with spare threads (runtime/crew/crew.h). A host lends them only to a plan that has such a node.
    OPERATOR_USES_CREW = 1 << 16,
    // It holds its rows until the watermark reaches them, so they leave in the order of their times.
    OPERATOR_EMITS_IN_ORDER = 1 << 17,
    // It acts on keys that have sent no row, so it must know which are its partition's.
    OPERATOR_LISTS_KEYS = 1 << 18,
    // It has no state, but a replay may give other rows.
    OPERATOR_READS_TABLE = 1 << 19,
    // A sink that lets rows wait on purpose, and sees to them as it closes, so a reload does not wait for its queue.
    OPERATOR_SPOOLS = 1 << 20,
} operator_trait_t;

// What came for a key at rest, and was kept from an operator by its guards. It may have been told some of it before.
typedef struct {
    text_t key;
    const record_t *newest; // Of all the key's rows. With none, it only says that rows of unnamed keys are gone.
    const record_t *last;   // NULL if a later row is about to come.
    bool is_final;          // It will not be told this again.
} missed_t;

// Only `name`, `open` and `close` are required, and `record` of an operator with inputs.
typedef struct {
    const char *name;
    unsigned traits;

    // Makes an instance, or returns NULL with the error set. It adds its tables and reads context_restored here,
    // and emits nothing. Its tables are loaded afterwards.
    void *(*open)(const plan_node_t *node, context_t *ctx, tocsin_error_t *err);
    // Its tables have been released by now.
    void (*close)(void *self);

    void (*record)(void *self, size_t port, const record_t *record);
    // Required of a keyed operator that has guards: see context_set_at_rest. It emits nothing, and moves no deadline
    // to an earlier time.
    void (*catch_up)(void *self, const missed_t *missed);
    // Sees ORIGIN, OUTAGE and TABLE notices, before they are passed on.
    void (*notice)(void *self, const notice_t *notice);
    // The output watermark that goes with this input watermark: behind every row that may still be emitted. It is
    // called as each watermark advances, so it is cheap. Without it the watermark passes unchanged.
    int64_t (*hold)(void *self, int64_t watermark);
    // Every input has ended, and the deadlines that were due have fired. It may still emit. A sink that has more to
    // do before the job may end calls context_set_draining.
    void (*end)(void *self);

    // Its descriptor is ready, or the time that it asked for has come. It is also called once, first of all, after
    // the whole chain has opened. It does a bounded amount of work.
    void (*poll)(void *self);
    // The chain has run out of input for now, and is about to sleep: whatever is buffered goes out.
    void (*flush)(void *self);

    // An epoch's marker has arrived on every input. It writes what it must remember beside its tables, such as a
    // position. Of a node with several instances only the first one's is stored, and each gets it back.
    void (*snapshot)(void *self, buffer_t *out);
    // The epoch of the last snapshot is durable. Only one epoch is ever under way.
    void (*committed)(void *self);

    // Optional: a reload has kept the instance, and `node` now stands where its own did, which stays valid. It emits
    // nothing, and a `poll` follows before any record.
    void (*replan)(void *self, const plan_node_t *node);

    // How to show its state as rows: see exhibit.h. Any thread may call it.
    const exhibit_t *(*exhibit)(const plan_node_t *node, arena_t *arena);
} operator_t;
