// The last rows of one node. It taps in rounds of a bounded size, so a fast node costs the job and the screen little,
// and the rows shown are recent.
#pragma once

#include "tools/cli/top/pen.h"
#include "tools/cli/top/watch.h"

enum { SAMPLER_ROWS = 100 }; // In a round, and kept.

// A zeroed one is off.
typedef struct {
    buffer_t node; // Empty while it is off.
    buffer_t filter;
    buffer_t rows[SAMPLER_ROWS]; // A ring.
    size_t count;                // Since it was started.
    bool has_skipped;

    client_t *client;
    int64_t pid;      // Of the job that it last tapped.
    int64_t began_at; // The round, by the monotonic clock.
    size_t in_round;
    tocsin_error_t trouble; // Why it has no client.
} sampler_t;

// `filter` is a SQL condition, or "".
void sampler_start(sampler_t *self, const char *node, const char *filter);
void sampler_stop(sampler_t *self);
bool sampler_is_on(const sampler_t *self);
// True if there is something new to show.
bool sampler_poll(sampler_t *self, const watch_t *watch);
// How soon it wants the next poll.
int64_t sampler_patience(const sampler_t *self);
void sampler_draw(sampler_t *self, area_t area, arena_t *arena);
