#include "tests/config/sql/fixture.h"
#include "tests/support/suite.h"

SUITE(sql_limits);

static void expect_too_deep(const char *open, const char *middle, const char *close) {
    fixture_expect_refusal(fixture_printf("SELECT %s FROM e", fixture_nest(open, middle, close, 20000)), "levels deep");
}

// The step is given each number from 1, and the one before it twice.
static const char *numbered(const char *before, const char *between, const char *again, const char *after, int count) {
    buffer_t text = {0};
    for (int i = 1; i <= count; i++) {
        buffer_printf(&text, ", %s%d%s%d", before, i, between, i - 1);
        if (again)
            buffer_printf(&text, "%s%d", again, i - 1);
        buffer_append_string(&text, after);
    }
    const char *kept = fixture_printf("%s", buffer_string(&text));
    buffer_free(&text);
    return kept;
}

static const char *doubling_aliases(int count) {
    const char *items = "v AS a0";
    for (int i = 1; i <= count; i++)
        items = fixture_printf("%s, greatest(a%d, a%d) AS a%d", items, i - 1, i - 1, i);
    return fixture_printf("SELECT a%d FROM (SELECT %s FROM e)", count, items);
}

Test(sql_limits, deep_nesting_of_any_kind_is_refused) {
    expect_too_deep("(", "v", ")");
    expect_too_deep("abs(", "v", ")");
    expect_too_deep("NOT ", "true", "");
    expect_too_deep("- ", "v", "");
    expect_too_deep("", "v", " + 1");
    expect_too_deep("", "v", "::INT");
    expect_too_deep("", "v", ".a");
    expect_too_deep("s[", "0", "]");
    expect_too_deep("CASE WHEN true THEN ", "1", " END");
    fixture_expect_refusal(fixture_nest("SELECT * FROM (", "SELECT v FROM e", ")", 20000), "levels deep");
    fixture_expect_refusal(fixture_nest("", "SELECT 1 FROM e", ", hosts", 20000), "levels deep");
    fixture_expect_refusal(
        fixture_nest("", "SELECT v FROM e", " UNION SELECT v FROM e UNION ALL SELECT v FROM e", 2000), "levels deep");
    fixture_expect_refusal(fixture_printf("WITH c0 AS (SELECT v FROM e)%s SELECT * FROM c500",
                                          numbered("c", " AS (SELECT * FROM c", NULL, ")", 500)),
                           "levels deep");
}

Test(sql_limits, nesting_within_the_limit_runs) {
    const char *sql = fixture_printf("SELECT %s FROM e", fixture_nest("abs(", "v", ")", 200));
    cr_expect_str_eq(fixture_run(sql, "e: 1s | a | -3 | x"), "3\n");
    sql = fixture_nest("SELECT v + 1 AS v FROM (", "SELECT v FROM e", ")", 100);
    cr_expect_str_eq(fixture_run(sql, "e: 1s | a | 0 | x"), "100\n");
}

Test(sql_limits, ten_thousand_terms_of_or_and_and_in_run) {
    static const char script[] = "e: 1s | a | 7 | x\ne: 2s | a | 8 | x";
    cr_expect_str_eq(
        fixture_run(fixture_printf("SELECT v FROM e WHERE %s", fixture_nest("v = 1 OR ", "v = 7", "", 10000)), script),
        "7\n");
    cr_expect_str_eq(
        fixture_run(fixture_printf("SELECT v FROM e WHERE %s", fixture_nest("v > 1 AND ", "v = 7", "", 10000)), script),
        "7\n");
    cr_expect_str_eq(
        fixture_run(fixture_printf("SELECT v FROM e WHERE v IN (%s)", fixture_nest("1, ", "7", "", 10000)), script),
        "7\n");
}

Test(sql_limits, what_doubles_at_each_step_is_refused) {
    fixture_expect_refusal(fixture_printf("WITH c0 AS (SELECT v FROM e)%s SELECT * FROM c40",
                                          numbered("c", " AS (SELECT * FROM c", " UNION ALL SELECT * FROM c", ")", 40)),
                           "too large");
    fixture_expect_refusal(
        fixture_printf("SELECT %s FROM e", fixture_nest("(", "true", " BETWEEN false AND true)", 60)), "too large");
    fixture_expect_refusal(
        fixture_nest("SELECT host FROM hosts WHERE host NOT IN (", "SELECT host FROM hosts", ")", 40), "too large");
}

Test(sql_limits, an_alias_is_computed_once_however_often_it_doubles) {
    cr_expect_str_eq(fixture_run(doubling_aliases(100), "e: 1s | a | 7 | x"), "7\n");
}
