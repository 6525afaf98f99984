#include "config/kinds/sink.h"

#include "operators/registry.h"
#include "runtime/memory.h"

static const option_t type_option[] = {
    {.name = "type", .type = OPTION_STRING, .required = true, .help = "Where the rows go: see below."},
    {0},
};

static const option_t from_option[] = {
    {.name = "from",
     .type = OPTION_STRINGS,
     .required = true,
     .help = "The node whose rows it takes, or several with one schema."},
    {0},
};

static void describe(keys_t *keys) {
    keys_add(keys, (key_group_t){"sinks", "a sink", "## `[sinks.NAME]`", "Where rows leave the job.",
                                 .options = type_option});
    keys_add(keys, (key_group_t){"sinks", "a sink", .options = from_option});
    for (const sink_type_t *const *type = sink_types; *type; type++)
        keys_add(keys, (key_group_t){"sinks", keys_title(keys->arena, (*type)->name, "sink"),
                                     arena_printf(keys->arena, "### Sink `%s`", (*type)->name), (*type)->help,
                                     (*type)->options, (*type)->name});
}

static const sink_type_t *read_type(node_t *node) {
    const char **names = NULL;
    for (size_t i = 0; i == 0 || names[i - 1]; i++) {
        names = arena_grow(node->plan->arena, names, i, sizeof *names);
        names[i] = sink_types[i] ? sink_types[i]->name : NULL;
    }
    int index = section_read_choice(&node->section, "type", names);
    return index < 0 ? NULL : sink_types[index];
}

const relation_t *sink_node_read_input(node_t *node) {
    strings_t from = {0};
    node->section.is_partial = true;
    section_read(&node->section, &(option_set_t){from_option, &from}, 1);
    return node_read_from(node, from);
}

bool sink_node_plan(node_t *node, const sink_type_t *type, const void *config, const relation_t *input) {
    node->type = type->name;
    sink_request_t *request = ARENA_NEW(node->plan->arena, sink_request_t, 1);
    *request = (sink_request_t){node->name,       input->node,    config,
                                input->is_alerts, input->replays, input->mode == OUTPUT_COMPLETE};
    return type->plan(node->plan, request, &node->section.problems) != NULL;
}

static bool define(node_t *node) {
    const sink_type_t *type = read_type(node);
    if (!type) {
        sink_node_read_input(node);
        return false;
    }
    node->section.title = keys_title(node->plan->arena, type->name, "sink");
    void *config = arena_zalloc(node->plan->arena, 1, type->config_size + 1);
    strings_t from = {0};
    const option_set_t sets[] = {{from_option, &from}, {type->options, config}};
    bool ok = section_read(&node->section, sets, COUNT_OF(sets));
    const relation_t *input = node_read_from(node, from);
    return ok && input && sink_node_plan(node, type, config, input);
}

const node_kind_t sink_kind = {"sinks", "sink", "a sink", describe, define};
