// Warns of the mistakes that leave a job running and detecting nothing: a wrong zone, an input that holds time back,
// most rows late, most undecodable, a column that never comes. But for the first rows it looks between polls, so a good
// row costs nothing.
#pragma once

#include "operators/sources/timeline.h"

typedef enum { SYMPTOM_OFFSET, SYMPTOM_STRAGGLER, SYMPTOM_LATE, SYMPTOM_UNDECODED, SYMPTOM_COUNT } symptom_t;

// A node that the source feeds, and its counters when it was last judged.
typedef struct {
    const char *name;
    int64_t in, late;
} fed_node_t;

typedef struct {
    const timeline_t *timeline;
    const char *name;
    fed_node_t *consumers;
    size_t consumer_count;
    int64_t warned_at[SYMPTOM_COUNT];

    // The period that is being watched.
    int64_t records_before, judge_at;
    int64_t undecoded, ahead;
    int64_t offset; // That the newest stamps have from the clock.
    bool has_offset, is_steady;
    int64_t offset_ahead; // That `ahead` refused stamps in a row have had.
    int64_t newest;
    int64_t straggle; // How far the slowest input was behind the fastest, when it was last judged.

    const schema_t *schema;
    size_t *unseen; // The columns that have been NULL in every row so far.
    size_t unseen_count, rows_seen;
} symptoms_t;

void symptoms_init(symptoms_t *self, const timeline_t *timeline, const plan_node_t *node);
void symptoms_free(symptoms_t *self);
// Has it look for a value of each wanted column, in the rows that are noted while `unseen_count` is not 0.
void symptoms_await_columns(symptoms_t *self, const schema_t *schema, const bool *wanted);
void symptoms_note_row(symptoms_t *self, const value_t *row);
// A record could not be used, for any reason but this one:
void symptoms_note_undecoded(symptoms_t *self);
// its stamp was that far ahead of the clock.
void symptoms_note_future(symptoms_t *self, int64_t lead);
// After a poll, which may be the last. Returns when to be polled again.
int64_t symptoms_review(symptoms_t *self, int64_t now, bool has_ended);
