#include "actors/folding.h"
#include "tests/actors/rig.h"
#include "tests/support/suite.h"

SUITE(actor_folding);

// Makes a summary of every `rows_per_summary` rows that are not behind the watermark.
static struct {
    int64_t rows_per_summary, rows, summaries;
} toy;

static void *open_toy(const void *config) {
    (void)config;
    return &toy;
}

static void close_toy(void *self) {
    (void)self;
}

static bool add_to_toy(void *self, const record_t *record, int64_t watermark) {
    (void)self;
    toy.rows += record->time >= watermark;
    return record->time >= watermark;
}

static void drain_toy(void *self, summary_taker_t *take, void *taker) {
    (void)self;
    for (; toy.rows > 0; toy.rows -= time_min(toy.rows, toy.rows_per_summary))
        take(taker, &(summary_t){0});
}

static void take_summary(void *self, const summary_t *summary) {
    (void)self, (void)summary;
    toy.summaries++;
}

static plan_t *plan;
static plan_node_t *tally;
static layout_t *layout;
static board_t *board;
static folding_t folding;

static void start(int64_t rows_per_summary, unsigned traits) {
    static const combiner_t combiner = {open_toy, close_toy, add_to_toy, drain_toy, NULL};
    static tray_t tray;
    toy.rows_per_summary = rows_per_summary;
    plan = rig_plan(2, true);
    tally = rig_tally(plan, "tally", rig_numbers(plan, "in", (numbers_t){0}), RIG_K, 0);
    tally->inputs[0].combiner = &combiner;
    tally->traits |= traits;
    rig_sink(plan, "out", tally, &tray);
    plan_finish(plan);
    layout = layout_new(plan);
    board = board_new(plan);
    cr_assert_eq(layout->routes[0].combiner, &combiner);
    folding = folding_make(&layout->routes[0], board);
}

static void finish(void) {
    folding_free(&folding);
    board_destroy(&board);
    layout_destroy(&layout);
    rig_free(plan);
}

// Returns how many of the rows were folded.
static int64_t take_turn(int64_t rows, int64_t time) {
    int64_t folded = 0;
    for (; rows; rows--)
        folded += folding_add(&folding, &(record_t){.time = time}, 0);
    if (folded)
        folding_drain(&folding, take_summary, NULL);
    folding_end_turn(&folding);
    return folded;
}

Test(actor_folding, only_a_backlog_is_folded) {
    start(1000, 0);
    for (int turn = 0; turn < 100; turn++)
        cr_assert_eq(take_turn(FOLDING_LEAD, 1), 0);
    cr_assert_eq(take_turn(FOLDING_LEAD + 500, 1), 500);
    cr_assert_eq(toy.summaries, 1);
    finish();
}

Test(actor_folding, it_all_but_stops_while_it_gains_nothing_and_starts_again_when_it_does) {
    start(1, 0);
    int64_t folded = 0;
    for (int turn = 0; turn < 1000; turn++)
        folded += take_turn(1000, 1);
    cr_assert(folded > 0 && folded < 20000, "%d of a million", (int)folded);
    toy.rows_per_summary = 10;
    for (int turn = 0; turn < 200; turn++)
        take_turn(1000, 1);
    cr_assert_eq(take_turn(1000, 1), 1000 - FOLDING_LEAD);
    finish();
}

Test(actor_folding, it_waits_to_learn_every_receivers_watermark_and_keeps_ahead_of_the_highest) {
    start(1000, OPERATOR_FLUSHES);
    vitals_set(board_vitals(board, tally, 0), VITAL_WATERMARK, 50);
    cr_assert_eq(take_turn(1000, 99), 0);
    vitals_set(board_vitals(board, tally, 1), VITAL_WATERMARK, 40);
    cr_assert_eq(take_turn(1000, 49), 0);
    cr_assert_eq(take_turn(1000, 50), 1000 - FOLDING_LEAD);
    finish();
}
