#include "tests/config/sql/fixture.h"
#include "tests/support/suite.h"

SUITE(sql_syntax);

#define VALUE(expression, expected)                                                                                    \
    cr_expect_str_eq(fixture_value(expression), expected, "%s gave %s", expression, fixture_value(expression))

Test(sql_syntax, a_number_takes_the_narrowest_type_that_holds_it) {
    VALUE("-2147483648", "-2147483648 INT");
    VALUE("2147483648", "2147483648 BIGINT");
    VALUE("-9223372036854775808", "-9223372036854775808 BIGINT");
    VALUE("9223372036854775808", "9.223372036854776E18 DOUBLE");
    VALUE("1L", "1 BIGINT");
    VALUE("1. + .5 + 1.e1 + 2D + 1e-1BD", "13.6 DOUBLE");
    VALUE("128Y", "this is not a whole number in the range of the suffix Y");
    VALUE("1e999", "this number is out of range for DOUBLE");
}

Test(sql_syntax, strings_have_sparks_escapes) {
    VALUE("'a\\tb\\\\ \\% \\q' \"c\"", "a\tb\\ \\% qc STRING");
    VALUE("'it''s'", "it's STRING");
    VALUE("r'\\d'", "\\d STRING");
    VALUE("'\\u00e9\\ud83d\\ude00\\U0001F600\\101'", "é😀😀A STRING");
    VALUE("CAST(X'616' AS STRING) = '\\006\\026'", "true BOOLEAN");
}

Test(sql_syntax, intervals_are_read_in_every_form) {
    VALUE("INTERVAL '1 02:03:04.5' DAY TO SECOND = INTERVAL 1 DAY 2 HOURS '3' MINUTE 4.5 SECONDS", "true BOOLEAN");
    VALUE("INTERVAL -'1:30' HOUR TO MINUTE = INTERVAL '-90 minutes'", "true BOOLEAN");
    VALUE("DATE '2024-01-31' + INTERVAL '1-1' YEAR TO MONTH", "2025-02-28 DATE");
    fixture_expect_refusal("SELECT @INTERVAL '1:75' HOUR TO MINUTE FROM e", "not a valid interval");
    fixture_expect_refusal("SELECT INTERVAL 5 @MINS FROM e", "expected a unit");
    fixture_expect_refusal("SELECT @TIMESTAMP 'noon' FROM e", "not a valid TIMESTAMP");
}

Test(sql_syntax, operators_bind_as_in_spark) {
    VALUE("1 + 2 << 1 & 7 | 8", "14 INT");
    VALUE("-8 >>> 28 ^ 1", "14 INT");
    VALUE("NOT 1 = 2 AND ! false OR NULL", "true BOOLEAN");
    VALUE("7 div 2 * 2 !> 6", "true BOOLEAN");
    VALUE("'1'::INT + 1 BETWEEN 2 AND 3 AND 1 IS NOT NULL", "true BOOLEAN");
    VALUE("array(array(1))::ARRAY<ARRAY<BIGINT>>[0][0]", "1 BIGINT");
}

Test(sql_syntax, predicates_keep_three_valued_logic) {
    VALUE("(1, 'a') IN ((2, 'a'), (1, 'a'))", "true BOOLEAN");
    VALUE("1 NOT IN (2, NULL)", "null BOOLEAN");
    VALUE("'ab' NOT LIKE ANY ('a%', 'x%')", "true BOOLEAN");
    VALUE("'ab' LIKE ALL ('a%', 'x%')", "false BOOLEAN");
    VALUE("(1 = NULL) IS NOT FALSE", "true BOOLEAN");
    VALUE("CASE NULL WHEN NULL THEN 1 ELSE 2 END", "2 INT");
}

Test(sql_syntax, functions_with_words_between_their_arguments_are_read) {
    VALUE("trim(LEADING 'x' FROM 'xax') || trim('x', 'xbx') || rtrim('x', 'xcx') || trim(FROM ' d ')", "axbxcd STRING");
    VALUE("substring('hello' FROM 2 FOR 2) || overlay('abc' PLACING 'X' FROM 2)", "elaXc STRING");
    VALUE("position('l' IN 'hello') + extract(MONTH FROM DATE '2024-03-01')", "6 INT");
    VALUE("datediff(DAY, TIMESTAMP '2024-03-01', TIMESTAMP '2024-03-03')", "2 BIGINT");
    VALUE("transform(array(1, 2), (x, i) -> transform(array(10), x -> x + i)[0] + x)", "[11, 13] ARRAY<INT>");
}

Test(sql_syntax, comments_hints_paths_and_a_semicolon_are_accepted) {
    cr_expect_str_eq(fixture_columns("SELECT /*+ BROADCAST(h) */ v 5xx, s `a``b` -- c\nFROM 'some.jsonl' x;"),
                     "5xx; a`b");
    cr_expect_str_eq(fixture_columns("((SELECT v FROM e) UNION ALL (SELECT v FROM f))"), "v");
    cr_expect_str_eq(fixture_columns("SELECT team FROM ((SELECT host FROM e) a JOIN hosts USING (host))"), "team");
}

Test(sql_syntax, a_syntax_error_points_at_its_cause) {
    fixture_expect_refusal("SELECT host, @FROM e", "expected an expression, but found `FROM`");
    fixture_expect_refusal("SELECT v FROM e WHERE (v > 1@  \n", "expected `)`, but the SQL ends here");
    fixture_expect_refusal("SELECT @'open FROM e", "never closed");
    fixture_expect_refusal("SELECT v @/* /* */ FROM e", "never closed");
    fixture_expect_refusal("SELECT v FROM e WHERE v > @${LIMIT}", "not expanded");
    fixture_expect_refusal("SELECT v FROM e; @SELECT v FROM e", "only one statement");
    fixture_expect_refusal("SELECT CAST(v AS @INTEGR) FROM e", "INTEGR");
    fixture_expect_refusal("@", "expected `SELECT`");
}

Test(sql_syntax, what_spark_has_and_we_lack_is_named_as_unsupported) {
    static const char *const queries[] = {
        "@INSERT INTO e SELECT * FROM f",
        "@SELECT 1",
        "WITH @RECURSIVE r AS (SELECT v FROM e) SELECT * FROM r",
        "SELECT * FROM @VALUES (1), (2)",
        "SELECT * FROM @range(10)",
        "SELECT * FROM e @TABLESAMPLE (1 PERCENT)",
        "SELECT * FROM e @PIVOT (sum(v) FOR host IN ('a'))",
        "SELECT v FROM e @EXCEPT SELECT v FROM f",
        "SELECT v FROM e @INTERSECT SELECT v FROM f",
        "SELECT v FROM e GROUP BY @ROLLUP (v)",
        "SELECT v FROM e GROUP BY v @WITH CUBE",
        "SELECT v FROM e LIMIT 1 @OFFSET 1",
        "SELECT s @COLLATE UNICODE FROM e",
        "SELECT s@:a FROM e",
        "SELECT @json_tuple(s, 'a') FROM e",
        "SELECT @AES_ENCRYPT(s, s) FROM e",
        "SELECT @kurtosis(DISTINCT v) FROM e",
        "SELECT @regr_slope(v, v) OVER (ORDER BY ts) FROM e",
        "SELECT @rank() OVER (ORDER BY ts) FROM e",
        "SELECT @lead(v) OVER (ORDER BY ts) FROM e",
        "SELECT * FROM e, @LATERAL (SELECT v FROM f)",
    };
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++)
        fixture_expect_refusal(queries[i], "unsupported");
}

Test(sql_syntax, every_prefix_of_a_query_is_planned_or_refused_within_the_text) {
    const char *sql = "WITH c(a, b) AS (SELECT ts, trim(BOTH 'x' FROM s) FROM e LATERAL VIEW OUTER explode(array(1)) t "
                      "AS n LEFT JOIN hosts USING (host) WHERE v NOT IN (1, -2.5e0) AND s LIKE r'%' ESCAPE '!') SELECT "
                      "CASE WHEN b::INT > 0 THEN '\\u0041' END, count(*) FILTER (WHERE true) OVER (ORDER BY a RANGE "
                      "INTERVAL '1:00' MINUTE TO SECOND PRECEDING), filter(array(1), x -> x > 0) FROM c";
    for (size_t size = 0; size < strlen(sql); size++)
        if (!fixture_compile(fixture_printf("%.*s", (int)size, sql)))
            cr_assert(*sql_fixture.error && sql_fixture.offset <= size, "%zu: %s", size, sql_fixture.error);
    cr_assert_not_null(fixture_compile(sql), "%s", sql_fixture.error);
}
