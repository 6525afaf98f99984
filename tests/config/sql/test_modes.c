#include "tests/config/sql/fixture.h"
#include "tests/support/suite.h"

SUITE(sql_modes);

static const char minutes[] = "e: 1s | a | 1 | x\ne: 2s | b | 2 | x\ne: 61s | a | 4 | x\ne: watermark 2m";

static bool warns(const char *sql) {
    cr_assert_not_null(fixture_compile(sql), "%s: %s", sql, sql_fixture.error);
    return strstr(sql_fixture.warning, "no bound") != NULL;
}

static const char *join_bound(const char *rest) {
    cr_assert_not_null(fixture_compile(fixture_printf("SELECT e.v FROM e %s", rest)), "%s", sql_fixture.error);
    return sql_fixture.result->node->inputs[0].from->bound;
}

Test(sql_modes, append_needs_a_window_that_closes) {
    fixture_expect_refusal("SELECT count(*) FROM e @GROUP BY host", "set mode = \"update\"");
    fixture_expect_refusal("SELECT @count(*) FROM e", "never final");
    fixture_expect_refusal("SELECT 1 FROM untimed @GROUP BY window(ts, '1 minute')", "window(_arrival, ...)");
    fixture_expect_refusal("SELECT 1 FROM e @GROUP BY window(ts - INTERVAL 1 HOUR, '1 minute')", "follows `ts`");
    fixture_expect_refusal(
        "SELECT 1 FROM (SELECT ts FROM e UNION ALL SELECT ts FROM untimed) @GROUP BY window(ts, '1 day')",
        "never closes");
}

Test(sql_modes, a_windows_shape_is_checked) {
    fixture_expect_refusal("SELECT 1 FROM e GROUP BY window(ts, @'1 month')", "months");
    fixture_expect_refusal("SELECT 1 FROM e GROUP BY window(ts, @'0 seconds')", "above zero");
    fixture_expect_refusal("SELECT 1 FROM e GROUP BY window(ts, '1 minute', '1 minute', @'1 minute')", "shorter");
    fixture_expect_refusal("SELECT 1 FROM e GROUP BY window(ts, '1 hour'), @window(ts, '1 day')", "only one window");
    fixture_expect_refusal("SELECT @session_window(ts, '1 hour') FROM e", "GROUP BY");
}

Test(sql_modes, an_update_stream_feeds_only_what_keeps_no_state) {
    cr_assert_not_null(fixture_compile("SELECT team FROM updates JOIN hosts USING (host) WHERE v > 1"));
    cr_expect_eq(sql_fixture.result->mode, OUTPUT_UPDATE);
    sql_fixture.query.mode = OUTPUT_UPDATE;
    fixture_expect_refusal("SELECT sum(v) FROM @updates", "count each repeat");
    fixture_expect_refusal("SELECT 1 FROM e JOIN @updates USING (host)", "count each repeat");
    sql_fixture.query.mode = OUTPUT_UPDATE;
    fixture_expect_refusal("SELECT max(n) FROM (SELECT count(*) n FROM e @GROUP BY host)", "feeds another aggregate");
}

Test(sql_modes, only_the_last_aggregate_runs_in_the_querys_mode) {
    sql_fixture.query.mode = OUTPUT_UPDATE;
    cr_expect_str_eq(
        fixture_run("SELECT sum(n) FROM (SELECT sum(v) n FROM e GROUP BY window(ts, '1 minute'))", minutes), "3\n7\n");
}

Test(sql_modes, sorting_and_complete_mode_need_each_other_or_an_aggregate) {
    fixture_expect_refusal("SELECT v FROM e @ORDER BY v", "ordered = true");
    sql_fixture.query.mode = OUTPUT_COMPLETE;
    fixture_expect_refusal("@SELECT v FROM e", "add GROUP BY");
    sql_fixture.query.mode = OUTPUT_UPDATE;
    fixture_expect_refusal("SELECT count(*) FROM e GROUP BY host @LIMIT 1", "complete");
}

Test(sql_modes, a_window_is_still_the_event_time_in_the_next_query) {
    fixture_compile("SELECT window.start AS ws, host, sum(v) AS n FROM e GROUP BY window(ts, '1 minute'), host");
    cr_expect_eq(sql_fixture.result->window_size, MINUTE);
    fixture_compile_next("SELECT ws, sum(n), lag(sum(n)) OVER (ORDER BY ws) FROM earlier GROUP BY ws");
    cr_expect_str_eq(fixture_play(minutes), "0s | 3 | null\n1m | 4 | 3\n");
}

Test(sql_modes, a_window_that_was_selected_can_be_grouped_by) {
    cr_expect_str_eq(
        fixture_run("SELECT w.end, sum(v) FROM (SELECT window(ts, '1 minute') w, v FROM e) GROUP BY w", minutes),
        "1m | 3\n2m | 4\n");
}

Test(sql_modes, over_looks_only_backwards_in_event_time) {
    fixture_expect_refusal("SELECT sum(v) OVER (ORDER BY @v) FROM e", "order of `ts`");
    fixture_expect_refusal("SELECT sum(v) OVER (ORDER BY @ts DESC) FROM e", "descending");
    fixture_expect_refusal("SELECT sum(v) OVER @(PARTITION BY host) FROM e", "without ORDER BY");
    fixture_expect_refusal("SELECT sum(v) OVER (ORDER BY ts ROWS BETWEEN 1 PRECEDING AND @1 FOLLOWING) FROM e",
                           "FOLLOWING");
    fixture_expect_refusal("SELECT sum(v) OVER (ORDER BY ts ROWS BETWEEN @1 PRECEDING AND 2 PRECEDING) FROM e",
                           "ends before");
    fixture_expect_refusal("SELECT sum(v) OVER (ORDER BY ts RANGE @60 PRECEDING) FROM e", "INTERVAL");
    fixture_expect_refusal("SELECT v FROM e WHERE @lag(v) OVER (ORDER BY ts) > 1", "QUALIFY");
    cr_expect_not_null(fixture_compile("SELECT sum(v) OVER (ORDER BY ts) FROM untimed"));
}

Test(sql_modes, a_joins_range_comes_from_its_condition) {
    cr_expect_str_eq(join_bound("JOIN f ON f.ts BETWEEN e.ts - INTERVAL 5 SECONDS AND e.ts + INTERVAL 1 MINUTE"),
                     "left rows for 1m (and 5s for stragglers), right rows for 5s (and 1m for stragglers)");
    cr_expect_str_eq(join_bound(", f WHERE e.ts + INTERVAL 2 SECONDS >= f.ts AND INTERVAL 3 SECONDS >= e.ts - f.ts"),
                     "left rows for 2s (and 3s for stragglers), right rows for 3s (and 2s for stragglers)");
    cr_expect_str_eq(join_bound("JOIN f USING (host) WHERE f.ts - e.ts < INTERVAL 1 MILLISECOND"),
                     "left rows for 999us (and 1m for stragglers), right rows for ever");
    cr_expect_str_eq(join_bound("JOIN f ON f.ts <= e.ts OR f.v = e.v"), "left rows for ever, right rows for ever");
    fixture_expect_refusal("SELECT 1 FROM e @LEFT JOIN f ON f.ts >= e.ts", "no match");
    fixture_expect_refusal("SELECT 1 FROM e @RIGHT JOIN f ON f.ts <= e.ts", "no match");
    fixture_expect_refusal("SELECT 1 FROM e @FULL JOIN hosts USING (host)", "keeps a table's rows");
}

Test(sql_modes, equal_windows_bound_a_join) {
    cr_expect_not(warns("WITH a AS (SELECT window w, count(*) n FROM e GROUP BY window(ts, '1 minute')) "
                        "SELECT x.n FROM a x FULL JOIN a y ON x.w = y.w"));
    cr_expect_str_eq(fixture_run("WITH a AS (SELECT window.start ws, sum(v) n FROM e GROUP BY window(ts, '1 minute')) "
                                 "SELECT x.n, y.n AS m FROM a x JOIN a y ON y.ws = x.ws + INTERVAL 1 MINUTE",
                                 minutes),
                     "3 | 4\n");
    cr_expect_str_empty(sql_fixture.warning);
}

Test(sql_modes, state_with_no_bound_draws_a_warning_unless_it_has_a_ttl) {
    static const char *const unbounded[] = {
        "SELECT DISTINCT host FROM e",
        "SELECT count(DISTINCT s) OVER (ORDER BY ts) FROM e",
        "SELECT lag(v) OVER (PARTITION BY host ORDER BY ts) FROM e",
        "SELECT e.v FROM e JOIN f USING (host)",
    };
    for (size_t i = 0; i < sizeof unbounded / sizeof *unbounded; i++) {
        cr_expect(warns(unbounded[i]), "%s", unbounded[i]);
        sql_fixture.query.ttl = HOUR;
        cr_expect_not(warns(unbounded[i]), "%s", unbounded[i]);
    }
    sql_fixture.query.mode = OUTPUT_UPDATE;
    cr_expect(warns("SELECT count(*) FROM e GROUP BY host"));
    cr_expect_not(warns("SELECT count(*) FROM e GROUP BY host, window(ts, '1 hour')"));
    cr_expect_not(warns("SELECT max(v) OVER (PARTITION BY host ORDER BY ts RANGE INTERVAL 1 HOUR PRECEDING) FROM e"));
}
