#include "tests/operators/formats/transcript.h"

#include "runtime/memory.h"

SUITE(format_regex);

extern const format_t regex_format;

static setup_t matching(const char *pattern, const char *schema) {
    return (setup_t){.format = &regex_format, .schema = schema, .keys.pattern = pattern};
}

Test(format_regex, with_no_schema_each_named_group_is_a_string) {
    CHECK(matching("(?<z>\\d+)(,)<a>(?P<b>x)?(?<a>.*)$", NULL), "- 12,<a>x\xe9\ry\r\n\nno\n3,<a>",
          "{\"z\":\"12\",\"b\":\"x\",\"a\":\"é\\ry\"}\nbad: the line does not match the pattern\n"
          "{\"z\":\"3\",\"b\":null,\"a\":\"\"}\n");
}

Test(format_regex, lines_that_end_with_a_carriage_return_do_not_pass_for_one) {
    CHECK(matching("^(?<n>\\d) (?<s>.*)", NULL), "1 a\r2 b\r", "bad: *carriage return*\n");
}

Test(format_regex, a_schema_picks_and_converts_groups) {
    CHECK(matching("(?<a>\\w+) (?<N>\\w+)", "n INT"), "x 1\nx y\n",
          "{\"n\":1}\nbad: column 'n': cannot read 'y' as INT\n");
}

Test(format_regex, a_time_format_may_name_the_weekday) {
    setup_t setup = matching("(?<ts>.+)", "ts TIMESTAMP");
    setup.keys.time_format = "EEE MMM [ ]d HH:mm:ss[.SSSSSS] yyyy";
    CHECK(setup, "Sun Dec 04 04:47:44 2005\nsun Dec  4 04:47:44.5 2005\nDay Dec 04 04:47:44 2005\n",
          "{\"ts\":\"2005-12-04T04:47:44Z\"}\n{\"ts\":\"2005-12-04T04:47:44.500Z\"}\nbad: *time_format\n");
    setup.keys.time_format = "EEEE d/M/yyyy";
    CHECK(setup, "Wednesday 7/12/2005", "{\"ts\":\"2005-12-07T00:00:00Z\"}\n");
}

Test(format_regex, a_pattern_that_cannot_fill_the_schema_is_refused) {
    const char *cases[][3] = {
        {NULL, NULL, "node: the regex format needs a pattern"},
        {"(?<a>", NULL, "pattern: bad regular expression"},
        {"(a)", NULL, "pattern: the pattern has no named group"},
        {"(?<a>.)(?<A>.)", NULL, "pattern: two groups are named 'A'"},
        {"(?<a>.)(?<b>.)", "c INT", "schema: the pattern has no group for the column 'c'; it has a, b"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem = NULL;
        cr_expect_null(transcript_try(matching(cases[i][0], cases[i][1]), &problem));
        cr_expect(strstr(problem, cases[i][2]), "%s", problem);
    }
}

Test(format_regex, a_search_that_runs_away_costs_only_its_line) {
    const char *result =
        transcript_of(matching("^(?<a>(a|aa)+)$", NULL),
                      TEXT("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab\naa\n"));
    cr_expect(strstr(result, "gave up") && strstr(result, "\n{\"a\":\"aa\"}\n"), "%s", result);
}

Test(format_regex, a_group_of_everything_reads_as_the_text_format_does) {
    buffer_t input = {0};
    for (int round = 0; round < 2000; round++)
        buffer_printf(&input, "x%.*s\n", 8, transcript_mutate(TEXT("é€ ab cdefghi"), "\v\xff\xc3\x85\xe2\t").data);
    text_t lines = text_of(arena_take_string(transcript_arena(), &input));
    cr_expect_str_eq(transcript_of(matching("(?<value>.*)", NULL), lines),
                     transcript_of((setup_t){.format = &text_format}, lines));
}
