// Plans a GROUP BY: picks its shape, and describes the node.
#include "operators/groups/partials.h"

#include "operators/aggregates/stored_call.h"
#include "runtime/text/units.h"

static const char *const mode_names[] = {
    [OUTPUT_APPEND] = "append", [OUTPUT_UPDATE] = "update", [OUTPUT_COMPLETE] = "complete"};

// Panes are of no use where each row is emitted in each of its windows, or where each window has a ttl of its own.
static const group_shape_t *choose_shape(const group_config_t *config) {
    const window_spec_t *window = &config->spec.window;
    if (window->kind == WINDOW_SESSION)
        return &group_sessions;
    bool overlaps = window->kind == WINDOW_FIXED && window->slide < window->size;
    return overlaps && !config->is_eager && config->spec.ttl == TIME_NEVER ? &group_panes : &group_direct;
}

static void *copy_array(arena_t *arena, const void *items, size_t count, size_t size) {
    return count ? arena_copy(arena, items, count * size) : NULL;
}

static const edition_wish_t *list_fields(arena_t *arena, const schema_t *input, const group_spec_t *spec) {
    edition_wish_t *fields = ARENA_NEW(arena, edition_wish_t, spec->call_count + 1);
    for (size_t i = 0; i < spec->call_count; i++)
        fields[i] = (edition_wish_t){stored_call_name(arena, &spec->calls[i], input),
                                     .blank = stored_call_blank(arena, spec->calls[i].aggregate)};
    return fields;
}

static const group_config_t *configure(arena_t *arena, const schema_t *input, const group_spec_t *given) {
    group_config_t *config = ARENA_NEW(arena, group_config_t, 1);
    group_spec_t *spec = &config->spec;
    *spec = *given;
    spec->keys.indexes = copy_array(arena, given->keys.indexes, given->keys.count, sizeof(int));
    spec->calls = copy_array(arena, given->calls, given->call_count, sizeof(aggregate_call_t));
    spec->window = window_normalise(given->window);
    bool is_windowed = spec->window.kind != WINDOW_NONE;
    config->input = input;
    config->layout = cell_layout(spec->calls, spec->call_count, arena);
    config->fields = list_fields(arena, input, spec);
    config->reach = window_reach(&spec->window);
    config->closes = is_windowed && spec->window.follows_watermark && spec->mode != OUTPUT_COMPLETE;
    config->is_eager = spec->mode == OUTPUT_UPDATE && spec->trigger == 0;
    config->is_global = !is_windowed && spec->keys.count == 0;
    for (size_t i = 0; i < spec->call_count; i++) {
        const accumulator_t *accumulator = aggregate_accumulator(spec->calls[i].aggregate);
        config->rounds |= accumulator->minds_order && !accumulator->add_ranked;
    }
    if (config->closes) // To forget an open window would lose its rows.
        spec->ttl = TIME_NEVER;
    config->shape = choose_shape(config);
    return config;
}

static bool minds_order(const group_config_t *config) {
    const group_spec_t *spec = &config->spec;
    for (size_t i = 0; i < spec->call_count; i++)
        if (spec->calls[i].aggregate->accumulator.minds_order)
            return true;
    return config->closes || spec->mode == OUTPUT_UPDATE || spec->ttl != TIME_NEVER;
}

static const bool *columns_read(const group_config_t *config, arena_t *arena) {
    const group_spec_t *spec = &config->spec;
    bool *reads = ARENA_NEW(arena, bool, config->input->field_count);
    for (size_t i = 0; i < spec->keys.count; i++)
        reads[spec->keys.indexes[i]] = true;
    if (spec->window.kind != WINDOW_NONE)
        reads[spec->window.time] = true;
    for (size_t i = 0; i < spec->call_count; i++) {
        const aggregate_call_t *call = &spec->calls[i];
        for (size_t input = 0; input < call->aggregate->input_count; input++)
            reads[call->inputs[input]] = true;
        if (call->filter >= 0)
            reads[call->filter] = true;
    }
    return reads;
}

static const int *columns_copied(const group_spec_t *spec, arena_t *arena) {
    int *copies = ARENA_NEW(arena, int, spec->schema->field_count);
    for (size_t i = 0; i < spec->schema->field_count; i++)
        copies[i] = i < spec->keys.count ? spec->keys.indexes[i] : -1;
    return copies;
}

// A signature has the types too, since they decide how values are stored.
static void write_grouping(const group_config_t *config, bool with_types, arena_t *arena, buffer_t *out) {
    const group_spec_t *spec = &config->spec;
    for (size_t i = 0; i < spec->keys.count; i++) {
        const field_t *key = &config->input->fields[spec->keys.indexes[i]];
        buffer_printf(out, "%s%s", i ? ", " : "keys (", key->name);
        if (with_types)
            buffer_printf(out, " %s", type_name(key->type, arena));
    }
    buffer_append_string(out, spec->keys.count ? "); " : "");
    if (spec->window.kind != WINDOW_NONE) {
        window_write(&spec->window, config->input, out);
        buffer_append_string(out, spec->window.follows_watermark ? "; " : " not in event time; ");
    }
    for (size_t i = 0; i < spec->call_count; i++) {
        const aggregate_t *aggregate = spec->calls[i].aggregate;
        buffer_append_string(out, spec->calls[i].text);
        for (size_t input = 0; with_types && input < aggregate->input_count; input++)
            buffer_printf(out, " %s %s", input ? "and" : "of", type_name(aggregate->inputs[input]->type, arena));
        buffer_append_string(out, i + 1 < spec->call_count ? ", " : "; ");
    }
    buffer_append_string(out, mode_names[spec->mode]);
}

static void describe(plan_node_t *node, const group_config_t *config, arena_t *arena) {
    const group_spec_t *spec = &config->spec;
    buffer_t text = {0};
    write_grouping(config, true, arena, &text);
    node->signature = arena_printf(arena, "%s, in %s", buffer_string(&text), config->shape->name);
    group_config_t bare = *config;
    bare.spec.call_count = text.size = 0;
    write_grouping(&bare, true, arena, &text);
    node->core = arena_printf(arena, "%s, in %s", buffer_string(&text), config->shape->name);
    node->parts = editions_list_names(arena, config->fields, spec->call_count);
    text.size = 0;
    write_grouping(config, false, arena, &text);
    if (spec->mode != OUTPUT_APPEND && spec->trigger)
        buffer_printf(&text, " every %s", duration_label(spec->trigger).text);
    node->detail = arena_string(arena, buffer_text(&text));
    buffer_free(&text);
}

static const char *bound_of(const group_config_t *config, arena_t *arena) {
    const group_spec_t *spec = &config->spec;
    if (config->closes && spec->window.kind == WINDOW_SESSION)
        return arena_printf(arena, "open sessions: each closes %s after its last row",
                            duration_label(spec->window.size).text);
    if (config->closes)
        return arena_printf(arena, "open windows: %s for each key, and the watermark's delay",
                            duration_label(spec->window.size).text);
    if (spec->ttl != TIME_NEVER)
        return arena_printf(arena, "groups with a row in the last %s", duration_label(spec->ttl).text);
    if (!config->is_global)
        return "none: every group ever seen";
    for (size_t i = 0; i < spec->call_count; i++) {
        const accumulator_t *accumulator = aggregate_accumulator(spec->calls[i].aggregate);
        if (!accumulator->is_small && !accumulator->is_sketch)
            return arena_printf(arena, "none: all that %s keeps", spec->calls[i].text);
    }
    return "one group";
}

plan_node_t *group_plan(plan_t *plan, const char *owner, const plan_node_t *input, const group_spec_t *spec) {
    const group_config_t *config = configure(plan->arena, input->schema, spec);
    plan_node_t *node = plan_add(plan, owner, &group_operator, config, spec->schema);
    plan_input_t *edge = plan_connect(plan, node, input);
    edge->reads = columns_read(config, plan->arena);
    if (spec->mode != OUTPUT_COMPLETE)
        edge->keys = config->spec.keys;
    // Such a row is in no window that the watermark closes. It could still prolong a session.
    if (config->closes && spec->mode == OUTPUT_APPEND && spec->window.kind == WINDOW_FIXED)
        edge->overtakes_by = &config->spec.window.time;
    if (partials_are_exact(config))
        edge->combiner = &partials_combiner;
    node->traits |= (config->closes ? OPERATOR_FLUSHES : 0) | (minds_order(config) ? OPERATOR_MINDS_ORDER : 0);
    if (config->closes && spec->mode == OUTPUT_APPEND)
        node->traits |= OPERATOR_EMITS_IN_ORDER;
    node->copies = columns_copied(&config->spec, plan->arena);
    node->bound = bound_of(config, plan->arena);
    describe(node, config, plan->arena);
    return node;
}
