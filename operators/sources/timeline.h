// A source's time: one watermark made from those of its inputs, idleness, and the notices that go with them. Rows are
// emitted through it, each between the two advances that it causes.
#pragma once

#include "runtime/context.h"

typedef struct {
    bool has_event_time; // Otherwise the watermark is the wall clock.
    bool is_live;
    bool replays;
    int64_t delay; // How far out of order rows may come.
    int64_t idle;
    int64_t outage_after; // Silence of this length is an outage. 0 is never.
    int64_t tick;         // In a [cluster]: its tick. Else 0.
    bool feeds_hop;
} time_rules_t;

// The time that a source has listened in vain since its last row, up to its last interruption. Each interruption asks
// for `idle` of quiet afresh, since senders need time to come back, but no listening is forgotten.
typedef struct {
    int64_t credit; // The watermark gains this when the source becomes idle.
    int64_t served; // Of that fresh wait, which further interruptions do not start again.
    int64_t length; // In this run.
} lull_t;

// What a snapshot holds that the passing of time alone would change.
typedef struct {
    int64_t reached;
    lull_t lull;
} stored_quiet_t;

// The time of one input: a file, a connection or a partition. It must not move in memory while it is joined.
typedef struct {
    int64_t watermark;
    int64_t heard_at; // Its last good row, or its joining, by the wall clock.
    int64_t joined_at;
    uint64_t ordinal; // Breaks ties: the input that joined first is the slower.
    size_t slot;      // In the heap, while it holds time back.
    bool holds;
    const char *name; // For a warning, or NULL. It is set after joining.
} track_t;

typedef struct {
    context_t *ctx;
    time_rules_t rules;

    track_t **heap; // The inputs that are not idle, with the slowest on top.
    size_t count, capacity;
    uint64_t joined;

    int64_t watermark;
    int64_t fastest; // The furthest that any input has come.
    int64_t newest;  // Event time.
    int64_t origin;  // TIME_MIN until it is known.
    int64_t started_at;
    int64_t heard_at; // Its last row, or the end of its last interruption.

    bool is_vacant; // It has said that it holds no time, having never had a row, though it is not idle.
    bool is_idle;
    int64_t idle_offset; // While idle, the watermark is the wall clock plus this.
    int64_t review_at;   // No input can have become idle before this.
    int64_t reached;     // Where earlier idleness and outages have brought time. The next idleness starts there.
    lull_t lull;
    bool is_lulled; // The next row ends idleness, silence or a lull.

    bool is_disconnected;
    bool is_silent; // For `outage_after`.
    int64_t interrupted_at;
    int64_t deaf_since; // The start of an outage that has not been announced, or TIME_NEVER.

    bool has_changed; // Since the last snapshot.
    int64_t alive_at; // The wall time in the last snapshot.
    stored_quiet_t stored;
} timeline_t;

// `restored` holds what timeline_save wrote, or is NULL.
void timeline_init(timeline_t *self, context_t *ctx, time_rules_t rules, unpacker_t *restored);
void timeline_free(timeline_t *self);
void timeline_save(timeline_t *self, buffer_t *out);
// In the first poll: tells the operators downstream where time stood.
void timeline_start(timeline_t *self);
// For a reload, which cannot change whether there is an event time.
void timeline_set_rules(timeline_t *self, time_rules_t rules);
// In the first poll after a reload: tells the operators downstream, of which some are new, where time stands.
void timeline_retell(timeline_t *self);

// `watermark` is where the input stood in an earlier run, or TIME_MIN.
void timeline_join(timeline_t *self, track_t *track, int64_t watermark);
// The input has ended. Only in `poll`.
void timeline_leave(timeline_t *self, track_t *track);
// The input's next row has been decoded and has this time, so the other inputs can catch up with it first.
void timeline_expect(timeline_t *self, track_t *track, int64_t time);

// The input that holds time back, or NULL.
static inline track_t *timeline_slowest(const timeline_t *self) {
    return self->count ? self->heap[0] : NULL;
}

// Expects a row with that time, and says whether no other input may have an earlier one.
static inline bool timeline_comes_first(timeline_t *self, track_t *track, int64_t time) {
    timeline_expect(self, track, time);
    return timeline_slowest(self) == track;
}

// `track` may be NULL where there is no event time.
void timeline_emit(timeline_t *self, track_t *track, const record_t *record);
// Moves time as the record would, without emitting it.
void timeline_pass(timeline_t *self, track_t *track, const record_t *record);
// The arrival of what is read now. It is never behind a wall-clock watermark, even if the clock is set back.
int64_t timeline_now(const timeline_t *self);

// Whether an input may be due to become idle. A connector with several then calls timeline_caught_up for each one
// in which it has just found nothing.
static inline bool timeline_wants_proof(const timeline_t *self, int64_t now) {
    return now >= self->review_at;
}

void timeline_caught_up(timeline_t *self, track_t *track, int64_t now);
// A source is connected unless it says otherwise. It may do so in `open`.
void timeline_set_connected(timeline_t *self, bool connected);
// The source was kept from reading between those times.
void timeline_stalled(timeline_t *self, int64_t since, int64_t until);
// Announces an outage, by which alert deadlines move.
void timeline_excuse(timeline_t *self, int64_t since, int64_t until);

static inline bool timeline_is_deaf(const timeline_t *self) {
    return self->is_disconnected || self->is_silent;
}

// Whether what is sent while it cannot listen is lost, or loses its time.
static inline bool timeline_misses_time(const timeline_t *self) {
    return !self->rules.replays || !self->rules.has_event_time;
}

// A wall-clock watermark may be awaited in another partition. An idle one is moved on by a hop's receiver instead.
static inline bool timeline_is_awaited(const timeline_t *self) {
    return (self->rules.feeds_hop && !self->rules.has_event_time) || context_is_awaited(self->ctx);
}

// Ends a poll that began at `now`. `is_caught_up` says that it looked at every input and found nothing. Returns when
// to be polled again.
int64_t timeline_settle(timeline_t *self, int64_t now, bool is_caught_up);
