// What is known of a node's rows in a [cluster] job: which partition each is in, and what order they have.
#pragma once

#include "runtime/plan.h"

typedef enum {
    SCATTERED,
    SCATTERED_BY_SOURCE, // By the key that a source declares, with a hash that is not known.
    SCATTERED_BY_HOP,
    GATHERED, // In partition 0.
    OWN,      // They are of `_health` or `_dead_letters`, and stay in the partition that they are about.
    PARTLY_OWN,
} scatter_t;

// Some columns, followed from node to node.
typedef struct {
    int *places; // For each column of the rows: which of them it repeats, or -1.
    size_t count;
} traces_t;

typedef struct {
    scatter_t scatter;
    traces_t keys;     // That decide the partition.
    const char *label; // Says how, for a signature.

    bool is_in_order; // Each partition emits its rows in the order of their times, as the watermark reaches them,
    traces_t ties;    // and those with one time in the order of these.

    const plan_node_t *feed; // The source that gives the same rows at each replay with no state between, or NULL.
    bool *may_differ;        // For each column: a replay may give another value, since a table has changed.
    int64_t idle_lag;        // As in hop_t.
} whereabouts_t;

traces_t traces_of(arena_t *arena, const schema_t *schema, columns_t columns);
// The leading ones that the rows still have.
columns_t traces_columns(arena_t *arena, const schema_t *schema, traces_t traces);

// Of a node that has inputs, from theirs. `all` is by the nodes' indexes.
whereabouts_t whereabouts_after(arena_t *arena, const plan_node_t *node, const whereabouts_t *all);
// Whether each input of a keyed node has every key's rows in one partition, and that is the same for all inputs.
bool whereabouts_suit(const plan_node_t *node, const whereabouts_t *all);
// Whether a hop by the input's keys would leave its rows where they are.
bool whereabouts_are_hashed(const plan_input_t *input, const whereabouts_t *all);
