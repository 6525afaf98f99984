// A test's input to one source or table. Time, idleness, outages and dead letters are the real source operator's.
#pragma once

#include "config/tests/stand_in.h"

typedef struct {
    const node_t *node;
    source_spec_t *spec;                // As planned.
    const source_config_t *real;        // As the topology has it.
    const reading_t *rows;              // JSON with its columns, for the rows that a test writes in TOML.
    const char *path;                   // Of a table: the file that takes the test's versions.
    struct feed_connection *connection; // Of a source, while the job runs.
    buffer_t learnt;                    // What its decoder knew, such as a header, when the job last stopped.
    bool is_disconnected;
} feed_t;

// These return NULL after errors. With no `folder` for its versions, a table can be checked but not replaced.
feed_t *feed_define_source(node_t *node);
feed_t *feed_define_table(node_t *node, const char *folder);
// Between tests: forgets what the last one did.
void feed_reset(feed_t *self);

// The event time of the first record, if it has one.
bool feed_peek_time(const feed_t *self, text_t bytes, bool is_row, int64_t now, int64_t *time_p);
// Gives a source one row as JSON, or else bytes in its format. A record that is dated ahead of the clock waits for its
// time, unless it `is_pinned`.
bool feed_offer(feed_t *self, text_t bytes, bool is_row, bool is_pinned, tocsin_error_t *err);
// Whether some of that has not been taken yet.
bool feed_is_busy(const feed_t *self);
// Has a source polled in the next turn, in which it notices `is_disconnected`.
void feed_wake(feed_t *self);
void feed_end(feed_t *self);

// Replaces a table's contents with JSON lines of rows, or else bytes in its format.
bool feed_replace(feed_t *self, text_t bytes, bool are_rows, tocsin_error_t *err);
