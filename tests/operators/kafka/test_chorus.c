#include "operators/kafka/hop/chorus.h"
#include "tests/support/suite.h"

SUITE(chorus);

enum { FAST, SLOW, THIRD };

static chorus_t chorus;

static void begin(size_t count) {
    chorus_init(&chorus, count, 5 * SECOND);
}

static void restart(void) {
    buffer_t stored = {0};
    size_t count = chorus.count;
    chorus_save(&chorus, &stored);
    chorus_free(&chorus);
    begin(count);
    unpacker_t in = {.rest = buffer_text(&stored)};
    chorus_restore(&chorus, &in);
    cr_assert(!in.failed && !in.rest.size);
    buffer_free(&stored);
}

static void pulse_all(int64_t at, bool is_awaited) {
    for (size_t i = 0; i < chorus.count; i++)
        chorus_pulse(&chorus, i, TIME_MIN, at, is_awaited);
}

Test(chorus, the_slowest_sender_holds_time_and_so_does_one_that_is_unheard) {
    begin(3);
    chorus_advance(&chorus, FAST, 900);
    chorus_advance(&chorus, SLOW, 10);
    cr_assert_eq(chorus.watermark, TIME_MIN);
    chorus_advance(&chorus, THIRD, 50);
    cr_assert_eq(chorus.watermark, 10);
    chorus_advance(&chorus, SLOW, 70);
    cr_assert_eq(chorus.watermark, 50);
    chorus_advance(&chorus, THIRD, 20); // A replay.
    cr_assert_eq(chorus.watermark, 50);
    chorus_free(&chorus);
}

Test(chorus, an_idle_sender_follows_a_pulse_behind_and_holds_time_once_it_is_lost) {
    begin(2);
    chorus_advance(&chorus, FAST, 100);
    chorus_pulse(&chorus, SLOW, TIME_MIN, 1, true);
    cr_assert_eq(chorus.watermark, TIME_MIN);
    chorus_advance(&chorus, FAST, 200);
    restart();
    chorus_pulse(&chorus, SLOW, TIME_MIN, 2, true);
    cr_assert_eq(chorus.watermark, 100);
    chorus_advance(&chorus, FAST, 9000);
    cr_assert_eq(chorus.watermark, 100);

    // Its successor finds rows, and is not bound by what it would have let pass.
    chorus_wake(&chorus, SLOW);
    chorus_advance(&chorus, SLOW, 150);
    cr_assert_eq(chorus.watermark, 150);
    chorus_pulse(&chorus, SLOW, 150, 3, true);
    cr_assert_eq(chorus.watermark, 150);
    chorus_free(&chorus);
}

Test(chorus, when_all_are_idle_time_moves_at_the_pace_of_the_pulses_if_it_is_awaited) {
    begin(2);
    chorus_advance(&chorus, FAST, 500);
    chorus_advance(&chorus, SLOW, 100);
    for (int64_t second = 0; second < 4; second++)
        pulse_all(second * SECOND, false);
    cr_assert_eq(chorus.watermark, 500);
    pulse_all(4 * SECOND, true);
    restart();
    pulse_all(5 * SECOND, true);
    cr_assert_eq(chorus.watermark, 500 + 4 * SECOND);
    for (int64_t second = 6; second < 60; second++)
        chorus_pulse(&chorus, FAST, 500, second * SECOND, true);
    cr_assert_eq(chorus.watermark, 500 + 4 * SECOND, "the other is no longer heard");
    chorus_free(&chorus);
}

Test(chorus, with_no_row_ever_time_starts_behind_the_earliest_origin) {
    begin(2);
    pulse_all(0, true);
    pulse_all(SECOND, true);
    cr_assert_eq(chorus.watermark, TIME_MIN);
    chorus_offer_origin(&chorus, HOUR, false);
    chorus_offer_origin(&chorus, MINUTE, false);
    chorus_offer_origin(&chorus, 2 * HOUR, false);
    for (int64_t second = 2; second <= 4; second++)
        pulse_all(second * SECOND, true);
    cr_assert_eq(chorus.watermark, MINUTE - 5 * SECOND + SECOND);
    chorus_offer_origin(&chorus, 0, false);
    cr_assert_eq(chorus_origin(&chorus), MINUTE);
    chorus_free(&chorus);
}

Test(chorus, the_latest_resumption_is_the_origin_unless_a_sender_began_before_it) {
    begin(3);
    chorus_offer_origin(&chorus, HOUR, true);
    restart();
    chorus_offer_origin(&chorus, SECOND, true);
    cr_assert_eq(chorus_origin(&chorus), HOUR);
    chorus_offer_origin(&chorus, 2 * HOUR, false);
    cr_assert_eq(chorus_origin(&chorus), HOUR);
    chorus_offer_origin(&chorus, MINUTE, false);
    cr_assert_eq(chorus_origin(&chorus), MINUTE);
    chorus_free(&chorus);
}

Test(chorus, the_first_origin_counts_even_after_a_watermark) {
    begin(1);
    chorus_advance(&chorus, FAST, MINUTE);
    chorus_offer_origin(&chorus, HOUR, true);
    chorus_offer_origin(&chorus, 2 * HOUR, true);
    cr_assert_eq(chorus_origin(&chorus), HOUR);
    chorus_free(&chorus);
}
