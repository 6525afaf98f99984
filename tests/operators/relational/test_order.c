#include "operators/relational/order.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

SUITE(order);

static harness_t *h;
static const plan_node_t *in;
static const int host_column[] = {1};

static void begin(void) {
    h = harness_new();
    h->restarts_always = true;
    in = harness_input(h, "ts TIMESTAMP, host STRING");
}

static void finish(void) {
    harness_destroy(&h);
}

static void push_all(const char *const *rows) {
    for (; *rows; rows++)
        harness_push(h, in, *rows);
}

#define PUSH(...) push_all((const char *const[]){__VA_ARGS__, NULL})

Test(order, reorder_emits_by_time_and_then_by_arrival, .init = begin, .fini = finish) {
    harness_start(h, reorder_plan(h->plan, "q", in, -1));
    PUSH("3s | z", "1s | b", "3s | a", "9s | c");
    harness_advance(h, in, 3 * SECOND);
    cr_assert_str_eq(harness_take(h), "1s | b\n3s | z\n3s | a\n");
    PUSH("2s | straggler");
    harness_notify(h, in, (notice_t){.kind = NOTICE_END, .time = 9 * SECOND});
    cr_assert_str_eq(harness_take(h), "2s | straggler\n9s | c\n");
}

Test(order, reorder_can_follow_the_other_time_of_a_joined_row, .init = begin, .fini = finish) {
    in = harness_input(h, "answered TIMESTAMP, asked TIMESTAMP");
    harness_start(h, reorder_plan(h->plan, "q", in, 1));
    PUSH("4s | 3s", "9s | 1s");
    harness_advance(h, in, 3 * SECOND);
    cr_assert_str_eq(harness_take(h), "9s | 1s\n4s | 3s\n");
}

Test(order, dedup_remembers_a_key_whose_clock_lags, .init = begin, .fini = finish) {
    harness_start(h, dedup_plan(h->plan, "q", in, (columns_t){host_column, 1}, 10 * SECOND, TIME_NEVER));
    harness_advance(h, in, HOUR);
    PUSH("1s | a");
    harness_advance(h, in, HOUR + SECOND);
    PUSH("2s | a", "11s | a");
    cr_assert_str_eq(harness_take(h), "1s | a\n11s | a\n");
}

Test(order, a_microbatch_holds_its_watermark_behind_its_rows, .init = begin, .fini = finish) {
    h->restarts_always = false;
    harness_start(h, microbatch_plan(h->plan, "q", in, SECOND));
    harness_advance(h, in, 2 * SECOND);
    PUSH("3s | a", "4s | b");
    harness_advance(h, in, 4 * SECOND);
    harness_wait(h, SECOND - 1);
    cr_assert_str_eq(harness_take(h), "");
    cr_assert_eq(h->watermark, 2 * SECOND);
    harness_wait(h, 1);
    cr_assert_str_eq(harness_take(h), "3s | a\n4s | b\n");
    cr_assert_eq(h->watermark, 4 * SECOND);
}

Test(order, a_restart_loses_no_row_of_a_microbatch, .init = begin, .fini = finish) {
    harness_start(h, microbatch_plan(h->plan, "q", in, SECOND));
    PUSH("3s | a", "4s | b");
    harness_wait(h, SECOND);
    cr_assert_str_eq(harness_take(h), "3s | a\n4s | b\n");
}

Test(order, dedup_counts_from_the_first_sighting, .init = begin, .fini = finish) {
    const plan_node_t *node = dedup_plan(h->plan, "q", in, (columns_t){host_column, 1}, 10 * SECOND, TIME_NEVER);
    harness_start(h, node);
    PUSH("1s | a", "9s | a", "9s | null", "10s | null", "11s | a");
    cr_assert_str_eq(harness_take(h), "1s | a\n9s | null\n11s | a\n");
    harness_advance(h, in, 21 * SECOND);
    cr_assert_eq(harness_vital(h, node, VITAL_STATE_KEYS), 0);
}

Test(order, a_ttl_counts_from_the_latest_sighting, .init = begin, .fini = finish) {
    harness_start(h, dedup_plan(h->plan, "q", in, (columns_t){host_column, 1}, TIME_NEVER, 10 * SECOND));
    PUSH("1s | a", "9s | a", "18s | a", "28s | a");
    cr_assert_str_eq(harness_take(h), "1s | a\n28s | a\n");
}

Test(order, each_table_is_sorted_and_cut_by_itself, .init = begin, .fini = finish) {
    h->restarts_always = false;
    harness_start(h, sort_plan(h->plan, "q", in, &(sort_key_t){.column = 1, .descending = true}, 1, 3));
    PUSH("1s | a", "2s | null", "3s | c", "4s | a");
    harness_notify(h, in, (notice_t){.kind = NOTICE_TABLE});
    cr_assert_str_eq(harness_take(h), "3s | c\n1s | a\n4s | a\n");
    for (int i = 0; i < 5000; i++)
        PUSH(i == 17 ? "6s | z" : "5s | b");
    harness_notify(h, in, (notice_t){.kind = NOTICE_END});
    cr_assert_str_eq(harness_take(h), "6s | z\n5s | b\n5s | b\n");
}

Test(order, a_bare_limit_is_not_renewed_by_a_restart, .init = begin, .fini = finish) {
    harness_start(h, sort_plan(h->plan, "q", in, NULL, 0, 2));
    PUSH("1s | a", "2s | b", "3s | c");
    cr_assert_str_eq(harness_take(h), "1s | a\n2s | b\n");
}
