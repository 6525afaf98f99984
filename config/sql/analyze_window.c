// window(), session_window() and window_time().
#include "config/sql/analyzer.h"

#include "config/sql/timing.h"
#include "runtime/time/timestamp.h"

#define LONGEST_WINDOW (36525 * DAY)

static bool is_window_type(const type_t *type) {
    return type_equal(type, &window_type);
}

static int64_t resolve_duration(resolver_t *r, const ast_t *value, const char *what, bool is_positive) {
    const expr_t *constant = resolve_part(r, value);
    size_t offset = syntax_start(value);
    if (constant->kind != EXPR_LITERAL)
        compiler_unsupported(r->c, offset, arena_printf(r->c->arena, "a %s that is not constant", what), NULL);
    int64_t months = constant->type->kind == TYPE_MONTHS;
    int64_t duration = constant->literal.integer;
    bool is_read = constant->type->kind == TYPE_STRING
                       ? interval_parse(value_as_text(constant->literal), &months, &duration)
                       : months || constant->type->kind == TYPE_INTERVAL;
    if (constant->literal.null || !is_read)
        compiler_fail(r->c, offset, "the %s must be an interval such as '5 minutes'", what);
    if (months)
        compiler_fail(r->c, offset, "the %s cannot be in months or years, whose length varies; use days", what);
    if (is_positive && duration <= 0)
        compiler_fail(r->c, offset, "the %s must be above zero", what);
    if (duration > LONGEST_WINDOW || duration < -LONGEST_WINDOW)
        compiler_fail(r->c, offset, "the %s must be at most 100 years", what);
    return duration;
}

static window_spec_t resolve_shape(resolver_t *r, const ast_t *call) {
    const ast_t *const *args = call->args.items;
    size_t count = call->args.count;
    bool is_session = same_name(call->name, "session_window");
    if (count < 2 || count > (is_session ? 2 : 4))
        compiler_fail(r->c, call->offset, "wrong number of arguments: write %s",
                      is_session ? "session_window(time, gap)" : "window(time, size [, slide [, start]])");
    window_spec_t spec = {.kind = is_session ? WINDOW_SESSION : WINDOW_FIXED};
    spec.size = resolve_duration(r, args[1], is_session ? "session's gap" : "window's size", true);
    spec.slide = count > 2 ? resolve_duration(r, args[2], "window's slide", true) : spec.size;
    spec.offset = count > 3 ? resolve_duration(r, args[3], "window's start", false) : 0;
    if (spec.slide > spec.size)
        compiler_fail(r->c, syntax_start(args[2]),
                      "a window's slide must not exceed its size, or rows between "
                      "windows would be lost; the order is window(time, size, slide)");
    if (spec.offset >= spec.slide || spec.offset <= -spec.slide)
        compiler_fail(r->c, syntax_start(args[3]), "a window's start must be shorter than its slide");
    return spec;
}

// Returns whether this is the SELECT's first mention of its window.
static bool declare(block_t *block, const ast_t *call) {
    resolver_t r = resolver_of_rows(block, "a window's argument");
    r.aliases = ALIASES_SPELLED_OUT;
    window_spec_t spec = resolve_shape(&r, call);
    const expr_t *given = resolve_part(&r, call->args.items[0]);
    const expr_t *time = is_window_type(given->type) ? timing_window_time(r.c, given, call->offset)
                                                     : expr_coerce(r.c->arena, given, &type_timestamp);
    if (!time)
        compiler_fail(r.c, syntax_start(call->args.items[0]), "%s() needs a TIMESTAMP or a window, not %s", call->name,
                      type_name(given->type, r.c->arena));
    if (!block->window_name) {
        block->window_name = call->name;
        block->window_time = time;
        block->window = spec;
        block->window_id = column_new(r.c, call->name, &window_type, call->offset);
        return true;
    }
    if (spec.kind != block->window.kind || spec.size != block->window.size || spec.slide != block->window.slide ||
        spec.offset != block->window.offset || !expr_equal(time, block->window_time))
        compiler_fail(r.c, call->offset, "a SELECT can have only one window; put the other in a subquery");
    return false;
}

void window_analyze_key(block_t *block, const ast_t *call) {
    if (declare(block, call))
        block->groups_by_window = true;
    if (!block->groups_by_window)
        APPEND(block->c, block->keys, (definition_t){block->window_id, column_expr(block->c, block->window_id)});
}

// Gives the node the block's window, and its input the column that decides it.
static void apply_window(block_t *block, logical_t *node) {
    compiler_t *c = block->c;
    definitions_t definitions = {0};
    node->window = block->window;
    node->window.time = column_for(c, &definitions, block->window_time, node->offset);
    node->inputs.items[0] = logical_extend(c, node->inputs.items[0], definitions);
    APPEND(c, node->made, block->window_id);
    idset_add(c, &node->columns, block->window_id);
    node->window_size = time_max(node->window_size, node->window.size);

    // A time behind the watermark's would make rows late that are not.
    time_column_t time;
    node->window.follows_watermark =
        timing_of(node->inputs.items[0], block->window_time, &time) && time.as.lag <= 0 && !logical_is_batch(c, node);
    time_role_t role = {TIME_ROLE_WINDOW, node->window.kind == WINDOW_FIXED ? node->window.size - 1 : -1};
    if (node->window.follows_watermark)
        APPEND(c, node->times, (time_column_t){block->window_id, block->window_id, role});
}

const expr_t *window_resolve(resolver_t *r, const ast_t *call) {
    if (same_name(call->name, "window_time")) {
        const expr_t *window = call->args.count == 1 ? resolve_part(r, call->args.items[0]) : NULL;
        if (!window || !is_window_type(window->type))
            compiler_fail(r->c, call->offset, "window_time() takes one argument, a window");
        return timing_window_time(r->c, window, call->offset);
    }
    block_t *block = r->block;
    if (!block)
        compiler_fail(r->c, call->offset, "%s() cannot be used in %s; select it in a subquery", call->name, r->clause);
    if (declare(block, call)) {
        if (r->is_grouped || block->window.kind == WINDOW_SESSION)
            compiler_fail(r->c, call->offset, "this %s() must be a key of GROUP BY", call->name);
        subquery_flush_filters(block);
        block->node = logical_new(r->c, LOGICAL_WINDOW, block->node, call->offset);
        apply_window(block, block->node);
    }
    if (block->groups_by_window && !r->is_grouped)
        compiler_unsupported(r->c, call->offset, arena_printf(r->c->arena, "the group's window in %s", r->clause),
                             "select window() in a subquery, and group by that column");
    return resolve_column(r, call, block->window_id);
}

// A key that tells the time is as good as a window one microsecond long.
static void imply_window(compiler_t *c, logical_t *group) {
    logical_t *input = group->inputs.items[0];
    for (size_t i = 0; i < input->times.count; i++) {
        time_column_t time = input->times.items[i];
        if (ids_find(group->keys, time.id) >= 0 && (!group->times.count || group->times.items[0].clock == time.clock))
            APPEND(c, group->times, time);
    }
    if (!group->times.count)
        return;
    definitions_t definitions = {0};
    int time = column_for(c, &definitions, timing_exact(c, input, group->times.items[0].clock), group->offset);
    group->inputs.items[0] = logical_extend(c, input, definitions);
    group->window = (window_spec_t){WINDOW_FIXED, time, .size = 1, .slide = 1, .follows_watermark = true};
    group->window_is_implied = true;
    logical_make(c, group, "instant", &window_type);
}

void window_assemble(block_t *block, logical_t *group) {
    if (block->groups_by_window)
        apply_window(block, group);
    else if (!logical_is_batch(block->c, group))
        imply_window(block->c, group);
}
