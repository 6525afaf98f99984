#include "config/kinds/table.h"

#include "operators/kafka/table/table.h"
#include "operators/lake/source/lake.h"
#include "runtime/memory.h"

typedef enum { TABLE_FILE, TABLE_KAFKA } table_type_t;

static const char *const type_choices[] = {"file", "kafka", NULL};

static const option_t type_option[] = {
    {.name = "type",
     .type = OPTION_CHOICE,
     .fallback = "file",
     .choices = type_choices,
     .help = "Where the rows come from."},
    {0},
};

static void describe(keys_t *keys) {
    keys_add(keys, (key_group_t){"tables", "a table", "## `[tables.NAME]`", "Reference data for joins.",
                                 .options = type_option});
    keys_add(keys, (key_group_t){"tables", "a table", .options = table_options, .type = type_choices[TABLE_FILE]});
    keys_add(keys, (key_group_t){"tables", "a table", .options = format_options});
    keys_add(keys, (key_group_t){"tables", "a table with type = \"kafka\"", "### Table `kafka`",
                                 "The newest message for each key of a topic, in place of `path` and `reload`.",
                                 kafka_table_options, type_choices[TABLE_KAFKA]});
}

static bool read_keys(node_t *node, option_set_t own, format_keys_t *format_keys) {
    int type = TABLE_FILE;
    const option_set_t sets[] = {{type_option, &type}, own, {format_options, format_keys}};
    return section_read(&node->section, sets, COUNT_OF(sets));
}

static void define_from_file(node_t *node, format_keys_t *format_keys, relation_t *relation) {
    table_keys_t *keys = ARENA_NEW(node->plan->arena, table_keys_t, 1);
    if (read_keys(node, (option_set_t){table_options, keys}, format_keys))
        relation->table = source_define_table(node->plan->arena, keys, format_keys, &node->section.problems);
    if (relation->table && keys->reload)
        relation->watched_path =
            lake_watched_path(relation->table->config->reading->format, keys->path, node->plan->arena);
}

static void define_from_kafka(node_t *node, format_keys_t *format_keys, relation_t *relation) {
    kafka_table_keys_t *keys = ARENA_NEW(node->plan->arena, kafka_table_keys_t, 1);
    node->section.title = "a kafka table";
    if (read_keys(node, (option_set_t){kafka_table_options, keys}, format_keys))
        relation->table = kafka_table_define(node->plan->arena, node->name, keys, format_keys, &relation->mirror,
                                             &node->section.problems);
}

bool table_node_read(node_t *node) {
    format_keys_t *format_keys = ARENA_NEW(node->plan->arena, format_keys_t, 1);
    relation_t *relation = ARENA_NEW(node->plan->arena, relation_t, 1);
    int type =
        section_find(&node->section, "type") ? section_read_choice(&node->section, "type", type_choices) : TABLE_FILE;
    if (type == TABLE_FILE)
        define_from_file(node, format_keys, relation);
    else if (type == TABLE_KAFKA)
        define_from_kafka(node, format_keys, relation);
    if (!relation->table)
        return false;
    relation->schema = relation->table->schema;
    relation->replays = true;
    node->relation = relation;
    return true;
}

static bool define(node_t *node) {
    return table_node_read(node) && lake_check_companion(node->relation->table->config, &node->section.problems);
}

const node_kind_t table_kind = {"tables", "table", "a table", describe, define};
