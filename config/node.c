#include "config/node.h"

#include "config/topology.h"
#include "runtime/text/suggest.h"

#include <ctype.h>

const node_kind_t *const node_kinds[] = {&source_kind,    &table_kind, &query_kind, &alert_kind,
                                         &processor_kind, &sink_kind,  NULL};

node_t *nodes_find(const topology_t *topology, const char *name) {
    for (size_t i = 0; i < topology->node_count; i++)
        if (strcasecmp(topology->nodes[i]->name, name) == 0)
            return topology->nodes[i];
    return NULL;
}

static const char *suggest(const topology_t *topology, const node_t *reader, const char *typed) {
    suggestion_t suggestion = {.typed = text_of(typed)};
    for (size_t i = 0; i < topology->node_count; i++) {
        const node_t *node = topology->nodes[i];
        if (!reader || (node != reader && node->kind != &sink_kind))
            suggestion_offer(&suggestion, node->name);
    }
    for (const char *const *name = builtin_stream_names; reader && *name; name++)
        suggestion_offer(&suggestion, *name);
    return suggestion.nearest;
}

const char *nodes_suggest(const topology_t *topology, const char *typed) {
    return suggest(topology, NULL, typed);
}

static const relation_t *find_in_catalog(catalog_t *catalog, const char *name, bool is_path, problems_t *problems,
                                         const char *key, size_t offset) {
    node_t *self = (node_t *)catalog;
    const topology_hooks_t *hooks = self->topology->hooks;
    if (!is_path)
        return node_find_input(self, name, problems, key, offset);
    if (hooks && hooks->find_path)
        return hooks->find_path(hooks, self, name, problems, key, offset);
    problems_error(problems, key, offset, "a topology's SQL reads nodes, not paths; give the file a [sources.NAME]");
    return NULL;
}

// A name becomes part of stored keys, file names and metrics, and '/' joins it to its operators' names.
static void check_name(document_t *document, const toml_t *table) {
    const char *name = table->key;
    size_t size = 0;
    while (isalnum((unsigned char)name[size]) || name[size] == '_' || name[size] == '-')
        size++;
    if (name[0] == '_')
        document_error(document, table->key_at, "names that begin with '_' are kept for the built-in streams");
    else if (!size || name[size] || name[0] == '-' || size > NODE_MAX_NAME)
        document_error(document, table->key_at,
                       "a node's name is 1 to %d ASCII letters, digits, '_' and '-', and begins with a letter or digit",
                       NODE_MAX_NAME);
}

static void check_unique(node_t *node) {
    node_t *other = nodes_find(node->topology, node->name);
    if (!other)
        return;
    other->is_ambiguous = true;
    if (!node->kind || !other->kind)
        return;
    const node_t *later = node->section.table->key_at > other->section.table->key_at ? node : other;
    const node_t *earlier = later == node ? other : node;
    document_error(node->section.document, later->section.table->key_at,
                   "the name '%s' is taken by [%s.%s]; all nodes share one namespace, without regard to case",
                   later->name, earlier->kind->section, earlier->name);
}

static void declare(topology_t *topology, const node_kind_t *kind, toml_t *table) {
    document_t *document = &topology->document;
    node_t *node = ARENA_NEW(document->arena, node_t, 1);
    *node = (node_t){.catalog = {find_in_catalog},
                     .section = section_of(document, table, kind ? kind->section : "", kind ? kind->title : ""),
                     .topology = topology,
                     .plan = topology->plan,
                     .kind = kind,
                     .name = table->key,
                     .state = kind ? NODE_DECLARED : NODE_FAILED};
    if (kind)
        check_name(document, table);
    check_unique(node);
    topology->nodes = arena_grow(document->arena, topology->nodes, topology->node_count, sizeof(node_t *));
    topology->nodes[topology->node_count++] = node;
}

static void refuse_nameless(topology_t *topology, const node_kind_t *kind, const toml_t *value) {
    topology->lacks_names = true;
    document_error(&topology->document, value->key_at, "each %s is a table with a name of its own: [%s.NAME]",
                   kind->noun, kind->section);
}

void nodes_declare(topology_t *topology, const node_kind_t *kind, toml_t *section) {
    const toml_t *stray = section->kind == TOML_TABLE ? NULL : section;
    for (size_t i = 0; section->kind == TOML_TABLE && i < section->count; i++) {
        toml_t *item = &section->items[i];
        if (topology->node_count == NODE_MAX_COUNT) {
            topology->lacks_names = true;
            document_error(&topology->document, item->key_at, "a topology has at most %d nodes", NODE_MAX_COUNT);
            return;
        }
        if (item->kind == TOML_TABLE)
            declare(topology, kind, item);
        else if (!stray)
            stray = item;
    }
    if (stray && kind)
        refuse_nameless(topology, kind, stray);
}

static void mark_result(const node_t *self) {
    for (size_t i = self->plan->node_count; i-- > 0;) {
        plan_node_t *added = self->plan->nodes[i];
        if (self->relation ? added == self->relation->node : strcmp(added->owner, self->name) == 0) {
            added->is_result = true;
            return;
        }
    }
}

static void define(node_t *self, node_t *reader) {
    if (self->state != NODE_DECLARED)
        return;
    const topology_hooks_t *hooks = self->topology->hooks;
    self->state = NODE_DEFINING;
    self->reader = reader;
    bool ok = hooks && hooks->define ? hooks->define(hooks, self) : self->kind->define(self);
    self->state = ok ? NODE_DEFINED : NODE_FAILED;
    if (ok)
        mark_result(self);
    else
        self->relation = NULL;
}

static bool has_live_source(topology_t *topology) {
    bool is_live = false;
    for (size_t i = 0; i < topology->node_count; i++) {
        node_t *node = topology->nodes[i];
        if (node->kind == &source_kind) {
            define(node, NULL);
            is_live |= node->relation && node->relation->is_live;
        }
    }
    return is_live;
}

static const relation_t *find_builtin(topology_t *topology, const char *name) {
    for (size_t i = 0; builtin_stream_names[i]; i++) {
        if (strcasecmp(builtin_stream_names[i], name) != 0)
            continue;
        if (!topology->builtins[i])
            topology->builtins[i] = builtin_stream_plan(topology->plan, i, has_live_source(topology));
        return topology->builtins[i];
    }
    return NULL;
}

static const char *describe_missing(const node_t *self, const char *name) {
    arena_t *arena = self->plan->arena;
    const char *nearest = suggest(self->topology, self, name);
    if (nearest)
        return arena_printf(arena, "there is no node named '%s'; did you mean '%s'?", name, nearest);
    enum { MAX_LISTED = 12 };
    const char *list = "";
    for (size_t i = 0, listed = 0; i < self->topology->node_count && listed <= MAX_LISTED; i++) {
        const node_t *node = self->topology->nodes[i];
        if (node != self && node->kind != &sink_kind) {
            list = arena_printf(arena, "%s%s%s", list,
                                listed ? ", " : "; these can be read: ", listed < MAX_LISTED ? node->name : "...");
            listed++;
        }
    }
    return arena_printf(arena, "there is no node named '%s'%s", name, list);
}

static const char *describe_cycle(const node_t *self, const node_t *input) {
    arena_t *arena = self->plan->arena;
    const char *path = input->name;
    for (const node_t *node = self; node && node != input; node = node->reader)
        path = arena_printf(arena, "%s -> %s", path, node->name);
    return arena_printf(arena, "rows cannot flow in a cycle: %s -> %s", path, input->name);
}

// Why `self` cannot read `input`, or NULL.
static const char *describe_obstacle(const node_t *self, const node_t *input) {
    if (input->kind == &sink_kind)
        return arena_printf(self->plan->arena, "'%s' is a sink, and has no rows to read", input->name);
    if (input->state == NODE_DEFINING)
        return describe_cycle(self, input);
    size_t depth = 1;
    for (const node_t *node = self->reader; node; node = node->reader)
        depth++;
    if (input->state == NODE_DECLARED && depth >= NODE_MAX_DEPTH)
        return arena_printf(self->plan->arena, "more than %d nodes in a row read one that comes later in the file",
                            NODE_MAX_DEPTH);
    return NULL;
}

const relation_t *node_find_input(node_t *self, const char *name, problems_t *problems, const char *key,
                                  size_t offset) {
    node_t *input = nodes_find(self->topology, name);
    if (!input) {
        const relation_t *builtin = find_builtin(self->topology, name);
        if (!builtin && !self->topology->lacks_names)
            problems_error(problems, key, offset, "%s", describe_missing(self, name));
        return builtin;
    }
    if (input->is_ambiguous)
        return NULL;
    const char *obstacle = describe_obstacle(self, input);
    if (obstacle) {
        problems_error(problems, key, offset, "%s", obstacle);
        return NULL;
    }
    define(input, self);
    if (input->relation && input->upstream_count + 1 >= NODE_MAX_PATH) {
        problems_error(problems, key, offset, "rows would pass through more than %d nodes in a row", NODE_MAX_PATH);
        return NULL;
    }
    if (self->upstream_count <= input->upstream_count)
        self->upstream_count = input->upstream_count + 1;
    self->inputs = arena_grow(self->plan->arena, self->inputs, self->input_count, sizeof(node_t *));
    self->inputs[self->input_count++] = input;
    return input->relation;
}

static void mark_upstream(node_t *self) {
    if (self->reaches_sink)
        return;
    self->reaches_sink = true;
    for (size_t i = 0; i < self->input_count; i++)
        mark_upstream(self->inputs[i]);
}

void nodes_define(topology_t *topology) {
    node_t **nodes = topology->nodes;
    for (size_t i = 0; i < topology->node_count; i++)
        define(nodes[i], NULL);
    for (size_t i = 0; i < topology->node_count; i++)
        if (nodes[i]->kind == &sink_kind)
            mark_upstream(nodes[i]);
    for (size_t i = 0; i < topology->node_count; i++) {
        node_t *node = nodes[i];
        if (node->state == NODE_FAILED && !topology->document.error_count)
            problems_error(&node->section.problems, NULL, PROBLEM_WHOLE, "'%s' could not be planned", node->name);
        else if (node->kind && !node->reaches_sink)
            problems_warning(&node->section.problems, NULL, PROBLEM_WHOLE,
                             "the %s '%s' leads to no sink, so its rows go nowhere", node->kind->noun, node->name);
    }
}
