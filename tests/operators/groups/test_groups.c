#include "tests/operators/groups/grouping.h"
#include "tests/support/suite.h"

SUITE(group_by);

// Runs a test straight through, and then with a restart after every step.
#define GROUP_TEST(name, aggregates, ...)                                                                              \
    static void name(grouping_t g);                                                                                    \
    Test(group_by, name) {                                                                                             \
        for (int restarts = 0; restarts < 2; restarts++) {                                                             \
            grouping_t g = grouping_start((group_spec_t){__VA_ARGS__}, aggregates, restarts);                          \
            name(g);                                                                                                   \
            harness_destroy(&g.h);                                                                                     \
        }                                                                                                              \
    }                                                                                                                  \
    static void name(grouping_t g)

#define BY_KEY .keys.count = 1
// A window within the first minute, as the harness writes it.
#define SPAN(start, end) "{\"start\":\"1970-01-01T00:00:" start "Z\",\"end\":\"1970-01-01T00:00:" end "Z\"}"

static const char *const sum[] = {"sum", NULL};
static const char *const list[] = {"collect_list", NULL};
static const char *const nothing[] = {NULL};

static void push(grouping_t g, const char *row) {
    harness_push(g.h, g.in, row);
}

static void expect(grouping_t g, const char *rows) {
    const char *taken = harness_take(g.h);
    cr_assert_str_eq(taken, rows, "got:\n%sexpected:\n%s", taken, rows);
}

static void expect_no_repeat(grouping_t g) {
    harness_restart(g.h);
    grouping_end(&g, MINUTE);
    expect(g, "");
}

GROUP_TEST(a_window_comes_out_once_and_the_watermark_stays_behind_it, sum, BY_KEY,
           .window = grouping_window(10 * SECOND, 10 * SECOND)) {
    push(g, "1s | a | 1");
    push(g, "9s | a | 2");
    push(g, "10s | null | 4");
    push(g, "null | a | 8");
    harness_advance(g.h, g.in, 10 * SECOND - 1);
    expect(g, "");
    cr_assert_eq(g.h->watermark, 10 * SECOND - 2);
    harness_advance(g.h, g.in, 10 * SECOND);
    expect(g, "a | " SPAN("00", "10") " | 3\n");
    cr_assert_eq(g.h->last_time, 10 * SECOND - 1);
    cr_assert_eq(g.h->watermark, 10 * SECOND);
    push(g, "9s | a | 16");
    cr_assert_str_eq(harness_take_rejects(g.h), "late: its window ended at the watermark\n");
    grouping_end(&g, 10 * SECOND);
    expect(g, "null | " SPAN("10", "20") " | 4\n");
    expect_no_repeat(g);
}

GROUP_TEST(a_result_that_fails_is_a_dead_letter_and_others_go_on, sum, BY_KEY) {
    push(g, "1s | a | 9223372036854775807");
    push(g, "1s | a | 1");
    push(g, "1s | b | 1");
    grouping_end(&g, SECOND);
    expect(g, "b | 1\n");
    cr_assert(strstr(harness_take_rejects(g.h), "evaluate: sum(v): the sum overflows BIGINT"));
    expect_no_repeat(g);
}

GROUP_TEST(a_time_at_the_edge_of_the_range_is_a_dead_letter, sum, .window = grouping_window(MINUTE, SECOND)) {
    harness_push_values(g.h, g.in, (value_t[]){value_integer(INT64_MAX - 1), VALUE_NULL, VALUE_NULL});
    cr_assert_str_eq(harness_take_rejects(g.h), "evaluate: its window is beyond the range of a TIMESTAMP\n");
}

GROUP_TEST(a_straggler_joins_two_sessions_in_the_order_of_time, list, BY_KEY, .window = grouping_session(10 * SECOND)) {
    push(g, "20s | a | 3");
    push(g, "0s | a | 1");
    push(g, "10s | a | 2");
    harness_advance(g.h, g.in, 30 * SECOND - 1);
    expect(g, "");
    cr_assert_lt(g.h->watermark, 30 * SECOND - 1);
    harness_advance(g.h, g.in, 30 * SECOND);
    expect(g, "a | " SPAN("00", "30") " | [1,2,3]\n");
}

GROUP_TEST(an_update_has_the_time_of_its_cause, sum, BY_KEY, .mode = OUTPUT_UPDATE,
           .window = grouping_window(10 * SECOND, 10 * SECOND)) {
    push(g, "5s | a | 1");
    push(g, "3s | a | 2");
    expect(g, "a | " SPAN("00", "10") " | 1\na | " SPAN("00", "10") " | 3\n");
    cr_assert_eq(g.h->last_time, 3 * SECOND);
    harness_advance(g.h, g.in, 10 * SECOND);
    expect(g, "");
    cr_assert_eq(harness_vital(g.h, g.node, VITAL_STATE_KEYS), 0);
}

GROUP_TEST(a_trigger_emits_the_changed_groups_and_then_lets_time_on, sum, BY_KEY, .mode = OUTPUT_UPDATE,
           .trigger = SECOND) {
    push(g, "1s | b | 1");
    push(g, "1s | a | 2");
    push(g, "2s | b | 4");
    harness_advance(g.h, g.in, 5 * SECOND);
    harness_wait(g.h, SECOND - 1);
    expect(g, "");
    cr_assert_lt(g.h->watermark, SECOND);
    harness_wait(g.h, 1);
    expect(g, "a | 2\nb | 5\n");
    cr_assert_eq(g.h->last_time, 2 * SECOND);
    cr_assert_eq(g.h->watermark, 5 * SECOND);
    harness_wait(g.h, MINUTE);
    push(g, "6s | a | 8");
    grouping_end(&g, 6 * SECOND);
    expect(g, "a | 10\n");
    expect_no_repeat(g);
}

GROUP_TEST(the_table_comes_out_only_if_it_changed_and_at_the_end, sum, BY_KEY, .mode = OUTPUT_COMPLETE,
           .trigger = SECOND, .ttl = MINUTE) {
    push(g, "1s | b | 1");
    harness_wait(g.h, 5 * SECOND);
    expect(g, "b | 1\n");
    push(g, "30s | a | 2");
    harness_wait(g.h, 5 * SECOND);
    expect(g, "a | 2\nb | 1\n");
    cr_assert_eq(g.h->last_time, 30 * SECOND);
    harness_advance(g.h, g.in, 61 * SECOND);
    harness_wait(g.h, 5 * SECOND);
    expect(g, "a | 2\n");
    grouping_end(&g, 61 * SECOND);
    expect(g, "a | 2\n");
}

GROUP_TEST(the_ttl_runs_from_the_newest_row_and_not_early_at_the_end, sum, BY_KEY, .mode = OUTPUT_UPDATE,
           .ttl = 10 * SECOND) {
    push(g, "0s | a | 1");
    push(g, "5s | a | 2");
    harness_advance(g.h, g.in, 5 * SECOND);
    push(g, "1s | a | 4");
    harness_advance(g.h, g.in, 15 * SECOND - 1);
    cr_assert_eq(harness_vital(g.h, g.node, VITAL_STATE_KEYS), 1);
    harness_advance(g.h, g.in, 15 * SECOND);
    push(g, "15s | a | 8");
    grouping_end(&g, 15 * SECOND);
    harness_restart(g.h);
    push(g, "16s | a | 16");
    expect(g, "a | 1\na | 3\na | 7\na | 8\na | 24\n");
}

GROUP_TEST(the_ttl_spares_a_key_whose_clock_lags_while_it_sends, sum, BY_KEY, .mode = OUTPUT_UPDATE,
           .ttl = 10 * SECOND) {
    harness_advance(g.h, g.in, HOUR);
    push(g, "0s | a | 1");
    harness_advance(g.h, g.in, HOUR + 9 * SECOND);
    push(g, "9s | a | 2");
    harness_advance(g.h, g.in, HOUR + 19 * SECOND);
    push(g, "19s | a | 4");
    expect(g, "a | 1\na | 3\na | 4\n");
}

GROUP_TEST(a_group_that_is_forgotten_first_emits_what_it_owes, sum, BY_KEY, .ttl = 10 * SECOND) {
    push(g, "1s | a | 1");
    harness_advance(g.h, g.in, 11 * SECOND - 1);
    cr_assert_lt(g.h->watermark, SECOND);
    harness_advance(g.h, g.in, 11 * SECOND);
    expect(g, "a | 1\n");
}

GROUP_TEST(the_ttl_forgets_an_old_session_of_a_busy_key, sum, BY_KEY, .mode = OUTPUT_COMPLETE, .trigger = SECOND,
           .ttl = 20 * SECOND, .window = grouping_session(5 * SECOND)) {
    push(g, "0s | a | 1");
    push(g, "10s | a | 2");
    harness_advance(g.h, g.in, 20 * SECOND);
    grouping_end(&g, 20 * SECOND);
    expect(g, "a | " SPAN("10", "15") " | 2\n");
}

GROUP_TEST(with_no_keys_there_is_a_group_of_no_rows, list, .mode = OUTPUT_UPDATE) {
    grouping_end(&g, 0);
    expect(g, "[]\n");
    expect_no_repeat(g);
}

GROUP_TEST(a_group_with_no_aggregate_changes_once, nothing, BY_KEY, .mode = OUTPUT_UPDATE) {
    push(g, "1s | a | 1");
    push(g, "2s | a | 2");
    expect(g, "a\n");
}

GROUP_TEST(the_node_says_what_it_stores, sum, BY_KEY, .window = grouping_window(MINUTE, 10 * SECOND)) {
    cr_assert_str_eq(g.node->signature,
                     "keys (k STRING); window(ts, 1m, slide 10s); sum(v) of BIGINT; append, in panes");
    cr_assert_str_eq(g.node->bound, "open windows: 1m for each key, and the watermark's delay");
    cr_assert_eq(g.node->traits, OPERATOR_KEYED | OPERATOR_FLUSHES | OPERATOR_MINDS_ORDER | OPERATOR_EMITS_IN_ORDER);
    cr_assert(g.node->copies[0] == 1 && g.node->copies[1] == -1);
}

Test(group_by, outside_a_group_a_row_is_paired_with_each_of_its_windows) {
    grouping_t g = {.h = harness_new()};
    g.in = harness_input(g.h, "ts TIMESTAMP");
    window_spec_t window = grouping_window(20 * SECOND, 10 * SECOND);
    window.offset = -5 * SECOND;
    const schema_t *schema = harness_schema(g.h, "ts TIMESTAMP, w STRUCT<start: TIMESTAMP, end: TIMESTAMP>");
    harness_start(g.h, window_assign_plan(g.h->plan, "q", g.in, &window, schema));
    push(g, "25s");
    push(g, "null");
    expect(g, "25s | " SPAN("15", "35") "\n25s | " SPAN("25", "45") "\n");
    harness_destroy(&g.h);
}
