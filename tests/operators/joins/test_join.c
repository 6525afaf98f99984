#include "operators/joins/join.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

SUITE(stream_join);

static harness_t *h;
static const plan_node_t *requests, *replies, *join;

static const expr_t *call(const char *name, const expr_t *first, const expr_t *second) {
    expr_error_t err;
    return expr_call(&h->arena, name, (const expr_t *[]){first, second}, 2, &err);
}

// A reply matches a request with its id from the same instant to 30 s later.
static void start(join_kind_t kind) {
    static const int id[] = {1};
    h = harness_new();
    h->restarts_always = true;
    requests = harness_input(h, "asked TIMESTAMP, id INT");
    replies = harness_input(h, "answered TIMESTAMP, reply_to INT");
    const expr_t *asked = expr_column(&h->arena, 0, &type_timestamp, "asked");
    const expr_t *answered = expr_column(&h->arena, 2, &type_timestamp, "answered");
    const expr_t *limit = call("+", asked, expr_literal(&h->arena, &type_interval, value_integer(30 * SECOND)));
    bool is_left_alone = kind == JOIN_SEMI || kind == JOIN_ANTI;
    const join_spec_t spec = {.kind = kind,
                              .left_keys = {id, 1},
                              .right_keys = {id, 1},
                              .condition = call("and", call(">=", answered, asked), call("<=", answered, limit)),
                              .schema = is_left_alone ? requests->schema
                                                      : harness_schema(h, "a TIMESTAMP, b INT, c TIMESTAMP, d INT")};
    join = join_plan(h->plan, "q", requests, replies, &spec, &(join_range_t){0, 0, 0, 30 * SECOND, TIME_NEVER});
    harness_start(h, join);
}

static void finish(void) {
    harness_destroy(&h);
}

static void advance(int64_t watermark) {
    harness_advance(h, requests, watermark);
    harness_advance(h, replies, watermark);
}

Test(stream_join, a_reply_may_be_read_before_its_request, .fini = finish) {
    start(JOIN_LEFT);
    harness_push(h, replies, "12s | 1");
    harness_push(h, requests, "10s | 1");
    advance(HOUR);
    cr_assert_str_eq(harness_take(h), "10s | 1 | 12s | 1\n");
    cr_assert_eq(harness_vital(h, join, VITAL_STATE_KEYS), 0);
}

Test(stream_join, a_row_is_unmatched_only_once_the_watermark_is_past_its_range, .fini = finish) {
    start(JOIN_FULL);
    harness_push(h, requests, "10s | 1");
    harness_push(h, replies, "50s | 2");
    advance(40 * SECOND);
    cr_assert_str_eq(harness_take(h), "");
    cr_assert_lt(h->watermark, 10 * SECOND);
    advance(40 * SECOND + 1);
    cr_assert_str_eq(harness_take(h), "10s | 1 | null | null\n");
    advance(MINUTE);
    cr_assert_str_eq(harness_take(h), "null | null | 50s | 2\n");
}

Test(stream_join, a_null_key_matches_nothing, .fini = finish) {
    start(JOIN_LEFT);
    harness_push(h, replies, "10s | null");
    harness_push(h, requests, "10s | null");
    cr_assert_str_eq(harness_take(h), "10s | null | null | null\n");
}

Test(stream_join, a_semi_join_emits_a_left_row_once, .fini = finish) {
    start(JOIN_SEMI);
    harness_push(h, requests, "10s | 1");
    harness_push(h, replies, "11s | 1");
    harness_push(h, replies, "12s | 1");
    harness_push(h, requests, "11s | 1");
    advance(HOUR);
    cr_assert_str_eq(harness_take(h), "10s | 1\n11s | 1\n");
}

Test(stream_join, an_anti_join_emits_only_the_unanswered, .fini = finish) {
    start(JOIN_ANTI);
    harness_push(h, requests, "10s | 1");
    harness_push(h, requests, "10s | 2");
    harness_push(h, replies, "40s | 1");
    harness_push(h, replies, "41s | 2");
    advance(HOUR);
    cr_assert_str_eq(harness_take(h), "10s | 2\n");
}

Test(stream_join, a_row_whose_partners_are_gone_is_late_and_not_unmatched, .fini = finish) {
    start(JOIN_LEFT);
    advance(HOUR);
    harness_push(h, requests, "10s | 1");
    cr_assert_str_eq(harness_take(h), "");
    cr_assert_str_eq(harness_take_rejects(h), "late: the rows that it could have matched are gone\n");
}

Test(stream_join, a_request_behind_the_watermark_still_meets_its_reply, .fini = finish) {
    start(JOIN_ANTI);
    harness_push(h, replies, "12s | 1");
    advance(20 * SECOND);
    harness_push(h, requests, "10s | 1");
    harness_push(h, requests, "10s | 2");
    advance(HOUR);
    cr_assert_str_eq(harness_take(h), "10s | 2\n");
    cr_assert_str_eq(harness_take_rejects(h), "");
}

Test(stream_join, a_row_whose_partner_left_as_unmatched_is_late_unless_it_finds_another, .fini = finish) {
    start(JOIN_FULL);
    harness_push(h, replies, "12s | 1");
    advance(20 * SECOND);
    harness_push(h, requests, "10s | 1");
    harness_push(h, requests, "10s | 2");
    harness_push(h, replies, "25s | 2");
    advance(HOUR);
    cr_assert_str_eq(harness_take(h), "null | null | 12s | 1\n10s | 2 | 25s | 2\n");
    cr_assert_str_eq(harness_take_rejects(h), "late: the rows that it could have matched are gone\n");
}

Test(stream_join, shuffled_rows_of_one_key_match_at_both_ends_of_the_range, .fini = finish) {
    start(JOIN_SEMI);
    const char *const rows[] = {"41s | 1", "10s | 1", "9s | 1", "40s | 1", "20s | 1", "42s | 1"};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        harness_push(h, requests, rows[i]);
    harness_push(h, replies, "40s | 1");
    cr_assert_str_eq(harness_take(h), "10s | 1\n20s | 1\n40s | 1\n");
    harness_push(h, replies, "39s | 1");
    harness_push(h, replies, "42s | 1");
    cr_assert_str_eq(harness_take(h), "9s | 1\n41s | 1\n42s | 1\n");
}
