#include "config/kinds/query.h"
#include "config/template.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#define DEFAULT_EXPIRE (5 * MINUTE)

typedef struct {
    strings_t from;
    const char *sql;
    strings_t by;
    const char *when, *clear, *expect, *summary;
    pairs_t labels;
    alert_spec_t spec;
} alert_keys_t;

#define AT(field) offsetof(alert_keys_t, field)

static const option_t options[] = {
    {.name = "from", .type = OPTION_STRINGS, .offset = AT(from), .help = "The node whose rows it judges."},
    {.name = "sql",
     .type = OPTION_SQL,
     .offset = AT(sql),
     .help = "Instead of `from`: a SELECT, with which the other keys of a query apply too."},
    {.name = "by", .type = OPTION_STRINGS, .offset = AT(by), .help = "The columns that identify one alert."},
    {.name = "when",
     .type = OPTION_SQL,
     .offset = AT(when),
     .help = "TRUE starts pending, FALSE cancels pending, NULL changes nothing. The default is `true`."},
    {.name = "for",
     .type = OPTION_DURATION,
     .offset = AT(spec.timing.hold),
     .fallback = "0s",
     .help = "Fire once pending has lasted this long, with or without a further row."},
    {.name = "clear",
     .type = OPTION_SQL,
     .offset = AT(clear),
     .help = "What resolves a firing alert. The default is `NOT when`."},
    {.name = "clear_for",
     .type = OPTION_DURATION,
     .offset = AT(spec.timing.clear_hold),
     .fallback = "0s",
     .help = "Resolve once `clear` has held this long."},
    {.name = "expire",
     .type = OPTION_DURATION,
     .offset = AT(spec.timing.expire),
     .min = "1us",
     .allows_never = true,
     .help = "Resolve after this long firing with no row for the key. The default is `5m`, or twice the input's window "
             "if that is longer; and `never` with `absent`, or for an aggregate that has no window."},
    {.name = "absent",
     .type = OPTION_DURATION,
     .offset = AT(spec.timing.absent),
     .min = "1us",
     .help = "Instead of `when`: fire when a key sends nothing for this long, and resolve at its next row."},
    {.name = "expect",
     .type = OPTION_STRING,
     .offset = AT(expect),
     .help = "With `absent`: a table of the keys that should exist, seen or not."},
    {.name = "cooldown",
     .type = OPTION_DURATION,
     .offset = AT(spec.timing.cooldown),
     .fallback = "0s",
     .help = "After resolving, stay quiet for this long."},
    {.name = "max_firings",
     .type = OPTION_INTEGER,
     .offset = AT(spec.max_firings),
     .min = "1",
     .help = "Announce at most this many firings in each `per`, and fold the rest into one digest."},
    {.name = "per",
     .type = OPTION_DURATION,
     .offset = AT(spec.per),
     .fallback = "1m",
     .min = "1ms",
     .help = "The period of `max_firings`."},
    {.name = "severity",
     .type = OPTION_STRING,
     .offset = AT(spec.severity),
     .fallback = "warning",
     .help = "Any word; PagerDuty knows `critical`, `error`, `warning` and `info`."},
    {.name = "summary",
     .type = OPTION_STRING,
     .offset = AT(summary),
     .help = "One line for a person, in which `{column}` or `{expression}` stands for a value of the row."},
    {.name = "labels",
     .type = OPTION_PAIRS,
     .offset = AT(labels),
     .help = "Labels beside the `by` columns. Their values take `{column}` too."},
    {0},
};

static void describe(keys_t *keys) {
    keys_add(keys,
             (key_group_t){"alerts", "an alert", "## `[alerts.NAME]`",
                           "A state machine for each value of `by`: quiet, pending, firing.", .options = options});
}

static bool refuse_if_set(node_t *node, const char *key, const char *reason) {
    return !section_find(&node->section, key) ||
           problems_error(&node->section.problems, key, PROBLEM_WHOLE, "'%s' %s", key, reason);
}

static bool check_combination(node_t *node, const alert_keys_t *keys) {
    bool ok = true;
    if (keys->spec.timing.absent != OPTION_UNSET) {
        static const char *const conditions[] = {"when", "clear", "clear_for"};
        for (size_t i = 0; i < COUNT_OF(conditions); i++)
            ok &= refuse_if_set(node, conditions[i], "does not go with 'absent'; to count only some rows, use 'sql'");
        if (keys->by.count == 0)
            ok &= refuse_if_set(node, "expect", "needs 'by', the columns that the table lists");
    } else {
        ok &= refuse_if_set(node, "expect", "needs 'absent', how long a key may send nothing");
    }
    if (keys->spec.max_firings == OPTION_UNSET)
        ok &= refuse_if_set(node, "per", "needs 'max_firings'");
    return ok;
}

static const relation_t *read_input(node_t *node, const alert_keys_t *keys, query_keys_t *query) {
    if (keys->sql) {
        query->query.sql = keys->sql;
        bool ok = refuse_if_set(node, "from", "and 'sql' both give the rows to judge; keep one");
        return ok ? query_node_plan(node, query) : NULL;
    }
    if (keys->from.count == 0) {
        problems_error(&node->section.problems, NULL, PROBLEM_WHOLE,
                       "an alert needs 'from' or 'sql', the rows to judge");
        return NULL;
    }
    for (const option_t *option = query_options; option->name; option++)
        if (option->offset != offsetof(query_keys_t, max_keys))
            refuse_if_set(node, option->name,
                          "belongs to a query: use it with 'sql', or in the query that 'from' names");
    return node_read_from(node, keys->from);
}

static bool have_one_key_form(const type_t *left, const type_t *right) {
    bool are_integers =
        type_is_numeric(left) && type_is_integral(left) && type_is_numeric(right) && type_is_integral(right);
    return are_integers || type_equal(left, right);
}

static bool read_expect(node_t *node, alert_keys_t *keys, const schema_t *input) {
    arena_t *arena = node->plan->arena;
    problems_t *problems = &node->section.problems;
    const relation_t *table = node_find_input(node, keys->expect, problems, "expect", PROBLEM_WHOLE);
    if (!table)
        return false;
    if (!table->table)
        return problems_error(problems, "expect", PROBLEM_WHOLE,
                              "'%s' is not one of the [tables], which 'expect' names", keys->expect);
    keys->spec.expect = sql_reference(arena, keys->expect, table);
    const schema_t *listed = keys->spec.expect->result->schema;
    int *columns = ARENA_NEW(arena, int, keys->by.count);
    keys->spec.expect_columns = columns;
    for (size_t i = 0; i < keys->by.count; i++) {
        const field_t *field = &input->fields[keys->spec.by.indexes[i]];
        if ((columns[i] = node_find_column(node, "expect", field->name, listed, "the table")) < 0)
            return false;
        const type_t *type = listed->fields[columns[i]].type;
        if (!have_one_key_form(type, field->type))
            return problems_error(problems, "expect", PROBLEM_WHOLE,
                                  "'%s' is %s in the table and %s in the input; give the table a 'schema'", field->name,
                                  type_name(type, arena), type_name(field->type, arena));
    }
    return true;
}

static bool read_conditions(node_t *node, alert_keys_t *keys, const schema_t *input) {
    if (keys->spec.timing.absent != OPTION_UNSET)
        return true;
    arena_t *arena = node->plan->arena;
    problems_t *problems = &node->section.problems;
    keys->spec.when = sql_expression(arena, node->plan->extensions, keys->when ? keys->when : "true", input,
                                     &type_boolean, problems, "when");
    if (keys->clear)
        keys->spec.clear =
            sql_expression(arena, node->plan->extensions, keys->clear, input, &type_boolean, problems, "clear");
    return keys->spec.when && (!keys->clear || keys->spec.clear);
}

// A label's problems are shown at its own value in the `labels` table.
typedef struct {
    problems_t problems;
    section_t *section;
    toml_t *value;
} label_place_t;

static void report_at_label(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    (void)key;
    const label_place_t *self = (label_place_t *)problems;
    if (is_error)
        section_refuse(self->section, self->value, self->value->is_expanded ? PROBLEM_WHOLE : offset, "%s", message);
    else
        document_warning(self->section->document, self->value->begin, "%s", message);
}

// A name with dots is a table in a table. NULL if there are too few values, which are counted off.
static toml_t *find_label(toml_t *value, size_t *index_p) {
    if (value->kind != TOML_TABLE)
        return (*index_p)-- == 0 ? value : NULL;
    toml_t *found = NULL;
    for (size_t i = 0; i < value->count && !found; i++)
        found = find_label(&value->items[i], index_p);
    return found;
}

static bool read_labels(node_t *node, alert_keys_t *keys, const schema_t *input) {
    arena_t *arena = node->plan->arena;
    template_t *labels = ARENA_NEW(arena, template_t, keys->labels.count);
    keys->spec.labels = labels;
    keys->spec.label_names = keys->labels.names;
    keys->spec.label_count = keys->labels.count;
    bool ok = true;
    for (size_t i = 0; i < keys->labels.count; i++) {
        label_place_t place = {
            {report_at_label}, &node->section, find_label(section_find(&node->section, "labels"), &(size_t){i})};
        for (size_t j = 0; j < keys->by.count; j++)
            if (strcasecmp(keys->by.items[j], keys->labels.names[i]) == 0)
                ok = problems_error(&place.problems, NULL, PROBLEM_WHOLE, "'%s' is in 'by', and so is a label already",
                                    keys->labels.names[i]);
        ok &= template_compile(arena, node->plan->extensions, keys->labels.values[i], input, &place.problems, "labels",
                               &labels[i]);
    }
    return ok;
}

// "disk_full host=db1", or "heartbeat host=db1: nothing for 1m30s".
static template_t default_summary(node_t *node, const alert_spec_t *spec, const schema_t *input) {
    arena_t *arena = node->plan->arena;
    template_t summary = {0};
    template_append_text(arena, &summary, text_of(node->name));
    for (size_t i = 0; i < spec->by.count; i++) {
        const field_t *field = &input->fields[spec->by.indexes[i]];
        template_append_text(arena, &summary, text_of(arena_printf(arena, " %s=", field->name)));
        template_append(arena, &summary, expr_column(arena, spec->by.indexes[i], field->type, field->name));
    }
    if (spec->timing.absent != TIME_NEVER)
        template_append_text(
            arena, &summary,
            text_of(arena_printf(arena, ": nothing for %s", duration_label(spec->timing.absent).text)));
    return summary;
}

static void settle_defaults(alert_spec_t *spec, const relation_t *input) {
    alert_timing_t *timing = &spec->timing;
    if (timing->absent == OPTION_UNSET)
        timing->absent = TIME_NEVER;
    // A running aggregate sends a row only when it changes, so silence does not mean that the trouble is over.
    bool silence_is_no_cure = timing->absent != TIME_NEVER || (input->mode != OUTPUT_APPEND && !input->window_size);
    if (timing->expire == OPTION_UNSET)
        timing->expire = silence_is_no_cure
                             ? TIME_NEVER
                             : time_max(DEFAULT_EXPIRE, time_add(input->window_size, input->window_size));
    if (spec->max_firings == OPTION_UNSET)
        spec->max_firings = 0;
    spec->is_in_order = input->time_is_arrival;
}

static const relation_t *relation_of(node_t *node, const plan_node_t *alert, const relation_t *input) {
    relation_t *relation = ARENA_NEW(node->plan->arena, relation_t, 1);
    *relation = (relation_t){.schema = alert->schema,
                             .node = alert,
                             .mode = OUTPUT_APPEND,
                             .time_is_arrival = input->time_is_arrival,
                             .is_live = input->is_live,
                             .replays = input->replays,
                             .is_alerts = true};
    return relation;
}

static bool define(node_t *node) {
    arena_t *arena = node->plan->arena;
    alert_keys_t *keys = ARENA_NEW(arena, alert_keys_t, 1);
    query_keys_t *query = ARENA_NEW(arena, query_keys_t, 1);
    const option_set_t sets[] = {{options, keys}, {query_options, query}};
    if (!section_read(&node->section, sets, COUNT_OF(sets)))
        return false;
    bool ok = check_combination(node, keys);
    const relation_t *input = read_input(node, keys, query);
    if (!input)
        return false;
    const schema_t *schema = input->schema;
    ok &= node_read_by(node, keys->by, schema, &keys->spec.by) && (!keys->expect || read_expect(node, keys, schema));
    ok &= read_conditions(node, keys, schema);
    ok &= read_labels(node, keys, schema);
    if (keys->summary)
        ok &= template_compile(arena, node->plan->extensions, keys->summary, schema, &node->section.problems, "summary",
                               &keys->spec.summary);
    if (type_depth(schema) >= TYPE_MAX_DEPTH)
        ok = problems_error(&node->section.problems, NULL, PROBLEM_WHOLE,
                            "the input nests too deep to be an alert's row");
    if (!ok)
        return false;
    settle_defaults(&keys->spec, input);
    if (!keys->summary)
        keys->spec.summary = default_summary(node, &keys->spec, schema);
    node->relation = relation_of(node, alert_plan(node->plan, node->name, input->node, &keys->spec), input);
    query_limit_keys(node, query);
    return true;
}

const node_kind_t alert_kind = {"alerts", "alert", "an alert", describe, define};
