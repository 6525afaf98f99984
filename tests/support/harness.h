// Runs a plan on this thread with a virtual clock and a store in memory. The test plays its sources.
//
//     harness_t *h = harness_new();
//     const plan_node_t *in = harness_input(h, "ts TIMESTAMP, host STRING");
//     harness_start(h, dedup_plan(h->plan, "q", in, keys, 10 * SECOND, TIME_NEVER));
//     harness_push(h, in, "5s | db1");
//     cr_assert_str_eq(harness_take(h), "5s | db1\n");
#pragma once

#include "runtime/solo.h"

typedef struct {
    arena_t arena;
    plan_t *plan;
    solo_t *solo;
    store_t *store;
    int64_t now;       // The virtual wall clock.
    int64_t watermark; // The result's.
    int64_t last_time; // The event time of the result's last row.
    bool has_ended;
    // Checkpoint and restore after every push, advance and notice: the results must be the same.
    bool restarts_always;

    const plan_node_t *result;
    buffer_t rows, rejects;
    uint64_t epoch;
} harness_t;

harness_t *harness_new(void);
void harness_destroy(harness_t **self_p);
const schema_t *harness_schema(harness_t *self, const char *ddl);
// A source for the test to play. Its first TIMESTAMP column is the event time; with none, time is `now`.
const plan_node_t *harness_input(harness_t *self, const char *ddl);
// Finishes the plan and opens it, collecting the rows of `result`, which may be NULL.
void harness_start(harness_t *self, const plan_node_t *result);

// Cells are separated by "|". A cell is null, a scalar, or for a TIMESTAMP a duration since 1970. It does not move
// the watermark.
void harness_push(harness_t *self, const plan_node_t *input, const char *cells);
void harness_push_values(harness_t *self, const plan_node_t *input, const value_t *values);
void harness_advance(harness_t *self, const plan_node_t *input, int64_t watermark);
void harness_notify(harness_t *self, const plan_node_t *input, notice_t notice);
// Moves the wall clock on, polling each operator at the time that it asked for.
void harness_wait(harness_t *self, int64_t duration);
// Takes a checkpoint, closes every operator and opens them again.
void harness_restart(harness_t *self);

// The rows since the last call, a line each, written as harness_push reads them. Nested values are JSON.
const char *harness_take(harness_t *self);
// Likewise the dead letters: "reason: error".
const char *harness_take_rejects(harness_t *self);
int64_t harness_vital(const harness_t *self, const plan_node_t *node, vital_t vital);
