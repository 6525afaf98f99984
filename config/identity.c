// An identity is all that an operator was planned from: its node's keys as they expand, and what is known of its
// inputs.
#include "config/identity.h"

#include "config/expand.h"
#include "operators/registry.h"

#include <inttypes.h>
#include <stdlib.h>

typedef bool key_test_t(const node_t *node, const toml_t *value);

// A secret in a file may have changed though the topology has not.
static const char *string_of(const node_t *node, const toml_t *value) {
    const char *expanded = NULL;
    if (value->is_expanded)
        expanded = expand_string(node->section.document, value->string.data, &(size_t){0}, &(tocsin_error_t){0});
    return expanded ? expanded : value->string.data;
}

static int compare_keys(const void *left, const void *right) {
    return strcmp(((const toml_t *)left)->key, ((const toml_t *)right)->key);
}

static void write_value(const node_t *node, const toml_t *value, key_test_t *counts, buffer_t *out) {
    if (value->kind == TOML_STRING) {
        const char *string = string_of(node, value);
        buffer_printf(out, "%zu:%s", strlen(string), string);
    } else if (value->kind != TOML_TABLE && value->kind != TOML_ARRAY) {
        buffer_append(out, node->section.document->text.data + value->begin, value->end - value->begin);
    } else if (value->count) {
        toml_t *items = arena_copy(node->plan->arena, value->items, value->count * sizeof *items);
        if (value->kind == TOML_TABLE)
            qsort(items, value->count, sizeof *items, compare_keys);
        for (const toml_t *item = items; item < items + value->count; item++) {
            if (counts && !counts(node, item))
                continue;
            buffer_printf(out, "%s(", item->key ? item->key : "");
            write_value(node, item, NULL, out);
            buffer_append_char(out, ')');
        }
    }
}

// Unlike type_equal it minds the case of names, which sinks write.
static void write_type(const type_t *type, buffer_t *out) {
    buffer_printf(out, "<%d", type->kind);
    for (size_t i = 0; i < type->field_count; i++) {
        buffer_printf(out, " %zu:%s %d", strlen(type->fields[i].name), type->fields[i].name, type->fields[i].hidden);
        write_type(type->fields[i].type, out);
    }
    if (type->key)
        write_type(type->key, out);
    if (type->element)
        write_type(type->element, out);
    buffer_append_char(out, '>');
}

// Sources

static bool is_listed(const char *const *names, const char *name) {
    while (names && *names && strcmp(*names, name) != 0)
        names++;
    return names && *names;
}

// A source that cannot replay takes any change to how its records are read, and so keeps its senders. But those that
// it knows must be able to become idle, or they would hold time back for ever.
static bool shapes_connector(const node_t *node, const toml_t *value) {
    const source_type_t *type = source_type_find(node->type);
    if (strcmp(value->key, "idle") == 0)
        return value->kind == TOML_STRING && strcmp(string_of(node, value), "never") == 0;
    return keys_find_option(type->options, value->key) && !is_listed(type->adjustable, value->key);
}

// Only the port, since a wildcard and a host cannot share one either.
static const char *address_of(node_t *node) {
    if (strcmp(node->type, "stdin") == 0)
        return node->type;
    const toml_t *value = section_find(&node->section, "listen");
    value = value ? value : section_find(&node->section, "bind");
    if (!value || value->kind != TOML_STRING)
        return NULL;
    const char *address = string_of(node, value), *colon = strrchr(address, ':');
    return arena_printf(node->plan->arena, "%s %s", strcmp(node->type, "udp") == 0 ? "udp" : "stream",
                        colon ? colon + 1 : address);
}

static bool write_source(const node_t *node, buffer_t *out) {
    buffer_append_string(out, node->type);
    bool loses_nothing = node->relation->replays || node->relation->node->traits & OPERATOR_PUSHED;
    write_value(node, node->section.table, loses_nothing ? NULL : shapes_connector, out);
    return true;
}

// Sinks

static bool is_not_from(const node_t *node, const toml_t *value) {
    (void)node;
    return strcmp(value->key, "from") != 0;
}

static bool write_sink(const node_t *node, buffer_t *out) {
    bool takes_alerts = node->input_count > 0, replays = node->input_count > 0;
    for (size_t i = 0; i < node->input_count; i++) {
        takes_alerts &= node->inputs[i]->relation->is_alerts;
        replays &= node->inputs[i]->relation->replays;
    }
    buffer_printf(out, "%d %d", takes_alerts, replays);
    write_value(node, node->section.table, is_not_from, out);
    return true;
}

// Queries and alerts

static void write_relation(const relation_t *input, buffer_t *out) {
    write_type(input->schema, out);
    buffer_printf(out, "%d %d %" PRId64 " %d %d %d", input->mode, input->time_is_arrival, input->window_size,
                  input->is_live, input->replays, input->is_alerts);
    for (size_t i = 0; i < input->schema->field_count; i++) {
        time_role_t role = input->time_roles ? input->time_roles[i] : (time_role_t){0};
        buffer_printf(out, " %d %d %" PRId64, input->is_event_time && input->is_event_time[i], role.role, role.lag);
    }
}

// A table is read as an operator opens, and a reload reads it again.
static bool write_rule(const node_t *node, buffer_t *out) {
    write_value(node, node->section.table, NULL, out);
    for (size_t i = 0; i < node->input_count; i++) {
        const relation_t *input = node->inputs[i]->relation;
        if (node->inputs[i]->kind == &table_kind || input->view)
            return false;
        write_relation(input, out);
    }
    return true;
}

static bool write_node(const node_t *node, buffer_t *out) {
    if (node->kind == &source_kind)
        return write_source(node, out);
    if (node->kind == &sink_kind)
        return write_sink(node, out);
    return (node->kind == &query_kind || node->kind == &alert_kind) && write_rule(node, out);
}

static void assign(const topology_t *topology, plan_node_t *planned, buffer_t *out) {
    node_t *node = nodes_find(topology, planned->owner);
    if (node && node->type && planned->traits & (OPERATOR_SOURCE | OPERATOR_SINK)) {
        const toml_t *durable = section_find(&node->section, "durable");
        planned->address = address_of(node);
        planned->is_sole = planned->traits & OPERATOR_SINK || (durable && durable->integer);
    }
    out->size = 0;
    if (planned->needs_reopening || (node ? !write_node(node, out) : !(planned->traits & OPERATOR_ATTENDANT)))
        return;
    buffer_printf(out, " %u %s", planned->traits, planned->signature ? planned->signature : "");
    for (size_t i = 0; i < planned->input_count; i++)
        write_type(plan_input_schema(&planned->inputs[i]), out);
    planned->identity = arena_string(topology->plan->arena, buffer_text(out));
}

void identity_assign(topology_t *topology) {
    buffer_t text = {0};
    for (size_t i = 0; i < topology->plan->node_count; i++)
        if (topology->plan->nodes[i]->traits & (OPERATOR_SOURCE | OPERATOR_SINK | OPERATOR_KEYED))
            assign(topology, topology->plan->nodes[i], &text);
    buffer_free(&text);
}
