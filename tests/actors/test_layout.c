#include "actors/layout.h"
#include "tests/actors/rig.h"
#include "tests/support/suite.h"

SUITE(actor_layout);

static tray_t tray;

static plan_node_t *source(plan_t *plan, const char *name) {
    return rig_numbers(plan, name, (numbers_t){0});
}

// Each task is its nodes' names. Frees the plan.
static void expect_tasks(plan_t *plan, const char *expected) {
    plan_finish(plan);
    layout_t *layout = layout_new(plan);
    buffer_t tasks = {0};
    for (size_t i = 0; i < layout->task_count; i++)
        for (size_t m = 0; m < layout->tasks[i].member_count; m++)
            buffer_printf(&tasks, "%s%s", m ? " " : i ? " | " : "", layout->tasks[i].members[m].node->name);
    cr_assert_str_eq(buffer_string(&tasks), expected);
    for (size_t i = 0; i < layout->pipe_count; i++)
        cr_assert_lt(layout->tasks[layout->pipes[i].from].depth, layout->tasks[layout->pipes[i].to].depth);
    buffer_free(&tasks);
    layout_destroy(&layout);
    rig_free(plan);
}

// in -> a -> step -> b -> out, with both keyed by k.
static plan_t *two_stages(size_t parallelism, bool chain, step_t step, unsigned second_traits) {
    plan_t *plan = rig_plan(parallelism, chain);
    plan_node_t *first = rig_tally(plan, "a", source(plan, "in"), RIG_K, 0);
    plan_node_t *second = rig_tally(plan, "b", rig_step(plan, "step", first, step), RIG_K, 0);
    second->traits = OPERATOR_KEYED | second_traits;
    rig_sink(plan, "out", second, &tray);
    return plan;
}

Test(actor_layout, a_stateless_job_is_one_task) {
    plan_t *plan = rig_plan(4, true);
    rig_sink(plan, "out", rig_step(plan, "step", source(plan, "in"), (step_t){0}), &tray);
    rig_dead_letters(plan);
    expect_tasks(plan, "in step out letters");
}

Test(actor_layout, keyed_nodes_with_one_instance_fuse_whatever_their_keys) {
    expect_tasks(two_stages(1, true, (step_t){.rekey = 7}, OPERATOR_MINDS_ORDER), "in | a step b out");
}

Test(actor_layout, keyed_nodes_with_the_same_keys_fuse_and_a_sink_gathers) {
    expect_tasks(two_stages(2, true, (step_t){0}, OPERATOR_MINDS_ORDER), "in | a step b | a step b | out");
}

Test(actor_layout, a_stage_stays_whole_before_an_exchange_into_a_node_that_minds_order) {
    expect_tasks(two_stages(2, true, (step_t){.rekey = 7}, OPERATOR_MINDS_ORDER), "in | a step | b | b | out");
    expect_tasks(two_stages(2, true, (step_t){.rekey = 7}, 0), "in | a step | a step | b | b | out");
}

Test(actor_layout, unchained_every_instance_is_a_task) {
    expect_tasks(two_stages(2, false, (step_t){0}, 0), "in | a | a | step | step | b | b | out");
}

Test(actor_layout, rules_of_one_depth_share_tasks_and_single_ones_are_spread) {
    plan_t *plan = rig_plan(2, true);
    plan_node_t *in = source(plan, "in");
    rig_tally(plan, "by_k", in, RIG_K, 0);
    rig_tally(plan, "by_n", in, RIG_N, 0);
    rig_tally(plan, "all1", in, -1, 0);
    rig_tally(plan, "all2", in, -1, 0);
    expect_tasks(plan, "in | by_k by_n all1 | by_k by_n all2");
}

Test(actor_layout, a_union_of_two_tasks_comes_later_and_a_lone_node_shares_with_none) {
    plan_t *plan = rig_plan(1, true);
    plan_node_t *left = source(plan, "left");
    plan_node_t *right = source(plan, "right");
    plan_node_t *both = rig_step(plan, "both", left, (step_t){0});
    rig_also(plan, both, right);
    plan_node_t *alone = rig_step(plan, "alone", both, (step_t){0});
    alone->traits |= OPERATOR_ALONE;
    rig_sink(plan, "out", alone, &tray);
    expect_tasks(plan, "left | right | both | alone | out");
}

Test(actor_layout, rules_that_want_the_same_rows_share_a_route_with_the_columns_that_any_reads) {
    plan_t *plan = rig_plan(2, true);
    plan_node_t *in = source(plan, "in");
    rig_tally(plan, "a", in, RIG_K, 0)->inputs[0].reads = (const bool[RIG_COLUMNS]){[RIG_N] = true};
    rig_tally(plan, "b", in, RIG_K, 0)->inputs[0].reads = (const bool[RIG_COLUMNS]){[RIG_V] = true};
    plan_finish(plan);
    layout_t *layout = layout_new(plan);
    cr_assert_eq(layout->route_count, 1);
    cr_assert_eq(layout->routes[0].target_count, 2);
    cr_assert_eq(layout->pipe_count, 2);
    cr_assert_arr_eq(layout->routes[0].sent, ((const bool[]){true, true, true, false}), RIG_COLUMNS);
    layout_destroy(&layout);
    rig_free(plan);
}
