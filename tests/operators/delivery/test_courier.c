#include "operators/delivery/journal.h"
#include "operators/delivery/retry.h"
#include "runtime/state/stored.h"
#include "tests/operators/delivery/post.h"
#include "tests/support/suite.h"

SUITE(courier);

static void push_numbers(post_t *post, int from, int until) {
    for (int n = from; n <= until; n++)
        harness_push_values(post->h, post->input, &(value_t){.integer = n});
}

static void recover(post_t *post) {
    post_take(0);
    post->answers[0] = (attempt_t){0};
    harness_wait(post->h, MINUTE);
}

Test(courier, rows_outlive_an_outage_and_a_restart_in_order) {
    post_t *post = post_new(false);
    post->answers[0].verdict = ATTEMPT_FAILED;
    post_start("webhook");
    push_numbers(post, 1, 2);
    harness_restart(post->h);
    push_numbers(post, 3, 3);
    cr_assert_eq(post_vital(VITAL_QUEUED), 3);
    cr_assert_eq(post_vital(VITAL_DISCONNECTED), 1);
    cr_assert(chain_is_draining(post->h->solo->chain));
    recover(post);
    cr_assert_str_eq(post_take_values(0, "n"), "1 2 3");
    cr_assert_eq(post_vital(VITAL_OUT), 3);
    cr_assert_eq(post_vital(VITAL_QUEUED) + post_vital(VITAL_QUEUED_BYTES) + post_vital(VITAL_DISCONNECTED), 0);
    cr_assert_not(chain_is_draining(post->h->solo->chain));
    post_destroy();
}

Test(courier, an_outage_is_logged_once_at_each_end_and_retried_ever_more_slowly) {
    post_t *post = post_new(false);
    post->answers[0].verdict = ATTEMPT_UNSENT;
    post_start("webhook");
    push_numbers(post, 1, 50);
    harness_wait(post->h, 79 * SECOND);
    size_t attempts = post_count(post_take(0), "\n");
    cr_assert(attempts >= 13 && attempts <= 22, "%zu attempts", attempts);
    recover(post);
    cr_assert_eq(post_count(buffer_string(&post->log), "is down"), 1);
    cr_assert_eq(post_count(buffer_string(&post->log), "is back"), 1);
    post_destroy();
}

Test(courier, retry_after_outranks_the_backoff) {
    post_t *post = post_new(false);
    post->answers[0] = (attempt_t){.verdict = ATTEMPT_THROTTLED, .retry_after = 90 * SECOND};
    post_start("webhook");
    push_numbers(post, 1, 1);
    recover(post);
    harness_wait(post->h, 30 * SECOND - 1);
    cr_assert_str_eq(post_take(0), "");
    harness_wait(post->h, 1);
    cr_assert_str_eq(post_take_values(0, "n"), "1");
    post_destroy();
}

Test(courier, retry_after_is_seconds_or_a_date_and_is_bounded) {
    int64_t now = INT64_C(784111777) * SECOND; // 08:49:37 on that day.
    cr_assert_eq(retry_after_parse("7", now), 7 * SECOND);
    cr_assert_eq(retry_after_parse("0.5", now), SECOND);
    cr_assert_eq(retry_after_parse("Sun, 06 Nov 1994 08:50:07 GMT", now), 30 * SECOND);
    cr_assert_eq(retry_after_parse("Sun, 06 Nov 1994 08:00:00 GMT", now), 0);
    cr_assert_eq(retry_after_parse("Sun, 06 Nov 2094 08:00:00 GMT", now), LONGEST_RETRY_AFTER);
    cr_assert_eq(retry_after_parse("99999999999999999999999.5", now), LONGEST_RETRY_AFTER);
    cr_assert_eq(retry_after_parse("-5", now) + retry_after_parse("soon", now) + retry_after_parse("", now), 0);
}

Test(courier, backoff_doubles_to_its_bound_with_jitter) {
    cr_assert_eq(retry_backoff(SECOND, MINUTE, 3, 0), 4 * SECOND);
    cr_assert_eq(retry_backoff(SECOND, MINUTE, 3, 2 * SECOND), 2 * SECOND);
    cr_assert_eq(retry_backoff(SECOND, MINUTE, INT64_MAX, 0), MINUTE);
}

Test(courier, only_the_refused_row_of_a_batch_is_a_dead_letter) {
    post_t *post = post_new(false);
    post->keys.batch = 10;
    post->answers[0].verdict = ATTEMPT_UNSENT;
    post_start("exec");
    push_numbers(post, 1, 3);
    post->poison = "2";
    recover(post);
    cr_assert_str_eq(post_take_values(0, "n"), "1 2 3 1 2 3");
    cr_assert_str_eq(harness_take_rejects(post->h), "deliver: the receiver refused it: poison\n");
    cr_assert_eq(post_vital(VITAL_OUT), 2);
    post_destroy();
}

Test(courier, a_full_queue_pushes_back_until_it_drains_or_the_job_stops) {
    post_t *post = post_new(false);
    post->keys.max_queue = 1024;
    post->answers[0].verdict = ATTEMPT_UNSENT;
    post_start("webhook");
    chain_t *chain = post->h->solo->chain;
    push_numbers(post, 1, 7);
    cr_assert_not(chain_is_congested(chain));
    push_numbers(post, 8, 8);
    cr_assert(chain_is_congested(chain));
    for (int is_paused = 1; is_paused >= 0; is_paused--) {
        chain_set_brake(chain, CHAIN_PAUSED, is_paused);
        chain_flush(chain);
        cr_assert_eq(chain_is_congested(chain), !is_paused);
    }
    recover(post);
    cr_assert_not(chain_is_congested(chain));
    cr_assert_str_eq(post_take_values(0, "n"), "1 2 3 4 5 6 7 8");
    post_destroy();
}

Test(courier, drop_oldest_counts_its_drops_and_spares_the_row_under_way) {
    post_t *post = post_new(false);
    post->keys.max_queue = 1024;
    post->keys.overflow = OVERFLOW_DROP_OLDEST;
    post->is_silent = true;
    post_start("webhook");
    push_numbers(post, 1, 50);
    cr_assert_not(chain_is_congested(post->h->solo->chain));
    post->is_silent = false;
    harness_wait(post->h, MINUTE);
    cr_assert_str_eq(post_take_values(0, "n"), "1 45 46 47 48 49 50");
    cr_assert_eq(post_vital(VITAL_DROPPED), 43);
    cr_assert_eq(post_vital(VITAL_OUT), 7);
    post_destroy();
}

Test(courier, a_replay_sends_only_what_was_not_delivered) {
    post_t *post = post_new(true);
    post_start("webhook");
    for (int run = 0; run < 2; run++) {
        post_fire("a", 0);
        post_resolve("a", 0, 0);
        post_fire("b", 0);
        post->answers[0].verdict = run ? ATTEMPT_DELIVERED : ATTEMPT_FAILED;
        post_resolve("b", 0, 0);
        cr_assert_str_eq(post_take_values(0, "status"), run ? "resolved" : "firing resolved firing resolved");
        post_crash();
    }
    post_destroy();
}

Test(courier, a_trigger_is_not_replayed_after_its_resolution) {
    post_t *post = post_new(true);
    post_start("webhook");
    post->poison = "firing";
    post_fire("a", 0);
    post_resolve("a", 0, 0);
    post_fire("b", 0);
    post_take(0);
    post->poison = NULL;
    post_crash();
    post_fire("a", 0);
    post_resolve("a", 0, 0);
    post_fire("b", 0);
    cr_assert_str_eq(post_take_values(0, "id"), "b");
    post_destroy();
}

Test(courier, checkpointed_rows_that_went_out_before_a_crash_are_not_sent_again) {
    post_t *post = post_new(false);
    post->replays = false;
    post->answers[0].verdict = ATTEMPT_UNSENT;
    post_start("webhook");
    push_numbers(post, 1, 3);
    harness_restart(post->h);
    recover(post);
    cr_assert_str_eq(post_take_values(0, "n"), "1 2 3");
    post_crash();
    cr_assert_str_eq(post_take(0), "");
    cr_assert_eq(post_vital(VITAL_QUEUED), 0);
    post_destroy();
}

Test(courier, an_identical_plain_row_is_suppressed_only_as_a_replay) {
    for (int replays = 0; replays <= 1; replays++) {
        post_t *post = post_new(false);
        post->replays = replays;
        post_start("webhook");
        push_numbers(post, 5, 5);
        push_numbers(post, 5, 5);
        cr_assert_str_eq(post_take_values(0, "n"), "5 5");
        post_crash();
        for (int i = 0; i < 3; i++)
            push_numbers(post, 5, 5);
        cr_assert_str_eq(post_take_values(0, "n"), replays ? "5" : "5 5 5");
        post_destroy();
    }
}

Test(courier, nothing_is_suppressed_after_a_reset_or_a_clean_restart) {
    post_t *post = post_new(true);
    post_start("webhook");
    tocsin_error_t err;
    uint64_t epoch = 0;
    post_fire("a", 0);
    store_t *fresh = store_memory_new();
    cr_assert(stored_adopt(fresh, post->h->plan, (strings_t){0}, &epoch, &err));
    solo_destroy(&post->h->solo);
    store_destroy(&post->h->store);
    post->h->store = fresh;
    post_crash();
    post_fire("a", 0);
    harness_restart(post->h);
    post_fire("a", 0);
    cr_assert_str_eq(post_take_values(0, "id"), "a a a");
    post_destroy();
}

Test(courier, the_journal_forgets_the_oldest_rows) {
    post_t *post = post_new(false);
    post->keys.batch = JOURNAL_SLOTS;
    post_start("exec");
    push_numbers(post, 1, JOURNAL_SLOTS + 2);
    post_take(0);
    post_crash();
    push_numbers(post, 1, JOURNAL_SLOTS + 2);
    cr_assert_str_eq(post_take_values(0, "n"), "1 2");
    post_destroy();
}
