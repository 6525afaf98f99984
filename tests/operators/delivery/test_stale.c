#include "operators/delivery/stale.h"
#include "tests/operators/delivery/post.h"
#include "tests/support/suite.h"

SUITE(stale_alerts);

static post_t *start(void) {
    post_t *post = post_new(true);
    post->keys.stale_after = 15 * MINUTE;
    post_start("webhook");
    return post;
}

static void flap(const char *id, int64_t age) {
    post_fire(id, age);
    post_resolve(id, age, age);
}

Test(stale_alerts, a_backlog_is_one_digest_and_delays_no_fresh_alert) {
    post_t *post = start();
    post_fire("a", 3 * HOUR);
    post_fire("open", 3 * HOUR);
    post_fire("fresh", 0);
    cr_assert_str_eq(post_take_values(0, "id"), "fresh");
    harness_wait(post->h, STALE_LULL - 1);
    post_resolve("a", 3 * HOUR + STALE_LULL - 1, 2 * HOUR);
    harness_wait(post->h, STALE_LULL - 1);
    flap("b", 2 * HOUR);
    cr_assert_str_eq(post_take(0), "");
    harness_wait(post->h, STALE_LULL);
    const char *sent = post_take(0);
    cr_assert_eq(post_count(sent, "\n"), 2, "%s", sent);
    cr_assert_eq(post_count(sent, "\"id\":\"open\",\"status\":\"firing\""), 1);
    cr_assert_eq(post_count(sent, "2 alerts fired and resolved between 1972-09-26T21:00:00Z and "), 1, "%s", sent);
    cr_assert_eq(post_count(sent, "{\"count\":2,\"alerts\":{\"input0\":2}}"), 1);
    cr_assert_eq(post_vital(VITAL_OUT), 6);
    cr_assert_eq(post_vital(VITAL_QUEUED), 0);
    post_destroy();
}

Test(stale_alerts, an_old_firing_goes_ahead_of_its_recent_resolution) {
    start();
    post_fire("a", HOUR);
    post_resolve("a", HOUR, MINUTE);
    cr_assert_str_eq(post_take_values(0, "status"), "firing resolved");
    post_destroy();
}

Test(stale_alerts, a_firing_that_went_out_gets_its_own_resolution) {
    post_t *post = start();
    post_fire("a", 2 * HOUR);
    harness_wait(post->h, STALE_LULL);
    post_resolve("a", 2 * HOUR, HOUR);
    cr_assert_str_eq(post_take_values(0, "id"), "a a");
    post_destroy();
}

Test(stale_alerts, an_outage_folds_all_but_the_firing_that_may_have_arrived) {
    for (verdict_t verdict = ATTEMPT_THROTTLED; verdict <= ATTEMPT_FAILED; verdict++) {
        post_t *post = start();
        post->answers[0].verdict = verdict;
        flap("a", 0);
        flap("b", 0);
        harness_wait(post->h, HOUR);
        harness_restart(post->h);
        post_take(0);
        post->answers[0].verdict = ATTEMPT_DELIVERED;
        harness_wait(post->h, MINUTE);
        cr_assert_str_eq(post_take_values(0, "alert"),
                         verdict == ATTEMPT_FAILED ? "input0 input0 stale_alerts" : "stale_alerts");
        cr_assert_eq(post_vital(VITAL_OUT), 4);
        post_destroy();
    }
}

Test(stale_alerts, a_backlog_that_never_ends_holds_a_firing_only_so_long) {
    post_t *post = start();
    post_fire("open", HOUR);
    for (int second = 0; second < STALE_LONGEST_WAIT / SECOND; second++) {
        cr_assert_str_eq(post_take(0), "");
        flap(arena_printf(&post->h->arena, "%d", second), HOUR);
        harness_wait(post->h, SECOND);
    }
    cr_assert_str_eq(post_take_values(0, "status"), "firing resolved");
    post_destroy();
}

Test(stale_alerts, a_racing_watermark_shows_that_the_backlog_goes_on) {
    post_t *post = start();
    for (int second = 0; second < 10; second++) {
        harness_advance(post->h, post->input, POST_START - DAY + second * HOUR);
        if (second == 0)
            post_fire("a", DAY);
        harness_wait(post->h, SECOND);
    }
    cr_assert_str_eq(post_take(0), "");
    harness_wait(post->h, 2 * STALE_LULL);
    cr_assert_str_eq(post_take_values(0, "id"), "a");
    post_destroy();
}

Test(stale_alerts, the_end_of_input_releases_everything) {
    post_t *post = start();
    post_fire("open", HOUR);
    flap("a", HOUR);
    harness_notify(post->h, post->input, (notice_t){.kind = NOTICE_END});
    cr_assert_str_eq(post_take_values(0, "alert"), "input0 stale_alerts");
    post_destroy();
}

Test(stale_alerts, a_digest_is_not_replayed) {
    post_t *post = start();
    for (int run = 0; run < 2; run++) {
        flap("a", HOUR);
        harness_wait(post->h, MINUTE);
        cr_assert_str_eq(post_take_values(0, "alert"), run ? "" : "stale_alerts");
        post_crash();
    }
    post_destroy();
}
