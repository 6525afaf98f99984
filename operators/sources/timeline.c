#include "operators/sources/timeline.h"

#include "runtime/memory.h"

#include <stdlib.h>

// How soon to look again at an input that is quiet, but could not be shown to be caught up.
#define PROOF_RETRY (20 * MILLISECOND)

static bool is_slower(const track_t *left, const track_t *right) {
    return left->watermark != right->watermark ? left->watermark < right->watermark : left->ordinal < right->ordinal;
}

static void place(timeline_t *self, track_t *track, size_t slot) {
    self->heap[slot] = track;
    track->slot = slot;
}

static void sift(timeline_t *self, track_t *track) {
    size_t slot = track->slot;
    for (; slot && is_slower(track, self->heap[(slot - 1) / 2]); slot = (slot - 1) / 2)
        place(self, self->heap[(slot - 1) / 2], slot);
    for (size_t child; (child = 2 * slot + 1) < self->count; slot = child) {
        if (child + 1 < self->count && is_slower(self->heap[child + 1], self->heap[child]))
            child++;
        if (!is_slower(self->heap[child], track))
            break;
        place(self, self->heap[child], slot);
    }
    place(self, track, slot);
}

static bool can_idle(const timeline_t *self) {
    return self->rules.is_live && self->rules.has_event_time;
}

static void hold(timeline_t *self, track_t *track) {
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 4;
        self->heap = memory_resize(self->heap, self->capacity, sizeof *self->heap);
    }
    track->holds = true;
    track->slot = self->count++;
    sift(self, track);
    if (can_idle(self))
        self->review_at = time_min(self->review_at, time_add(track->heard_at, self->rules.idle));
}

static void release(timeline_t *self, track_t *track) {
    track->holds = false;
    track_t *last = self->heap[--self->count];
    if (last != track) {
        last->slot = track->slot;
        sift(self, last);
    }
}

static void advance(timeline_t *self, int64_t watermark) {
    if (watermark > self->watermark) {
        self->watermark = watermark;
        context_advance(self->ctx, watermark);
    }
}

static void notify(timeline_t *self, notice_kind_t kind, int64_t time) {
    context_notify(self->ctx, &(notice_t){.kind = kind, .time = time});
}

static void set_origin(timeline_t *self, int64_t origin) {
    self->origin = origin;
    notify(self, NOTICE_ORIGIN, origin);
}

static bool misses_time(const timeline_t *self) {
    return !self->rules.replays || !self->rules.has_event_time;
}

static void announce_outage(timeline_t *self, int64_t now) {
    if (self->deaf_since < now && self->origin != TIME_MIN && misses_time(self)) {
        context_notify(self->ctx, &(notice_t){.kind = NOTICE_OUTAGE, .time = self->deaf_since, .until = now});
        self->skipped = time_add(self->skipped, now - self->deaf_since);
    }
    self->deaf_since = self->is_disconnected ? now : TIME_NEVER;
}

void timeline_init(timeline_t *self, context_t *ctx, time_rules_t rules, unpacker_t *restored) {
    int64_t now = context_now(ctx);
    *self = (timeline_t){.ctx = ctx, .rules = rules, .started_at = now, .heard_at = now};
    self->watermark = self->newest = self->origin = TIME_MIN;
    self->review_at = self->alive_at = TIME_NEVER;
    if (restored) {
        self->watermark = unpack_integer(restored);
        self->newest = unpack_integer(restored);
        self->origin = unpack_integer(restored);
        self->skipped = unpack_integer(restored);
        self->alive_at = unpack_integer(restored);
    }
    self->fastest = self->watermark;
    self->deaf_since = self->alive_at;
}

void timeline_free(timeline_t *self) {
    free(self->heap);
}

// With no deadline downstream an outage has nothing to move, so the same bytes are written and the epoch stays empty.
void timeline_save(timeline_t *self, buffer_t *out) {
    if (misses_time(self) && (self->has_changed || context_is_awaited(self->ctx)))
        self->alive_at = time_min(self->deaf_since, context_now(self->ctx));
    self->has_changed = false;
    pack_integer(out, self->watermark);
    pack_integer(out, self->newest);
    pack_integer(out, self->origin);
    pack_integer(out, self->skipped);
    pack_integer(out, self->alive_at);
}

static void follow_wall_clock(timeline_t *self) {
    if (!self->rules.has_event_time)
        context_follow_clock(self->ctx, self->is_disconnected ? TIME_NEVER : 0);
}

void timeline_start(timeline_t *self) {
    if (self->origin == TIME_MIN && !self->rules.has_event_time)
        self->origin = self->started_at;
    // A rule that is added to an old job has not been watching since the origin, and must not blame a key for that.
    if (self->origin != TIME_MIN)
        notify(self, NOTICE_ORIGIN, time_max(self->origin, self->newest));
    if (self->watermark != TIME_MIN)
        context_advance(self->ctx, self->watermark);
    announce_outage(self, context_now(self->ctx));
    follow_wall_clock(self);
    if (!self->rules.has_event_time)
        advance(self, self->started_at);
}

// One that joins an idle source holds nothing until it speaks, or a port probe would stop the clock.
void timeline_join(timeline_t *self, track_t *track, int64_t watermark) {
    *track = (track_t){.watermark = watermark, .heard_at = context_now(self->ctx), .ordinal = self->joined++};
    if (!self->is_idle)
        hold(self, track);
}

static void stop_holding(timeline_t *self, track_t *track) {
    release(self, track);
    // A bounded input's watermark may stand for a row that is still to come, so there only rows move time.
    if (can_idle(self))
        advance(self, self->count ? self->heap[0]->watermark : self->fastest);
}

void timeline_leave(timeline_t *self, track_t *track) {
    if (track->holds)
        stop_holding(self, track);
}

void timeline_expect(timeline_t *self, track_t *track, int64_t time) {
    int64_t watermark = time_add(time, -self->rules.delay);
    if (watermark <= track->watermark)
        return;
    track->watermark = watermark;
    if (track->holds && self->count > 1)
        sift(self, track);
}

static void stop_idling(timeline_t *self) {
    self->is_idle = false;
    context_follow_clock(self->ctx, TIME_NEVER);
    notify(self, NOTICE_ACTIVE, 0);
}

// Returns the source's watermark once the record has been counted.
static inline int64_t count_record(timeline_t *self, track_t *track, const record_t *record) {
    int64_t time = self->rules.is_live ? time_min(record->time, record->arrival) : record->time;
    if (self->origin == TIME_MIN)
        set_origin(self, time);
    if (self->is_idle)
        stop_idling(self);
    track->heard_at = record->arrival;
    timeline_expect(self, track, time);
    if (!track->holds)
        hold(self, track);
    self->fastest = time_max(self->fastest, track->watermark);
    return self->heap[0]->watermark;
}

static inline int64_t hear(timeline_t *self, track_t *track, const record_t *record) {
    int64_t watermark = self->rules.has_event_time ? count_record(self, track, record) : record->time;
    self->newest = time_max(self->newest, record->time);
    self->heard_at = record->arrival;
    self->skipped = 0;
    self->has_changed = true;
    return watermark;
}

void timeline_pass(timeline_t *self, track_t *track, const record_t *record) {
    advance(self, hear(self, track, record));
}

void timeline_emit(timeline_t *self, track_t *track, const record_t *record) {
    int64_t watermark = hear(self, track, record);
    if (watermark > self->watermark)
        advance(self, watermark - 1);
    context_emit(self->ctx, record);
    advance(self, watermark);
}

int64_t timeline_now(const timeline_t *self) {
    int64_t now = context_now(self->ctx);
    return self->rules.has_event_time ? now : time_max(now, self->watermark);
}

void timeline_caught_up(timeline_t *self, track_t *track, int64_t now) {
    if (can_idle(self) && track->holds && now >= time_add(track->heard_at, self->rules.idle))
        stop_holding(self, track);
}

void timeline_set_connected(timeline_t *self, bool connected) {
    if (connected != self->is_disconnected)
        return;
    int64_t now = context_now(self->ctx);
    self->is_disconnected = !connected;
    vitals_set(context_vitals(self->ctx), VITAL_DISCONNECTED, !connected);
    if (connected) {
        announce_outage(self, now);
        self->heard_at = self->started_at = now;
    } else {
        self->deaf_since = time_min(self->deaf_since, now);
        if (self->is_idle)
            stop_idling(self);
    }
    follow_wall_clock(self);
}

static void start_idling(timeline_t *self, int64_t now) {
    while (self->count)
        stop_holding(self, self->heap[self->count - 1]);
    if (self->origin == TIME_MIN)
        set_origin(self, self->started_at);
    int64_t from = self->watermark != TIME_MIN ? self->watermark : time_add(self->origin, -self->rules.delay);
    // Deadlines were moved by the outages, and no row has come to move the watermark likewise.
    from = time_max(from, time_min(time_add(from, self->skipped), time_add(now, -self->rules.delay)));
    self->is_idle = true;
    self->idle_offset = time_add(from, -now);
    notify(self, NOTICE_IDLE, 0);
    context_follow_clock(self->ctx, self->idle_offset);
}

static void plan_review(timeline_t *self, int64_t now) {
    self->review_at = TIME_NEVER;
    for (size_t slot = 0; slot < self->count; slot++)
        self->review_at = time_min(self->review_at, time_add(self->heap[slot]->heard_at, self->rules.idle));
    if (self->review_at <= now)
        self->review_at = now + PROOF_RETRY;
}

static int64_t settle_live(timeline_t *self, int64_t now, bool is_caught_up) {
    int64_t idle_at = time_add(self->heard_at, self->rules.idle);
    if (is_caught_up && !self->is_idle && now >= idle_at)
        start_idling(self, now);
    // With nothing waiting for it the watermark stays put, where it makes no row late.
    if (is_caught_up && self->is_idle && context_is_awaited(self->ctx)) {
        advance(self, time_add(now, self->idle_offset));
        self->skipped = 0;
    }
    if (timeline_wants_proof(self, now))
        plan_review(self, now);
    if (self->is_idle)
        return TIME_NEVER;
    return time_min(self->review_at, idle_at > now ? idle_at : now + PROOF_RETRY);
}

int64_t timeline_settle(timeline_t *self, int64_t now, bool is_caught_up) {
    if (self->rules.has_event_time)
        return can_idle(self) && !self->is_disconnected ? settle_live(self, now, is_caught_up) : TIME_NEVER;
    // Windows still close while the peer is away, but alerts are first told not to count that time.
    if (self->is_disconnected && context_is_awaited(self->ctx))
        announce_outage(self, now);
    if (context_is_awaited(self->ctx))
        advance(self, now);
    return TIME_NEVER;
}
