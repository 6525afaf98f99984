#include "runtime/memory.h"
#include "runtime/time/calendar.h"
#include "runtime/time/timestamp.h"
#include "tests/runtime/draw.h"

SUITE(timestamp_text);

Test(timestamp_text, the_calendar_agrees_with_libc) {
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        int64_t time = (int64_t)draw(&seed) >> i % 16, joined = 0;
        time_t seconds = floor_divide(time, SECOND);
        struct tm tm;
        gmtime_r(&seconds, &tm);
        civil_t civil = calendar_split(time);
        REQUIRE(civil.year == tm.tm_year + 1900 && civil.month == tm.tm_mon + 1 && civil.day == tm.tm_mday &&
                    civil.hour == tm.tm_hour && civil.minute == tm.tm_min && civil.second == tm.tm_sec,
                "round %d", i);
        REQUIRE(calendar_weekday(floor_divide(time, DAY)) == (tm.tm_wday + 6) % 7, "round %d", i);
        REQUIRE(calendar_is_valid(&civil) && calendar_join(&civil, &joined) && joined == time, "round %d", i);
    }
}

Test(timestamp_text, adding_months_stops_at_the_end_of_a_short_one) {
    int64_t time = 0;
    cr_assert(calendar_add_months(calendar_days(2025, 1, 31) * DAY + 5, -11, &time));
    cr_assert_eq(time, calendar_days(2024, 2, 29) * DAY + 5);
    cr_assert_not(calendar_add_months(0, INT64_MAX, &time));
    cr_assert_not(calendar_add_months(INT64_MAX, 1, &time));
}

Test(timestamp_text, whatever_is_written_reads_back) {
    uint64_t seed = 2;
    buffer_t out = {0};
    for (int i = 0; i < 20000; i++, out.size = 0) {
        int64_t time = i < 2 ? INT64_MIN : i < 4 ? INT64_MAX : draw_integer(&seed), read = 0, months = 0;
        (i % 2 ? timestamp_write_sql : timestamp_write_rfc3339)(time, &out);
        REQUIRE(timestamp_parse(buffer_text(&out), NULL, &read) && read == time, "%s", buffer_string(&out));
        out.size = 0;
        date_write((int32_t)time, &out);
        REQUIRE(date_parse(buffer_text(&out), &read) && read == (int32_t)time, "%s", buffer_string(&out));
        out.size = 0;
        interval_write_duration(time, &out);
        REQUIRE(interval_parse(buffer_text(&out), &months, &read) && read == time, "%s", buffer_string(&out));
        out.size = 0;
        interval_write_months((int32_t)time, &out);
        REQUIRE(interval_parse(buffer_text(&out), &months, &read) && months == (int32_t)time, "%s",
                buffer_string(&out));
    }
    buffer_free(&out);
}

Test(timestamp_text, the_forms_of_sparks_cast_are_read) {
    const char *cases[][2] = {
        {"2025", "2024-12-31T23:00:00Z"},
        {" 2025-3-1 4:5 ", "2025-03-01T03:05:00Z"},
        {"2025-03-10T14:35:27.5+05:30", "2025-03-10T09:05:27.500Z"},
        {"2025-03-10t14:35:27.123456789z", "2025-03-10T14:35:27.123456Z"},
        {"2025-03-10 14:35:27 -0800", "2025-03-10T22:35:27Z"},
        {"2025-07-10 14:35:27 America/New_York", "2025-07-10T18:35:27Z"},
    };
    arena_t arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time = 0;
        buffer_t out = {0};
        cr_expect(timestamp_parse(text_of(cases[i][0]), zone_find(TEXT("+01:00"), &arena), &time), "%s", cases[i][0]);
        timestamp_write_rfc3339(time, &out);
        expect_written(&out, cases[i][1]);
    }
    arena_free(&arena);
}

Test(timestamp_text, impossible_times_are_refused) {
    const char *bad[] = {"",
                         "42",
                         "1741617327",
                         "2025-02-29",
                         "2025-13-01",
                         "2025-03-10T",
                         "2025-03-10T24:00:00Z",
                         "2025-03-10T10:00:001",
                         "2025-03-10T10:00:00+19:00",
                         "2025-03-10T10:00:00 Mars/Base",
                         "999999-01-01",
                         "10:00:00"};
    int64_t time = 0;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_not(timestamp_parse(text_of(bad[i]), NULL, &time), "%s", bad[i]);
    cr_expect_not(date_parse(TEXT("2025-03-101"), &time));
    cr_expect(date_parse(TEXT("1970-01-02T anything"), &time) && time == 1);
}

Test(timestamp_text, an_interval_sums_its_terms) {
    int64_t months = 0, duration = 0;
    cr_assert(interval_parse(TEXT("INTERVAL 1 year -2 months 1 Week - 1.5 seconds"), &months, &duration));
    cr_expect(months == 10 && duration == 7 * DAY - 1500 * MILLISECOND);
    const char *bad[] = {
        "", "interval", "5", "5minutes", "1.5 hours", "1 fortnight", "9999999999 weeks", "'1 24' DAY TO HOUR"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_not(interval_parse(text_of(bad[i]), &months, &duration), "%s", bad[i]);
}
