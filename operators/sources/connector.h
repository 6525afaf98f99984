// How one type of source gets its input, and what the source operator does for it. A connector finds records; the
// operator keeps their time, counts them and makes dead letters.
//
// Bytes go through a stream (stream.h). A record that comes whole is decoded by the connector, with the source's
// `reading` and `wanted`, and given to source_admit or source_reject.
#pragma once

#include "operators/sources/source.h"
#include "operators/sources/symptoms.h"
#include "operators/sources/timeline.h"
#include "operators/sources/vigil.h"
#include "runtime/log.h"

#include <sys/queue.h>

// The hidden columns.
typedef enum {
    HIDDEN_ARRIVAL,
    HIDDEN_FILE,
    HIDDEN_PARTITION,
    HIDDEN_OFFSET,
    HIDDEN_KEY,
    HIDDEN_PEER,
    HIDDEN_TOPIC,
    HIDDEN_TIMESTAMP,
    HIDDEN_HEADERS,
    HIDDEN_TOMBSTONE,
    HIDDEN_COUNT
} hidden_t;

typedef enum { ON_ERROR_DEAD_LETTER, ON_ERROR_FAIL } on_error_t;

// What a connector makes of its keys.
typedef struct {
    bool is_live;
    bool replays;
    bool is_table;
    bool is_pushed;     // See OPERATOR_PUSHED.
    bool decodes_ahead; // It can use a crew, for a format whose lines are independent.
    bool hidden[HIDDEN_COUNT];
    const char *path;       // Optional: its extension suggests the format.
    const schema_t *schema; // Of a connector that makes rows itself, and so has no format.
    const char *event_time; // The default column of that schema, or NULL.
    const char *detail;     // For `explain`. It holds no secret.
} connector_facts_t;

typedef struct source_config {
    const source_type_t *type;
    const void *connector_config;
    connector_facts_t facts;
    source_keys_t keys;
    const reading_t *reading;  // NULL where there is no format.
    int columns[HIDDEN_COUNT]; // Where each hidden column is, or -1.
} source_config_t;

// What the row that is being emitted was decoded from, for a tap (whole.h).
typedef struct {
    const void *decoder; // NULL if it has no bytes.
    text_t record;       // With no data, it is a line of that size in a file, here:
    int descriptor;
    int64_t offset;
} origin_t;

// Something that decodes for a source, and must do so anew when a reload changes the columns or those that are read.
typedef struct fitting {
    LIST_ENTRY(fitting) link;
    void (*refit)(struct fitting *self, const source_config_t *former);
} fitting_t;

typedef struct {
    context_t *ctx;
    const char *name;
    const source_spec_t *spec;
    const source_config_t *config;
    vitals_t *vitals;
    bool *wanted; // For each column.
    timeline_t timeline;
    int64_t now; // When this poll began, which is the arrival of what it reads.
    origin_t origin;
    size_t tap_count;

    LIST_HEAD(, fitting) fittings;
    void *connector;
    int64_t wake_at;
    bool has_started, has_ended;
    bool is_replanned; // It has not been polled since a reload.
    bool is_replaying; // What it admits arrived in an earlier run, so the wall clock does not move its time.
    vigil_t vigil;
    symptoms_t symptoms;
    log_limit_t presumptions;
} source_t;

typedef struct connector {
    // Checks the keys, and opens nothing. False after reporting problems.
    bool (*define)(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems);
    // `restored` holds what `snapshot` wrote, or is NULL. Damage is reported through its `failed`.
    void *(*open)(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err);
    void (*close)(void *self);
    // Does a bounded amount of work. True only with proof that it is caught up: it looked at every input, and found
    // nothing. It watches its descriptor with context_watch, but asks for a time with source_wake_at.
    bool (*poll)(void *self);
    // Optional: called in place of `poll` when its descriptor is ready but it must yield. It admits nothing, and leaves
    // the descriptor quiet. A `poll` follows as soon as the chain can go on.
    void (*turn_away)(void *self);
    // Optional, as in operator_t.
    void (*snapshot)(void *self, buffer_t *out);
    void (*committed)(void *self);
    // Optional: a reload has kept it open. Only the type's `adjustable` keys differ from those that it was opened with.
    // The last ones that it was given are no longer valid.
    void (*adjust)(void *self, const void *config);
} connector_t;

// Why a decoded row was not admitted.
typedef struct {
    reject_reason_t reason;
    char error[256];
} refusal_t;

// Emits a row of the input `track`, with `_arrival` filled in. After a refusal the caller calls source_reject, so
// that a position is spelt out only for a bad record.
bool source_admit(source_t *self, track_t *track, value_t *row, int64_t arrival, refusal_t *refusal);
// The same for a row whose event time, if the source has any, is known to be sound.
void source_emit(source_t *self, track_t *track, value_t *row, int64_t time, int64_t arrival);
// Rows that arrived in this poll and were sifted out (runtime/chain/sifting.h) still move time, and are counted.
void source_pass_time(source_t *self, track_t *track, int64_t time);
void source_count_sifted(source_t *self, int64_t count);
// Makes a dead letter, or fails the job, as `on_error` says.
void source_reject(source_t *self, reject_reason_t reason, const char *error, const char *position, text_t raw);
// Counts and logs what the decoder has presumed not to be data, since it may be wrong.
void source_pass_over(source_t *self, decoding_t *decoding, const char *position);
// Every input has ended.
void source_end(source_t *self);

// Asks for a poll no later than that. The request lasts until the next poll.
static inline void source_wake_at(source_t *self, int64_t time) {
    self->wake_at = time_min(self->wake_at, time);
}

// Does nothing if the source lacks that column.
static inline void source_set_hidden(const source_t *self, value_t *row, hidden_t hidden, value_t value) {
    int column = self->config->columns[hidden];
    if (column >= 0)
        row[column] = value;
}

// Whether the job needs that column of a source.
bool source_wants_column(const plan_node_t *node, size_t column);
// A row of NULLs, which the caller frees.
value_t *source_new_row(const source_t *self);
// In `refit`: replaces a row with one for the new columns, which has the same hidden values.
void source_refit_row(const source_t *self, value_t **row_p, const source_config_t *former);
