// What commands may ask of a running alert. These functions run on its actor, and change no key.
#pragma once

#include "operators/alerts/silences.h"

enum { ALERT_TRANSITIONS = 8 };

typedef enum {
    TRANSITION_PENDING,
    TRANSITION_CANCELLED,
    TRANSITION_FIRED,
    TRANSITION_MUTED,
    TRANSITION_FOLDED,
    TRANSITION_UNMUTED,
    TRANSITION_RESOLVED,
    TRANSITION_EXPIRED,
    TRANSITION_RETIRED,
    TRANSITION_KINDS,
} transition_kind_t;

typedef struct {
    transition_kind_t kind;
    int64_t time; // In event time.
    int64_t at;   // By the wall clock.
} transition_t;

// A key that is pending or firing. It borrows from the alert until the visitor returns.
typedef struct {
    phase_t phase;
    int64_t since;
    int64_t deadline;
    text_t key;
    bool is_muted;
    bool is_folded;
} standing_t;

typedef struct {
    alert_t *alert;
    void (*visit)(void *self, const standing_t *standing);
    void *self;
    state_walker_t walker;
    const void *entry; // Being visited.
    bool is_focused;   // On that entry.
} census_t;

// Visits keys for about half a millisecond. False after the last.
bool census_work(census_t *self);
void census_free(census_t *self);
// From within a visit. Each is lent until it returns, and costs several times as much as the visit. The id is empty
// while pending. The silence is the one that has the key, or would if it fired now, or NULL.
value_t census_labels(census_t *self);
const silence_t *census_silence(census_t *self, value_t labels);
text_t census_summary(census_t *self);
text_t census_id(census_t *self);

// All that is known of one key.
typedef struct {
    bool is_known; // Something below is about it.
    life_t life;   // As new if it has no state, but for `newest`.
    bool has_state;
    bool is_folded;
    int64_t deadline; // TIME_NEVER if it has none, or is only to be forgotten.
    int64_t watermark;
    bool follows_clock;
    const silence_t *silence; // As census_silence gives it.

    const value_t *row; // Its last, or NULL.
    int64_t row_time;   // TIME_MIN if that is not known.
    bool may_lack_rows; // Rows have been passed over or forgotten, and a later one may have been among them.

    transition_t transitions[ALERT_TRANSITIONS]; // Oldest first.
    size_t transition_count;
    text_t sent_id; // Of its last firing that was announced, or empty.
    bool sent_has_resolved;
} dossier_t;

// False if the key belongs to another instance. What it points to is in the arena.
bool alert_examine(alert_t *self, text_t key, arena_t *arena, dossier_t *dossier);
