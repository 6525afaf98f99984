#include "config/sql/timing.h"

// About a thousand years. Sums of a few shifts this long cannot overflow.
#define LONGEST_SHIFT (INT64_C(1) << 55)

static bool read_shift(const expr_t *value, int64_t *shift_p) {
    if (value->kind != EXPR_LITERAL || value->type->kind != TYPE_INTERVAL || value->literal.null)
        return false;
    *shift_p = value->literal.integer;
    return *shift_p > -LONGEST_SHIFT && *shift_p < LONGEST_SHIFT;
}

// What is left of `value` without the constants that were added to it, whose sum is `*shift_p`.
static const expr_t *unshifted(const expr_t *value, int64_t *shift_p) {
    *shift_p = 0;
    while (value->type->kind == TYPE_TIMESTAMP && *shift_p > -LONGEST_SHIFT && *shift_p < LONGEST_SHIFT) {
        bool adds = expr_is_call(value, "+");
        int64_t shift = 0;
        if ((adds || expr_is_call(value, "-")) && read_shift(value->args[1], &shift))
            value = value->args[0];
        else if (adds && read_shift(value->args[0], &shift))
            value = value->args[1];
        else
            break;
        *shift_p += adds ? shift : -shift;
    }
    return value;
}

static bool find_column(const logical_t *node, const expr_t *value, time_column_t *time_p) {
    for (size_t i = 0; value->kind == EXPR_COLUMN && i < node->times.count; i++)
        if (node->times.items[i].id == value->index) {
            *time_p = node->times.items[i];
            return true;
        }
    return false;
}

static bool find_edge(const logical_t *node, const expr_t *value, time_column_t *time_p) {
    if (!expr_is_call(value, ".") || !find_column(node, value->args[0], time_p) || time_p->as.role != TIME_ROLE_WINDOW)
        return false;
    bool is_end = text_is(value_as_text(value->args[1]->literal), "end");
    time_p->as = (time_role_t){TIME_ROLE_INSTANT, is_end ? -1 : time_p->as.lag};
    return is_end || time_p->as.lag >= 0;
}

bool timing_of(const logical_t *node, const expr_t *value, time_column_t *time_p) {
    int64_t shift = 0;
    value = unshifted(value, &shift);
    if (!find_column(node, value, time_p) && !find_edge(node, value, time_p))
        return false;
    if (time_p->as.lag >= LONGEST_SHIFT)
        return false;
    time_p->as.lag -= shift;
    return time_p->as.lag > -LONGEST_SHIFT && time_p->as.lag < LONGEST_SHIFT;
}

const expr_t *timing_window_time(compiler_t *c, const expr_t *window, size_t offset) {
    return term_call(c, offset, "-", term_field(c, offset, window, "end"), term_integer(c, &type_interval, 1), NULL);
}

const expr_t *timing_exact(compiler_t *c, const logical_t *node, int clock) {
    time_column_t best = {.id = -1};
    for (size_t i = 0; i < node->times.count; i++) {
        time_column_t time = node->times.items[i];
        if (time.clock != clock || !idset_has(node->columns, time.id))
            continue;
        if (time.as.role == TIME_ROLE_INSTANT && time.as.lag == 0)
            return column_expr(c, time.id);
        if (best.id < 0)
            best = time;
    }
    const expr_t *column = column_expr(c, best.id);
    if (best.as.role == TIME_ROLE_WINDOW)
        return timing_window_time(c, column, node->offset);
    return term_call(c, node->offset, "+", column, term_integer(c, &type_interval, best.as.lag), NULL);
}

// first - second, compared with a constant.
typedef struct {
    const expr_t *first, *second;
    int64_t constant;
    bool allows_less, allows_equal, allows_more;
} comparison_t;

static bool is_difference(const expr_t *value) {
    return expr_is_call(value, "-") && value->args[1]->type->kind == TYPE_TIMESTAMP;
}

static comparison_t reversed(comparison_t self) {
    return (comparison_t){self.second,      self.first,        -self.constant,
                          self.allows_more, self.allows_equal, self.allows_less};
}

static bool read_comparison(const expr_t *condition, comparison_t *self) {
    *self = (comparison_t){
        .allows_less = expr_is_call(condition, "<") || expr_is_call(condition, "<="),
        .allows_equal = expr_is_call(condition, "=") || expr_is_call(condition, "<=") || expr_is_call(condition, ">="),
        .allows_more = expr_is_call(condition, ">") || expr_is_call(condition, ">="),
    };
    if (!self->allows_less && !self->allows_equal && !self->allows_more)
        return false;
    self->first = condition->args[0];
    self->second = condition->args[1];
    if (is_difference(self->second))
        *self = reversed(*self);
    if (is_difference(self->first) && read_shift(self->second, &self->constant)) {
        self->second = self->first->args[1];
        self->first = self->first->args[0];
    }
    return true;
}

bool timing_is_comparison(const expr_t *condition) {
    comparison_t comparison;
    int64_t shift = 0;
    return read_comparison(condition, &comparison) && comparison.first->type->kind == TYPE_TIMESTAMP &&
           term_is_cheap(unshifted(comparison.first, &shift)) && term_is_cheap(unshifted(comparison.second, &shift));
}

static void narrow_by(const logical_t *left, const logical_t *right, const int clocks[2], comparison_t comparison,
                      join_range_t *range) {
    time_column_t first, second;
    if (!timing_of(right, comparison.first, &first) || !timing_of(left, comparison.second, &second) ||
        second.clock != clocks[0] || first.clock != clocks[1])
        return;
    // Equal windows end together.
    bool are_windows = first.as.role == TIME_ROLE_WINDOW;
    if (are_windows && (comparison.allows_less || comparison.allows_more))
        return;
    int64_t bound = are_windows ? 0 : comparison.constant + first.as.lag - second.as.lag;
    if (!comparison.allows_less)
        range->lowest = time_max(range->lowest, bound + !comparison.allows_equal);
    if (!comparison.allows_more)
        range->highest = time_min(range->highest, bound - !comparison.allows_equal);
}

void timing_narrow(const logical_t *left, const logical_t *right, const int clocks[2], exprs_t conjuncts,
                   join_range_t *range) {
    for (size_t i = 0; i < conjuncts.count; i++) {
        comparison_t comparison;
        if (read_comparison(conjuncts.items[i], &comparison)) {
            narrow_by(left, right, clocks, comparison, range);
            narrow_by(left, right, clocks, reversed(comparison), range);
        }
    }
}

// Those that the node can tell, or just -1.
static ids_t list_clocks(compiler_t *c, const logical_t *node) {
    ids_t clocks = {0};
    for (size_t i = 0; i < node->times.count; i++)
        if (idset_has(node->columns, node->times.items[i].id) && ids_find(clocks, node->times.items[i].clock) < 0)
            APPEND(c, clocks, node->times.items[i].clock);
    if (!clocks.count)
        APPEND(c, clocks, -1);
    return clocks;
}

join_range_t timing_choose_clocks(compiler_t *c, const logical_t *left, const logical_t *right, exprs_t conjuncts,
                                  int clocks[2]) {
    ids_t lefts = list_clocks(c, left);
    ids_t rights = list_clocks(c, right);
    join_range_t best = {0};
    int most_bounds = -1;
    compiler_spend(c, lefts.count * rights.count * (conjuncts.count + 1), right->offset);
    for (size_t i = 0; i < lefts.count * rights.count; i++) {
        int pair[2] = {lefts.items[i / rights.count], rights.items[i % rights.count]};
        join_range_t range = {.lowest = TIME_MIN, .highest = TIME_NEVER};
        timing_narrow(left, right, pair, conjuncts, &range);
        int bounds = (range.lowest != TIME_MIN) + (range.highest != TIME_NEVER);
        if (bounds > most_bounds) {
            most_bounds = bounds;
            best = range;
            memcpy(clocks, pair, sizeof pair);
        }
    }
    return best;
}
