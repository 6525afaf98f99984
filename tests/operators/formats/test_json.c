#include "tests/operators/formats/transcript.h"

#include "operators/formats/json.h"
#include "runtime/text/ddl.h"
#include "runtime/text/render.h"

#include <glob.h>

SUITE(format_json);

static const setup_t one = {.format = &json_format, .schema = "a INT"};
static const setup_t words = {.format = &json_format, .schema = "s STRING"};

Test(format_json, missing_is_null_and_extra_is_ignored) {
    CHECK(one, "{\"b\":[1,{\"a\":2}],\"a\":1}\n{\"b\":\"a\"}\r\n\n{}\n{\"a\":null}\n{ \"a\" : -5 }",
          "{\"a\":1}\n{\"a\":null}\n{\"a\":null}\n{\"a\":null}\n{\"a\":-5}\n");
}

Test(format_json, an_exact_key_wins_over_another_case_and_a_later_over_an_earlier) {
    CHECK(one, "{\"A\":1}\n{\"A\":1,\"a\":2}\n{\"a\":3,\"A\":1}\n{\"a\":\"x\",\"a\":4}\n{\"\\u0061\":5}\n",
          "{\"a\":1}\n{\"a\":2}\n{\"a\":3}\n{\"a\":4}\n{\"a\":5}\n");
}

Test(format_json, a_wrong_type_names_the_column_and_the_value) {
    CHECK(one,
          "{\"a\":\"12\"}\n{\"a\":1e2}\n{\"a\":\"x\"}\n{\"a\":1.5}\n"
          "{\"a\":2147483648}\n{\"a\":[1]}\n{\"a\":true}\n{}",
          "{\"a\":12}\n{\"a\":100}\nbad: column 'a': cannot read 'x' as INT\n"
          "bad: *'1.5'*fraction\nbad: *range\nbad: *'[1]'*\nbad: *'true'*\n{\"a\":null}\n");
}

Test(format_json, any_value_reads_into_a_string) {
    CHECK(words,
          "{\"s\":1.50}{\"s\":false}{\"s\":{\"k\": [1, \"a b\"]}}"
          "{\"s\":\"\\u00e9\\ud83d\\ude00\\ud800\\n\\/\"}",
          "{\"s\":\"1.50\"}\n{\"s\":\"false\"}\n{\"s\":\"{\\\"k\\\":[1,\\\""
          "a b\\\"]}\"}\n{\"s\":\"é😀\xef\xbf\xbd\\n/\"}\n");
}

Test(format_json, nested_values_follow_the_schema) {
    setup_t setup = {.format = &json_format, .schema = "u STRUCT<n: INT, r: ARRAY<DOUBLE>>, m MAP<STRING, INT>"};
    CHECK(setup, "{\"u\":{\"R\":[1,\"2.5\",null],\"x\":0},\"m\":{\"a\":1,\"b\":2,\"a\":3}}\n{\"u\":{\"r\":[\"x\"]}}",
          "{\"u\":{\"n\":null,\"r\":[1.0,2.5,null]},\"m\":{\"a\":3,\"b\":2}}\n"
          "bad: column 'u': cannot read 'x' as DOUBLE\n");
}

Test(format_json, what_is_skipped_is_validated) {
    static const char *const values[] = {"01",
                                         "1.",
                                         "-",
                                         "1e",
                                         "+1",
                                         "tru",
                                         "'x'",
                                         "[1,]",
                                         "{\"k\"}",
                                         "{\"k\":1,}",
                                         "[1}",
                                         "\"\\x\"",
                                         "\"\\u12g4\"",
                                         "\"\t\"",
                                         "\"\xff\"",
                                         "\"\xc0\x80\"",
                                         "\"\xed\xa0\x80\"",
                                         "\"\xf4\x90\x80\x80\"",
                                         "\"\xe2\x82\"",
                                         ""};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        transcript_check(one, text_of(arena_printf(transcript_arena(), "{\"z\":%s,\"a\":1}\n{\"a\":2}\n", values[i])),
                         "bad: invalid JSON at byte *\n{\"a\":2}\n");
}

Test(format_json, nesting_stops_at_32) {
    char opens[200] = {0}, closes[200] = {0};
    memset(opens, '[', sizeof opens - 1);
    memset(closes, ']', sizeof closes - 1);
    const char *input = arena_printf(transcript_arena(), "{\"z\":%.31s%.31s}\n{\"z\":%.32s%.32s}\n%s\n{\"a\":1}", opens,
                                     closes, opens, closes, opens);
    transcript_check(one, text_of(input), "{\"a\":null}\nbad: *32 deep\nbad: *\n{\"a\":1}\n");
}

Test(format_json, arrays_and_pretty_printing_give_the_same_rows) {
    const char *rows = "{\"a\":1}\n{\"a\":2}\n";
    CHECK(one, "\xef\xbb\xbf[{\"a\":1},{\"a\":2}]", rows);
    CHECK(one, "[\r\n  {\r\n    \"a\": 1\r\n  },\r\n  {\"a\":\r\n   2}\r\n]\r\n", rows);
    CHECK(one, "{\n\"z\": [\n{\n}\n],\n\"a\": 1\n}\n{\n  \"a\": 2\n}\n", rows);
    CHECK(one, "{\"a\":1}\n{\n  \"a\": 2\n}\n", rows);
    CHECK(one, "[]\n[{\"a\":1}]\n[{\"a\":2}]\n", rows);
}

Test(format_json, a_line_cut_anywhere_does_not_swallow_the_next) {
    const char *line = "{\"s\":\"x\\n\",\"z\":[{\"k\":true},2],\"a\":1}";
    for (int size = 1; line[size]; size++) {
        const char *input =
            arena_printf(transcript_arena(), "%.*s\n{\"a\":2}\n%.*s\n{\"a\":3}\n", size, line, size, line);
        transcript_check(one, text_of(input), "bad: *cut short\n{\"a\":2}\nbad: *cut short\n{\"a\":3}\n");
    }
}

Test(format_json, a_broken_record_is_one_dead_letter_in_any_layout) {
    CHECK(one, "[{\"a\":1},{\"a\":x,\"z\":\"}\"},7,{\"a\":2}]",
          "{\"a\":1}\nbad: *\nbad: *expected an object\n{\"a\":2}\n");
    CHECK(one, "{\n  \"a\": x,\n  \"z\": [\n    {\"a\": 9}\n  ]\n}\n{\n  \"a\": 2\n}\n", "bad: *\n{\"a\":2}\n");
    CHECK(one, "[\n  {\n    \"a\": 1,\n  {\n    \"a\": 2\n  }\n]", "bad: *\n{\"a\":2}\n");
    CHECK(one, "[INFO] up, {\"a\":9}\n{\"a\":2}\n{\"a\":", "bad: *expected an object\n{\"a\":2}\nbad: *cut short\n");
}

Test(format_json, lines_are_independent_only_in_json_lines) {
    static const char *const inputs[] = {"{\"a\":1}\n", "[\n{\"a\":1},\n", "{\n \"a\":1\n}\n"};
    for (size_t i = 0; i < 3; i++) {
        void *decoder = transcript_decoder(transcript_reading(one));
        transcript_feed(one, decoder, text_of(inputs[i]), 100);
        cr_expect_eq(json_format.lines_are_independent(decoder), i == 0, "%s", inputs[i]);
    }
}

Test(format_json, reading_resumes_inside_an_array) {
    void *first = transcript_decoder(transcript_reading(one)), *second = transcript_decoder(transcript_reading(one));
    buffer_t saved = {0};
    transcript_feed(one, first, TEXT("[{\"a\":1}"), 100);
    json_format.decoder_save(first, &saved);
    cr_assert(json_format.decoder_load(second, buffer_text(&saved)));
    cr_expect_str_eq(transcript_feed(one, second, TEXT(",{\"a\":2}]"), 100), "{\"a\":2}\n");
    buffer_free(&saved);
}

Test(format_json, skipping_ends_with_the_record) {
    void *decoder = transcript_decoder(transcript_reading(one));
    cr_expect_eq(transcript_skipped(&json_format, decoder, TEXT("{\"z\":\"[[\n{\"a\":1}\n"), 3), 9);
    cr_expect_eq(transcript_skipped(&json_format, decoder, TEXT("{\n \"z\":1\n}\n{\"a\":1}"), 3), 11);
    transcript_feed(one, decoder, TEXT("[{\"a\":1},"), 100);
    cr_expect_eq(transcript_skipped(&json_format, decoder, TEXT("{\"z\":\"\\\"}\"},{\"a\":1}]"), 3), 11);
}

Test(format_json, a_message_is_exactly_one_object) {
    cr_expect_str_eq(transcript_of_message(one, TEXT(" {\"a\":\n1}\n")), "{\"a\":1}\n");
    cr_expect_str_eq(transcript_of_message(one, TEXT("\n")), "");
    cr_expect(strstr(transcript_of_message(one, TEXT("{\"a\":1}{\"a\":2}")), "text follows the object"));
}

Test(format_json, other_encodings_are_refused_by_name) {
    CHECK(one, "\xff\xfe{\0}\0", "unusable: *UTF-16*\n");
    CHECK(one, "\x1f\x8b\x08", "unusable: *gzip*\n");
    cr_expect(strstr(transcript_of(one, TEXT("{\0 \0}\0")), "UTF-16"));
}

Test(format_json, inference_widens_and_nests) {
    text_t sample =
        TEXT("{\"n\":1,\"t\":\"2025-03-04\",\"u\":{\"a\":[]},\"x\":1,\"z\":null,\"id\":\"12\"}\nnot json\n"
             "{\"N\":1.5,\"t\":\"2025-03-04T10:00:00Z\",\"u\":{\"a\":[true],\"b\":{}},\"x\":\"y\"}\n{\"cut\":");
    cr_expect_str_eq(
        transcript_infer(&json_format, sample, false),
        "n DOUBLE, t TIMESTAMP, u STRUCT<a: ARRAY<BOOLEAN>, b: MAP<STRING, STRING>>, x STRING, z STRING, id STRING");
    cr_expect(strstr(transcript_infer(&json_format, TEXT("hello\n"), true), "no JSON object"));
}

Test(format_json, sql_functions_get_null_for_a_wrong_type) {
    size_t at = 0;
    json_t json;
    buffer_t out = {0};
    const schema_t *type = ddl_parse_schema(TEXT("a INT, b INT, c DOUBLE, d STRING"), &at, transcript_arena(), NULL);
    cr_assert(json_parse(TEXT(" {\"a\":\"7\",\"b\":9007199254740993,\"c\":2,\"d\":1} "), &json));
    render_json(type, json_to_value(json, type, transcript_arena()), &out);
    cr_expect_str_eq(buffer_string(&out), "{\"a\":null,\"b\":null,\"c\":2.0,\"d\":\"1\"}");
    cr_expect_not(json_parse(TEXT("1 2"), &json));
    buffer_free(&out);
}

Test(format_json, every_valid_document_of_the_json_test_suite_is_accepted) {
    glob_t files;
    cr_assert_eq(glob(arena_printf(transcript_arena(), "%s/y_*", transcript_data_path("json-accept")), 0, NULL, &files),
                 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        text_t document = transcript_read_file(files.gl_pathv[i]);
        json_t json;
        cr_expect(json_parse(document, &json), "%s", files.gl_pathv[i]);
        const char *record = arena_printf(transcript_arena(), "{\"s\":%.*s}", TEXT_ARGS(document));
        transcript_check(words, text_of(record), "{\"s\":*}\n");
    }
    globfree(&files);
}
