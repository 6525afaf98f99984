// The user's nodes: one namespace, in which each is defined when something first reads it.
#pragma once

#include "config/keys.h"
#include "config/section.h"
#include "config/sql/sql.h"

enum { NODE_MAX_NAME = 64, NODE_MAX_COUNT = 12000, NODE_MAX_PATH = 1000, NODE_MAX_DEPTH = 200 };

typedef struct topology topology_t;
typedef struct node node_t;

// A kind of node is one file under kinds/, and one entry of `node_kinds`.
typedef struct {
    const char *section; // "sources"
    const char *noun;    // "source"
    const char *title;   // "a source"
    // Adds its option tables.
    void (*describe)(keys_t *keys);
    // Reads `node->section` and adds operators to the plan, the last of which is the node's own and becomes its
    // result. It sets `node->relation`, unless it is a sink. False after errors, its own or those of what it reads.
    bool (*define)(node_t *node);
} node_kind_t;

extern const node_kind_t source_kind, table_kind, query_kind, alert_kind, processor_kind, sink_kind;
// Ends with NULL.
extern const node_kind_t *const node_kinds[];

typedef enum { NODE_DECLARED, NODE_DEFINING, NODE_DEFINED, NODE_FAILED } node_state_t;

struct node {
    catalog_t catalog; // Finds the nodes that this one reads.
    section_t section;
    topology_t *topology;
    plan_t *plan;
    const node_kind_t *kind; // NULL in a section that was refused.
    const char *name;
    const char *type; // Of a source or a sink.
    const relation_t *relation;

    node_state_t state;
    node_t *reader; // While it is being defined: the node that waits for it.
    node_t **inputs;
    size_t input_count;
    size_t upstream_count; // Of the nodes on the longest path to it.
    bool is_ambiguous;     // Another has its name.
    bool reaches_sink;
};

// Adds a node for each table of a section such as `sources`. With no kind, their names are only kept from being
// reported as missing.
void nodes_declare(topology_t *topology, const node_kind_t *kind, toml_t *section);
// Defines each that is not yet, and warns of those that lead to no sink.
void nodes_define(topology_t *topology);
// Without regard to case. NULL if there is none.
node_t *nodes_find(const topology_t *topology, const char *name);
// The nearest name of a node, or NULL.
const char *nodes_suggest(const topology_t *topology, const char *typed);

// What a name in one of the node's keys stands for. NULL after errors.
const relation_t *node_find_input(node_t *self, const char *name, problems_t *problems, const char *key, size_t offset);
// The streams of the node's `from` key as one, through a union of the node's own if there are several. NULL after
// errors.
const relation_t *node_read_from(node_t *self, strings_t names);

// The index of a column that one of the node's keys names, or -1 after an error. `holder` is such as "the input".
int node_find_column(node_t *self, const char *key, const char *name, const schema_t *schema, const char *holder);
// The columns of the node's `by` key. False after an error.
bool node_read_by(node_t *self, strings_t names, const schema_t *input, columns_t *by);

// `_dead_letters` and `_health`.
extern const char *const builtin_stream_names[];
// Adds the stream of that index to the plan.
const relation_t *builtin_stream_plan(plan_t *plan, size_t index, bool is_live);
