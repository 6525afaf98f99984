// Standard input for `tocsin sql`. What was read to infer the schema is held, and is what its source gives first.
//
// A pipe may never end, so its sample can be a single record. The schema of JSON is therefore followed as it passes.
// When it changes under a query that keeps no state, the source ends before the records that changed it, and the
// query is planned again and reads on.
#pragma once

#include "operators/sources/stream.h"
#include "runtime/log.h"
#include "tools/cli/sql_drift.h"
#include "tools/cli/sql_input.h"

// Zeroed but for `input`, it is ready.
typedef struct {
    sql_input_t *input;
    content_t content;
    buffer_t held;
    bool has_ended;             // Nothing follows `held`.
    stream_position_t position; // Of `held`.
    buffer_t decoder;

    bool may_replan;  // The caller sets these two.
    bool is_sated;    // Nothing downstream takes another row, so the source is to end.
    bool has_drifted; // The source ended early, and `input` has the new schema.
    drift_t drift;
    buffer_t known; // The DDL of the last schema that was adopted or warned of.
    log_limit_t warnings;
} sql_stdin_t;

// Reads until it can infer the schema and the input pauses or has had a second.
bool sql_stdin_sample_promptly(sql_stdin_t *self, tocsin_error_t *err);
// Reads until the input ends or `limit` bytes are held.
bool sql_stdin_hold(sql_stdin_t *self, size_t limit, tocsin_error_t *err);
void sql_stdin_free(sql_stdin_t *self);

// Its config is a pointer to a sql_stdin_t. Several may be open only if all the input is held.
extern const source_type_t sql_stdin_source;
