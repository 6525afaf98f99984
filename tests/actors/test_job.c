#include "actors/fabric.h"
#include "actors/task.h"
#include "actors/wire.h"
#include "runtime/log.h"
#include "runtime/state/stored.h"
#include "tests/actors/rig.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

SUITE(actor_jobs);

#define AWAIT(condition)                                                                                               \
    while (!(condition))                                                                                               \
    usleep(200)

static char logged[4096];

static void keep_log(void *self, log_level_t level, const char *node, const char *message) {
    (void)self, (void)level, (void)node;
    // A slow disk makes an epoch overdue.
    if (strncmp(message, "checkpoint ", strlen("checkpoint ")) == 0)
        return;
    size_t used = strlen(logged);
    snprintf(logged + used, sizeof(logged) - used, "%s\n", message);
}

static job_t *start(const plan_t *plan) {
    tocsin_error_t err;
    log_set_handler(keep_log, NULL);
    job_t *job = job_start(plan, &(job_options_t){0}, &err);
    cr_assert_not_null(job, "%s", err.message);
    return job;
}

static void expect_success(job_t *job) {
    tocsin_error_t err;
    cr_assert(job_wait(job, &err), "%s", err.message);
    cr_assert_eq(poll(&(struct pollfd){.fd = job_descriptor(job), .events = POLLIN}, 1, -1), 1);
    job_destroy(&job);
}

static void expect_failure(job_t *job, const char *words) {
    tocsin_error_t err;
    cr_assert_not(job_wait(job, &err));
    cr_assert_not_null(strstr(err.message, words), "%s", err.message);
    job_destroy(&job);
}

static void expect_refusal(plan_t *plan, const char *words) {
    tocsin_error_t err;
    cr_assert_null(job_start(plan, &(job_options_t){0}, &err));
    cr_assert_not_null(strstr(err.message, words), "%s", err.message);
    rig_free(plan);
}

// in -> step -> tally -> out
static plan_t *counting(size_t parallelism, numbers_t numbers, step_t step, tray_t *tray) {
    plan_t *plan = rig_plan(parallelism, true);
    plan_node_t *rows = rig_step(plan, "step", rig_numbers(plan, "in", numbers), step);
    rig_sink(plan, "out", rig_tally(plan, "tally", rows, RIG_K, 0), tray);
    plan_finish(plan);
    return plan;
}

static plan_t *durable(plan_t *plan, int64_t interval) {
    plan->checkpoint_dir = scratch_path("state");
    plan->checkpoint_interval = interval;
    return plan;
}

static uint64_t stored_epoch(const plan_t *plan) {
    tocsin_error_t err;
    uint64_t epoch = 0;
    store_t *store = store_open(plan->checkpoint_dir, plan->name, &err);
    cr_assert(store && stored_adopt(store, plan, (strings_t){0}, &epoch, &err), "%s", err.message);
    store_destroy(&store);
    return epoch;
}

static int64_t rows_read(const job_t *job) {
    return board_total(job_board(job), OPERATOR_SOURCE, VITAL_OUT);
}

static plan_t *run_two_stages(size_t parallelism, bool chain, int64_t rekey, tray_t *tray) {
    plan_t *plan = rig_plan(parallelism, chain);
    plan_node_t *in = rig_numbers(plan, "in", (numbers_t){.limit = 5000, .keys = 23, .pad = 200});
    plan_node_t *step = rig_step(plan, "step", rig_tally(plan, "first", in, RIG_K, 11), (step_t){.rekey = rekey});
    rig_sink(plan, "out", rig_tally(plan, "second", step, RIG_K, 3), tray);
    plan_finish(plan);
    expect_success(start(plan));
    return plan;
}

Test(actor_jobs, results_depend_on_neither_parallelism_nor_chaining) {
    for (int64_t rekey = 0; rekey <= 7; rekey += 7) {
        tray_t expected = {0};
        plan_t *simplest = run_two_stages(1, true, rekey, &expected);
        cr_assert_gt(expected.count, 14000, "each stage fired a deadline for nearly every row");
        for (size_t variant = 0; variant < 6; variant++) {
            tray_t tray = {0};
            plan_t *plan = run_two_stages(1 + variant / 2, variant % 2, rekey, &tray);
            cr_assert(text_equal(tray_sorted(&tray), tray_sorted(&expected)), "variant %zu", variant);
            rig_free(plan);
        }
        rig_free(simplest);
    }
    cr_assert_str_empty(logged);
}

Test(actor_jobs, a_row_reaches_the_sink_with_no_other_behind_it_on_a_named_thread_with_signals_blocked) {
    tray_t tray = {0};
    plan_t *plan = counting(1, (numbers_t){.limit = 1, .keys = 1, .stays_open = true}, (step_t){0}, &tray);
    job_t *job = start(plan);
    AWAIT(tray.count == 1);
    job_stop(job);
    expect_success(job);
    cr_assert_str_eq(tray.thread, "stage-1");
    cr_assert(tray.blocks_signals);
    struct sigaction action;
    cr_assert(sigaction(SIGINT, NULL, &action) == 0 && (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN));
    cr_assert_eq(tray.commits, 1, "with no store the only epoch is the last");
    cr_assert_str_eq(logged,
                     "state is in memory only, and a restart will lose it: set `dir` under [checkpoint] to keep it\n");
    rig_free(plan);
}

Test(actor_jobs, a_deadline_in_another_actor_wakes_a_sleeping_source) {
    tray_t tray = {0};
    plan_t *plan = rig_plan(2, true);
    plan_node_t *in = rig_numbers(plan, "in", (numbers_t){.limit = 1, .keys = 1, .follows_clock = true});
    rig_sink(plan, "out", rig_tally(plan, "tally", in, RIG_K, 20 * MILLISECOND), &tray);
    plan_finish(plan);
    job_t *job = start(plan);
    AWAIT(tray.count == 2);
    job_stop(job);
    expect_success(job);
    rig_free(plan);
}

Test(actor_jobs, full_pipes_stop_the_source_and_a_stop_delivers_the_rows_in_them) {
    enum { PAD = 4000, PIPEFUL = WIRE_FULL / PAD };
    tray_t tray = {.is_congested = true};
    plan_t *plan = counting(1, (numbers_t){.limit = INT64_MAX, .keys = 5, .pad = PAD}, (step_t){0}, &tray);
    job_t *job = start(plan);
    AWAIT(rows_read(job) >= PIPEFUL);
    job_stop(job);
    cr_assert_lt(rows_read(job), 2 * PIPEFUL);
    tray.is_congested = false;
    tocsin_error_t err;
    cr_assert(job_wait(job, &err));
    cr_assert_eq(tray.count, rows_read(job));
    job_destroy(&job);
    rig_free(plan);
}

Test(actor_jobs, a_stopped_job_resumes_at_another_parallelism_with_no_row_repeated) {
    tray_t tray = {.sync = open(scratch_write("output", TEXT("x")), O_WRONLY)};
    plan_t *first = counting(3, (numbers_t){.limit = 700, .keys = 10, .stays_open = true}, (step_t){0}, &tray);
    job_t *job = start(durable(first, MILLISECOND));
    AWAIT(tray.count > 0);
    job_stop(job);
    expect_success(job);
    plan_t *second = counting(2, (numbers_t){.limit = 1000, .keys = 10}, (step_t){0}, &tray);
    expect_success(start(durable(second, MILLISECOND)));
    cr_assert_eq(tray.count, 1000);
    for (int64_t k = 0; k < 10; k++)
        cr_assert_eq(tray_highest(&tray, k), 100);
    cr_assert_str_empty(logged);
    close(tray.sync);
    rig_free(first);
    rig_free(second);
}

Test(actor_jobs, an_epoch_with_no_change_writes_nothing) {
    tray_t tray = {0};
    plan_t *plan = counting(2, (numbers_t){.limit = 1, .keys = 1, .stays_open = true}, (step_t){0}, &tray);
    job_t *job = start(durable(plan, MILLISECOND));
    AWAIT(tray.commits >= 5);
    job_stop(job);
    expect_success(job);
    cr_assert_eq(stored_epoch(plan), 1);
    rig_free(plan);
}

Test(actor_jobs, an_epoch_begins_early_when_much_has_changed) {
    tray_t tray = {0};
    numbers_t numbers = {.limit = TASK_CROWD, .keys = TASK_CROWD, .stays_open = true};
    plan_t *plan = counting(1, numbers, (step_t){0}, &tray);
    job_t *job = start(durable(plan, DAY));
    AWAIT(tray.commits >= 1);
    job_stop(job);
    expect_success(job);
    cr_assert_eq(tray.commits, 2);
    rig_free(plan);
}

Test(actor_jobs, a_failure_ends_blocked_actors_with_one_message_and_no_checkpoint) {
    tray_t tray = {0};
    plan_t *plan = rig_plan(2, false);
    plan_node_t *in = rig_numbers(plan, "in", (numbers_t){.limit = INT64_MAX, .keys = 9, .pad = 1000});
    plan_node_t *step = rig_step(plan, "step", rig_tally(plan, "tally", in, RIG_K, 0), (step_t){.fail_at = 2000});
    rig_sink(plan, "out", step, &tray);
    plan_finish(plan);
    expect_failure(start(durable(plan, DAY)), "step: row 2000 is fatal");
    cr_assert_eq(stored_epoch(plan), 0);
    rig_free(plan);
}

Test(actor_jobs, output_that_cannot_be_synced_fails_the_epoch) {
    tray_t tray = {.sync = open(scratch_write("output", TEXT("x")), O_PATH)};
    plan_t *plan = counting(1, (numbers_t){.limit = 10, .keys = 1}, (step_t){0}, &tray);
    expect_failure(start(durable(plan, DAY)), "checkpoint 1 failed: cannot sync");
    cr_assert_eq(tray.commits, 0);
    cr_assert_eq(stored_epoch(plan), 0);
    close(tray.sync);
    rig_free(plan);
}

Test(actor_jobs, dead_letters_are_gathered_from_every_lane_and_attendants_end_last) {
    tray_t rows = {0};
    tray_t letters = {0};
    tray_t reports = {0};
    plan_t *plan = rig_plan(3, true);
    rig_sink(plan, "letters_out", rig_dead_letters(plan), &letters);
    plan_node_t *health = rig_numbers(plan, "health", (numbers_t){.limit = 1, .keys = 1, .stays_open = true});
    health->traits |= OPERATOR_ATTENDANT;
    rig_sink(plan, "health_out", health, &reports);
    plan_node_t *tally =
        rig_tally(plan, "tally", rig_numbers(plan, "in", (numbers_t){.limit = 1000, .keys = 31}), 0, 0);
    rig_sink(plan, "out", rig_step(plan, "step", tally, (step_t){.reject_every = 10}), &rows);
    plan_finish(plan);
    expect_success(start(plan));
    cr_assert_eq(rows.count, 900);
    cr_assert_eq(letters.count, 100);
    cr_assert_eq(reports.count, 1);
    rig_free(plan);
}

Test(actor_jobs, a_sink_that_never_drains_is_named_in_a_warning) {
    tray_t tray = {.never_drains = true};
    plan_t *plan = counting(1, (numbers_t){.limit = 10, .keys = 1}, (step_t){0}, &tray);
    plan->drain_timeout = 10 * MILLISECOND;
    expect_success(start(plan));
    cr_assert_not_null(strstr(logged, "still undelivered after 10ms (out)"), "%s", logged);
    rig_free(plan);
}

Test(actor_jobs, a_final_epoch_that_makes_no_progress_fails) {
    tray_t tray = {.holds_epochs = true};
    plan_t *plan = counting(1, (numbers_t){.limit = 10, .keys = 1}, (step_t){0}, &tray);
    plan->drain_timeout = MILLISECOND;
    expect_failure(start(plan), "the final checkpoint made no progress for 1s, waiting for out");
    rig_free(plan);
}

Test(actor_jobs, a_worker_that_is_not_run_for_a_while_is_not_taken_for_a_stalled_sink) {
    tray_t tray = {.holds_epochs = true, .sleeps_before_release = 1500 * MILLISECOND};
    plan_t *plan = counting(1, (numbers_t){.limit = 10, .keys = 1}, (step_t){0}, &tray);
    plan->drain_timeout = MILLISECOND;
    expect_success(start(plan));
    cr_assert_eq(tray.commits, 1);
    rig_free(plan);
}

Test(actor_jobs, a_second_stop_or_a_destroy_gives_up_on_a_stuck_sink) {
    tray_t tray = {.is_congested = true};
    plan_t *plan = counting(2, (numbers_t){.limit = INT64_MAX, .keys = 5, .pad = 4000}, (step_t){0}, &tray);
    job_t *job = start(plan);
    job_stop(job);
    job_stop(job);
    expect_failure(job, "stopped without waiting for the final checkpoint");
    job = start(plan);
    job_destroy(&job);
    cr_assert_null(job);
    rig_free(plan);
}

Test(actor_jobs, an_operator_that_cannot_open_is_named) {
    tray_t tray = {.cannot_open = true};
    expect_refusal(durable(counting(2, (numbers_t){0}, (step_t){0}, &tray), SECOND), "out: it will not open");
}

Test(actor_jobs, the_limit_on_open_files_is_raised_only_in_the_program_or_the_job_is_refused) {
    tray_t tray = {0};
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 512}), 0);
    expect_refusal(counting(16, (numbers_t){0}, (step_t){0}, &tray), "open files, and the limit is 64");
    fabric_claim_process();
    plan_t *plan = counting(16, (numbers_t){.limit = 100, .keys = 100}, (step_t){0}, &tray);
    expect_success(start(plan));
    cr_assert_eq(tray.count, 100);
    rig_free(plan);
    expect_refusal(counting(100, (numbers_t){0}, (step_t){0}, &tray), "open files, and the limit is 512");
    expect_refusal(counting(2000, (numbers_t){0}, (step_t){0}, &tray), "sockets");
}
