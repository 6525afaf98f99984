// Plans made of small operators, for testing what runs them. Every row is (k, n, v BIGINT, pad STRING), and its time
// is n.
#pragma once

#include "actors/job.h"

enum { RIG_K, RIG_N, RIG_V, RIG_PAD, RIG_COLUMNS };

typedef struct {
    int64_t limit; // n runs from 1 to this.
    int64_t keys;  // k is n modulo this.
    size_t pad;
    bool stays_open;    // After its last row.
    bool follows_clock; // From then on, its time moves with the wall clock.
} numbers_t;

typedef struct {
    int64_t rekey; // If set, k becomes n modulo this.
    int64_t reject_every;
    int64_t fail_at;
} step_t;

typedef struct {
    int64_t k, n, v;
} row_t;

// What a sink got, and how it is to behave. Other threads may use only the atomic fields while it runs.
typedef struct {
    buffer_t rows;
    _Atomic int64_t count;
    _Atomic int64_t commits;
    atomic_bool is_congested;
    bool holds_epochs;
    int64_t sleeps_before_release; // If set, its thread stands still this long and then lets a held epoch go.
    bool never_drains;
    bool cannot_open;
    int sync; // A descriptor, if not 0.
    char thread[16];
    bool blocks_signals;
} tray_t;

// Free it with rig_free.
plan_t *rig_plan(size_t parallelism, bool chain);
void rig_free(plan_t *plan);

plan_node_t *rig_numbers(plan_t *plan, const char *name, numbers_t config);
// Stateless.
plan_node_t *rig_step(plan_t *plan, const char *name, const plan_node_t *from, step_t config);
// Keyed by one column, or by none if `key` is -1. It sets v to the number of rows that the key has had. If `quiet` is
// set, a key that has no row for that long gives one whose n is that deadline and whose v is 0.
plan_node_t *rig_tally(plan_t *plan, const char *name, const plan_node_t *from, int key, int64_t quiet);
// Adds an input with the same keys as the first.
void rig_also(plan_t *plan, plan_node_t *node, const plan_node_t *from);
// Gives a row for each dead letter.
plan_node_t *rig_dead_letters(plan_t *plan);
// Frees the tray's rows with the plan.
plan_node_t *rig_sink(plan_t *plan, const char *name, const plan_node_t *from, tray_t *tray);

// Sorts the rows, and lends them.
text_t tray_sorted(tray_t *self);
// The highest v of that key's rows.
int64_t tray_highest(const tray_t *self, int64_t k);
