#include "runtime/memory.h"
#include "runtime/text/suggest.h"
#include "runtime/text/units.h"
#include "runtime/time/clock.h"
#include "tests/runtime/draw.h"

SUITE(unit_text);

static int64_t duration_of(const char *text) {
    int64_t duration = 0;
    return duration_parse(text_of(text), &duration) ? duration : -1;
}

static int64_t size_of(const char *text) {
    int64_t bytes = 0;
    return size_parse(text_of(text), &bytes) ? bytes : -1;
}

Test(unit_text, durations_need_a_known_unit_and_must_fit) {
    cr_expect_eq(duration_of("250us"), 250);
    cr_expect_eq(duration_of("10ms"), 10 * MILLISECOND);
    cr_expect_eq(duration_of("1h30m"), 90 * MINUTE);
    cr_expect_eq(duration_of("1.5s"), 1500 * MILLISECOND);
    cr_expect_eq(duration_of("1 Minute 10 seconds"), 70 * SECOND);
    const char *bad[] = {"", "5", "-1s", "1M", "s", "1h30", "0.5us", "1 month", "9999999999999d", "1.s"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_eq(duration_of(bad[i]), -1, "%s", bad[i]);
}

Test(unit_text, a_duration_label_reads_back) {
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        int64_t duration = draw_integer(&seed) & (INT64_MAX - 1);
        REQUIRE(duration_of(duration_label(duration).text) == duration, "%s", duration_label(duration).text);
    }
}

Test(unit_text, sizes_are_decimal_or_binary) {
    cr_expect_eq(size_of("64KiB"), 65536);
    cr_expect_eq(size_of("10 MB"), 10000000);
    cr_expect_eq(size_of("1.5gib"), 3 << 29);
    cr_expect_eq(size_of("512"), 512);
    const char *bad[] = {"", "1.5", "10M", "8EiB", "-1", "1KiB 2"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_eq(size_of(bad[i]), -1, "%s", bad[i]);
}

Test(unit_text, labels_round_for_a_person) {
    const struct {
        label_t label;
        const char *text;
    } cases[] = {{duration_label(90 * MINUTE), "1h30m"},
                 {duration_label(TIME_NEVER), "never"},
                 {elapsed_label(4400), "4.4 ms"},
                 {elapsed_label(999999), "1.0 s"},
                 {elapsed_label(130 * SECOND + 1), "2m10s"},
                 {elapsed_label(-12), "-12 us"},
                 {size_label(1023), "1023 B"},
                 {size_label(1048575), "1.0 MiB"},
                 {count_label(1234067), "1,234,067"},
                 {count_label(INT64_MIN), "-9,223,372,036,854,775,808"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(cases[i].label.text, cases[i].text);
}

static const char *nearest_to(const char *typed) {
    const char *names[] = {"format", "from", "follow", "hostname", "ip"};
    suggestion_t suggestion = {.typed = text_of(typed)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        suggestion_offer(&suggestion, names[i]);
    return suggestion.nearest ? suggestion.nearest : "";
}

Test(unit_text, only_a_close_name_is_suggested) {
    cr_expect_str_eq(nearest_to("form"), "from");
    cr_expect_str_eq(nearest_to("FOLOW"), "follow");
    cr_expect_str_eq(nearest_to("host"), "hostname");
    cr_expect_str_eq(nearest_to("banana"), "");
    cr_expect_str_eq(nearest_to("x"), "");
}
