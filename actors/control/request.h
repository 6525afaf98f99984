// How a command is served. A request has a name and a MessagePack argument list. Its answer is any number of items,
// each of bytes that only the two ends understand, and then success or an error.
//
// A handler runs on the control actor, and never blocks. It may answer at once with request_send, and may start visits
// and orders. The request ends when the handler has returned and those are over, or when the client or the job goes.
#pragma once

#include "actors/control/stats.h"
#include "runtime/chain.h"
#include "runtime/pack.h"

typedef struct request request_t;

// A table ends with a zeroed entry. The built-in one is in builtin.c, and job_options_t adds another, whose handlers
// may include what actors/ cannot: the program's is in tools/lib/requests.c.
typedef struct request_kind {
    const char *name;
    // The arguments are untrusted, and last as long as the request. If `arguments->failed` is set when it returns, the
    // request fails as malformed and no visit or order starts.
    void (*handle)(request_t *request, unpacker_t *arguments);
} request_kind_t;

// On the control actor

// Freed, with what arena_defer was given, once the request has ended and every visit has left.
arena_t *request_arena(request_t *self);
const plan_t *request_plan(const request_t *self);
stats_t *request_take_stats(request_t *self);
// Whether a checkpoint stores anything.
bool request_is_durable(const request_t *self);
// The `request_owner` of job_options_t. In the program it is the job's `const topology_t *`.
const void *request_owner(const request_t *self);
void *request_desk(const request_t *self);
// The operator whose rows are that user's node's output, or its sink. Case is ignored. If there is none it fails the
// request, with the nearest name, and returns NULL.
const plan_node_t *request_find_node(request_t *self, text_t name);

// The jobs that it acts on: the only one, or those of the partitions that a member had when the request came. They are
// lent until the handler or `next` returns.
size_t request_job_count(const request_t *self);
const job_t *request_job(const request_t *self, size_t index);
// A partition that goes is no longer among them. It fails a request that is still visiting it, unless that has called
// this.
void request_outlive_partitions(request_t *self);
// The same, and partitions that come are added, and get the visits that the others got. `changed` is called after
// either. On a member the request then lasts until its client goes.
void request_follow_partitions(request_t *self, void (*changed)(request_t *request, void *shared), void *shared);
// From now on it acts on that job alone.
void request_narrow(request_t *self, size_t index);
// How many partitions the whole job has: 0 if it is not a [cluster] job, or that is not known yet.
size_t request_partitions_in_all(request_t *self);

// Adds an item to the answer. It is never refused, so a long answer comes from a visit.
void request_send(request_t *self, text_t item);
// As for a visit.
bool request_has_room(const request_t *self);
void request_count_missed(request_t *self, int64_t count);
// Ends the request, after the items so far. The first failure wins. Returns false.
PRINTF_LIKE(3) bool request_fail(request_t *self, tocsin_code_t code, const char *format, ...);
// Calls `next` once the visits and orders so far are over, unless the request has failed. It may do all that a handler
// may.
void request_then(request_t *self, void (*next)(request_t *request, void *shared), void *shared);
// The same, and no sooner than after `delay`.
void request_after(request_t *self, int64_t delay, void (*next)(request_t *request, void *shared), void *shared);

// A reload ends each request that is under way, and tells its client so, unless it has called this. It then goes on
// with the new plan, so it may keep no pointer into the job or the plan, and makes no visits.
void request_outlive_plan(request_t *self);

typedef enum { ORDER_PAUSE, ORDER_RESUME, ORDER_CHECKPOINT, ORDER_STOP, ORDER_KINDS } order_t;

// Gives the supervisor an order, which is over when it has taken effect: for a checkpoint, when one that began after
// this call is durable. With no checkpoint folder that one is over at once. A request has one order at a time.
void request_order(request_t *self, order_t order);

// Visits: work on the actor of an operator's instance, between records, even while that actor is blocked or paused.

typedef struct {
    void *shared; // As given to request_visit. Instances run side by side, so they only read it.
    void *own;    // `own_size` zeroed bytes for this instance.
    const plan_node_t *node;
    context_t *context;
    void *instance; // What the operator's `open` returned.
    arena_t arena;  // This instance's alone, and freed with the request's.
} visit_t;

typedef enum {
    VISIT_DONE,
    VISIT_MORE, // Step again, once the answer has room. Records may pass in between.
    VISIT_STAY, // No more steps, but it stays until visit_finish or the end of the request: for a listener.
} visit_status_t;

typedef struct {
    size_t own_size;
    // On the instance's actor. One slice: about a millisecond at most, and no more once visit_has_room is false.
    visit_status_t (*step)(visit_t *visit);
    // Optional, on the instance's actor while its operator is open. It follows the last step however the visit ends.
    void (*leave)(visit_t *visit);
    // Optional, on the control actor after `leave`, unless the request has failed: to gather what is in `own`.
    void (*collect)(request_t *request, visit_t *visit);
} visitor_t;

// Visits each instance of an operator, in each job. It may be called for several. `visitor` outlives the request.
// Returns the number of instances.
size_t request_visit(request_t *self, const plan_node_t *node, const visitor_t *visitor, void *shared);

// On the instance's actor

// False while 256 KiB of the answer are waiting for the client.
bool visit_has_room(const visit_t *self);
// The same for a listener, which cannot wait for room and so is allowed 1 MiB.
bool visit_can_hear(const visit_t *self);
// Adds an item to the answer, room or not. One instance's items keep their order.
void visit_send(visit_t *self, text_t item);
// Counts rows that a listener had no room for. The client learns the total from client_missed.
void visit_count_missed(visit_t *self, int64_t count);
// Gives `record` each row that the instance emits, or each of its dead letters, until the visit ends. Only in `step`,
// and not while it listens.
void visit_listen(visit_t *self, bool rejects, void (*record)(visit_t *visit, const record_t *record));
// Straight after visit_listen for rows: the instance may leave out those that fail this outlet_condition_t.
void visit_narrow(visit_t *self, const struct expr *(*condition)(visit_t *visit, arena_t *arena));
// A listener hears no more rows, and costs nothing until it steps again once the answer has room.
void visit_doze(visit_t *self);
// Ends a visit that stays, at the end of this turn. It hears no more rows.
void visit_finish(visit_t *self);
// As request_fail.
PRINTF_LIKE(3) void visit_fail(visit_t *self, tocsin_code_t code, const char *format, ...);
