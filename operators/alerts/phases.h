// The life of one key of an alert. It knows only event times: no rows, no state store and no clock.
#pragma once

#include "runtime/time/clock.h"

#include <stdbool.h>

// A quiet key is remembered this long, so that a straggler is known for one, and its firing gets an id of its own.
#define LIFE_REMEMBERED (10 * MINUTE)

// A duration that does not apply is TIME_NEVER.
typedef struct {
    int64_t hold; // `for`.
    int64_t clear_hold;
    int64_t expire;
    int64_t cooldown;
    int64_t absent;
} alert_timing_t;

// These numbers are stored.
typedef enum { PHASE_QUIET, PHASE_PENDING, PHASE_FIRING } phase_t;

typedef enum { TRUTH_UNKNOWN, TRUTH_FALSE, TRUTH_TRUE } truth_t;

typedef enum { CHANGE_NONE, CHANGE_FIRED, CHANGE_RESOLVED, CHANGE_FORGOTTEN } change_t;

// Deadlines are worked out from these and the timing, so an edit to a duration applies to what is under way.
typedef struct {
    phase_t phase;
    int64_t newest;    // Of its rows.
    int64_t starts_at; // Of its current or last firing.
    int64_t ends_at;   // Of its last firing.
    int64_t ordinal;   // Tells apart firings with one `starts_at`.
    int64_t latest_start, repeat_count;

    // What durations count from. An outage moves these, and not the times above.
    int64_t heard_at;
    int64_t held_since; // `when` while pending, `clear` while firing; TIME_NEVER if it does not hold.
    int64_t resolved_at;

    // A silence has kept its current or last firing from being announced. So no cooldown follows that, and an
    // `absent` one does not expire: either would hide trouble that nobody has been told of.
    bool is_unannounced;

    // Of an `absent` alert.
    bool is_expected; // `expect` lists it.
    bool is_retired;  // It has left `expect`, so its silence is no news.
    bool has_expired; // It has sent nothing since its firing expired.
} life_t;

static inline bool life_is_muted(const life_t *self) {
    return self->is_unannounced && self->phase == PHASE_FIRING;
}

life_t life_new(void);
// The end of its cooldown, or TIME_MIN.
int64_t life_quiet_until(const life_t *self, const alert_timing_t *timing);
// TIME_NEVER if nothing will happen without a row.
int64_t life_deadline(const life_t *self, const alert_timing_t *timing);
// Acts on that deadline.
change_t life_reach(life_t *self, const alert_timing_t *timing);
// The deadline if a row at `time` must act on it first, or else TIME_NEVER.
int64_t life_deadline_before(const life_t *self, const alert_timing_t *timing, int64_t time);
change_t life_judge(life_t *self, const alert_timing_t *timing, int64_t time, truth_t when, truth_t clear);
// A row for an `absent` alert.
change_t life_hear(life_t *self, int64_t time);
// The key has left `expect`.
change_t life_retire(life_t *self, int64_t time);
void life_postpone(life_t *self, int64_t duration);
