// When each operator is polled.
//
// Time has no tick. Each keyed instance publishes its earliest deadline, and a source whose watermark follows the
// wall clock sleeps until the earliest of those downstream. An instance whose deadline moves earlier nudges it.
#include "runtime/chain/fan.h"
#include "runtime/chain/stirring.h"

// A deadline that a source has passed is being held back on the way, by an operator or by another input, for a time
// that the source cannot know. It then advances in steps that grow with the wait.
#define SHORTEST_STEP (MILLISECOND / 5)
#define LONGEST_STEP (100 * MILLISECOND)
enum { STEPS_PER_WAIT = 8 };

int64_t context_now(const context_t *self) {
    const int64_t *virtual_time = self->chain->host->virtual_time;
    return virtual_time ? *virtual_time : clock_read(CLOCK_REALTIME);
}

void context_watch(context_t *self, int descriptor, short events) {
    context_stir(self);
    self->watch = (struct pollfd){.fd = descriptor, .events = events};
}

void context_wake_at(context_t *self, int64_t time) {
    context_stir(self);
    self->wake_at = time;
}

void context_follow_clock(context_t *self, int64_t offset) {
    atomic_store_explicit(&self->vitals->clock_offset, offset, memory_order_relaxed);
    if ((offset == TIME_NEVER) != (self->clock_offset == TIME_NEVER))
        atomic_store(&self->vitals->follows_clock, offset != TIME_NEVER);
    self->clock_offset = offset;
}

// The slowest source's watermark, were it advanced now. TIME_MIN unless all of them follow the clock.
static int64_t clock_time(const host_t *host, const plan_node_t *node, int64_t now) {
    const vitals_t *vitals = board_vitals(host->board, node, 0);
    if (node->traits & (OPERATOR_SOURCE | OPERATOR_OWN_TIME)) {
        int64_t offset = atomic_load(&vitals->follows_clock) ? atomic_load(&vitals->clock_offset) : TIME_NEVER;
        if (offset != TIME_NEVER)
            return time_add(now, offset);
        return atomic_load(&vitals->flags) & VITALS_ENDED ? TIME_NEVER : TIME_MIN;
    }
    int64_t slowest = TIME_NEVER;
    for (size_t i = 0; i < node->input_count; i++)
        slowest = time_min(slowest, clock_time(host, node->inputs[i].from, now));
    return slowest;
}

int64_t context_present(const context_t *self) {
    int64_t time = clock_time(context_host(self), context_node(self), context_now(self));
    return time_max(time == TIME_NEVER ? TIME_MIN : time, self->watermark);
}

bool context_is_awaited(const context_t *self) {
    for (size_t i = 0; i < self->awaiter_count; i++)
        if (atomic_load(&self->awaiters[i]->awaited) != TIME_NEVER)
            return true;
    return false;
}

void context_publish_deadline(context_t *self) {
    int64_t before = atomic_load_explicit(&self->vitals->awaited, memory_order_relaxed);
    if (*self->next_deadline >= before) {
        atomic_store_explicit(&self->vitals->awaited, *self->next_deadline, memory_order_relaxed);
        return;
    }
    // Each side stores and then loads, in sequence, so that one of them sees the other.
    atomic_store(&self->vitals->awaited, *self->next_deadline);
    const host_t *host = self->chain->host;
    for (size_t i = 0; host->nudge && i < self->clock_count; i++)
        if (atomic_load(&board_vitals(host->board, self->clocks[i], 0)->follows_clock))
            host->nudge(host, self->clocks[i]);
}

static int64_t time_to_advance(const context_t *self) {
    int64_t earliest = TIME_NEVER;
    for (size_t i = 0; i < self->awaiter_count; i++) {
        int64_t awaited = atomic_load(&self->awaiters[i]->awaited);
        if (awaited > self->output_watermark) {
            earliest = time_min(earliest, time_add(awaited, -self->clock_offset));
        } else {
            int64_t step = self->output_watermark / STEPS_PER_WAIT - awaited / STEPS_PER_WAIT;
            earliest = time_min(earliest, time_add(self->polled_at, time_min(step, LONGEST_STEP)));
        }
    }
    return time_max(earliest, time_add(self->polled_at, SHORTEST_STEP));
}

static int64_t next_wake(const context_t *self) {
    if (self->stall.since != TIME_NEVER)
        return TIME_MIN;
    if (self->clock_offset == TIME_NEVER || self->has_ended)
        return self->wake_at;
    return time_min(self->wake_at, time_to_advance(self));
}

void context_set_congested(context_t *self, bool congested) {
    self->chain->congested_count += (size_t)congested - (size_t)self->is_congested;
    self->is_congested = congested;
}

void chain_set_brake(chain_t *self, chain_brake_t brake, bool applied) {
    self->brakes = applied ? self->brakes | brake : self->brakes & ~(unsigned)brake;
}

bool chain_is_congested(const chain_t *self) {
    return self->brakes & CHAIN_BLOCKED || self->congested_count || self->failure.code != TOCSIN_OK;
}

bool chain_has_congested_sink(const chain_t *self) {
    return self->congested_count > 0;
}

bool context_is_paused(const context_t *self) {
    return self->chain->brakes & (CHAIN_PAUSED | CHAIN_FROZEN);
}

bool context_is_frozen(const context_t *self) {
    return self->chain->brakes & CHAIN_FROZEN;
}

bool context_must_yield(const context_t *self) {
    return self->chain->brakes || self->chain->congested_count || self->chain->failure.code != TOCSIN_OK;
}

// Whatever could emit waits while there is nowhere to emit to. Sinks are what ends the congestion.
static bool may_poll(const context_t *self) {
    if (context_is(self, OPERATOR_SOURCE))
        return !self->has_ended && !self->is_resting && !context_must_yield(self);
    if (context_is(self, OPERATOR_SINK))
        return !chain_failure(self->chain);
    return !chain_is_congested(self->chain) && !context_is_frozen(self);
}

static void note_stall(context_t *self) {
    if (!context_is(self, OPERATOR_SOURCE) || self->has_ended || self->is_resting)
        return;
    if (self->stall.since == TIME_NEVER)
        self->stall.since = context_now(self);
    self->stall.was_pause |= (self->chain->brakes & CHAIN_PAUSED) != 0;
}

source_stall_t context_stall(const context_t *self) {
    return self->stall;
}

static bool may_turn_away(const context_t *self) {
    return context_is(self, OPERATOR_TURNS_AWAY) && !self->has_ended && !self->is_resting &&
           !chain_failure(self->chain) && !context_is_frozen(self);
}

// Downstream first, so that an operator is polled before its first record.
static context_t *poller_before(const chain_t *self, size_t place) {
    context_t *context = chain_last_stirred(self, place);
    while (context && !context->node->op->poll)
        context = chain_last_stirred(self, context->place);
    return context;
}

size_t chain_watch_limit(const chain_t *self) {
    return self->context_count;
}

size_t chain_watches(chain_t *self, struct pollfd *watches) {
    size_t count = 0;
    for (context_t *poller = poller_before(self, self->context_count); poller;
         poller = poller_before(self, poller->place)) {
        bool is_watched = poller->watch.fd >= 0 && (may_poll(poller) || may_turn_away(poller));
        poller->watch_slot = is_watched ? count : SIZE_MAX;
        if (is_watched)
            watches[count++] = poller->watch;
    }
    return count;
}

int64_t chain_next_wake(chain_t *self) {
    int64_t earliest = TIME_NEVER;
    for (context_t *poller = poller_before(self, self->context_count); poller;
         poller = poller_before(self, poller->place)) {
        if (may_poll(poller))
            earliest = time_min(earliest, next_wake(poller));
        else
            note_stall(poller);
    }
    for (size_t i = 0; i < self->fan_count; i++)
        earliest = time_min(earliest, fan_next_wake(self->fans[i]));
    return earliest;
}

void chain_level_fans(chain_t *self) {
    for (size_t i = 0; i < self->fan_count; i++)
        fan_level(self->fans[i]);
}

// A member that was frozen may have lost the partition, and must find that out before any sink sends.
static bool holds_lease(chain_t *self) {
    if (!shard_has_lapsed(self->host->shard))
        return true;
    if (!chain_failure(self))
        tocsin_error_set(&self->failure, TOCSIN_ERROR_RUN, "this member may no longer have the partition");
    return false;
}

void chain_dispatch(chain_t *self, const struct pollfd *watches) {
    context_t *poller = poller_before(self, self->context_count);
    if (!holds_lease(self) || !poller)
        return;
    int64_t now = context_now(poller);
    if (self->bequests.size)
        chain_deliver_bequests(self, now);
    for (; poller; poller = poller_before(self, poller->place)) {
        bool is_ready = watches && poller->watch_slot != SIZE_MAX && watches[poller->watch_slot].revents;
        if (!may_poll(poller)) {
            note_stall(poller);
            if (is_ready && may_turn_away(poller))
                poller->node->op->poll(poller->instance);
            continue;
        }
        if (!is_ready && next_wake(poller) > now)
            continue;
        if (poller->wake_at <= now)
            poller->wake_at = TIME_NEVER;
        poller->polled_at = now;
        if (poller->node->leads_to_time && !context_is(poller, OPERATOR_SOURCE))
            chain_level_fans(self);
        poller->node->op->poll(poller->instance);
        poller->stall = (source_stall_t){.since = TIME_NEVER};
    }
}

static void publish_holds(const context_t *self) {
    unsigned holds = (self->is_congested ? HOLDS_INPUT : 0) | (self->holds_epoch ? HOLDS_EPOCH : 0) |
                     (self->is_draining ? HOLDS_END : 0);
    atomic_store_explicit(&self->vitals->holds, holds, memory_order_relaxed);
}

static void flush_fan(const chain_t *self, fan_t *fan) {
    if (self->brakes & (CHAIN_PAUSED | CHAIN_FROZEN))
        fan_level(fan);
    else
        fan_end_turn(fan);
    if (self->brakes & CHAIN_FROZEN)
        fan_catch_up(fan, CATCH_UP_FOR_GOOD);
}

void chain_flush(chain_t *self) {
    if (!holds_lease(self))
        return;
    for (size_t i = 0; i < self->inlet_fan_count; i++)
        flush_fan(self, self->fans[i]);
    FOR_STIRRED (context, self) {
        if (context->owes_combining)
            context_combine(context);
        if (context->node->op->flush)
            context->node->op->flush(context->instance);
        if (context->fan)
            flush_fan(self, context->fan);
        if (context->node->input_count == 0 && !context_is(context, OPERATOR_SOURCE) && !context->has_ended)
            context_finish(context);
        bool sets_time = context_is(context, OPERATOR_SOURCE | OPERATOR_OWN_TIME);
        int64_t watermark = sets_time ? context->output_watermark : time_min(context->watermark, context->last_time);
        vitals_set(context->vitals, VITAL_WATERMARK, watermark);
        if (context_is(context, OPERATOR_SINK))
            publish_holds(context);
        if (context->state) {
            vitals_set(context->vitals, VITAL_STATE_KEYS, (int64_t)state_key_count(context->state));
            vitals_set(context->vitals, VITAL_SPILLED, (int64_t)state_cold_count(context->state));
            context_publish_deadline(context);
        }
    }
}
