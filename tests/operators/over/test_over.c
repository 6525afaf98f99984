#include "tests/operators/over/bench.h"
#include "tests/support/suite.h"

SUITE(over_frames);

// Runs straight through, and again with a restart after every step.
#define BOTH_WAYS(name)                                                                                                \
    static void name(over_bench_t *b);                                                                                 \
    Test(over_frames, name) {                                                                                          \
        for (int restarts = 0; restarts < 2; restarts++) {                                                             \
            over_bench_t *bench = over_bench_new(restarts);                                                            \
            name(bench);                                                                                               \
            over_bench_destroy(&bench);                                                                                \
        }                                                                                                              \
    }                                                                                                                  \
    static void name(over_bench_t *b)

static int64_t key_count(const over_bench_t *b) {
    return harness_vital(b->h, b->node, VITAL_STATE_KEYS);
}

BOTH_WAYS(a_range_includes_both_ends_and_the_peers_so_far) {
    over_bench_aggregate(b, "count(*)", RANGE(MINUTE, 0));
    over_bench_aggregate(b, "sum(n)", RANGE(MINUTE, 30 * SECOND));
    over_bench_start(b);
    over_bench_expect(b, "0s | a | 1", "1 | null");
    over_bench_expect(b, "30s | b | 2", "1 | null");
    over_bench_expect(b, "30s | a | 4", "2 | 1");
    over_bench_advance(b, MINUTE);
    over_bench_expect(b, "1m | a | 8", "3 | 5");
    over_bench_expect(b, "1m | a | 16", "4 | 5");
    over_bench_expect(b, "1m1us | a | 32", "4 | 4");
}

BOTH_WAYS(lag_takes_its_default_only_where_there_is_no_row) {
    over_bench_lag(b, COLUMN_S, 1, COLUMN_HOST, false);
    over_bench_lag(b, COLUMN_S, 2, -1, true);
    over_bench_lag(b, COLUMN_S, 0, -1, true);
    over_bench_start(b);
    over_bench_advance(b, HOUR);
    over_bench_expect(b, "1h | a | 0 | 0 | up", "a | null | up");
    over_bench_expect(b, "1h | a | 0 | 0 | down", "up | null | down");
    over_bench_expect(b, "1h | a", "down | up | null");
    over_bench_expect(b, "1h | a", "null | up | null");
    over_bench_expect(b, "1h | a | 0 | 0 | gone", "null | up | gone");
    over_bench_expect(b, "1h | a", "gone | down | null");
}

BOTH_WAYS(a_straggler_counts_where_it_belongs) {
    over_bench_lag(b, COLUMN_N, 1, -1, false);
    over_bench_row_number(b);
    over_bench_aggregate(b, "sum(n)", RANGE(10 * SECOND, 0));
    over_bench_aggregate(b, "sum(n)", ROWS(FRAME_UNBOUNDED, 0));
    over_bench_start(b);
    over_bench_expect(b, "1s | a | 1", "null | 1 | 1 | 1");
    over_bench_expect(b, "20s | a | 2", "1 | 2 | 2 | 3");
    over_bench_advance(b, 11 * SECOND);
    over_bench_expect(b, "11s | a | 4", "1 | 2 | 5 | 5");
    over_bench_expect(b, "21s | a | 8", "2 | 4 | 14 | 15");
}

BOTH_WAYS(a_row_behind_the_watermark_is_answered_from_what_is_kept) {
    over_bench_aggregate(b, "sum(n)", RANGE(10 * SECOND, 0));
    over_bench_aggregate(b, "sum(n)", ROWS(FRAME_UNBOUNDED, 0));
    over_bench_start(b);
    over_bench_expect(b, "1s | a | 1", "1 | 1");
    over_bench_advance(b, 12 * SECOND);
    over_bench_expect(b, "12s | a | 2", "2 | 3");
    over_bench_expect(b, "5s | a | 4", "4 | 7");
    over_bench_expect(b, "13s | a | 8", "14 | 15");
    cr_assert_str_eq(harness_take_rejects(b->h), "");
}

BOTH_WAYS(a_key_whose_clock_lags_by_more_than_the_frame_still_counts) {
    over_bench_aggregate(b, "count(*)", RANGE(MINUTE, 0));
    over_bench_start(b);
    over_bench_advance(b, HOUR);
    over_bench_expect(b, "0s | slow", "1");
    over_bench_advance(b, HOUR + 50 * SECOND);
    over_bench_expect(b, "50s | slow", "2");
    over_bench_advance(b, HOUR + 100 * SECOND);
    over_bench_expect(b, "100s | slow", "2");
}

BOTH_WAYS(a_row_with_no_time_counts_as_the_latest) {
    over_bench_aggregate(b, "count(*)", RANGE(MINUTE, 0));
    over_bench_lag(b, COLUMN_N, 1, -1, false);
    over_bench_start(b);
    over_bench_expect(b, "null | b | 1", "1 | null");
    b->h->now = 1000 * DAY;
    over_bench_expect(b, "1h | a | 1", "1 | null");
    over_bench_expect(b, "null | a | 2", "2 | 1");
    over_bench_expect(b, "1h1s | a | 3", "3 | 2");
}

BOTH_WAYS(the_longest_frames_and_farthest_times_do_not_overflow) {
    b->spec.resolution = DAY;
    over_bench_aggregate(b, "count(*)", RANGE(FRAME_UNBOUNDED - 1, 0));
    over_bench_aggregate(b, "count(*)", RANGE(FRAME_UNBOUNDED - 1, FRAME_UNBOUNDED - 1));
    over_bench_aggregate(b, "count(*)", ROWS(FRAME_UNBOUNDED - 1, 0));
    over_bench_lag(b, COLUMN_N, INT64_MAX, -1, false);
    over_bench_start(b);
    value_t row[] = {value_integer(-INT64_MAX), VALUE_NULL, VALUE_NULL, VALUE_NULL, VALUE_NULL, VALUE_NULL};
    harness_push_values(b->h, b->input, row);
    cr_assert_str_eq(over_bench_answers(b), "1 | 0 | 1 | null");
    over_bench_expect(b, "0s | null", "2 | 0 | 2 | null");
    row[COLUMN_TS] = value_integer(INT64_MAX - 1);
    harness_push_values(b->h, b->input, row);
    cr_assert_str_eq(over_bench_answers(b), "3 | 0 | 3 | null");
}

BOTH_WAYS(a_huge_value_leaves_no_trace_in_a_sum) {
    over_bench_aggregate(b, "sum(x)", ROWS(99, 0));
    over_bench_start(b);
    harness_push(b->h, b->input, "0s | a | 0 | 1.5e308 | s | true");
    harness_push(b->h, b->input, "0s | a | 0 | 1.5e308 | s | true");
    for (int i = 0; i < 99; i++)
        harness_push(b->h, b->input, "0s | a | 0 | 0.25 | s | true");
    harness_take(b->h);
    over_bench_expect(b, "0s | a | 0 | 0.25", "25.0");
}

BOTH_WAYS(an_overflow_is_a_dead_letter_until_it_leaves_the_frame) {
    over_bench_aggregate(b, "sum(n)", ROWS(1, 0));
    over_bench_start(b);
    over_bench_expect(b, "1s | a | 9223372036854775807", "9223372036854775807");
    over_bench_expect(b, "2s | a | 1", "");
    cr_assert_not_null(strstr(harness_take_rejects(b->h), "evaluate: "));
    over_bench_expect(b, "3s | a | 2", "3");
}

BOTH_WAYS(a_key_with_only_ranges_ends_with_the_longest) {
    over_bench_aggregate(b, "count(*)", RANGE(MINUTE, 0));
    over_bench_aggregate(b, "max(n)", RANGE(SECOND, 0));
    over_bench_start(b);
    over_bench_expect(b, "0s | a | 1", "1 | 1");
    over_bench_expect(b, "10s | a | 0", "2 | 0");
    over_bench_advance(b, 70 * SECOND);
    cr_assert_eq(key_count(b), 1);
    over_bench_advance(b, 70 * SECOND + 1);
    cr_assert_eq(key_count(b), 0);
    cr_assert_str_eq(b->node->bound, "the rows of the last 1m");
}

BOTH_WAYS(ttl_forgets_a_key_whether_or_not_the_watermark_has_come) {
    b->spec.ttl = MINUTE;
    over_bench_row_number(b);
    over_bench_start(b);
    over_bench_expect(b, "0s | a", "1");
    over_bench_expect(b, "59s | a", "2");
    over_bench_expect(b, "119s | a", "1");
    over_bench_advance(b, 179 * SECOND - 1);
    cr_assert_eq(key_count(b), 1);
    over_bench_advance(b, 179 * SECOND);
    cr_assert_eq(key_count(b), 0);
}

BOTH_WAYS(resolution_moves_both_ends_back_to_the_start_of_a_bucket) {
    b->spec.resolution = 10 * SECOND;
    over_bench_aggregate(b, "sum(n)", RANGE(MINUTE, 0));
    over_bench_aggregate(b, "sum(n)", RANGE(2 * MINUTE, MINUTE));
    over_bench_start(b);
    over_bench_expect(b, "-1s | a | 1", "1 | null");
    over_bench_expect(b, "0s | a | 2", "3 | null");
    over_bench_advance(b, 69 * SECOND);
    over_bench_expect(b, "69s | a | 4", "6 | 1");
    over_bench_expect(b, "70s | a | 8", "12 | 3");
}
