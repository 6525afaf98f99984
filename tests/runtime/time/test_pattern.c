#include "runtime/memory.h"
#include "runtime/time/pattern.h"
#include "runtime/time/timestamp.h"
#include "tests/runtime/draw.h"

static arena_t arena;

static void release(void) {
    arena_free(&arena);
}

SUITE(datetime_pattern);

static const time_pattern_t *compile(const char *text, bool to_parse) {
    tocsin_error_t err = {0};
    const time_pattern_t *pattern = time_pattern_compile(text_of(text), to_parse, &arena, &err);
    cr_assert_not_null(pattern, "%s", err.message);
    return pattern;
}

Test(datetime_pattern, every_letter_is_written, .fini = release) {
    const char *cases[][2] = {
        {"G GGGG y yy yyyyy", "AD Anno Domini 2025 25 02025"},
        {"D DDD M LL MMM MMMM d F", "69 069 3 03 Mar March 10 3"},
        {"Q qq QQQ QQQQ E EEEE", "1 01 Q1 1st quarter Mon Monday"},
        {"a h K k HH m ss S SSSSSSSSS", "AM 12 0 24 00 5 07 1 123456000"},
        {"VV z O X x xxx Z ZZZZ ZZZZZ", "UTC UTC GMT Z +00 +00:00 +0000 GMT Z"},
        {"'o''clock' ''[H[:mm]]", "o'clock '0:05"},
    };
    int64_t time = 0;
    cr_assert(timestamp_parse(TEXT("2025-03-10T00:05:07.123456Z"), NULL, &time));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_t out = {0};
        time_pattern_write(compile(cases[i][0], false), time, &out);
        expect_written(&out, cases[i][1]);
    }
}

Test(datetime_pattern, text_must_match_whole_and_be_a_real_time, .fini = release) {
    const char *cases[][3] = {
        {"dd/MMM/yyyy:HH:mm:ss Z", "31/dec/2024:23:30:00 -0800", "2025-01-01 07:30:00"},
        {"MM/dd/yy hh:mm a", "12/31/24 12:00 AM", "2024-12-30 23:00:00"},
        {"MMM d Hmm", "Feb 29 930", "2028-02-29 08:30:00"},
        {"yyyyMMddHHmmssSSSX", "202503101435275Z", "2025-03-10 14:35:27.5"},
        {"yyyy-DDD[ HH[:mm]][ O]", "2024-366 10 GMT+5:30", "2024-12-31 04:30:00"},
        {"yyyy[-MM'x'][-dd]", "2025-13", "2025-01-12 23:00:00"},
        {"yyyy-MM-dd VV: H", "2025-07-01 Europe/Paris: 9", "2025-07-01 07:00:00"},
        {"yyyy-MM-dd z", "2025-07-01 PDT", "2025-07-01 07:00:00"},
        {"yyyy-MM-dd", "2025-02-29", ""},
        {"yyyy-MM-dd", "2025-2-28", ""},
        {"yyyy-MM-dd", "2025-02-28 ", ""},
        {"yyyy-DDD", "2025-366", ""},
        {"HH a", "13 AM", ""},
        {"HH", "24", ""},
        {"H XXX", "1 +0100", ""},
        {"H VV", "1 Mars/Base", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_t out = {0};
        int64_t time = 0;
        if (time_pattern_parse(compile(cases[i][0], true), text_of(cases[i][1]), zone_find(TEXT("+01"), &arena), 2028,
                               &time))
            timestamp_write_sql(time, &out);
        expect_written(&out, cases[i][2]);
    }
    cr_expect(time_pattern_has_year(compile("yy", true)));
    cr_expect_not(time_pattern_has_year(compile("MMM d 'y'", true)));
}

Test(datetime_pattern, whatever_is_written_reads_back, .fini = release) {
    const char *texts[] = {"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "G y MMMM d h:m:s a SSSSSSSSS zzzz",
                           "y/D kkmmssSSSSSS x"};
    uint64_t seed = 1;
    buffer_t out = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const time_pattern_t *pattern = compile(texts[i], true);
        for (int round = 0; round < 5000; round++, out.size = 0) {
            int64_t time = (int64_t)draw(&seed) >> round % 16, read = 0;
            time_pattern_write(pattern, time, &out);
            REQUIRE(time_pattern_parse(pattern, buffer_text(&out), NULL, 1970, &read) && read == time, "%s",
                    buffer_string(&out));
        }
    }
    buffer_free(&out);
}

Test(datetime_pattern, a_bad_pattern_says_why, .fini = release) {
    const char *cases[][2] = {{"YYYY", "the year is 'y'"},
                              {"ddTHH", "single quotes"},
                              {"HHH", "3 'H'"},
                              {"'T", "never closed"},
                              {"H]", "no '['"},
                              {"#", "reserved"},
                              {"EEE", "not parse"},
                              {"[[[[[[[[[[[[[[[[[H", "nest"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tocsin_error_t err = {0};
        cr_expect_null(time_pattern_compile(text_of(cases[i][0]), true, &arena, &err));
        cr_expect_not_null(strstr(err.message, cases[i][1]), "%s", err.message);
    }
}
