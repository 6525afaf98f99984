// Which expressions tell the time that the watermark follows, and what a condition says about two such times.
#pragma once

#include "config/sql/logical.h"

// Knows a time column, a window's start and end, and any of those plus or minus a constant. It leaves `id` unset.
bool timing_of(const logical_t *node, const expr_t *value, time_column_t *time_p);
// The clock's own time, from the node's columns.
const expr_t *timing_exact(compiler_t *c, const logical_t *node, int clock);
// window_time(): the last microsecond of a window.
const expr_t *timing_window_time(compiler_t *c, const expr_t *window, size_t offset);

// Narrows `lowest` and `highest` by each conjunct that compares the two clocks.
void timing_narrow(const logical_t *left, const logical_t *right, const int clocks[2], exprs_t conjuncts,
                   join_range_t *range);
// Picks the clock of each side (or -1) that the conjuncts bound best, and returns those bounds.
join_range_t timing_choose_clocks(compiler_t *c, const logical_t *left, const logical_t *right, exprs_t conjuncts,
                                  int clocks[2]);
// Whether it only compares times or their difference, shifted by constants. That fails for no time of use.
bool timing_is_comparison(const expr_t *condition);
