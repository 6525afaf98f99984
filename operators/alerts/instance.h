// One running alert, for the files of this folder alone.
#pragma once

#include "operators/alerts/inquiry.h"
#include "operators/alerts/recall.h"
#include "runtime/log.h"

// What is kept for one value of `by`.
typedef struct {
    life_t life;
    value_t *row; // Its latest, in a block of `row_capacity` bytes. NULL if it has sent none.
    size_t row_capacity;
    value_t *labels;    // As they were when it fired.
    bool is_folded;     // It fired over the cap, and the digest speaks for it.
    bool awaits_clock;  // A reload listed it, and it does not know yet what the time was.
    bool has_later_row; // Than `row`, which the witness may have.
} subject_t;

typedef struct {
    recall_t rows;   // Of glimpse_t.
    recall_t trails; // Of trail_t.
    int64_t credit;  // Rows that may be kept before more is earned.
    int64_t earns_at;
    int64_t pace, burst;
    int64_t passed_over;
} witness_t;

typedef struct kept_silence kept_silence_t;

struct alert {
    const plan_node_t *node;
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
    int64_t postponed;     // By all outages so far. A subject that was on disk catches up as it is loaded.
    bool may_have_expected;
    bool has_started;
    bool has_ended;
    witness_t witness;

    kept_silence_t *silences;
    int64_t silence_ends_at; // The earliest.
    int64_t muted_count;     // Firing now.
    bool is_unmuting;        // A silence has gone, and not every muted firing has been looked at since.
    state_walker_t unmuting;
    log_limit_t mute_limit;

    reference_feed_t *expected;
    int64_t origin;
    bool clock_has_moved;
};

// subject.c: a subject's row, and its stored form.

extern const type_t alert_labels_type;
// For each column of the row, what tells it from those that an edit has added, renamed or retyped.
uint32_t *subject_column_tags(const schema_t *input);
void subject_keep_row(alert_t *self, subject_t *subject, const value_t *row);
void subject_save(void *owner, const void *entry, buffer_t *out);
void subject_load(void *owner, void *entry, unpacker_t *in);
enum { MARK_FIRING, MARK_MUTED, MARK_EXPECTED };
unsigned subject_marks(const void *entry);
size_t subject_weigh(void *owner, const void *entry);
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
    bool is_overdue; // The watermark may have passed `starts_at`.
} announcement_t;

typedef struct {
    char text[17];
} alert_id_t;

// From a stored subject's fields, or a stored storm's: whether the sinks were told that it fires, and as what.
// `ends_at` is set to the latest time that it knows.
bool subject_read_announced(unpacker_t *in, announcement_t *firing, arena_t *arena);
bool storm_read_announced(unpacker_t *in, announcement_t *firing, arena_t *arena);

alert_id_t announce_id_of(text_t job, text_t name, text_t key, int64_t starts_at, int64_t ordinal);
alert_id_t announce_id(const alert_t *self, text_t key, int64_t starts_at, int64_t ordinal);
// Readies `eval` for the next two, whose results last until it is next begun. `row` may be NULL.
void announce_focus(alert_t *self, text_t key, const value_t *row, int64_t now);
value_t announce_labels(alert_t *self);
text_t announce_summary(alert_t *self);
void subject_focus(alert_t *self, const subject_t *subject, int64_t now);
// Fixes the labels of a firing, if that has not been done.
value_t subject_settle_labels(alert_t *self, subject_t *subject, int64_t now);
// The start of its summary, for a log.
text_t subject_brief(alert_t *self, const subject_t *subject, int64_t now);

void announce(alert_t *self, const announcement_t *announcement, int64_t arrival);
// Announces a subject's phase, unless it is folded or muted.
void announce_subject(alert_t *self, subject_t *subject, int64_t arrival, bool is_overdue);

extern const operator_t alert_flatten_operator;

// lifecycle.c

// Takes up restored state, once. A source in the same chain is polled first, so every way in calls this.
void alert_start(alert_t *self);
// Counts and announces a change, and schedules the next deadline. It removes a subject that is forgotten.
void alert_apply(alert_t *self, subject_t *subject, change_t change, int64_t arrival);
// Announces a firing that was muted.
void alert_unmute(alert_t *self, subject_t *subject);

// silences.c: muting.

bool silences_restore(alert_t *self, unpacker_t in, tocsin_error_t *err);
void silences_save(const alert_t *self, buffer_t *out);
void silences_free(alert_t *self);
void silences_expire(alert_t *self);
// The one that lasts longest, or NULL.
silence_t *silences_match(alert_t *self, value_t labels);
// Whether a silence has this new firing, which is then counted.
bool silences_mute(alert_t *self, subject_t *subject, int64_t arrival);
// For a muted firing that may be about to resolve: announces it first if its silence has gone.
void silences_review(alert_t *self, const subject_t *subject);
// At the start: has the restored muted firings looked at again.
void silences_resume(alert_t *self);
// Announces some of what is no longer muted, and says when to call again.
int64_t silences_poll(alert_t *self);
void silences_end(alert_t *self);

// witness.c: what is remembered for `tocsin why`.

typedef struct {
    int64_t time;
    int64_t passed_over; // The witness's count when this was kept.
    value_t row[];
} glimpse_t;

typedef struct {
    int64_t starts_at, ordinal;
    bool exists, has_resolved;
} sent_t;

typedef struct {
    transition_t transitions[ALERT_TRANSITIONS];
    size_t count;
    bool has_fired; // Or resolved, since this trail began. Only then does `sent` tell.
    sent_t sent;    // The last firing that was announced.
} trail_t;

void witness_open(alert_t *self);
void witness_close(alert_t *self);
void witness_earn(witness_t *self, int64_t now);
void witness_keep_row(alert_t *self, text_t key, const value_t *row, int64_t time);
void witness_transition(alert_t *self, const subject_t *subject, transition_t transition);

// Whether there is time to keep one more row. If not, it counts as passed over.
static inline bool witness_has_time(witness_t *self, int64_t now) {
    if (self->credit == 0 && now >= self->earns_at)
        witness_earn(self, now);
    bool has_time = self->credit > 0;
    self->credit -= has_time;
    self->passed_over += !has_time;
    return has_time;
}

// storm.c: the cap on firings.

state_table_t *storm_table(alert_t *self);
// Whether this firing, announced at that time, would be over the cap.
bool storm_folds(alert_t *self, const subject_t *subject, int64_t time);
void storm_unfold(alert_t *self, int64_t time);
// Announces what has been folded so far, as at the end of input.
void storm_flush(alert_t *self);
// Resolves a digest that was stored under a cap which is gone.
void storm_disband(alert_t *self);

// sightings.c: the newest times of keys that have no subject.

state_table_t *sightings_table(alert_t *self);
void sightings_resume(alert_t *self);
// False if there is no room for the key.
bool sightings_note(alert_t *self, text_t key, int64_t time);
// Its time, or TIME_MIN.
int64_t sightings_read(alert_t *self, text_t key);
// The same, and forgets the key.
int64_t sightings_take(alert_t *self, text_t key);

// expect.c: the keys that should exist.

// Makes the subjects agree with the table. New ones count from `since`, or with TIME_NEVER from the next watermark.
void expect_reconcile(alert_t *self, int64_t since);
// Has the expected keys that were never seen count from `origin`, if that is earlier.
void expect_backdate(alert_t *self, int64_t origin);
void expect_start_clocks(alert_t *self);
