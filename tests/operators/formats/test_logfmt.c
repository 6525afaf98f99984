#include "tests/operators/formats/transcript.h"

#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

SUITE(format_logfmt);

extern const format_t logfmt_format;

static const setup_t pairs = {.format = &logfmt_format, .schema = "msg STRING, n INT, retry BOOLEAN"};

Test(format_logfmt, values_are_plain_quoted_empty_or_absent) {
    CHECK(pairs,
          "\xef\xbb\xbfn=1 msg=\"a b=c\"\tretry other=x\r\n \nmsg=/p?a=\"b n=\nmsg= n=\"2\"\nmsg=null\nmsg=\"null\"",
          "{\"msg\":\"a b=c\",\"n\":1,\"retry\":true}\n{\"msg\":\"/p?a=\\\"b\",\"n\":null,\"retry\":null}\n"
          "{\"msg\":\"\",\"n\":2,*\n{\"msg\":null,*\n{\"msg\":\"null\",*\n");
}

Test(format_logfmt, escapes_are_those_of_go_and_json) {
    CHECK(pairs, "\"msg\"=\"\\\"\\n\\u00e9\\ud83c\\udf7a\\U0001F37A\\ud83c \\xe9 C:\\Users\\\\\" n=1\n",
          "{\"msg\":\"\\\"\\né🍺🍺\xef\xbf\xbd é C:\\\\Users\\\\\",\"n\":1,*\n");
}

Test(format_logfmt, the_last_exact_key_counts_and_a_bare_word_displaces_none) {
    CHECK(pairs, "n=1 n=2 N=3 n MSG=x\n", "{\"msg\":\"x\",\"n\":2,\"retry\":null}\n");
}

Test(format_logfmt, what_is_not_logfmt_is_a_dead_letter) {
    CHECK(pairs, "panic: oh no\nmsg=\"open\nmsg=\"a\"b\n=1\n{\"n\":\"a=b\"}\nn=x\nn=1\rn=2\nn=3\n",
          "bad: *no key=value\nbad: *not closed\nbad: *quote*\nbad: *no key*\nbad: *quote*\nbad: column 'n'*\n"
          "bad: *carriage return*\n*\"n\":3,*\n");
}

Test(format_logfmt, a_coloured_key_is_not_taken_for_another) {
    CHECK(pairs, "\x1b[32mn\x1b[0m=1\n", "bad: *colour code\n");
}

Test(format_logfmt, a_schema_is_inferred_from_the_whole_lines) {
    cr_expect_str_eq(transcript_infer(&logfmt_format,
                                      TEXT("ts=2025-01-01T00:00:01Z n=1 ok\nsome words\nn=1.5 id=007\ncut=1"), false),
                     "ts TIMESTAMP, n DOUBLE, ok BOOLEAN, id STRING");
    cr_expect_str_eq(transcript_infer(&logfmt_format, TEXT("words\n"), true), "found no line of key=value pairs");
}

Test(format_logfmt, any_quoted_text_reads_back_and_any_line_has_one_outcome) {
    for (int round = 0; round < 2000; round++) {
        buffer_t text = {0}, quoted = {0};
        utf8_write_repaired(transcript_mutate(TEXT("é n=5 \"\\"), "\"\\ =\n\r\x01ux"), &text);
        render_json_string(buffer_text(&text), &quoted);
        buffer_free(&text);
        const char *value = arena_take_string(transcript_arena(), &quoted);
        text_t line = text_of(arena_printf(transcript_arena(), "n=1 msg=%s retry", value));
        cr_assert_str_eq(transcript_of_message(pairs, line),
                         arena_printf(transcript_arena(), "{\"msg\":%s,\"n\":1,\"retry\":true}\n", value));
        const char *result = transcript_of(pairs, transcript_mutate(line, "\"\\ =uxUd8\xc3"));
        cr_assert_eq(strchr(result, '\n'), result + strlen(result) - 1, "%s", result);
    }
}
