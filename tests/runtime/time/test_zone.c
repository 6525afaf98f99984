#include "runtime/memory.h"
#include "runtime/time/calendar.h"
#include "runtime/time/zone_rules.h"
#include "tests/runtime/draw.h"
#include "tests/support/scratch.h"

#include <stdlib.h>

static arena_t arena;

static void release(void) {
    arena_free(&arena);
}

SUITE(time_zone);

static long libc_offset(time_t seconds) {
    struct tm tm;
    return localtime_r(&seconds, &tm)->tm_gmtoff;
}

static void check_instant(const char *name, const zone_t *zone, int64_t seconds) {
    int64_t utc = seconds * SECOND, local = zone_to_local(zone, utc), back = zone_to_utc(zone, local);
    REQUIRE(local - utc == libc_offset(seconds) * SECOND, "%s at %lld", name, (long long)seconds);
    REQUIRE(back <= utc && zone_to_local(zone, back) == local, "%s back from %lld", name, (long long)seconds);
}

// Every nine days until 2100, and on both sides of each change found between two of them.
static void compare_with_libc(const char *name, const zone_t *zone, int first_year) {
    const int64_t step = 9 * DAY / SECOND;
    cr_assert_not_null(zone, "%s", name);
    tzset();
    for (int64_t at = calendar_days(first_year, 1, 2) * 86400; at < calendar_days(2100, 1, 1) * 86400; at += step) {
        int64_t low = at, high = libc_offset(at) == libc_offset(at + step) ? at + 1 : at + step;
        while (high - low > 1) {
            int64_t middle = low + (high - low) / 2;
            *(libc_offset(middle) == libc_offset(low) ? &low : &high) = middle;
        }
        check_instant(name, zone, low);
        check_instant(name, zone, high);
    }
}

Test(time_zone, regions_agree_with_libc, .fini = release) {
    const char *names[] = {"America/New_York",  "Europe/Dublin", "Australia/Lord_Howe", "Asia/Kolkata", "Pacific/Apia",
                           "Africa/Casablanca", "America/Nuuk",  "America/Santiago",    "Etc/GMT+8"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        setenv("TZ", names[i], true);
        compare_with_libc(names[i], zone_find(text_of(names[i]), &arena), 1880);
    }
}

Test(time_zone, the_local_zone_follows_tz_as_libc_does, .fini = release) {
    const char *settings[] = {"", ":Europe/Paris", "ABC-8", "AAA3BBB,J60/1:30,300",
                              "<+03>-3<+05>-5,M10.5.0/-1,M3.1.6/26"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        setenv("TZ", settings[i], true);
        compare_with_libc(settings[i], zone_local(&arena), 1971);
    }
}

Test(time_zone, a_skipped_time_moves_forward_and_a_repeated_one_is_the_earlier, .fini = release) {
    const zone_t *zone = zone_find(TEXT("America/New_York"), &arena);
    int64_t spring = calendar_days(2025, 3, 9) * DAY, autumn = calendar_days(2025, 11, 2) * DAY;
    cr_expect_eq(zone_to_utc(zone, spring + 150 * MINUTE), spring + 450 * MINUTE);
    cr_expect_eq(zone_to_utc(zone, autumn + 90 * MINUTE), autumn + 330 * MINUTE);
    cr_expect_eq(zone_to_utc(zone, INT64_MAX - 1), TIME_NEVER);
}

Test(time_zone, offsets_and_short_ids_mean_what_they_do_in_java, .fini = release) {
    const struct {
        const char *name;
        int minutes;
    } cases[] = {{"Z", 0},        {"UTC", 0},     {"+05:30", 330}, {"-0330", -210},
                 {"GMT-8", -480}, {"UT+1:5", 65}, {"PST", -480},   {"EST", -300}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const zone_t *zone = zone_find(text_of(cases[i].name), &arena);
        cr_expect(zone && zone_to_local(zone, 0) == cases[i].minutes * MINUTE, "%s", cases[i].name);
    }
}

Test(time_zone, a_name_cannot_leave_the_database, .fini = release) {
    const char *bad[] = {"",
                         "Europe",
                         "Europe//Paris",
                         "Europe/../Europe/Paris",
                         "../zoneinfo/Europe/Paris",
                         "/usr/share/zoneinfo/Europe/Paris",
                         "localtime",
                         "+18:01",
                         "+5:60",
                         "+530"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_null(zone_find(text_of(bad[i]), &arena), "%s", bad[i]);
    cr_expect_null(zone_find(TEXT("Europe/Paris\0x"), &arena));
}

Test(time_zone, tzdir_is_obeyed_and_a_cut_file_is_refused, .fini = release) {
    buffer_t file = {0};
    // One type and one byte of names, in each of the two blocks.
    const char block[51] = {'T', 'Z', 'i', 'f', '2', [39] = 1, [43] = 1};
    buffer_append(&file, block, sizeof block);
    buffer_append(&file, block, sizeof block);
    buffer_append_string(&file, "\nABC-7\n");
    zone_t cut;
    for (size_t size = 0; size < file.size; size++)
        REQUIRE(!zone_read_tzif((text_t){file.data, size}, &arena, &cut), "cut at %zu", size);
    scratch_write("Custom", buffer_text(&file));
    buffer_free(&file);
    setenv("TZDIR", scratch_path("."), true);
    cr_expect_eq(zone_to_local(zone_find(TEXT("Custom"), &arena), 0), 7 * HOUR);
    cr_expect_null(zone_find(TEXT("Europe/Paris"), &arena));
}
