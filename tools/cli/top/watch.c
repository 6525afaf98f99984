#include "tools/cli/top/watch.h"

#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Between looks for an answer that is on its way.
#define GLANCE (10 * MILLISECOND)
// Before a run's second reading, which gives the first rates, and between searches for a job that has gone.
#define SHORT_INTERVAL (250 * MILLISECOND)
#define OVERDUE (2 * SECOND)

static void extend_trends(watch_t *self, const stats_t *previous) {
    for (size_t i = 0; i < self->now->node_count; i++) {
        trend_t *trend = &self->trends[i];
        if (trend->count == WATCH_TREND)
            memmove(trend->rates, trend->rates + 1, --trend->count * sizeof(*trend->rates));
        trend->rates[trend->count++] = stats_rate(self->now, previous, i, VITAL_OUT);
    }
}

static void forget_readings(watch_t *self) {
    for (size_t i = 0; i < COUNT_OF(self->readings); i++) {
        arena_free(&self->readings[i].arena);
        self->readings[i] = (watch_reading_t){0};
    }
    free(self->trends);
}

static void keep(watch_t *self, watch_reading_t reading) {
    const stats_t *previous = stats_are_of_one_run(reading.stats, self->now) ? self->now : NULL;
    if (!previous) {
        const stats_t *last = self->now;
        self->restarts += last && !(last->pid == reading.stats->pid && last->reloads < reading.stats->reloads);
        forget_readings(self);
        self->trends = memory_zalloc(reading.stats->node_count + 1, sizeof(*self->trends));
    }
    arena_free(&self->readings[WATCH_WINDOW].arena);
    memmove(self->readings + 1, self->readings, WATCH_WINDOW * sizeof(*self->readings));
    self->readings[0] = reading;
    self->now = reading.stats;
    self->before = NULL;
    for (size_t i = 1; i <= WATCH_WINDOW && self->readings[i].stats; i++)
        self->before = self->readings[i].stats;
    if (previous)
        extend_trends(self, previous);
    self->heard_at = clock_read(CLOCK_MONOTONIC);
    self->due_at = self->heard_at + (previous ? self->interval : time_min(self->interval, SHORT_INTERVAL));
}

static bool is_namesake(const watch_t *self, int64_t pid) {
    for (size_t i = 0; i < self->namesake_count; i++)
        if (self->namesakes[i] == pid)
            return true;
    return false;
}

// The pids of the jobs that have the name, and are not known to be others.
static size_t list_candidates(const watch_t *self, arena_t *arena, int64_t **pids_p) {
    registry_t registry;
    registry_entry_t *entries = NULL;
    tocsin_error_t ignored;
    size_t listed = registry_open(&registry, false, &ignored) ? registry_list(&registry, &entries) : 0;
    size_t count = 0;
    *pids_p = ARENA_NEW(arena, int64_t, listed);
    for (size_t i = 0; i < listed; i++)
        if (strcmp(entries[i].job, self->job) == 0 && !is_namesake(self, entries[i].pid))
            (*pids_p)[count++] = entries[i].pid;
    registry_close(&registry);
    return count;
}

static void note_namesakes(watch_t *self) {
    size_t count = list_candidates(self, &self->arena, &self->namesakes);
    for (size_t i = 0; i < count; i++)
        if (self->namesakes[i] != client_pid(self->client))
            self->namesakes[self->namesake_count++] = self->namesakes[i];
}

client_t *watch_connect(int64_t pid, tocsin_error_t *err) {
    label_t number;
    snprintf(number.text, sizeof(number.text), "%" PRId64, pid);
    return client_open(number.text, err);
}

static void reconnect(watch_t *self) {
    arena_t scratch = {0};
    int64_t *pids = NULL;
    size_t count = list_candidates(self, &scratch, &pids), chosen = 0;
    for (size_t i = 0; i < count; i++)
        chosen = pids[i] == self->now->pid ? i : chosen;
    if (count)
        self->client = watch_connect(pids[chosen], &self->trouble);
    else
        tocsin_error_set(&self->trouble, TOCSIN_ERROR_RUN, "the job is not running; waiting for it to start again");
    arena_free(&scratch);
}

bool watch_open(watch_t *self, const char *job, int64_t interval, tocsin_error_t *err) {
    self->interval = interval;
    self->client = client_open(job, err);
    if (!self->client)
        return false;
    self->job = arena_string(&self->arena, text_of(client_job(self->client)));
    note_namesakes(self);
    watch_reading_t reading = {0};
    reading.stats = client_stats(self->client, &reading.arena, err);
    if (reading.stats)
        keep(self, reading);
    else
        arena_free(&reading.arena);
    return reading.stats != NULL;
}

void watch_free(watch_t *self) {
    client_destroy(&self->client);
    forget_readings(self);
    buffer_free(&self->answer);
    arena_free(&self->arena);
}

static void ask(watch_t *self, int64_t now) {
    if (!self->client)
        reconnect(self);
    self->due_at = now + SHORT_INTERVAL;
    if (!self->client)
        return;
    client_send(self->client, "stats", TEXT(""));
    self->answer.size = 0;
    self->is_asking = true;
    self->asked_at = now;
}

// False while the answer has yet to come.
static bool hear(watch_t *self) {
    client_status_t status = client_gather(self->client, 0, &self->answer, &self->trouble);
    if (status == CLIENT_WAITING)
        return false;
    self->is_asking = false;
    watch_reading_t reading = {0};
    if (status == CLIENT_DONE)
        reading.stats = client_read_stats(self->client, buffer_text(&self->answer), &reading.arena, &self->trouble);
    if (reading.stats) {
        self->trouble.message[0] = '\0';
        keep(self, reading);
    } else {
        arena_free(&reading.arena);
        client_destroy(&self->client);
    }
    return true;
}

bool watch_poll(watch_t *self) {
    if (self->is_frozen)
        return false;
    if (self->is_asking && hear(self))
        return true;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    if (now < self->due_at)
        return false;
    if (!self->is_asking)
        ask(self, now);
    else if (now - self->asked_at >= OVERDUE && !self->trouble.message[0])
        tocsin_error_set(&self->trouble, TOCSIN_ERROR_RUN, "the job does not answer");
    self->due_at = now + SHORT_INTERVAL;
    return watch_staleness(self) != NULL;
}

int64_t watch_patience(const watch_t *self) {
    if (self->is_frozen)
        return TIME_NEVER;
    return self->is_asking ? GLANCE : self->due_at - clock_read(CLOCK_MONOTONIC);
}

const char *watch_staleness(const watch_t *self) {
    return self->trouble.message[0] ? self->trouble.message : NULL;
}

latency_t watch_latency(const watch_t *self, size_t node, bool *is_recent_p) {
    const latency_t *whole = &self->now->nodes[node].latency;
    latency_t recent = self->before ? latency_since(whole, &self->before->nodes[node].latency) : (latency_t){0};
    *is_recent_p = latency_count(&recent) > 0;
    return *is_recent_p ? recent : *whole;
}
