// OVER, which is answered as each row arrives, and so can look only backwards in time.
#include "config/sql/analyzer.h"

#include "config/sql/timing.h"
#include "runtime/text/suggest.h"

#include <inttypes.h>

static const ast_window_t *find_window(const block_t *block, const ast_window_t *window) {
    const ast_query_t *query = block->query;
    for (size_t hops = 0; window->reference; hops++) {
        suggestion_t suggestion = {.typed = text_of(window->reference)};
        size_t i = 0;
        for (; i < query->windows.count && !same_name(query->windows.items[i].name, window->reference); i++)
            suggestion_offer(&suggestion, query->windows.items[i].name);
        compiler_spend(block->c, i, window->offset);
        if (i == query->windows.count)
            compiler_fail(block->c, window->offset, "the WINDOW clause defines no `%s`%s", window->reference,
                          compiler_hint(block->c, suggestion.nearest));
        if (hops == query->windows.count)
            compiler_fail(block->c, window->offset, "the window `%s` is defined by itself", window->reference);
        window = query->windows.items[i].window;
    }
    return window;
}

static int64_t resolve_bound(compiler_t *c, ast_bound_t bound, bool is_rows) {
    if (bound.kind == BOUND_FOLLOWING)
        compiler_unsupported(c, bound.offset, "a frame that reaches FOLLOWING rows",
                             "OVER is answered as each row arrives, so end it at CURRENT ROW or before");
    if (bound.kind != BOUND_PRECEDING)
        return bound.kind == BOUND_CURRENT ? 0 : FRAME_UNBOUNDED;
    int64_t distance = is_rows ? resolve_constant(c, bound.distance, &type_bigint, "the bound of ROWS").integer
                               : resolve_constant(c, bound.distance, &type_interval, "the bound of RANGE").integer;
    if (distance < 0 || distance > (is_rows ? INT32_MAX : 36525 * DAY))
        compiler_fail(c, bound.offset, "a frame's bound must be from 0 to %s", is_rows ? "2147483647" : "100 years");
    return distance;
}

static frame_t resolve_frame(compiler_t *c, const ast_window_t *window) {
    frame_t frame = {!window->is_rows, resolve_bound(c, window->start, window->is_rows),
                     resolve_bound(c, window->end, window->is_rows)};
    if (frame.start < frame.end || frame.end == FRAME_UNBOUNDED)
        compiler_fail(c, window->start.offset, "this frame ends before it starts; the earlier bound comes first");
    return frame;
}

static logical_call_t bind_lag(resolver_t *r, const ast_t *call) {
    compiler_t *c = r->c;
    const ast_t *const *args = call->args.items;
    if (call->args.count < 1 || call->args.count > 3)
        compiler_fail(c, call->offset, "wrong number of arguments: write lag(value [, offset [, default]])");
    const expr_t *value = resolve_whole(r, args[0]);
    int64_t offset = call->args.count > 1 ? resolve_constant(c, args[1], &type_int, "lag's offset").integer : 1;
    if (offset < 0)
        compiler_unsupported(c, syntax_start(args[1]), "a negative offset", "later rows have not arrived yet");
    logical_call_t bound = {.over = {.kind = OVER_LAG, .call.filter = -1}};
    bound.over.lag.offset = offset;
    bound.over.lag.ignore_nulls = call->ignore_nulls;
    APPEND(c, bound.inputs, column_for(c, &r->block->before_over, value, call->offset));
    const char *rest = "";
    if (call->args.count > 2) {
        const expr_t *fallback = expr_coerce(c->arena, resolve_whole(r, args[2]), value->type);
        if (!fallback)
            compiler_fail(c, syntax_start(args[2]), "lag's default must be %s, as its value is",
                          type_name(value->type, c->arena));
        APPEND(c, bound.inputs, column_for(c, &r->block->before_over, fallback, call->offset));
        rest = arena_printf(c->arena, ", %s", term_text(c, fallback));
    }
    bound.over.call.text = arena_printf(c->arena, "lag(%s, %" PRId64 "%s)%s", term_text(c, value), offset, rest,
                                        call->ignore_nulls ? " IGNORE NULLS" : "");
    return bound;
}

static logical_call_t bind(resolver_t *r, const ast_t *call, const ast_window_t *window) {
    if (aggregate_exists(call->name)) {
        logical_call_t bound = group_bind(r, call, &r->block->before_over);
        bound.over.frame = resolve_frame(r->c, window);
        return bound;
    }
    if (!syntax_is_call(call, "lag row_number"))
        compiler_fail(r->c, call->offset, "%s() cannot take OVER, which is for aggregates, lag() and row_number()",
                      call->name);
    if (call->distinct || call->filter)
        compiler_fail(r->c, call->offset, "%s() takes no DISTINCT or FILTER", call->name);
    bool is_lag = same_name(call->name, "lag");
    frame_t frame = resolve_frame(r->c, window);
    if (window->has_frame && (is_lag || frame.is_range || frame.start != FRAME_UNBOUNDED || frame.end))
        compiler_fail(r->c, window->start.offset, "%s() takes no frame; give it a window without one", call->name);
    if (is_lag)
        return bind_lag(r, call);
    if (call->args.count)
        compiler_fail(r->c, call->offset, "row_number() takes no arguments");
    return (logical_call_t){.over = {.kind = OVER_ROW_NUMBER, .call = {.filter = -1, .text = "row_number()"}}};
}

static void resolve_order(resolver_t *r, const ast_window_t *window, over_use_t *use) {
    if (!window->order.count)
        compiler_unsupported(r->c, window->offset, "OVER without ORDER BY",
                             "it would need rows that have not arrived yet. Order it by the event time");
    const ast_t *time = window->order.items[0].value;
    use->time_offset = syntax_start(time);
    if (window->order.items[0].descending)
        compiler_unsupported(r->c, use->time_offset, "OVER in descending order",
                             "it would need rows that have not arrived yet. Order it by the event time, ascending");
    if (window->order.count > 1)
        compiler_unsupported(r->c, syntax_start(window->order.items[1].value), "a second key in OVER's ORDER BY",
                             "rows of one time are taken in the order that they arrive");
    use->time = resolve_whole(r, time);
}

static bool share_partitions(const over_use_t *left, const over_use_t *right) {
    for (size_t i = 0; i < left->keys.count; i++)
        if (ids_find(right->keys, left->keys.items[i]) < 0)
            return false;
    return left->keys.count == right->keys.count && expr_equal(left->time, right->time);
}

static bool are_equal(const over_use_t *left, const over_use_t *right) {
    frame_t one = left->call.over.frame;
    frame_t other = right->call.over.frame;
    return one.is_range == other.is_range && one.start == other.start && one.end == other.end &&
           group_calls_equal(&left->call, &right->call) && share_partitions(left, right);
}

static const type_t *result_type(const compiler_t *c, const logical_call_t *call) {
    if (call->over.kind == OVER_AGGREGATE)
        return aggregate_type(call->over.call.aggregate);
    return call->over.kind == OVER_LAG ? c->attributes.items[call->inputs.items[0]].type : &type_int;
}

const expr_t *over_resolve(resolver_t *r, const ast_t *call) {
    compiler_t *c = r->c;
    block_t *block = r->block;
    if (!r->allows_over)
        compiler_fail(c, call->offset, "OVER cannot be used in %s; select it in a subquery%s", r->clause,
                      same_name(r->clause, "WHERE") ? ", or use QUALIFY" : "");
    if (syntax_is_call(call, "lead rank dense_rank percent_rank cume_dist ntile nth_value"))
        compiler_unsupported(c, call->offset, arena_printf(c->arena, "%s()", call->name),
                             "OVER is answered as each row arrives; use lag(), row_number() or an aggregate");
    const ast_window_t *window = find_window(block, call->over);
    resolver_t inner = resolver_of_results(block, "another OVER", ALIASES_NONE);
    inner.allows_over = false;
    over_use_t use = {.offset = call->offset};
    for (size_t i = 0; i < window->partition.count; i++) {
        int key = column_for(c, &block->before_over, resolve_whole(&inner, window->partition.items[i]), call->offset);
        if (ids_find(use.keys, key) < 0)
            APPEND(c, use.keys, key);
    }
    resolve_order(&inner, window, &use);
    use.call = bind(&inner, call, window);
    for (size_t i = 0; i < block->overs.count; i++)
        if (are_equal(&block->overs.items[i], &use))
            return column_expr(c, block->overs.items[i].call.id);
    use.call.id = column_new(c, use.call.over.call.text, result_type(c, &use.call), call->offset);
    APPEND(c, block->overs, use);
    return column_expr(c, use.call.id);
}

static const expr_t *ordering_time(compiler_t *c, const logical_t *input, const over_use_t *use) {
    time_column_t time;
    if (timing_of(input, use->time, &time))
        return timing_exact(c, input, time.clock);
    if (input->time_is_arrival && use->time->type->kind == TYPE_TIMESTAMP)
        return use->time;
    const char *remedy = "order it by a TIMESTAMP column, or by `_arrival`";
    if (!input->time_is_arrival)
        remedy = input->times.count ? arena_printf(c->arena, "rows arrive in the order of `%s`, so order it by that",
                                                   c->attributes.items[input->times.items[0].id].name)
                                    : "select the `event_time` column unchanged, and order it by that";
    compiler_unsupported(c, use->time_offset, "OVER in any order but that of the event time", remedy);
}

static logical_t *start_operator(compiler_t *c, logical_t *input, const over_use_t *use) {
    definitions_t definitions = {0};
    int time = column_for(c, &definitions, ordering_time(c, input, use), use->offset);
    input = logical_extend(c, input, definitions);
    if (input->is_shuffled) {
        input = logical_new(c, LOGICAL_SORT, input, use->offset);
        input->limit = -1;
        APPEND(c, input->order, (sort_key_t){.column = time, .nulls_first = true});
    }
    logical_t *over = logical_new(c, LOGICAL_OVER, input, use->offset);
    over->keys = use->keys;
    over->column = time;
    return over;
}

void over_assemble(block_t *block) {
    compiler_t *c = block->c;
    block->node = logical_extend(c, block->node, block->before_over);
    for (size_t i = 0; i < block->overs.count; i++) {
        const over_use_t *first = &block->overs.items[i];
        if (idset_has(block->node->columns, first->call.id))
            continue;
        block->node = start_operator(c, block->node, first);
        for (const over_use_t *use = first; use < block->overs.items + block->overs.count; use++)
            if (use == first || (share_partitions(first, use) && !idset_has(block->node->columns, use->call.id))) {
                APPEND(c, block->node->calls, use->call);
                idset_add(c, &block->node->columns, use->call.id);
            }
    }
}
