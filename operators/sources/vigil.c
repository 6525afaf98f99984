#include "operators/sources/vigil.h"

#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

// A frozen process is not told when it was stopped, so a source looks at the clock while a deadline depends on it.
#define TICK (500 * MILLISECOND)
#define LEAST_FREEZE (2 * SECOND)
// The deadline that a row sets is published by another actor, a little later.
#define TICKS_AFTER_A_ROW (5 * SECOND)

// Shorter backpressure is just a source that is read slowly.
#define LEAST_STALL SECOND
// So are stalls on each other's heels, once they add up to this. Were they all excused, no deadline would ever come.
#define LONG_STALL (30 * SECOND)

static bool feeds_an_alert(const plan_t *plan, const plan_node_t *source) {
    bool *reached = memory_zalloc(plan->node_count, sizeof *reached);
    bool found = false;
    plan_mark_downstream(plan, source, reached);
    for (size_t index = 0; index < plan->node_count; index++)
        found |= reached[index] &&
                 (strcmp(plan->nodes[index]->op->name, "alert") == 0 || plan->nodes[index]->traits & OPERATOR_RELAYS);
    free(reached);
    return found;
}

// The answer for bounded input with an event time must not depend on how fast it was read.
static bool heeds_the_clock(const timeline_t *timeline) {
    return timeline->rules.is_live || !timeline->rules.has_event_time;
}

void vigil_init(vigil_t *self, timeline_t *timeline, const plan_node_t *node) {
    *self = (vigil_t){.timeline = timeline, .name = node->owner, .polled_at = TIME_NEVER};
    self->moves_deadlines = heeds_the_clock(timeline) && timeline_misses_time(timeline) &&
                            feeds_an_alert(context_host(timeline->ctx)->plan, node);
}

static bool is_worth_excusing(vigil_t *self, int64_t since, int64_t now) {
    if (now - since < LEAST_STALL)
        return false;
    if (since - self->stall_ended_at >= LEAST_STALL)
        self->excused = 0;
    self->stall_ended_at = now;
    if (now - since < LONG_STALL && self->excused >= LONG_STALL)
        return false;
    self->excused += now - since;
    return true;
}

static void excuse(vigil_t *self, int64_t since, int64_t now, const char *cause) {
    timeline_t *timeline = self->timeline;
    timeline_stalled(timeline, since, now);
    if (cause && self->moves_deadlines && timeline->rules.is_live && !context_host(timeline->ctx)->is_quiet)
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->name,
                    "read nothing for %s, because %s; alert deadlines move by that time",
                    elapsed_label(now - since).text, cause);
}

void vigil_begin(vigil_t *self, int64_t now) {
    source_stall_t stall = context_stall(self->timeline->ctx);
    if (!heeds_the_clock(self->timeline))
        return;
    if (stall.was_pause)
        excuse(self, stall.since, now, NULL);
    else if (stall.since == TIME_NEVER && now >= time_add(self->polled_at, LEAST_FREEZE))
        excuse(self, self->polled_at, now, "the process did not run or the clock was set forward");
    else if (stall.since != TIME_NEVER && is_worth_excusing(self, stall.since, now))
        excuse(self, stall.since, now, "it was pushed back");
}

int64_t vigil_end(vigil_t *self, int64_t now) {
    const timeline_t *timeline = self->timeline;
    if (!self->moves_deadlines || context_host(timeline->ctx)->virtual_time)
        return TIME_NEVER;
    if (timeline->heard_at != self->heard_at || timeline->origin != self->origin)
        self->ticks_until = now + TICKS_AFTER_A_ROW;
    self->heard_at = timeline->heard_at;
    self->origin = timeline->origin;
    bool ticks = !timeline_is_deaf(timeline) && (now < self->ticks_until || timeline_is_awaited(timeline));
    self->polled_at = ticks ? now : TIME_NEVER;
    return time_add(self->polled_at, TICK);
}
