#include "config/kinds/query.h"

#include "config/topology.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"
#include "runtime/time/clock.h"

#define AT(field) offsetof(query_keys_t, query.field)

static const char *const modes[] = {
    [OUTPUT_APPEND] = "append", [OUTPUT_UPDATE] = "update", [OUTPUT_COMPLETE] = "complete", NULL};

static const option_t sql_option[] = {
    {.name = "sql", .type = OPTION_SQL, .offset = AT(sql), .required = true, .help = "One SELECT."},
    {0},
};

const option_t query_options[] = {
    {.name = "mode",
     .type = OPTION_CHOICE,
     .offset = AT(mode),
     .choices = modes,
     .fallback = "append",
     .help = "`append` emits final rows, `update` a group's row each time it changes, `complete` the whole table."},
    {.name = "trigger",
     .type = OPTION_STRING,
     .offset = offsetof(query_keys_t, trigger),
     .help = "`continuous`, or a duration: emit once in each such interval, and at the end of input. The default is "
             "`continuous`, and `1s` in complete mode."},
    {.name = "ordered",
     .type = OPTION_BOOL,
     .offset = AT(ordered),
     .fallback = "false",
     .help = "Hold rows until the watermark passes them, and process them in event-time order."},
    {.name = "ttl",
     .type = OPTION_DURATION,
     .offset = AT(ttl),
     .fallback = "never",
     .min = "1us",
     .allows_never = true,
     .help = "Forget a key after this long with no row."},
    {.name = "max_keys",
     .type = OPTION_INTEGER,
     .offset = offsetof(query_keys_t, max_keys),
     .min = "1",
     .help = "Beyond this many keys, evict the one longest without a row, and count it. A firing alert is exempt."},
    {.name = "dedup",
     .type = OPTION_STRINGS,
     .offset = AT(dedup),
     .help = "Drop an output row whose values in these columns were seen already."},
    {.name = "dedup_within",
     .type = OPTION_DURATION,
     .offset = AT(dedup_within),
     .fallback = "never",
     .min = "1us",
     .allows_never = true,
     .help = "How long `dedup` remembers a row."},
    {.name = "resolution",
     .type = OPTION_DURATION,
     .offset = AT(resolution),
     .min = "1us",
     .help = "Keep a RANGE frame as buckets this wide instead of as rows, which bounds its state."},
    {0},
};

static void describe(keys_t *keys) {
    keys_add(keys, (key_group_t){"queries", "a query", "## `[queries.NAME]`", "SQL over other nodes.",
                                 .options = sql_option});
    keys_add(keys, (key_group_t){"queries", "a query", .options = query_options});
}

static void read_trigger(problems_t *problems, const char *trigger, query_t *query) {
    query->trigger = query->mode == OUTPUT_COMPLETE ? SECOND : 0;
    int64_t interval = 0;
    if (!trigger)
        return;
    if (strcmp(trigger, "continuous") == 0 || (duration_parse(text_of(trigger), &interval) && interval >= MILLISECOND))
        query->trigger = interval;
    else
        problems_error(problems, "trigger", PROBLEM_WHOLE,
                       "'trigger' must be \"continuous\", or a duration of at least 1ms such as \"5s\"");
}

const relation_t *query_node_plan(node_t *node, query_keys_t *keys) {
    problems_t *problems = &node->section.problems;
    query_t *query = &keys->query;
    read_trigger(problems, keys->trigger, query);
    if (query->dedup_within != TIME_NEVER && !query->dedup.count) {
        problems_error(problems, "dedup_within", PROBLEM_WHOLE, "'dedup_within' needs 'dedup', the columns to compare");
        query->dedup_within = TIME_NEVER;
    }
    query->resolution = time_max(query->resolution, 0);
    query->has_max_keys = keys->max_keys != OPTION_UNSET;
    query->is_batch = node->topology->hooks && node->topology->hooks->is_batch;
    return sql_plan_query(node->plan, node->name, query, &node->catalog, problems);
}

void query_limit_keys(node_t *node, const query_keys_t *keys) {
    if (keys->max_keys == OPTION_UNSET)
        return;
    bool has_keys = false;
    for (size_t i = 0; i < node->plan->node_count; i++) {
        plan_node_t *step = node->plan->nodes[i];
        if (step->traits & OPERATOR_KEYED && strcmp(step->owner, node->name) == 0) {
            step->max_keys = keys->max_keys;
            if (step->bound && step->inputs->keys.count)
                step->bound = arena_printf(node->plan->arena, "%s; at most %s keys, by max_keys", step->bound,
                                           count_label(keys->max_keys).text);
            has_keys = true;
        }
    }
    if (!has_keys)
        problems_warning(&node->section.problems, "max_keys", PROBLEM_WHOLE,
                         "`max_keys` has no effect: this query keeps no keys");
}

static bool define(node_t *node) {
    query_keys_t *keys = ARENA_NEW(node->plan->arena, query_keys_t, 1);
    const option_set_t sets[] = {{sql_option, keys}, {query_options, keys}};
    if (section_read(&node->section, sets, COUNT_OF(sets)))
        node->relation = query_node_plan(node, keys);
    if (node->relation)
        query_limit_keys(node, keys);
    return node->relation != NULL;
}

const node_kind_t query_kind = {"queries", "query", "a query", describe, define};
