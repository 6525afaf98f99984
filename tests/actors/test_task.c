// Whole jobs stepped on one thread, in a seeded order, through pipes that hold one frame.
#include "runtime/state/stored.h"
#include "tests/actors/rig.h"
#include "tests/actors/stepper.h"
#include "tests/support/suite.h"

SUITE(actor_tasks);

typedef struct {
    host_t host;
    stepper_t job;
    uint64_t epoch;
    uint64_t random;
} world_t;

static void world_open(world_t *self, const plan_t *plan, store_t *store, uint64_t seed) {
    *self =
        (world_t){.host = {.plan = plan, .board = board_new(plan), .store = store, .is_quiet = true}, .random = seed};
    tocsin_error_t err;
    cr_assert(stepper_open(&self->job, &self->host, 1, &err), "%s", err.message);
    for (size_t i = 0; i < self->job.layout->task_count; i++)
        task_step(self->job.tasks[i], NULL);
}

static void world_close(world_t *self) {
    stepper_close(&self->job);
    board_destroy(&self->host.board);
}

// Returns the task that it stepped.
static task_t *world_step(world_t *self) {
    self->random = self->random * 6364136223846793005U + 1442695040888963407U;
    task_t *task = self->job.tasks[(self->random >> 33) % self->job.layout->task_count];
    task_step(task, NULL);
    return task;
}

static void world_finish(world_t *self) {
    while (!stepper_all_are(&self->job, TASK_ENDED))
        world_step(self);
    world_close(self);
}

// No task is told of the commit: the next marker has to imply it.
static void world_checkpoint(world_t *self) {
    self->epoch++;
    for (size_t i = 0; i < self->job.layout->task_count; i++)
        if (self->job.layout->tasks[i].inputs.count == 0)
            task_begin_epoch(self->job.tasks[i], self->epoch);
    batch_t batch = {0};
    for (size_t due = self->job.layout->task_count; due > 0;) {
        snapshot_t snapshot;
        if (task_take_snapshot(world_step(self), &snapshot)) {
            batch_absorb(&batch, &snapshot.batch);
            snapshot_free(&snapshot);
            due--;
        }
    }
    tocsin_error_t err;
    cr_assert(self->host.store->write(self->host.store, &batch, &err));
    batch_free(&batch);
}

enum { ROWS = 3000, KEYS = 10 };

// One branch of the diamond is longer, so its markers arrive later.
static plan_t *diamond(size_t parallelism, bool chain, tray_t *tray) {
    plan_t *plan = rig_plan(parallelism, chain);
    plan_node_t *in = rig_numbers(plan, "in", (numbers_t){.limit = ROWS, .keys = KEYS, .pad = 500});
    plan_node_t *slow = rig_step(plan, "slow", rig_tally(plan, "first", in, RIG_K, 0), (step_t){0});
    plan_node_t *both = rig_tally(plan, "both", in, RIG_K, 0);
    both->traits = OPERATOR_KEYED;
    rig_also(plan, both, slow);
    rig_sink(plan, "out", both, tray);
    plan_finish(plan);
    return plan;
}

Test(actor_tasks, a_crash_after_any_checkpoint_loses_no_row_and_counts_none_twice) {
    for (uint64_t seed = 0; seed < 24; seed++) {
        store_t *store = store_memory_new();
        tray_t tray = {0};
        plan_t *before = diamond(1 + seed % 3, seed % 2, &tray);
        plan_t *after = diamond(1 + seed / 8, seed / 2 % 2, &tray);
        world_t world;
        world_open(&world, before, store, seed);
        for (uint64_t i = 0; i <= seed % 4; i++)
            world_checkpoint(&world);
        cr_assert_eq(tray.commits, (int64_t)(seed % 4));
        for (int i = 0; i < 20; i++)
            world_step(&world);
        world_close(&world);

        world_open(&world, after, store, seed);
        world_finish(&world);
        for (int64_t k = 0; k < KEYS; k++)
            cr_assert_eq(tray_highest(&tray, k), 2 * ROWS / KEYS, "seed %d, key %d", (int)seed, (int)k);
        rig_free(before);
        rig_free(after);
        store_destroy(&store);
    }
}

Test(actor_tasks, ended_tasks_still_pass_markers) {
    store_t *store = store_memory_new();
    tray_t tray = {0};
    plan_t *plan = diamond(2, false, &tray);
    world_t world;
    world_open(&world, plan, store, 1);
    while (!stepper_all_are(&world.job, TASK_ENDED))
        world_step(&world);
    world_checkpoint(&world);
    world_close(&world);
    world_open(&world, plan, store, 2);
    world_finish(&world);
    cr_assert_eq(tray.count, 2 * ROWS, "the second run had nothing left to read");
    rig_free(plan);
    store_destroy(&store);
}

// Two branches of one source meet in a node whose deadlines show where each watermark fell among the rows.
static plan_t *race(size_t parallelism, tray_t *tray) {
    plan_t *plan = rig_plan(parallelism, true);
    plan_node_t *in = rig_numbers(plan, "in", (numbers_t){.limit = ROWS, .keys = KEYS});
    plan_node_t *busy = rig_step(plan, "busy", in, (step_t){0});
    plan_node_t *silent = rig_step(plan, "silent", in, (step_t){.reject_every = 1});
    plan_node_t *both = rig_tally(plan, "both", busy, RIG_K, KEYS / 2);
    rig_also(plan, both, silent);
    rig_sink(plan, "out", both, tray);
    plan_finish(plan);
    return plan;
}

Test(actor_tasks, a_branch_with_no_rows_keeps_its_watermarks_in_step_with_the_other) {
    for (size_t parallelism = 1; parallelism <= 3; parallelism++) {
        tray_t tray = {0};
        plan_t *plan = race(parallelism, &tray);
        world_t world;
        world_open(&world, plan, NULL, parallelism);
        world_finish(&world);
        cr_assert_eq(tray.count, 2 * ROWS - KEYS / 2, "each key goes quiet after each of its rows");
        rig_free(plan);
    }
}

Test(actor_tasks, a_congested_sink_stops_the_source_and_nothing_is_lost) {
    tray_t tray = {.is_congested = true};
    plan_t *plan = diamond(2, false, &tray);
    world_t world;
    world_open(&world, plan, NULL, 1);
    for (int i = 0; i < 5000; i++)
        world_step(&world);
    cr_assert_eq(tray.count, 0);
    cr_assert_lt(board_read_node(world.host.board, plan->nodes[0], VITAL_OUT), ROWS / 2);
    for (size_t i = 0; i < world.job.layout->task_count; i++)
        cr_assert_not(task_step(world.job.tasks[i], NULL), "a task that is held up must not spin");
    tray.is_congested = false;
    world_finish(&world);
    cr_assert_eq(tray.count, 2 * ROWS);
    rig_free(plan);
}

Test(actor_tasks, a_congested_sink_does_not_hold_up_a_marker_that_is_next) {
    store_t *store = store_memory_new();
    tray_t tray = {.is_congested = true};
    plan_t *plan = rig_plan(1, false);
    rig_sink(plan, "out", rig_numbers(plan, "in", (numbers_t){.stays_open = true}), &tray);
    plan_finish(plan);
    world_t world;
    world_open(&world, plan, store, 1);
    world_checkpoint(&world);
    task_committed(world.job.tasks[1], world.epoch);
    task_committed(world.job.tasks[1], world.epoch);
    cr_assert_eq(tray.commits, 1);
    world_close(&world);
    rig_free(plan);
    store_destroy(&store);
}
