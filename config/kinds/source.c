#include "config/kinds/source.h"

#include "config/topology.h"
#include "operators/lake/source/lake.h"
#include "operators/registry.h"
#include "runtime/memory.h"

static const option_t type_option[] = {
    {.name = "type", .type = OPTION_STRING, .required = true, .help = "Where the records come from: see below."},
    {0},
};

static void describe(keys_t *keys) {
    keys_add(keys, (key_group_t){"sources", "a source", "## `[sources.NAME]`", "A stream of records.",
                                 .options = type_option});
    keys_add(keys, (key_group_t){"sources", "a source", .options = source_options});
    keys_add(keys, (key_group_t){"sources", "a source", .options = format_options});
    for (const source_type_t *const *type = source_types; *type; type++)
        keys_add(keys, (key_group_t){"sources", keys_title(keys->arena, (*type)->name, "source"),
                                     arena_printf(keys->arena, "### Source `%s`", (*type)->name), (*type)->help,
                                     (*type)->options, (*type)->name});
}

static const source_type_t *read_type(node_t *node) {
    size_t count = 0;
    while (source_types[count])
        count++;
    const char **names = ARENA_NEW(node->plan->arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = source_types[i]->name;
    int index = section_read_choice(&node->section, "type", names);
    return index < 0 ? NULL : source_types[index];
}

bool source_node_read(node_t *node, source_settings_t *settings) {
    section_t *section = &node->section;
    const source_type_t *type = read_type(node);
    *settings = (source_settings_t){.type = type};
    section->is_partial = !type;
    if (type) {
        node->type = type->name;
        section->title = keys_title(node->plan->arena, type->name, "source");
        settings->config = arena_zalloc(node->plan->arena, 1, type->config_size + 1);
    }
    const option_set_t sets[] = {
        {type ? type->options : NULL, settings->config},
        {source_options, &settings->keys},
        {format_options, &settings->format_keys},
    };
    return section_read(section, sets, COUNT_OF(sets)) && type;
}

void source_node_adopt(node_t *node, const source_spec_t *spec, const plan_node_t *planned) {
    bool *is_event_time = ARENA_NEW(node->plan->arena, bool, spec->schema->field_count + 1);
    int time = spec->event_time >= 0 ? spec->event_time : type_find_field(spec->schema, TEXT("_arrival"));
    if (time >= 0)
        is_event_time[time] = true;
    relation_t *relation = ARENA_NEW(node->plan->arena, relation_t, 1);
    *relation = (relation_t){.schema = spec->schema,
                             .node = planned,
                             .is_event_time = is_event_time,
                             .time_is_arrival = spec->event_time < 0,
                             .is_live = spec->is_live,
                             .replays = spec->replays};
    node->relation = relation;
}

// Two readers would each get some of the bytes.
static void check_sole_reader_of_stdin(node_t *node) {
    for (size_t i = 0; i < node->topology->node_count && strcmp(node->type, "stdin") == 0; i++) {
        const node_t *other = node->topology->nodes[i];
        if (other != node && other->kind == &source_kind && other->type == node->type) {
            problems_error(&node->section.problems, "type", PROBLEM_WHOLE,
                           "'%s' reads standard input already; any number of nodes can read that source", other->name);
            return;
        }
    }
}

static bool define(node_t *node) {
    source_settings_t *settings = ARENA_NEW(node->plan->arena, source_settings_t, 1);
    if (!source_node_read(node, settings))
        return false;
    check_sole_reader_of_stdin(node);
    if (node->plan->cluster && strcmp(node->type, "kafka") != 0)
        problems_error(&node->section.problems, "type", PROBLEM_WHOLE,
                       "with [cluster] every source must be of type \"kafka\", since members share the work by its "
                       "partitions; send this input to a topic with a job of its own");
    const source_spec_t *spec = source_define(node->plan->arena, settings->type, settings->config, &settings->keys,
                                              &settings->format_keys, &node->section.problems);
    if (!spec || !lake_check_companion(spec->config, &node->section.problems))
        return false;
    source_node_adopt(node, spec, source_plan(node->plan, node->name, spec));
    return true;
}

const node_kind_t source_kind = {"sources", "source", "a source", describe, define};
