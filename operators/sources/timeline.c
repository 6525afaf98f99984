#include "operators/sources/timeline.h"

#include "runtime/memory.h"

#include <stdlib.h>

// How soon to look again at an input that is quiet, but could not be shown to be caught up.
#define PROOF_RETRY (20 * MILLISECOND)
// How long one partition of a cluster waits for its first row before it lets the others go on, if `idle` is longer.
#define VACANT_AFTER (3 * SECOND)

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

// Where time stands, though the watermark may not have been moved there.
static int64_t standing(const timeline_t *self) {
    int64_t watermark = self->watermark != TIME_MIN ? self->watermark : time_add(self->origin, -self->rules.delay);
    return time_max(watermark, self->reached);
}

static void tell_of_outage(timeline_t *self, int64_t since, int64_t until) {
    if (since < until && self->origin != TIME_MIN)
        context_notify(self->ctx, &(notice_t){.kind = NOTICE_OUTAGE, .time = since, .until = until});
}

// Deadlines move by the outage, so time must too, even if no row comes to say so.
void timeline_excuse(timeline_t *self, int64_t since, int64_t until) {
    tell_of_outage(self, since, until);
    if (since < until && can_idle(self))
        self->reached = time_min(time_add(standing(self), until - since), time_add(until, -self->rules.delay));
}

static void announce_outage(timeline_t *self, int64_t now) {
    timeline_excuse(self, self->deaf_since, now);
    self->deaf_since = self->is_silent || (self->is_disconnected && timeline_misses_time(self)) ? now : TIME_NEVER;
}

// With nothing waiting for it, idleness leaves time where it makes no row late.
static int64_t reached_by(const timeline_t *self, int64_t time) {
    bool has_moved = self->is_idle && context_is_awaited(self->ctx);
    return has_moved ? time_max(self->reached, time_add(time, self->idle_offset)) : self->reached;
}

// The lull as an interruption at that time would leave it.
static lull_t lull_by(const timeline_t *self, int64_t time) {
    lull_t lull = self->lull;
    int64_t spell = timeline_is_deaf(self) ? 0 : time_max(time - self->heard_at, 0);
    lull.length = time_add(lull.length, spell);
    if (self->is_idle)
        lull.credit = self->rules.idle;
    else if (lull.credit == 0)
        lull.credit = time_min(spell, self->rules.idle);
    else
        lull.served = time_min(time_add(lull.served, spell), self->rules.idle);
    return lull;
}

void timeline_set_rules(timeline_t *self, time_rules_t rules) {
    if (!rules.outage_after || !rules.is_live)
        rules.outage_after = TIME_NEVER;
    self->rules = rules;
    if (can_idle(self) && self->count)
        self->review_at = TIME_MIN;
}

void timeline_init(timeline_t *self, context_t *ctx, time_rules_t rules, unpacker_t *restored) {
    int64_t now = context_now(ctx);
    *self = (timeline_t){.ctx = ctx, .started_at = now, .heard_at = now, .is_lulled = true};
    timeline_set_rules(self, rules);
    self->watermark = self->newest = self->origin = self->stored.reached = TIME_MIN;
    self->review_at = self->alive_at = TIME_NEVER;
    if (restored) {
        self->watermark = unpack_integer(restored);
        self->newest = unpack_integer(restored);
        self->origin = unpack_integer(restored);
        self->alive_at = unpack_integer(restored);
        self->stored.reached = unpack_integer(restored);
        self->stored.lull.credit = time_max(unpack_integer(restored), 0);
        self->stored.lull.served = time_max(unpack_integer(restored), 0);
    }
    self->fastest = self->watermark;
    self->deaf_since = self->alive_at;
    self->reached = self->stored.reached;
    self->lull = self->stored.lull;
}

void timeline_free(timeline_t *self) {
    free(self->heap);
}

// With no deadline downstream the passing of time moves nothing, so the same bytes are written and the epoch stays
// empty. Keys that are expected have no deadline until there is an origin.
void timeline_save(timeline_t *self, buffer_t *out) {
    int64_t listened_until = time_min(context_stall(self->ctx).since, context_now(self->ctx));
    bool matters = self->has_changed || timeline_is_awaited(self);
    if (matters)
        self->alive_at = time_min(self->deaf_since, timeline_misses_time(self) ? listened_until : TIME_NEVER);
    if (can_idle(self) && self->rules.idle != TIME_NEVER && (matters || self->origin == TIME_MIN))
        self->stored = (stored_quiet_t){reached_by(self, listened_until), lull_by(self, listened_until)};
    self->has_changed = false;
    pack_integer(out, self->watermark);
    pack_integer(out, self->newest);
    pack_integer(out, self->origin);
    pack_integer(out, self->alive_at);
    pack_integer(out, self->stored.reached);
    pack_integer(out, self->stored.lull.credit);
    pack_integer(out, self->stored.lull.served);
}

static void follow_wall_clock(timeline_t *self) {
    if (!self->rules.has_event_time)
        context_follow_clock(self->ctx, self->is_disconnected ? TIME_NEVER : 0);
}

// A partition of a cluster may have been quiet for days, or begin to listen long before another. So it offers what it
// knows, and a hop's receiver chooses as one process would have.
static void offer_origin(timeline_t *self) {
    bool has_place = self->rules.has_event_time && self->newest != TIME_MIN;
    context_notify(self->ctx, &(notice_t){.kind = NOTICE_ORIGIN,
                                          .time = has_place ? self->newest : self->started_at,
                                          .until = has_place || !self->rules.has_event_time ? ORIGIN_RESUMED : 0});
}

void timeline_start(timeline_t *self) {
    if (self->origin == TIME_MIN && !self->rules.has_event_time)
        self->origin = self->started_at;
    // A rule that is added to an old job has not been watching since the origin, and must not blame a key for that.
    if (self->origin != TIME_MIN && self->rules.tick)
        offer_origin(self);
    else if (self->origin != TIME_MIN)
        notify(self, NOTICE_ORIGIN, time_max(self->origin, self->newest));
    if (self->watermark != TIME_MIN)
        context_advance(self->ctx, self->watermark);
    announce_outage(self, context_now(self->ctx));
    follow_wall_clock(self);
    if (!self->rules.has_event_time)
        advance(self, self->started_at);
}

// A watermark that nothing waits for may be hours old, and a key that is newly expected must count from now. An outage
// that is yet to be announced will move it there.
static int64_t present(const timeline_t *self) {
    source_stall_t stall = context_stall(self->ctx);
    int64_t now = time_min(stall.was_pause ? stall.since : context_now(self->ctx), self->deaf_since);
    if (!self->rules.has_event_time)
        return now;
    return self->is_idle ? time_add(now, self->idle_offset) : standing(self);
}

void timeline_retell(timeline_t *self) {
    if (self->origin != TIME_MIN)
        notify(self, NOTICE_ORIGIN, time_max(time_max(self->origin, self->newest), present(self)));
    if (self->watermark != TIME_MIN)
        context_advance(self->ctx, self->watermark);
    if (self->is_idle)
        notify(self, NOTICE_IDLE, 0);
}

// One that joins an idle source holds nothing until it speaks, or a port probe would stop the clock. For the same
// reason inputs that have yet to speak share one wait, however they overlap.
void timeline_join(timeline_t *self, track_t *track, int64_t watermark) {
    const track_t *slowest = timeline_slowest(self);
    bool shares_wait = watermark == TIME_MIN && slowest && slowest->watermark == TIME_MIN;
    int64_t now = context_now(self->ctx), heard_at = shares_wait ? slowest->heard_at : now;
    *track = (track_t){.watermark = watermark, .heard_at = heard_at, .joined_at = now, .ordinal = self->joined++};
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

static void stop_idling(timeline_t *self, int64_t time) {
    if (!self->is_idle && !self->is_vacant)
        return;
    self->reached = reached_by(self, time);
    self->is_idle = self->is_vacant = false;
    context_follow_clock(self->ctx, TIME_NEVER);
    notify(self, NOTICE_ACTIVE, 0);
}

static void interrupt(timeline_t *self, int64_t time) {
    self->lull = lull_by(self, time);
    self->is_lulled = true;
    self->interrupted_at = time;
    if (timeline_misses_time(self))
        self->deaf_since = time_min(self->deaf_since, time);
    stop_idling(self, time);
}

static void listen_again(timeline_t *self, int64_t now) {
    announce_outage(self, now);
    self->heard_at = self->started_at = now;
    for (size_t slot = 0; slot < self->count; slot++) {
        track_t *track = self->heap[slot];
        track->heard_at = time_min(time_add(track->heard_at, time_max(now - self->interrupted_at, 0)), now);
    }
}

static void publish_deafness(const timeline_t *self) {
    vitals_set(context_vitals(self->ctx), VITAL_DISCONNECTED, timeline_is_deaf(self));
}

static void end_lull(timeline_t *self, int64_t now) {
    stop_idling(self, now);
    self->lull = (lull_t){0};
    self->is_lulled = false;
    if (self->is_silent) {
        self->is_silent = false;
        publish_deafness(self);
        listen_again(self, now);
    }
}

// Returns the source's watermark once the record has been counted.
static inline int64_t count_record(timeline_t *self, track_t *track, const record_t *record) {
    int64_t time = self->rules.is_live ? time_min(record->time, record->arrival) : record->time;
    if (self->origin == TIME_MIN)
        set_origin(self, time);
    track->heard_at = record->arrival;
    timeline_expect(self, track, time);
    if (!track->holds)
        hold(self, track);
    self->fastest = time_max(self->fastest, track->watermark);
    return self->heap[0]->watermark;
}

static inline int64_t hear(timeline_t *self, track_t *track, const record_t *record) {
    if (self->is_lulled)
        end_lull(self, record->arrival);
    int64_t watermark = self->rules.has_event_time ? count_record(self, track, record) : record->time;
    self->newest = time_max(self->newest, record->time);
    self->heard_at = record->arrival;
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
    if (!timeline_is_deaf(self))
        interrupt(self, now);
    self->is_disconnected = !connected;
    if (!timeline_is_deaf(self))
        listen_again(self, now);
    publish_deafness(self);
    follow_wall_clock(self);
}

void timeline_stalled(timeline_t *self, int64_t since, int64_t until) {
    if (timeline_is_deaf(self))
        return;
    interrupt(self, since);
    listen_again(self, until);
}

// No sender is to blame for the silence, from its very start.
static void fall_silent(timeline_t *self, int64_t now) {
    tell_of_outage(self, self->heard_at, now);
    interrupt(self, now);
    self->is_silent = self->has_changed = true;
    self->deaf_since = now;
    publish_deafness(self);
}

static void publish_lag(const timeline_t *self) {
    vitals_t *vitals = context_vitals(self->ctx);
    int64_t row_at = vitals_get(vitals, VITAL_LAST_ROW_AT);
    bool is_behind = self->fastest != TIME_MIN && self->fastest < row_at;
    atomic_store(&vitals->idle_lag, is_behind ? time_add(row_at, -self->fastest) : 0);
}

static void start_idling(timeline_t *self, int64_t now) {
    while (self->count)
        stop_holding(self, self->heap[self->count - 1]);
    if (self->origin == TIME_MIN)
        set_origin(self, self->started_at);
    int64_t earned = time_min(time_add(standing(self), self->lull.credit), time_add(now, -self->rules.delay));
    self->lull.credit = self->lull.served = 0;
    self->is_idle = self->is_lulled = true;
    self->idle_offset = time_add(time_max(self->watermark, earned), -now);
    publish_lag(self);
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

// One process passes over a Kafka partition that has never had a row, whatever `idle` is, and so must a cluster.
static void note_vacancy(timeline_t *self, int64_t now) {
    if (self->rules.tick && !self->is_idle && !self->is_vacant && !self->count && self->newest == TIME_MIN &&
        now >= time_add(self->heard_at, VACANT_AFTER)) {
        self->is_vacant = true;
        notify(self, NOTICE_IDLE, 0);
    }
}

static int64_t settle_live(timeline_t *self, int64_t now, bool is_caught_up) {
    int64_t idle_at = time_add(time_add(self->heard_at, self->rules.idle), -self->lull.served);
    if (is_caught_up && !self->is_idle && now >= idle_at)
        start_idling(self, now);
    if (is_caught_up)
        note_vacancy(self, now);
    // With nothing waiting for it the watermark stays put, where it makes no row late.
    if (is_caught_up && self->is_idle && context_is_awaited(self->ctx))
        advance(self, time_add(now, self->idle_offset));
    if (timeline_wants_proof(self, now))
        plan_review(self, now);
    if (self->is_idle)
        return TIME_NEVER;
    return time_min(self->review_at, idle_at > now ? idle_at : now + PROOF_RETRY);
}

static int64_t watch_for_silence(timeline_t *self, int64_t now, bool is_caught_up) {
    int64_t silent_at = time_add(time_add(self->heard_at, self->rules.outage_after), -self->lull.length);
    if (!timeline_is_deaf(self) && is_caught_up && now >= silent_at)
        fall_silent(self, now);
    if (timeline_is_deaf(self))
        return TIME_NEVER;
    return silent_at > now ? silent_at : now + PROOF_RETRY;
}

int64_t timeline_settle(timeline_t *self, int64_t now, bool is_caught_up) {
    int64_t wake_at = watch_for_silence(self, now, is_caught_up);
    if (self->rules.has_event_time)
        return can_idle(self) && !timeline_is_deaf(self) ? time_min(wake_at, settle_live(self, now, is_caught_up))
                                                         : wake_at;
    // Windows still close while the peer is away, but alerts are first told not to count that time.
    if (timeline_is_deaf(self) && timeline_is_awaited(self))
        announce_outage(self, now);
    if (timeline_is_awaited(self))
        advance(self, now);
    return self->rules.feeds_hop ? time_min(wake_at, now + self->rules.tick) : wake_at;
}
