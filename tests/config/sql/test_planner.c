#include "tests/config/sql/fixture.h"
#include "tests/support/suite.h"

SUITE(sql_planner);

#define OPERATORS(sql, expected) cr_expect_str_eq(fixture_operators(sql), expected)

Test(sql_planner, nested_selects_become_one_that_reads_only_what_it_needs) {
    OPERATORS("SELECT h FROM (SELECT upper(host) h, md5(s) m, v FROM e WHERE v > 1 + 1) WHERE v < 9 AND true",
              "upper(host) AS h WHERE (v > 2) AND (v < 9)\n");
    const bool *reads = sql_fixture.result->node->inputs[0].reads;
    cr_expect(!reads[0] && reads[1] && reads[2] && !reads[3]);
    cr_expect(sql_fixture.result->node->is_result);
}

Test(sql_planner, costly_or_volatile_work_is_never_repeated) {
    OPERATORS("SELECT m FROM (SELECT upper(s) m, v FROM e) WHERE v > 1 AND m > 'a'",
              "upper(s) AS m WHERE v > 1\nm WHERE m > 'a'\n");
    cr_expect_str_eq(fixture_run("SELECT r - r FROM (SELECT rand() r FROM e)", "e: 1s | a | 1 | x"), "0.0\n");
}

Test(sql_planner, a_lambda_that_is_used_in_another_keeps_its_own_variables) {
    cr_expect_str_eq(fixture_run("SELECT transform(array(1, 2), x -> n + x) FROM "
                                 "(SELECT transform(array(v), y -> y * 10)[0] n FROM e)",
                                 "e: 1s | a | 5 | x"),
                     "[51,52]\n");
}

Test(sql_planner, a_filter_moves_below_unions_and_joins) {
    OPERATORS("SELECT s FROM (SELECT s, v FROM e UNION ALL SELECT host, v FROM f) WHERE v = 1",
              "s WHERE v = 1\nhost WHERE v = 1\nunion\n");
    OPERATORS("SELECT team FROM hosts h JOIN e ON e.host = h.host WHERE v = 1 AND team > 'a'",
              "host WHERE v = 1\nlookup\nteam\n");
    OPERATORS("SELECT v FROM e LEFT JOIN hosts USING (host) WHERE team IS NULL",
              "host, v\nlookup\nv WHERE team IS NULL\n");
}

Test(sql_planner, a_guarded_expression_sees_no_row_that_its_guard_stops) {
    static const char script[] = "e: 1s | a | 1 | 7\ne: 2s | z | null | oops";
    static const char *const queries[] = {
        "SELECT v FROM (SELECT * FROM e WHERE v > 0) WHERE CAST(s AS INT) = 7",
        "SELECT v FROM e JOIN hosts USING (host) WHERE CAST(s AS INT) = 7",
        "SELECT v FROM (SELECT *, upper(host) u FROM e) WHERE u = 'A' AND CAST(s AS INT) = 7",
        "SELECT n - n + v FROM (SELECT CAST(s AS INT) n, v FROM e) WHERE v = 1",
        "SELECT v FROM e LATERAL VIEW explode(if(v = 1, array(1), NULL)) t WHERE CAST(s AS INT) = 7",
        "SELECT v FROM e JOIN hosts ON s RLIKE '^[0-9]+$' AND CAST(s AS INT) = length(team) + 4",
        ("SELECT v FROM (SELECT v, s, team FROM e, hosts WHERE v > length(team) - 3) "
         "WHERE CAST(s AS INT) > length(team)"),
        "SELECT v FROM e WHERE host IN (SELECT host FROM hosts) AND CAST(s AS INT) = 7",
    };
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++)
        cr_expect_str_eq(fixture_run(queries[i], script), "1\n", "%s", queries[i]);
}

Test(sql_planner, a_keyed_operator_gets_a_narrow_select_and_no_needless_one_after_it) {
    sql_fixture.query.mode = OUTPUT_UPDATE;
    const char *operators = fixture_operators("SELECT host, sum(v) AS total FROM e GROUP BY host");
    cr_expect_str_eq(operators, fixture_printf("host, v\n%s\n", sql_fixture.result->node->op->name));
    OPERATORS("SELECT v FROM (SELECT v, lag(s) OVER (ORDER BY ts) FROM e)", "v\n");
    OPERATORS("SELECT * FROM e", "ts, host, v, s\n");
}

Test(sql_planner, a_threshold_or_an_alias_is_no_part_of_the_signature) {
    const char *signatures[2];
    for (int i = 0; i < 2; i++) {
        fixture_compile(
            fixture_printf("SELECT max(v) AS m%d FROM e WHERE v > %d GROUP BY window(ts, '1 hour'), lower(host) "
                           "HAVING m%d > %d",
                           i, i, i, i));
        signatures[i] = fixture_printf("%s", sql_fixture.result->node->inputs[0].from->signature);
    }
    cr_expect_str_eq(signatures[0], signatures[1]);
    cr_expect_not_null(strstr(signatures[0], "max(v)"));
}

Test(sql_planner, any_query_over_tables_alone_is_reference_data) {
    static const char script[] = "e: 1s | b | 1 | x";
    cr_expect_str_eq(
        fixture_run("SELECT n FROM (SELECT host, count(*) n FROM hosts GROUP BY host) RIGHT JOIN e USING (host)",
                    script),
        "2\n");
    cr_expect_str_eq(
        fixture_run("SELECT n FROM e, (SELECT count(*) n FROM hosts FULL JOIN holes USING (host))", script), "4\n");
    cr_expect_str_eq(fixture_run("SELECT team FROM e, (SELECT team FROM hosts ORDER BY team DESC LIMIT 1)", script),
                     "red\n");
    fixture_compile("SELECT DISTINCT host FROM hosts");
    fixture_compile_next("SELECT v, earlier.host FROM e LEFT JOIN earlier USING (host)");
    cr_expect_str_eq(fixture_play(script), "1 | b\n");
}

Test(sql_planner, ordered_rows_reach_over_in_event_time_order) {
    sql_fixture.query.ordered = true;
    cr_expect_str_eq(fixture_run("SELECT v, lag(v) OVER (ORDER BY ts) FROM e",
                                 "e: 2s | a | 2 | x\ne: 1s | a | 1 | x\ne: watermark 3s"),
                     "1 | null\n2 | 1\n");
}

Test(sql_planner, dedup_and_trigger_apply_to_the_result) {
    static const char *const columns[] = {"h", "hh"};
    sql_fixture.query.dedup = (strings_t){columns, 1};
    sql_fixture.query.dedup_within = MINUTE;
    sql_fixture.query.trigger = SECOND;
    cr_expect_str_empty(
        fixture_run("SELECT host h, v FROM e", "e: 1s | a | 1 | x\ne: 2s | a | 2 | x\ne: 2m | a | 3 | x"));
    harness_wait(sql_fixture.h, SECOND);
    cr_expect_str_eq(fixture_play(""), "a | 1\na | 3\n");
    sql_fixture.query.dedup = (strings_t){columns, 2};
    fixture_expect_refusal("SELECT host h FROM e", "no column named `hh`");
}
