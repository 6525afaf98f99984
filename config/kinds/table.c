#include "config/node.h"
#include "operators/registry.h"
#include "runtime/memory.h"

static void describe(keys_t *keys) {
    keys_add(keys,
             (key_group_t){"tables", "a table", "## `[tables.NAME]`", "Reference data for joins.", table_options});
    keys_add(keys, (key_group_t){"tables", "a table", .options = format_options});
}

static bool define(node_t *node) {
    arena_t *arena = node->plan->arena;
    table_keys_t *keys = ARENA_NEW(arena, table_keys_t, 1);
    format_keys_t *format_keys = ARENA_NEW(arena, format_keys_t, 1);
    const option_set_t sets[] = {{table_options, keys}, {format_options, format_keys}};
    bool ok = section_read(&node->section, sets, COUNT_OF(sets));
    if (keys->format && !format_find(keys->format))
        ok &= section_check_supported(&node->section, "format", keys->format);
    const source_spec_t *spec = ok ? source_define_table(arena, keys, format_keys, &node->section.problems) : NULL;
    if (!spec)
        return false;
    relation_t *relation = ARENA_NEW(arena, relation_t, 1);
    *relation = (relation_t){
        .schema = spec->schema, .replays = true, .table = spec, .watched_path = keys->reload ? keys->path : NULL};
    node->relation = relation;
    return true;
}

const node_kind_t table_kind = {"tables", "table", "a table", describe, define};
