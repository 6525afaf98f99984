#include "tests/config/sql/fixture.h"
#include "tests/support/suite.h"

SUITE(sql_analyzer);

static const char three_hosts[] = "e: 1s | a | 1 | x\ne: 2s | c | 2 | y\ne: 3s | null | 3 | z";

static const char *where(const char *condition) {
    return fixture_run(fixture_printf("SELECT v FROM e WHERE %s", condition), three_hosts);
}

static const char *batch(const char *sql) {
    sql_fixture.query.is_batch = true;
    return fixture_run(sql, "e: 1s | a | 15 | x\ne: 2s | b | 17 | y\ne: 3s | A | 25 | z\ne: end");
}

Test(sql_analyzer, a_wrong_name_gets_the_nearest_right_one) {
    fixture_expect_refusal("SELECT @hots FROM e", "did you mean `host`?");
    fixture_expect_refusal("SELECT h.@taem FROM e JOIN hosts h USING (host)", "did you mean `team`?");
    fixture_expect_refusal("SELECT @nothing_like_it FROM e", "the columns are ts, host, v, s");
    fixture_expect_refusal("SELECT @host FROM e, hosts", "write `e.host` or `hosts.host`");
    fixture_expect_refusal("SELECT v + 1 AS w FROM e WHERE @w > 1", "cannot see that alias");
    fixture_expect_refusal("SELECT lag(v) OVER @win FROM e WINDOW wind AS (ORDER BY ts)", "did you mean `wind`?");
    fixture_expect_refusal("SELECT * FROM e JOIN hosts USING (@v)", "no column named `v`");
}

Test(sql_analyzer, columns_without_an_alias_have_sparks_names) {
    cr_expect_str_eq(
        fixture_columns("SELECT e.HOST, v + 1, CAST(v AS STRING), UPPER(s), s <> 'x', -v, s IS NULL FROM e"),
        "HOST; (v + 1); v; upper(s); (NOT (s = x)); (- v); (s IS NULL)");
    cr_expect_str_eq(fixture_columns("SELECT window.start, count(*), count(DISTINCT s), round(avg(v)) FROM e "
                                     "GROUP BY window(ts, '1 minute')"),
                     "start; count(1); count(DISTINCT s); round(avg(v), 0)");
    cr_expect_str_eq(fixture_columns("SELECT posexplode(map(s, v)) FROM e"), "pos; key; value");
}

Test(sql_analyzer, a_star_lists_tables_structs_and_shared_columns) {
    cr_expect_str_eq(fixture_columns("SELECT * EXCEPT (ts, e.s) FROM e"), "host; v");
    cr_expect_str_eq(fixture_columns("SELECT * FROM e NATURAL JOIN hosts"), "host; ts; v; s; team");
    cr_expect_str_eq(fixture_columns("SELECT h.* FROM e JOIN hosts h USING (host)"), "host; team");
    cr_expect_str_eq(fixture_columns("SELECT p.* FROM (SELECT struct(v, s AS t, 1) FROM e) x(p)"), "v; t; col3");
    cr_expect_str_eq(fixture_columns("SELECT window.*, count(*) n FROM e GROUP BY window(ts, '1 hour')"),
                     "start; end; n");
}

Test(sql_analyzer, a_column_comes_before_a_lateral_alias) {
    cr_expect_str_eq(fixture_run("SELECT v * 2 AS v, v + 1 AS w, w * 10 FROM e", "e: 1s | a | 4 | x"), "8 | 5 | 50\n");
}

Test(sql_analyzer, grouping_is_checked) {
    sql_fixture.query.mode = OUTPUT_UPDATE;
    fixture_expect_refusal("SELECT host, 1 + @v FROM e GROUP BY host", "neither grouped nor aggregated");
    fixture_expect_refusal("SELECT sum(@max(v)) FROM e", "another aggregate");
    fixture_expect_refusal("SELECT v FROM e WHERE @count(*) > 1", "HAVING");
    fixture_expect_refusal("SELECT v FROM e GROUP BY @2", "has 1 items");
    fixture_expect_refusal("SELECT @count(*) FROM e GROUP BY 1", "GROUP BY");
    fixture_expect_refusal("SELECT DISTINCT host FROM e ORDER BY @v", "only what is selected");
}

Test(sql_analyzer, having_and_order_by_see_keys_aliases_and_other_aggregates) {
    cr_expect_str_eq(batch("SELECT v div 10 AS v FROM e GROUP BY v div 10 HAVING v div 10 = 1"), "1\n");
    cr_expect_str_eq(batch("SELECT v div 10 AS v FROM e GROUP BY v div 10 HAVING v = 2"), "2\n");
    cr_expect_str_eq(batch("SELECT lower(host) h, sum(v) t, t + 1 FROM e GROUP BY h ORDER BY min(v) DESC"),
                     "b | 17 | 18\na | 40 | 41\n");
    cr_expect_str_eq(batch("SELECT DISTINCT lower(host) FROM e ORDER BY lower(host) DESC LIMIT 1"), "b\n");
    cr_expect_str_eq(batch("SELECT max(n) FROM (SELECT count(*) n FROM e GROUP BY lower(host))"), "2\n");
}

Test(sql_analyzer, an_aggregates_filter_guards_its_argument) {
    cr_expect_str_eq(batch("SELECT sum(20 div (v - 15)) FILTER (WHERE v <> 15), count(*) FROM e"), "12 | 3\n");
}

Test(sql_analyzer, in_a_table_minds_nulls) {
    cr_expect_str_eq(where("host IN (SELECT host FROM holes)"), "1\n");
    cr_expect_str_eq(where("host NOT IN (SELECT host FROM hosts)"), "2\n");
    cr_expect_str_eq(where("host NOT IN (SELECT host FROM holes)"), "");
    cr_expect_str_eq(where("NOT host IN (SELECT host FROM hosts WHERE false)"), "1\n2\n3\n");
    cr_expect_str_eq(where("(host, 'red') NOT IN (SELECT * FROM hosts)"), "2\n");
    cr_expect_str_eq(where("v = 3 OR host IN (SELECT host FROM hosts)"), "1\n3\n");
    cr_expect_str_eq(
        fixture_run("SELECT host IN (SELECT host FROM hosts), host IN (SELECT host FROM holes) FROM e", three_hosts),
        "true | true\nfalse | null\nnull | null\n");
}

Test(sql_analyzer, exists_may_be_correlated) {
    cr_expect_str_eq(where("EXISTS (SELECT 1 FROM hosts h WHERE h.host = e.host AND team = 'red')"), "1\n");
    cr_expect_str_eq(where("NOT EXISTS (SELECT DISTINCT team FROM hosts h WHERE h.host = e.host)"), "2\n3\n");
    cr_expect_str_eq(where("EXISTS (SELECT * FROM hosts) AND v > 2"), "3\n");
    fixture_expect_refusal("SELECT v FROM e WHERE EXISTS (SELECT max(team) FROM hosts WHERE @team = s)", "unsupported");
    fixture_expect_refusal("SELECT v FROM e WHERE v > @(SELECT avg(v) FROM f)", "over a stream");
}

Test(sql_analyzer, a_scalar_subquery_must_give_one_row) {
    cr_expect_str_eq(where("v = (SELECT count(*) FROM holes)"), "2\n");
    cr_expect_str_eq(where("(SELECT team FROM hosts WHERE host = 'z') IS NULL AND v = 1"), "1\n");
    cr_expect_not_null(strstr(where("s = (SELECT team FROM hosts)"), "more than one row"));
}

Test(sql_analyzer, qualify_filters_on_the_result_of_over) {
    cr_expect_str_eq(
        fixture_run(
            "SELECT v, lag(v) OVER (ORDER BY ts) p FROM e QUALIFY row_number() OVER (ORDER BY ts) > 1 AND p < 2",
            three_hosts),
        "2 | 1\n");
}

Test(sql_analyzer, a_union_widens_and_distinct_drops_repeats) {
    cr_expect_str_eq(fixture_run("SELECT v FROM e UNION SELECT 2.0 FROM e", three_hosts), "1.0\n2.0\n3.0\n");
    fixture_expect_refusal("SELECT v FROM e UNION ALL @SELECT v, s FROM f", "has 2 columns");
    fixture_expect_refusal("SELECT v FROM e UNION ALL @SELECT ts FROM f", "TIMESTAMP here but INT before");
}

Test(sql_analyzer, an_input_that_ends_can_answer_any_subquery_or_outer_join) {
    cr_expect_str_eq(batch("SELECT v FROM e WHERE v > (SELECT avg(v) FROM e)"), "25\n");
    cr_expect_str_eq(batch("SELECT v FROM e WHERE v NOT IN (SELECT v + 2 FROM e) ORDER BY v"), "15\n25\n");
    cr_expect_str_eq(batch("SELECT v FROM e GROUP BY v HAVING v IN (SELECT v + 2 FROM e)"), "17\n");
    cr_expect_str_eq(batch("SELECT a.v, b.v w FROM e a FULL JOIN e b ON a.v = b.v + 2 ORDER BY ALL"),
                     "null | 17\nnull | 25\n15 | null\n17 | 15\n25 | null\n");
    cr_expect_str_eq(batch("SELECT count(*) n FROM e UNION ALL SELECT max(v) FROM e ORDER BY 1 DESC"), "25\n3\n");
}

Test(sql_analyzer, windows_and_generators_mix_with_grouping) {
    cr_expect_str_eq(batch("SELECT window(ts, '2 seconds').start ws, sum(v) FROM e GROUP BY ALL ORDER BY ws"),
                     "0s | 15\n2s | 42\n");
    cr_expect_str_eq(batch("SELECT window(ts, '1 hour') w, sum(v) FROM e GROUP BY w HAVING w.end IS NULL"), "");
    cr_expect_str_eq(batch("SELECT explode(array(min(v), max(v))) x, x + 1 FROM e"), "15 | 16\n25 | 26\n");
    cr_expect_str_eq(batch("SELECT y FROM e, LATERAL inline(array(struct(v, s))) t(x, y) WHERE x > 20"), "z\n");
    cr_expect_str_eq(batch("SELECT sum(sum(v)) OVER (ORDER BY ts) FROM e GROUP BY ts"), "15\n32\n57\n");
}
