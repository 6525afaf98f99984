// Reads a job's snapshots at an interval, never waiting for one, and follows the job through restarts.
#pragma once

#include "tools/cli/client.h"

enum {
    WATCH_WINDOW = 3, // The intervals that rates, latency and the diagnosis cover.
    WATCH_TREND = 60, // The intervals that a sparkline can cover.
};

// A node's rows out for each second, the oldest first.
typedef struct {
    double rates[WATCH_TREND];
    size_t count;
} trend_t;

typedef struct {
    arena_t arena;
    const stats_t *stats;
} watch_reading_t;

typedef struct {
    const stats_t *now;    // The last that came. Never NULL once it is open.
    const stats_t *before; // At the start of the window. NULL after a run's first.
    trend_t *trends;       // For each node of `now`.
    int64_t heard_at;      // By the monotonic clock, as are the other times.
    int64_t restarts;
    tocsin_error_t trouble; // Why `now` is out of date. Its message is empty if it is not.
    bool is_frozen;         // By the user: it takes no readings.

    int64_t interval;
    client_t *client;
    arena_t arena;
    const char *job;
    int64_t *namesakes; // The pids of other jobs that had this name at the start. None of them is a restart.
    size_t namesake_count;
    watch_reading_t readings[WATCH_WINDOW + 1]; // The newest first.
    buffer_t answer;
    bool is_asking;
    int64_t asked_at;
    int64_t due_at;
} watch_t;

// Fills a zeroed watch, and waits for the first snapshot. Free it after a failure too.
bool watch_open(watch_t *self, const char *job, int64_t interval, tocsin_error_t *err);
void watch_free(watch_t *self);
// A client for the job with that pid.
client_t *watch_connect(int64_t pid, tocsin_error_t *err);
// True if there is something new to show.
bool watch_poll(watch_t *self);
// How soon it wants the next poll.
int64_t watch_patience(const watch_t *self);
// Why `now` is out of date, or NULL if it is not.
const char *watch_staleness(const watch_t *self);
// Of the rows in the window, or since the start if it had none.
latency_t watch_latency(const watch_t *self, size_t node, bool *is_recent_p);
