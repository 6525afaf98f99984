#include "runtime/text/utf8.h"
#include "tests/operators/delivery/post.h"
#include "tests/support/suite.h"

SUITE(receivers);

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *repeat(post_t *post, const char *piece, size_t count) {
    buffer_t text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append_string(&text, piece);
    return arena_take_string(&post->h->arena, &text);
}

static post_t *start_alertmanager(size_t instances) {
    post_t *post = post_new(true);
    post->keys.urls.count = instances;
    post->keys.resend = MINUTE;
    post->keys.batch = 64;
    post->keys.max_queue = 4096;
    post_start("alertmanager");
    return post;
}

Test(receivers, slack_escapes_event_text) {
    post_new(true);
    post_start("slack");
    post_alert("page", "<!channel> a&b", LABELS("user", "<@U1>"));
    cr_assert_str_eq(post_take_values(0, "text"),
                     "[FIRING] input0 (page): &lt;!channel&gt; a&amp;b\\nuser=&lt;@U1&gt;");
    post_destroy();
}

Test(receivers, slack_cuts_between_characters_and_entities) {
    post_t *post = post_new(true);
    post_start("slack");
    for (size_t shift = 0; shift < 7; shift++) {
        const char *text = arena_printf(&post->h->arena, "%s%s", repeat(post, "x", shift), repeat(post, "&é", 3000));
        post_alert("page", text, LABELS("long", text));
        const char *sent = post_take_values(0, "text");
        cr_assert(strlen(sent) > 3800 && strlen(sent) < 4000);
        cr_assert(utf8_is_valid(text_of(sent)) && !strstr(sent, "\xef\xbf\xbd"));
        cr_assert_eq(post_count(sent, "&"), post_count(sent, "&amp;"));
        cr_assert_eq(post_count(sent, "…"), 2);
    }
    post_destroy();
}

Test(receivers, slack_keeps_its_pace) {
    post_t *post = post_new(false);
    post->keys.pace = SECOND;
    post_start("slack");
    harness_push(post->h, post->input, "1");
    harness_push(post->h, post->input, "2");
    harness_wait(post->h, SECOND - 1);
    cr_assert_str_eq(post_take_values(0, "text"), "n=1");
    harness_wait(post->h, 1);
    cr_assert_str_eq(post_take_values(0, "text"), "n=2");
    post_destroy();
}

Test(receivers, pagerduty_sends_a_burst_at_once_and_then_keeps_its_pace) {
    post_t *post = post_new(true);
    post->keys.pace = SECOND / 2;
    post_start("pagerduty");
    for (int i = 0; i < 100; i++)
        post_fire("a", 0);
    cr_assert_eq(post_count(post_take(0), "\n"), 61);
    harness_wait(post->h, 5 * SECOND);
    cr_assert_eq(post_count(post_take(0), "\n"), 10);
    post_destroy();
}

Test(receivers, pagerduty_gets_a_known_severity_and_a_summary_within_its_limits) {
    post_t *post = post_new(true);
    post_start("pagerduty");
    const char *const *severities = LABELS("PAGE", "error", "warn", "info", "sev1");
    for (size_t i = 0; severities[i]; i++)
        post_alert(severities[i], "", LABELS("a", "b"));
    cr_assert_str_eq(post_take_values(0, "severity"), "critical error warning info error");
    post_alert("page", " ", LABELS("a", "b"));
    cr_assert_str_eq(post_take_values(0, "summary"), "input0");
    post_alert("page", repeat(post, "€", 2000), LABELS("a", "b"));
    cr_assert_str_eq(post_take_values(0, "summary"), repeat(post, "€", 341));
    post_alert("page", "big", LABELS("host", repeat(post, "\x01", 600000)));
    cr_assert_lt(strlen(post_take(0)), 512000);
    post_destroy();
}

Test(receivers, alertmanager_label_names_are_valid_and_distinct) {
    start_alertmanager(1);
    post_alert("page", "s", LABELS("a.b", "1", "a_b", "2", "a-b", "3", "9é", "4", "severity", "5", "alertname", "6"));
    cr_assert_eq(post_count(post_take(0),
                            "{\"alertname\":\"input0\",\"severity\":\"page\",\"a_b_2\":\"1\",\"a_b\":\"2\","
                            "\"a_b_3\":\"3\",\"_9_\":\"4\",\"severity_2\":\"5\",\"alertname_2\":\"6\"}"),
                 1);
    post_destroy();
}

Test(receivers, alertmanager_times_follow_the_clock_wherever_event_time_is) {
    start_alertmanager(1);
    post_fire("ahead", -HOUR);
    post_resolve("ahead", -HOUR, -2 * HOUR);
    post_fire("behind", 5000 * DAY);
    post_resolve("behind", 5000 * DAY, 4000 * DAY);
    const char *sent = post_take(0);
    const char *const *times = LABELS("1972-09-27T00:00:00Z\",\"endsAt\":\"1972-09-27T00:04:00Z",
                                      "1972-09-27T00:00:00Z\",\"endsAt\":\"1972-09-27T00:00:00Z",
                                      "1970-01-01T00:00:01Z\",\"endsAt\":\"1972-09-27T00:04:00Z",
                                      "1970-01-01T00:00:01Z\",\"endsAt\":\"1972-09-26T23:59:59Z");
    for (size_t i = 0; times[i]; i++)
        cr_assert_eq(post_count(sent, times[i]), 1, "%s", sent);
    post_destroy();
}

Test(receivers, alertmanager_is_reminded_of_what_is_firing_after_a_restart_too) {
    post_t *post = start_alertmanager(1);
    post_fire("a", 0);
    post_fire("b", 0);
    post_resolve("b", 0, 0);
    cr_assert_str_eq(post_take_values(0, "host"), "a b b");
    harness_wait(post->h, 2 * MINUTE);
    cr_assert_str_eq(post_take_values(0, "endsAt"), "1972-09-27T00:05:00Z 1972-09-27T00:06:00Z");
    harness_restart(post->h);
    cr_assert_str_eq(post_take_values(0, "host"), "a");
    post_resolve("a", 0, 0);
    harness_wait(post->h, HOUR);
    cr_assert_str_eq(post_take_values(0, "host"), "a");
    post_destroy();
}

Test(receivers, alertmanager_is_not_reminded_of_an_alert_that_has_left_the_topology) {
    post_t *post = start_alertmanager(1);
    post_fire("a", 0);
    post_take(0);
    ((plan_node_t *)post->input)->owner = "another";
    harness_restart(post->h);
    harness_wait(post->h, HOUR);
    cr_assert_str_eq(post_take(0), "");
    post_destroy();
}

Test(receivers, a_dead_alertmanager_holds_nothing_and_catches_up) {
    post_t *post = start_alertmanager(2);
    post->answers[0].verdict = ATTEMPT_UNSENT;
    post_fire("open", 0);
    for (int i = 0; i < 100; i++) {
        post_fire("a", 0);
        post_resolve("a", 0, 0);
        cr_assert_not(chain_is_congested(post->h->solo->chain));
    }
    cr_assert_eq(post_count(post_take(1), "\"host\""), 201);
    cr_assert_eq(post_vital(VITAL_OUT), 201);
    cr_assert_gt(post_vital(VITAL_DROPPED), 0);
    cr_assert_not(chain_is_draining(post->h->solo->chain));
    harness_restart(post->h);
    cr_assert_str_eq(post_take_values(1, "host"), "open");
    post_take(0);
    post->answers[0].verdict = ATTEMPT_DELIVERED;
    harness_wait(post->h, 10 * SECOND);
    cr_assert_eq(post_count(post_take(0), "\"host\":\"open\""), 1);
    cr_assert_eq(post_vital(VITAL_QUEUED_BYTES), 0);
    post_destroy();
}
