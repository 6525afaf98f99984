#include "actors/holdups.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <inttypes.h>
#include <stdlib.h>

// While one sink is congested another of its task can take its place, and the task's status does not change.
#define CONGESTION_LOOK SECOND

// A callback that takes this much of the time is what limits the job.
enum { BUSY_PERCENT = 90 };

static void spell_begin(spell_t *self, int64_t now) {
    *self = (spell_t){.is_on = true, .since = now, .quiet_until = self->quiet_until, .reminder = SHORTEST_REMINDER};
}

static int64_t spell_warning_due(const spell_t *self, int64_t tolerance) {
    return self->is_on ? time_max(self->since + tolerance, self->quiet_until) : TIME_NEVER;
}

static void spell_note_warning(spell_t *self, int64_t now) {
    self->was_told = true;
    self->quiet_until = now + self->reminder;
    self->reminder = time_min(2 * self->reminder, LONGEST_REMINDER);
}

// True if its end is to be told.
static bool spell_end(spell_t *self, int64_t now) {
    bool was_told = self->is_on && self->was_told;
    self->is_on = false;
    self->quiet_until = time_min(self->quiet_until, now + SHORTEST_REMINDER);
    return was_told;
}

void holdups_init(holdups_t *self, const plan_t *plan, const board_t *board) {
    *self = (holdups_t){.plan = plan, .board = board};
    self->congestions = memory_zalloc(plan->node_count + 1, sizeof *self->congestions);
    self->calls = memory_zalloc(plan->node_count + 1, sizeof *self->calls);
}

void holdups_free(holdups_t *self) {
    free(self->congestions);
    free(self->calls);
}

// A sink has one instance.
static unsigned holds_of(const holdups_t *self, const plan_node_t *node) {
    if (self->calls[node->index].is_busy)
        return HOLDS_INPUT;
    return node->traits & OPERATOR_SINK ? atomic_load(&board_vitals(self->board, node, 0)->holds) : 0;
}

// Returns when to look again.
static int64_t look_at_calls(holdups_t *self, const plan_node_t *node, int64_t now) {
    call_look_t *last = &self->calls[node->index];
    if (!last->at || now >= last->at + CONGESTION_LOOK) {
        int64_t spent = stopwatch_read(&board_vitals(self->board, node, 0)->calling, now);
        *last = (call_look_t){now, spent, last->at && (spent - last->spent) * 100 >= (now - last->at) * BUSY_PERCENT};
    }
    return last->at + CONGESTION_LOOK;
}

static void warn_of_sink(const holdups_t *self, const plan_node_t *node, int64_t elapsed) {
    if (node->traits & OPERATOR_CALLS_BACK) {
        log_write(LOG_LEVEL_WARNING, node->owner,
                  "this sink's callback has taken nearly all of the last %s; it holds back its sources, and every "
                  "alert and sink that they feed",
                  elapsed_label(elapsed).text);
        return;
    }
    log_write(LOG_LEVEL_WARNING, node->owner,
              "this sink has been full for %s (rows waiting: %s%s); it holds back its sources, and every alert and "
              "sink that they feed",
              elapsed_label(elapsed).text, count_label(board_read_node(self->board, node, VITAL_QUEUED)).text,
              board_read_node(self->board, node, VITAL_DISCONNECTED) ? ", and its peer cannot be reached" : "");
}

static void watch_sink(holdups_t *self, const plan_node_t *node, spell_t *spell, int64_t now) {
    if (!(holds_of(self, node) & HOLDS_INPUT)) {
        if (spell_end(spell, now))
            log_write(LOG_LEVEL_INFO, node->owner, "this sink takes rows again, after %s",
                      elapsed_label(now - spell->since).text);
    } else if (!spell->is_on) {
        spell_begin(spell, now);
    } else if (now >= spell_warning_due(spell, CONGESTION_NOTICED)) {
        warn_of_sink(self, node, now - spell->since);
        spell_note_warning(spell, now);
    }
}

int64_t holdups_watch_sinks(holdups_t *self, int64_t now) {
    int64_t next = TIME_NEVER;
    for (size_t i = 0; i < self->plan->node_count; i++) {
        if (self->plan->nodes[i]->traits & OPERATOR_CALLS_BACK)
            next = time_min(next, look_at_calls(self, self->plan->nodes[i], now));
        watch_sink(self, self->plan->nodes[i], &self->congestions[i], now);
        if (self->congestions[i].is_on)
            next = time_min(next, now + CONGESTION_LOOK);
    }
    return next;
}

bool holdups_name_sinks(const holdups_t *self, unsigned holds, unsigned traits, buffer_t *out) {
    size_t before = out->size;
    for (size_t i = 0; i < self->plan->node_count; i++) {
        const plan_node_t *node = self->plan->nodes[i];
        if (holds_of(self, node) & holds && (node->traits & traits) == traits)
            buffer_printf(out, "%s%s", out->size > before ? ", " : "", node->owner);
    }
    return out->size > before;
}

void holdups_begin_epoch(holdups_t *self, int64_t now) {
    spell_begin(&self->epoch, now);
}

int64_t holdups_epoch_warning_due(const holdups_t *self) {
    return spell_warning_due(&self->epoch, EPOCH_OVERDUE);
}

void holdups_warn_of_epoch(holdups_t *self, uint64_t epoch, const char *awaited, int64_t now) {
    log_write(LOG_LEVEL_WARNING, NULL, "checkpoint %" PRIu64 " is overdue: after %s it is waiting for %s", epoch,
              elapsed_label(now - self->epoch.since).text, awaited);
    spell_note_warning(&self->epoch, now);
}

void holdups_end_epoch(holdups_t *self, uint64_t epoch, int64_t now) {
    if (spell_end(&self->epoch, now))
        log_write(LOG_LEVEL_INFO, NULL, "checkpoint %" PRIu64 " is complete, after %s", epoch,
                  elapsed_label(now - self->epoch.since).text);
}
