// One running alert, for the files of this folder alone.
#pragma once

#include "operators/alerts/alert.h"

// What is kept for one value of `by`.
typedef struct {
    life_t life;
    value_t *row; // Its latest, in a block of `row_capacity` bytes. NULL if it has sent none.
    size_t row_capacity;
    value_t *labels;   // As they were when it fired.
    bool is_folded;    // It fired over the cap, and the digest speaks for it.
    bool awaits_clock; // A reload listed it, and it does not know yet what the time was.
} subject_t;

typedef struct {
    const alert_spec_t *spec;
    const char *name;
    const schema_t *input;
    uint32_t *column_tags;
    context_t *ctx;
    state_table_t *subjects;
    state_table_t *storms;
    state_table_t *sightings;
    uint32_t sighting_counts[KEY_GROUPS];
    eval_t eval;
    buffer_t key;
    int64_t excused_until; // The end of the last outage.
    bool has_started;

    reference_feed_t *expected;
    int64_t origin;
    bool clock_has_moved;
} alert_t;

// subject.c: a subject's row, and its stored form.

extern const type_t alert_labels_type;
// For each column of the row, what tells it from those that an edit has added, renamed or retyped.
uint32_t *subject_column_tags(const schema_t *input);
void subject_keep_row(alert_t *self, subject_t *subject, const value_t *row);
void subject_save(void *owner, const void *entry, buffer_t *out);
void subject_load(void *owner, void *entry, unpacker_t *in);
void subject_release(void *owner, void *entry);

// announce.c: the rows that an alert emits.

typedef struct {
    text_t key;
    int64_t starts_at;
    int64_t ends_at; // TIME_NEVER while it fires.
    int64_t ordinal;
    text_t summary;
    value_t labels;
    value_t row;
} announcement_t;

void announce(alert_t *self, const announcement_t *announcement, int64_t arrival);
// Announces a subject's phase, unless it is folded. A firing settles its labels.
void announce_subject(alert_t *self, subject_t *subject, int64_t arrival);

extern const operator_t alert_operator, alert_flatten_operator;

// lifecycle.c

// Takes up restored state, once. A source in the same chain is polled first, so every way in calls this.
void alert_start(alert_t *self);
// Counts and announces a change, and schedules the next deadline. It removes a subject that is forgotten.
void alert_apply(alert_t *self, subject_t *subject, change_t change, int64_t arrival);

// storm.c: the cap on firings.

state_table_t *storm_table(alert_t *self);
// Whether this firing is over the cap.
bool storm_folds(alert_t *self, const subject_t *subject);
void storm_unfold(alert_t *self, int64_t time);
// Announces what has been folded so far, as at the end of input.
void storm_flush(alert_t *self);
// Resolves a digest that was stored under a cap which is gone.
void storm_disband(alert_t *self);

// sightings.c: the newest times of keys that have no subject.

state_table_t *sightings_table(alert_t *self);
void sightings_resume(alert_t *self);
void sightings_note(alert_t *self, text_t key, int64_t time);
// Forgets the key, and returns its time or TIME_MIN.
int64_t sightings_take(alert_t *self, text_t key);

// expect.c: the keys that should exist.

// Makes the subjects agree with the table. New ones count from `since`, or with TIME_NEVER from the next watermark.
void expect_reconcile(alert_t *self, int64_t since);
void expect_start_clocks(alert_t *self);
