#include "actors/holdups.h"
#include "runtime/log.h"
#include "tests/actors/rig.h"
#include "tests/support/suite.h"

SUITE(actor_holdups);

static plan_t *plan;
static board_t *board;
static holdups_t holdups;
static tray_t tray;
static vitals_t *pager;
static buffer_t logged;
static int warnings, recoveries;

static void keep_log(void *self, log_level_t level, const char *node, const char *message) {
    (void)self;
    warnings += level == LOG_LEVEL_WARNING;
    recoveries += level == LOG_LEVEL_INFO;
    buffer_printf(&logged, "%s: %s\n", node ? node : "job", message);
}

static void start(void) {
    plan = rig_plan(1, true);
    plan_node_t *in = rig_numbers(plan, "in", (numbers_t){0});
    rig_sink(plan, "archive", in, &tray);
    plan_node_t *sink = rig_sink(plan, "pager", in, &tray);
    plan_finish(plan);
    board = board_new(plan);
    pager = board_vitals(board, sink, 0);
    holdups_init(&holdups, plan, board);
    log_set_handler(keep_log, NULL);
}

static void finish(void) {
    log_set_handler(NULL, NULL);
    holdups_free(&holdups);
    board_destroy(&board);
    buffer_free(&logged);
    rig_free(plan);
}

// Looks only when it is asked to, as the supervisor does.
static void congest(int64_t from, int64_t until) {
    pager->holds = HOLDS_INPUT;
    for (int64_t now = from; now < until;)
        now = holdups_watch_sinks(&holdups, now);
    pager->holds = 0;
    cr_assert_eq(holdups_watch_sinks(&holdups, until), TIME_NEVER);
}

Test(actor_holdups, a_healthy_job_is_silent_and_asks_for_no_look, .init = start, .fini = finish) {
    cr_assert_eq(holdups_watch_sinks(&holdups, SECOND), TIME_NEVER);
    congest(SECOND, 3 * SECOND);
    holdups_begin_epoch(&holdups, SECOND);
    holdups_end_epoch(&holdups, 1, 2 * SECOND);
    cr_assert_eq(holdups_epoch_warning_due(&holdups), TIME_NEVER);
    cr_assert_eq(logged.size, 0);
}

Test(actor_holdups, a_sink_that_stays_full_is_named_ever_less_often_and_then_recovers, .init = start, .fini = finish) {
    congest(0, 4 * MINUTE);
    cr_assert_eq(warnings, 4, "at 3 s, and then after 30 s, 1 m and 2 m:\n%s", buffer_string(&logged));
    cr_assert_eq(recoveries, 1);
    cr_assert_not_null(strstr(buffer_string(&logged), "pager: this sink takes rows again"));
    cr_assert_null(strstr(buffer_string(&logged), "archive"));
    congest(5 * MINUTE, 5 * MINUTE + 5 * SECOND);
    cr_assert_eq(warnings, 5, "a long spell does not hush the next");
}

Test(actor_holdups, a_sink_that_comes_and_goes_does_not_flood_the_log, .init = start, .fini = finish) {
    for (int64_t at = 0; at < MINUTE; at += 5 * SECOND)
        congest(at, at + 5 * SECOND);
    cr_assert(warnings == 2 && recoveries == 2, "%s", buffer_string(&logged));
}

Test(actor_holdups, an_overdue_epoch_is_told_of_and_so_is_its_end, .init = start, .fini = finish) {
    holdups_begin_epoch(&holdups, SECOND);
    cr_assert_eq(holdups_epoch_warning_due(&holdups), 6 * SECOND);
    holdups_warn_of_epoch(&holdups, 7, "the disk", 6 * SECOND);
    cr_assert_eq(holdups_epoch_warning_due(&holdups), 36 * SECOND);
    holdups_end_epoch(&holdups, 7, 9 * SECOND);
    cr_assert_not_null(strstr(buffer_string(&logged), "waiting for the disk\njob: checkpoint 7 is complete"));
}
