#include "operators/alerts/phases.h"

life_t life_new(void) {
    return (life_t){.newest = TIME_MIN,
                    .starts_at = TIME_MIN,
                    .ends_at = TIME_MIN,
                    .latest_start = TIME_MIN,
                    .heard_at = TIME_MIN,
                    .held_since = TIME_NEVER,
                    .resolved_at = TIME_MIN};
}

static change_t fire(life_t *self, int64_t time) {
    self->phase = PHASE_FIRING;
    self->starts_at = time;
    self->ordinal = time > self->latest_start ? 0 : ++self->repeat_count;
    self->latest_start = time_max(self->latest_start, time);
    self->heard_at = time_max(self->heard_at, time);
    self->held_since = TIME_NEVER;
    return CHANGE_FIRED;
}

static change_t resolve(life_t *self, int64_t time) {
    self->phase = PHASE_QUIET;
    self->ends_at = self->resolved_at = time_max(time, self->starts_at);
    self->held_since = TIME_NEVER;
    return CHANGE_RESOLVED;
}

static bool watches_silence(const alert_timing_t *timing) {
    return timing->absent != TIME_NEVER;
}

int64_t life_quiet_until(const life_t *self, const alert_timing_t *timing) {
    return timing->cooldown && !self->is_unannounced ? time_add(self->resolved_at, timing->cooldown) : TIME_MIN;
}

static int64_t quiet_deadline(const life_t *self, const alert_timing_t *timing) {
    if (!watches_silence(timing))
        return time_max(time_add(self->resolved_at, time_max(timing->cooldown, LIFE_REMEMBERED)), self->heard_at);
    if (self->has_expired && self->is_expected)
        return TIME_NEVER;
    return time_max(time_add(time_add(self->heard_at, timing->absent), timing->hold), life_quiet_until(self, timing));
}

int64_t life_deadline(const life_t *self, const alert_timing_t *timing) {
    if (self->phase == PHASE_QUIET)
        return quiet_deadline(self, timing);
    if (self->phase == PHASE_PENDING)
        return time_add(self->held_since, timing->hold);
    if (self->is_unannounced && watches_silence(timing))
        return TIME_NEVER;
    return time_min(time_add(self->held_since, timing->clear_hold), time_add(self->heard_at, timing->expire));
}

change_t life_reach(life_t *self, const alert_timing_t *timing) {
    int64_t deadline = life_deadline(self, timing);
    if (self->phase == PHASE_FIRING) {
        self->has_expired = watches_silence(timing);
        return resolve(self, deadline);
    }
    if (self->phase == PHASE_PENDING || (watches_silence(timing) && !self->is_retired && !self->has_expired))
        return fire(self, deadline);
    return CHANGE_FORGOTTEN;
}

int64_t life_deadline_before(const life_t *self, const alert_timing_t *timing, int64_t time) {
    int64_t deadline = self->phase == PHASE_QUIET ? TIME_NEVER : life_deadline(self, timing);
    return deadline < time ? deadline : TIME_NEVER;
}

// Whether the row is the key's newest.
static bool note_row(life_t *self, int64_t time) {
    if (time < self->newest)
        return false;
    // A row from before an outage does not take back the time that was excused.
    bool is_first = self->newest == TIME_MIN && self->phase == PHASE_QUIET;
    self->heard_at = is_first ? time : time_max(time, self->heard_at);
    self->newest = time;
    return true;
}

static change_t judge_firing(life_t *self, const alert_timing_t *timing, int64_t time, truth_t clear) {
    if (clear == TRUTH_FALSE)
        self->held_since = TIME_NEVER;
    if (clear != TRUTH_TRUE)
        return CHANGE_NONE;
    if (timing->clear_hold == 0)
        return resolve(self, time);
    if (self->held_since == TIME_NEVER)
        self->held_since = time;
    return CHANGE_NONE;
}

change_t life_judge(life_t *self, const alert_timing_t *timing, int64_t time, truth_t when, truth_t clear) {
    bool is_newest = note_row(self, time);
    if (self->phase == PHASE_FIRING)
        return is_newest ? judge_firing(self, timing, time, clear) : CHANGE_NONE;
    if (self->phase == PHASE_PENDING && when == TRUTH_FALSE && is_newest) {
        self->phase = PHASE_QUIET;
        self->held_since = TIME_NEVER;
    } else if (self->phase == PHASE_QUIET && when == TRUTH_TRUE && time >= life_quiet_until(self, timing)) {
        if (timing->hold == 0)
            return fire(self, time);
        self->phase = PHASE_PENDING;
        self->held_since = time;
    }
    return CHANGE_NONE;
}

change_t life_hear(life_t *self, int64_t time) {
    if (!note_row(self, time))
        return CHANGE_NONE;
    self->has_expired = false;
    return self->phase == PHASE_FIRING ? resolve(self, time) : CHANGE_NONE;
}

change_t life_retire(life_t *self, int64_t time) {
    self->is_expected = false;
    self->is_retired = true;
    return self->phase == PHASE_FIRING ? resolve(self, time) : CHANGE_NONE;
}

void life_postpone(life_t *self, int64_t duration) {
    self->heard_at = time_add(self->heard_at, duration);
    self->held_since = time_add(self->held_since, duration);
    self->resolved_at = time_add(self->resolved_at, duration);
}
