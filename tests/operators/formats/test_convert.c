#include "tests/operators/formats/transcript.h"

#include "runtime/memory.h"

SUITE(format_convert);

// A result that starts with "bad" is the dead letter's.
static void check(const char *type, format_keys_t keys, const char *json, const char *result) {
    arena_t *arena = transcript_arena();
    setup_t setup = {.format = &json_format, .schema = arena_printf(arena, "v %s", type), .keys = keys};
    transcript_check(setup, text_of(arena_printf(arena, "{\"v\":%s}", json)),
                     arena_printf(arena, strncmp(result, "bad", 3) ? "{\"v\":%s}\n" : "%s\n", result));
}

static const format_keys_t no_keys;

Test(format_convert, the_usual_spellings_give_one_instant) {
    static const char *const spellings[] = {"2025-03-14T14:05:00Z",
                                            "2025-03-14 15:05:00+01:00",
                                            " 2025-03-14 14:05 ",
                                            "2025/03/14 14:05:00",
                                            "14/03/2025 14:05",
                                            "3/14/2025 2:05 PM",
                                            "14.03.2025 14:05:00",
                                            "14-Mar-25 14:05",
                                            "14/Mar/2025:09:05:00 -0500",
                                            "Fri, 14 Mar 2025 14:05:00 GMT",
                                            "March 14th, 2025 at 2:05pm",
                                            "Fri Mar 14 15:05:00 CET 2025",
                                            "Mar 14 14:05:00",
                                            "2025-03-14 14:05:00,000",
                                            "20250314T140500Z",
                                            "20250314140500",
                                            "2025-03-14 15:05:00 +0100 CET",
                                            "1741961100"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        check("TIMESTAMP", no_keys, arena_printf(transcript_arena(), "\"%s\"", spellings[i]),
              "\"2025-03-14T14:05:00Z\"");
}

Test(format_convert, an_epoch_number_has_the_unit_of_its_magnitude_unless_one_is_given) {
    static const char *const numbers[] = {"1741961100.25", "1741961100250", "1741961100250000", "1741961100250000000",
                                          "1.74196110025e12"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        check("TIMESTAMP", no_keys, numbers[i], "\"2025-03-14T14:05:00.250Z\"");
    check("TIMESTAMP", no_keys, "1741961100.000001", "\"2025-03-14T14:05:00.000001Z\"");
    check("TIMESTAMP", (format_keys_t){.time_unit = 2}, "1500", "\"1970-01-01T00:00:01.500Z\"");
    check("TIMESTAMP", (format_keys_t){.time_unit = 1}, "1741961100250", "bad: *time_unit");
}

Test(format_convert, an_ambiguous_date_names_the_key_that_settles_it) {
    check("DATE", no_keys, "\"03/04/2025\"", "bad: *ambiguous; set time_format*");
    check("DATE", (format_keys_t){.time_format = "dd/MM/yyyy"}, "\"03/04/2025\"", "\"2025-04-03\"");
    check("DATE", (format_keys_t){.time_format = "dd/MM/yyyy"}, "\"03/25/2025\"", "bad: *does not match time_format");
    check("TIMESTAMP", (format_keys_t){.time_format = "yyyyMMdd"}, "20250304", "\"2025-03-04T00:00:00Z\"");
    check("TIMESTAMP", no_keys, "\"2025-02-30 10:00:00\"", "bad: *");
    check("TIMESTAMP", no_keys, "\"10:00:00\"", "bad: *");
}

Test(format_convert, the_zone_applies_to_times_that_name_none_and_never_to_dates) {
    format_keys_t keys = {.timezone = "+09:00"};
    check("TIMESTAMP", keys, "\"2025-03-04 09:00:00\"", "\"2025-03-04T00:00:00Z\"");
    check("TIMESTAMP", keys, "\"4 Mar 2025 09:00\"", "\"2025-03-04T00:00:00Z\"");
    check("TIMESTAMP", keys, "\"2025-03-04T09:00:00Z\"", "\"2025-03-04T09:00:00Z\"");
    check("DATE", keys, "\"4 Mar 2025\"", "\"2025-03-04\"");
}

Test(format_convert, other_types_are_read_from_text) {
    check("BOOLEAN", no_keys, "\" Yes\"", "true");
    check("BIGINT", no_keys, "-9223372036854775808", "-9223372036854775808");
    check("BIGINT", no_keys, "9223372036854775808", "bad: *out of range");
    check("BIGINT", no_keys, "1234567890123456", "1234567890123456");
    check("DOUBLE", no_keys, "\"\"", "null");
    check("DOUBLE", no_keys, "-Infinity", "\"-Infinity\"");
    check("BINARY", no_keys, "\"YWI=\"", "\"YWI=\"");
    check("ARRAY<INT>", no_keys, "\"[1, 2]\"", "[1,2]");
}

Test(format_convert, a_bad_key_is_named) {
    static const struct {
        setup_t setup;
        const char *problem;
    } cases[] = {
        {{.format = &json_format}, "needs a schema"},
        {{.format = &syslog_format, .keys.timezone = "Mars/Olympus"}, "timezone: unknown time zone"},
        {{.format = &syslog_format, .keys.time_format = "yyyy 'open"}, "time_format: "},
        {{.format = &syslog_format, .schema = "level INT"}, "no column 'level'"},
        {{.format = &text_format, .keys.delimiter = ";"}, "a key of the csv format"},
        {{.format = &csv_format, .schema = "a INT", .keys.delimiter = "::"}, "one ASCII character"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem = NULL;
        cr_expect_null(transcript_try(cases[i].setup, &problem));
        cr_expect(strstr(problem, cases[i].problem), "%s", problem);
    }
}

Test(format_convert, text_that_is_not_utf8_is_windows_1252) {
    CHECK((setup_t){.format = &text_format}, "\xef\xbb\xbf one \r\n\ncaf\xe9 \x80 é",
          "{\"value\":\" one \"}\n{\"value\":\"café € é\"}\n");
}

Test(format_convert, lines_that_end_with_cr_alone_are_not_taken_for_one) {
    CHECK((setup_t){.format = &text_format}, "a\rb\nc\rd\r", "{\"value\":\"a\\rb\"}\nbad: *carriage return*\n");
    CHECK((setup_t){.format = &syslog_format}, "Mar  4 10:00:00 h a: x\rMar  4 10:00:01 h a: y\r",
          "bad: *carriage return*\n");
}

Test(format_convert, damaged_input_always_makes_progress_and_gives_valid_text) {
    static const struct {
        setup_t setup;
        const char *input;
    } samples[] = {
        {{.format = &json_format, .schema = "t TIMESTAMP, m MAP<STRING, STRING>"},
         "[\n {\n  \"t\": \"Fri, 14 Mar 2025 2:05:00.5 pm -05:00\"\n "
         "},{\"m\":{\"é\":\"\\u00e9\"},\"t\":1.5e9}]\n{\"t\":\"4.3.2025\"}\n"},
        {{.format = &csv_format, .schema = "a STRING, b DOUBLE, c DATE"},
         "title\r\na;b;c\r\n\"x\r\n\"\"é\"\"\";1.234,5;14/03/2025\r\n y ;;20250304\r\n"},
        {{.format = &syslog_format},
         "<34>1 2025-03-04T10:00:00Z h a 1 m [i k=\"é\\]\"] x\n28 <13>Mar  4 10:00:00 h a[1]: é"
         "Mar  4 10:00:01 h a 1.2: message repeated 2 times: [ x]\n"},
    };
    for (size_t i = 0; i < 6000; i++) {
        setup_t setup = samples[i % 3].setup;
        text_t input = transcript_mutate(text_of(samples[i % 3].input), "\"\\{}[]<>,;:=-. 09\n\r\xe9");
        void *decoder = setup.format->decoder_new(transcript_reading(setup), (bool[9]){1, 1, 1, 1, 1, 1, 1, 1, 1});
        cr_assert_str_not_empty(transcript_feed(setup, decoder, input, 1 + transcript_random(80)));
        setup.format->decoder_destroy(decoder);
        if (setup.format->infer)
            cr_assert_str_not_empty(transcript_infer(setup.format, input, i % 2));
    }
}
