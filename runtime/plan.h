// A plan is a graph of operator specs. Once finished it is immutable, and threads share it.
#pragma once

#include "runtime/guard.h"
#include "runtime/key.h"
#include "runtime/operator.h"
#include "runtime/option.h"

typedef struct {
    const plan_node_t *from;
    columns_t keys;    // Of a keyed node: rows that agree in these meet in one instance. None means one instance.
    const bool *reads; // Which of the input's columns are used. NULL means all that are not hidden.
    bool rejects;      // The edge carries `from`'s dead letters, not its rows.
    // Optional: a TIMESTAMP column. A row that is not behind a watermark there may overtake it, with the same results.
    const int *overtakes_by;
    const struct combiner *combiner; // Optional: see combiner.h.
    // Optional, of a node's only input: rows that fail one need not be passed to it.
    guards_t guards;
    columns_t resting_keys; // Of a keyed node that has guards: the keys that may be at rest.
} plan_input_t;

// In a [cluster] job: which partition's instance of a keyed node has a key.
typedef enum { PLACING_ANYWHERE, PLACING_BY_KEY, PLACING_FIRST } placing_t;

struct plan_node {
    const operator_t *op;
    const void *config;
    unsigned traits;   // The operator's, and any that this node adds.
    const char *owner; // The user's node that this is part of.
    const char *name;  // Unique, and the same after an edit that keeps state: "failures/over", "failures/over2".
    size_t index;      // In the finished plan.

    plan_input_t *inputs;
    size_t input_count;
    const plan_node_t **consumers; // In the finished plan: the nodes that read its rows, once for each edge.
    size_t consumer_count;
    // Likewise. It or a node downstream acts on watermarks; and such a node has its time from several inputs.
    bool leads_to_time, leads_to_meeting;

    const schema_t *schema; // Of its output. NULL for a sink.
    // Optional. For each output column, the column of the first input that it copies unchanged, or -1. It lets a
    // keyed stage that follows one with the same keys share its actors.
    const int *copies;
    int64_t max_keys; // Of a keyed node, which then has one instance. 0 is no limit.
    placing_t placing;
    const plan_node_t *sender; // Of a node that reads a repartition topic: the one that writes it.
    bool is_result;            // Its rows are its owner's output.

    // The shape of what it stores, in words that a user can compare: "keys (ip STRING); count(*)". State stored
    // under another signature is refused. NULL if it stores nothing.
    const char *signature;
    // Optional: the signature in two halves. State with the same core is kept if parts were only added, or only
    // removed.
    const char *core;
    strings_t parts;
    const char *cargo;  // Optional: what the entries of its first table are, if to discard them loses rows.
    const char *detail; // For `explain`: what it does. It holds no secret.
    const char *bound;  // For `explain`: what limits its state. NULL if it has none.

    // A reload keeps the running instances of a node whose name and identity are unchanged. It may hold secrets.
    // With none, they are closed and opened again.
    const char *identity;
    bool needs_reopening; // Its instances depend on more of the plan than an identity tells.
    // What two instances cannot hold at once, so that a reload must close the old one first:
    const char *address; // where it listens, or NULL;
    bool is_sole;        // files or a peer's session, under its name.
};

typedef struct {
    const char *listen; // NULL: none are served.
    int64_t timeout;
    int64_t max_connections;
} plan_metrics_t;

// For `explain`: one that a [cluster] job keeps in Kafka.
typedef struct {
    const char *name, *kind, *detail;
} plan_topic_t;

// Sees to what a step still owes when an edit removes it, or changes who hears it. See state/stored_terms.h.
struct stored_estate;
typedef struct {
    // Writes nothing for a node that can owe nothing.
    void (*write_will)(const plan_t *plan, const plan_node_t *node, buffer_t *out);
    bool (*execute)(const struct stored_estate *estate, tocsin_error_t *err);
} plan_executor_t;

struct plan {
    arena_t *arena; // Holds the plan and all that it points to.
    const char *name;
    size_t parallelism;
    bool chain;
    const char *checkpoint_dir; // NULL: state is in memory only.
    int64_t checkpoint_interval;
    int64_t checkpoint_keep, checkpoint_keep_every; // How many periodic savepoints, and how far apart.
    int64_t state_memory;                           // Not positive: the default.
    int64_t drain_timeout;                          // How long a job that is ending waits for its sinks.
    int64_t spin;                                   // How long a task with no work looks for more before it sleeps.
    const int *cpus;                                // Tasks are pinned to these in turn.
    size_t cpu_count;
    plan_metrics_t metrics;
    const plan_executor_t *executor; // May be NULL.
    struct cluster_spec *cluster;    // NULL unless the job runs as members of a [cluster].
    plan_topic_t *topics;
    size_t topic_count;
    struct extensions *extensions; // NULL unless a program embeds the job.

    plan_node_t **nodes; // In the finished plan each comes after its inputs.
    size_t node_count;
    const plan_node_t **by_owner; // In the finished plan: the same, sorted by their owners' names.
    plan_node_t *dead_letters;    // NULL if nothing reads them.
};

// The columns of `_dead_letters`.
extern const schema_t dead_letter_schema;

// With a parallelism of one, chained, and no checkpoints.
plan_t *plan_new(arena_t *arena, const char *name);
// A node is added after those that it reads. The caller connects them, and fills in the rest of what describes the
// node.
plan_node_t *plan_add(plan_t *self, const char *owner, const operator_t *op, const void *config,
                      const schema_t *schema);
// For a caller that has taken the nodes out, to put new ones among them.
void plan_append(plan_t *self, plan_node_t *node);
// Lends the new input until the next is added.
plan_input_t *plan_connect(plan_t *self, plan_node_t *node, const plan_node_t *from);
void plan_add_topic(plan_t *self, plan_topic_t topic);
// The `copies` of a node whose output starts with the first `count` columns of its input.
const int *plan_copy_leading(plan_t *self, size_t count, const schema_t *schema);
// Gives `dead_letters` an edge from each node that is not downstream of it, orders the nodes and lists consumers.
void plan_finish(plan_t *self);

static inline const schema_t *plan_input_schema(const plan_input_t *input) {
    return input->rejects ? &dead_letter_schema : input->from->schema;
}

// Whether it has a watermark of its own. The other nodes are passed over as a watermark travels.
static inline bool plan_node_keeps_time(const plan_node_t *node) {
    return node->traits & (OPERATOR_KEYED | OPERATOR_OWN_TIME) || node->op->hold || node->input_count != 1;
}

static inline bool plan_columns_equal(columns_t left, columns_t right) {
    return left.count == right.count &&
           (!left.count || memcmp(left.indexes, right.indexes, left.count * sizeof *left.indexes) == 0);
}

// Whether any consumer uses that column of the node's output.
bool plan_column_is_read(const plan_node_t *node, size_t column);
// Sets, in an array with an item for each node of the finished plan, those that `node`'s rows can reach. It does not
// look beyond one that is set already.
void plan_mark_downstream(const plan_t *self, const plan_node_t *node, bool *reached);

typedef struct {
    const plan_node_t *const *items;
    size_t count;
} plan_parts_t;

// The nodes that a user's node is made of, in the finished plan's order.
plan_parts_t plan_parts_of(const plan_t *self, const char *owner);
// NULL if there is none.
const plan_node_t *plan_find_node(const plan_t *self, const char *name);
// The node whose rows are that owner's output, or its sink. NULL if there is none.
const plan_node_t *plan_find_result(const plan_t *self, const char *owner);
