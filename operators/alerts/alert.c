// An alert's node in the plan.
#include "operators/alerts/instance.h"

#include "operators/expr/guards.h"
#include "runtime/text/units.h"

static const schema_t *alert_schema(arena_t *arena, const type_t *row) {
    const field_t fields[ALERT_COLUMNS] = {
        [ALERT_NAME] = {.name = "alert", .type = &type_string},
        [ALERT_ID] = {.name = "id", .type = &type_string},
        [ALERT_STATUS] = {.name = "status", .type = &type_string},
        [ALERT_SEVERITY] = {.name = "severity", .type = &type_string},
        [ALERT_SUMMARY] = {.name = "summary", .type = &type_string},
        [ALERT_LABELS] = {.name = "labels", .type = &alert_labels_type},
        [ALERT_STARTS_AT] = {.name = "starts_at", .type = &type_timestamp},
        [ALERT_ENDS_AT] = {.name = "ends_at", .type = &type_timestamp},
        [ALERT_ROW] = {.name = "row", .type = row},
    };
    return type_struct(arena, fields, ALERT_COLUMNS);
}

static void write_duration(buffer_t *text, const char *key, int64_t duration) {
    if (duration != 0 && duration != TIME_NEVER)
        buffer_printf(text, "%s%s %s", text->size ? ", " : "", key, duration_label(duration).text);
}

static const char *write_detail(arena_t *arena, const alert_spec_t *spec) {
    buffer_t text = {0};
    if (spec->when) {
        buffer_append_string(&text, "when ");
        expr_write(spec->when, &text);
    }
    write_duration(&text, "absent", spec->timing.absent);
    write_duration(&text, "for", spec->timing.hold);
    if (spec->clear) {
        buffer_append_string(&text, ", clear ");
        expr_write(spec->clear, &text);
    }
    write_duration(&text, "clear_for", spec->timing.clear_hold);
    write_duration(&text, "expire", spec->timing.expire);
    write_duration(&text, "cooldown", spec->timing.cooldown);
    if (spec->expect)
        buffer_printf(&text, ", expect %s", spec->expect->name);
    if (spec->max_firings)
        buffer_printf(&text, ", at most %s in %s", count_label(spec->max_firings).text, duration_label(spec->per).text);
    return arena_take_string(arena, &text);
}

static const char *describe_bound(const alert_spec_t *spec) {
    if (spec->when)
        return "a row for each key that is pending, firing or lately resolved, and a time for up to 65,536 others";
    return spec->timing.expire == TIME_NEVER ? "a row for each key ever seen or expected"
                                             : "a row for each key that is expected, or has not expired";
}

static const bool *columns_read(arena_t *arena, const alert_spec_t *spec, const schema_t *input) {
    bool *reads = ARENA_NEW(arena, bool, input->field_count);
    for (size_t i = 0; i < input->field_count; i++)
        reads[i] = !input->fields[i].hidden;
    for (size_t i = 0; i < spec->by.count; i++)
        reads[spec->by.indexes[i]] = true;
    if (spec->when)
        expr_mark_columns(spec->when, reads);
    if (spec->clear)
        expr_mark_columns(spec->clear, reads);
    for (size_t i = 0; i <= spec->label_count; i++) {
        const template_t *template = i < spec->label_count ? &spec->labels[i] : &spec->summary;
        for (size_t part = 0; part < template->count; part++)
            expr_mark_columns(template->parts[part], reads);
    }
    return reads;
}

plan_node_t *alert_plan(plan_t *plan, const char *name, const plan_node_t *input, const alert_spec_t *spec) {
    arena_t *arena = plan->arena;
    plan_node_t *node = plan_add(plan, name, &alert_operator, arena_copy(arena, spec, sizeof *spec),
                                 alert_schema(arena, input->schema));
    plan_input_t *edge = plan_connect(plan, node, input);
    // A cap counts the firings of all keys, so they must meet in one instance.
    edge->keys = spec->max_firings ? (columns_t){0} : spec->by;
    edge->reads = columns_read(arena, spec, input->schema);
    edge->guards = expr_guards(arena, spec->when);
    edge->resting_keys = spec->by;
    if (spec->expect)
        node->traits |= OPERATOR_LISTS_KEYS;
    node->signature = arena_printf(arena, "%s by (%s)", spec->when ? "when" : "absent",
                                   columns_describe(arena, input->schema, spec->by));
    node->detail = write_detail(arena, spec);
    node->bound = describe_bound(spec);
    return node;
}

plan_node_t *alert_flatten_plan(plan_t *plan, const char *owner, const plan_node_t *alert) {
    plan_node_t *node = plan_add(plan, owner, &alert_flatten_operator, NULL, alert_schema(plan->arena, &type_json));
    plan_connect(plan, node, alert);
    node->detail = "row as JSON";
    return node;
}
