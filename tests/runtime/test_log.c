#include "runtime/log.h"
#include "runtime/time/clock.h"
#include "tests/runtime/draw.h"

SUITE(logging);

static void collect(void *out, log_level_t level, const char *node, const char *message) {
    buffer_printf(out, "%d %s %s;", (int)level, node ? node : "-", message);
}

Test(logging, messages_are_escaped_and_filtered_by_level) {
    buffer_t out = {0};
    log_set_handler(collect, &out);
    log_write(LOG_LEVEL_DEBUG, NULL, "hidden");
    log_write(LOG_LEVEL_ERROR, "auth", "bad %s", "a\n\x1b[2J");
    log_set_level(LOG_LEVEL_DEBUG);
    log_write(LOG_LEVEL_DEBUG, NULL, "shown");
    expect_written(&out, "3 auth bad a\\n\\x1b[2J;0 - shown;");
}

Test(logging, a_limit_passes_a_burst_and_then_counts_what_it_withheld) {
    buffer_t out = {0};
    log_limit_t limit = {0};
    log_set_handler(collect, &out);
    for (int i = 0; i < 8; i++) {
        log_limited(&limit, LOG_LEVEL_INFO, NULL, "%d", i);
        cr_assert_gt(limit.next_at, 0);
        limit.next_at = TIME_NEVER;
    }
    limit.next_at = 0;
    log_limited(&limit, LOG_LEVEL_INFO, NULL, "later");
    expect_written(&out, "1 - 0;1 - 1;1 - 2;1 - 3;1 - 4;1 - later (3 more like this withheld);");
    cr_assert_eq(limit.withheld, 0);
}

Test(logging, what_many_partitions_say_alike_is_shown_for_two) {
    buffer_t out = {0};
    log_set_handler(collect, &out);
    log_t *parent = log_current();
    for (size_t partition = 0; partition < 4; partition++) {
        log_t own = {.parent = parent, .partition = partition};
        log_use(&own);
        log_write(LOG_LEVEL_WARNING, "out", "down");
        log_write(LOG_LEVEL_DEBUG, NULL, "hidden");
        if (partition == 3)
            log_write(LOG_LEVEL_WARNING, "other", "down");
        log_use(parent);
    }
    log_write(LOG_LEVEL_WARNING, "out", "down");
    expect_written(&out, "2 out down;2 out down (the same from more partitions is withheld);2 other down;2 out down;");
}

Test(logging, only_a_member_has_echoes) {
    for (int i = 0; i < 2; i++)
        cr_assert_not(log_is_echo(TEXT("refused")));
    log_current()->has_partitions = true;
    cr_assert_not(log_is_echo(TEXT("refused")));
    cr_assert(log_is_echo(TEXT("refused")));
    cr_assert_not(log_is_echo(TEXT("reset")));
}
