#include "actors/control/stats.h"
#include "runtime/stopwatch.h"
#include "tests/support/suite.h"

SUITE(control_stats);

#define ONE(name) ((strings_t){name, 1})

static const char *const in[] = {"in"}, *const middle[] = {"middle"}, *const out[] = {"out"};

// in -> middle -> out, each a node and an actor of that name.
typedef struct {
    stats_actor_t actors[3];
    stats_node_t nodes[3];
    stats_t stats;
} line_t;

static void make_line(line_t *self, int64_t uptime) {
    *self = (line_t){.actors = {{.name = "in", .nodes = ONE(in), .feeds = ONE(middle)},
                                {.name = "middle", .nodes = ONE(middle), .feeds = ONE(out)},
                                {.name = "out", .nodes = ONE(out)}}};
    for (size_t i = 0; i < 3; i++)
        self->nodes[i] = (stats_node_t){.name = self->actors[i].name,
                                        .kind = i == 2 ? "sink" : "query",
                                        .type = "",
                                        .actors = self->actors[i].nodes,
                                        .held_by = "",
                                        .held_by_source = ""};
    self->stats = (stats_t){.job = "line",
                            .uptime = uptime,
                            .actors = self->actors,
                            .actor_count = 3,
                            .nodes = self->nodes,
                            .node_count = 3};
}

Test(control_stats, the_bottleneck_is_the_first_actor_that_is_waited_for_and_does_not_wait) {
    line_t line;
    make_line(&line, SECOND);
    cr_assert_str_eq(stats_diagnose(&line.stats, NULL).text, "");
    line.actors[0].blocked = SECOND / 2;
    cr_assert_eq(stats_diagnose(&line.stats, NULL).bottleneck, &line.actors[1]);
    line.actors[1].blocked = SECOND / 2;
    cr_assert_eq(stats_diagnose(&line.stats, NULL).bottleneck_node, &line.nodes[2]);
}

Test(control_stats, only_the_time_between_two_snapshots_counts) {
    line_t before;
    line_t now;
    make_line(&before, 10 * SECOND);
    make_line(&now, 12 * SECOND);
    before.nodes[2].congested = now.nodes[2].congested = 9 * SECOND;
    now.actors[0].busy = 2 * SECOND;
    now.nodes[0].vitals[VITAL_IN] = 600;
    cr_assert_eq(stats_diagnose(&now.stats, &before.stats).bottleneck, &now.actors[0]);
    cr_assert_eq((int)stats_rate(&now.stats, &before.stats, 0, VITAL_IN), 300);
    before.stats.pid++;
    cr_assert_eq(stats_diagnose(&now.stats, &before.stats).bottleneck_node, &now.nodes[2]);
    cr_assert_eq((int)stats_rate(&now.stats, &before.stats, 0, VITAL_IN), 50);
}

Test(control_stats, a_sink_whose_queue_outgrows_its_pace_is_the_bottleneck) {
    line_t line;
    make_line(&line, SECOND);
    line.nodes[2].vitals[VITAL_QUEUED] = 5000;
    cr_assert_str_eq(stats_diagnose(&line.stats, NULL).text,
                     "the bottleneck is sink out: 5,000 rows are waiting for it");
    line.nodes[2].vitals[VITAL_OUT] = 50000;
    cr_assert_null(stats_diagnose(&line.stats, NULL).bottleneck);
}

Test(control_stats, a_stuck_actor_is_told_before_its_consequences) {
    line_t line;
    make_line(&line, MINUTE);
    line.actors[0].blocked = MINUTE;
    line.actors[1].is_stuck = true;
    line.stats.checkpoint = (stats_checkpoint_t){.is_enabled = true, .interval = SECOND, .pending = MINUTE};
    stats_diagnosis_t diagnosis = stats_diagnose(&line.stats, NULL);
    cr_assert(diagnosis.stuck == &line.actors[1] && diagnosis.checkpoints_have_stopped);
    cr_assert_not_null(strstr(diagnosis.text, "actor middle is stuck"));
}

Test(control_stats, a_snapshot_survives_packing_and_no_part_of_it_passes_for_the_whole) {
    line_t line;
    make_line(&line, SECOND);
    line.nodes[1].latency = (latency_t){.counts[9] = 4, .sum = 40, .max = 11};
    line.nodes[1].vitals[VITAL_WATERMARK] = TIME_MIN;
    line.nodes[2].vitals[VITAL_DROPPED] = 3;
    line.actors[2].role = STATS_WRITER;
    arena_t arena = {0};
    buffer_t packed = {0};
    buffer_t json[2] = {{0}};
    stats_pack(&line.stats, &packed);
    stats_write_json(&line.stats, NULL, &json[0]);
    stats_write_json(stats_unpack(&(unpacker_t){.rest = buffer_text(&packed)}, &arena), NULL, &json[1]);
    cr_assert_str_eq(buffer_string(&json[0]), buffer_string(&json[1]));
    cr_assert_null(strstr(json[0].data, "unnamed"), "each vital needs a name in stats_vital_name");
    for (size_t size = 0; size < packed.size; size++, arena_reset(&arena))
        cr_assert_null(stats_unpack(&(unpacker_t){.rest = {packed.data, size}}, &arena));
    buffer_free(&json[0]);
    buffer_free(&json[1]);
    buffer_free(&packed);
    arena_free(&arena);
}

Test(control_stats, each_duration_is_in_a_bucket_that_ends_within_a_quarter_of_it) {
    for (int64_t duration = 0; duration < HOUR; duration += 1 + duration / 50) {
        size_t bucket = latency_bucket(duration);
        cr_assert(duration <= latency_bucket_limit(bucket) && latency_bucket_limit(bucket) <= duration + duration / 4);
        cr_assert(bucket == 0 || latency_bucket_limit(bucket - 1) < duration);
    }
    cr_assert_eq(latency_bucket(INT64_MAX), LATENCY_BUCKETS - 1);
}

Test(control_stats, latencies_are_weighted_by_rows_and_can_be_merged_and_subtracted) {
    static vitals_t lanes[2];
    vitals_add_latency(&lanes[0], 3, 98);
    vitals_add_latency(&lanes[1], 1000, 2);
    latency_t first = {0};
    vitals_merge_latency(&lanes[0], &first);
    latency_t both = first;
    vitals_merge_latency(&lanes[1], &both);
    cr_assert_eq(latency_quantile(&both, 0.5), 3);
    cr_assert_eq(latency_quantile(&both, 0.99), 1000);
    latency_t added = latency_since(&both, &first);
    cr_assert(latency_count(&added) == 2 && added.sum == 2000 && latency_quantile(&added, 0) == 1000);
}

Test(control_stats, a_stopwatch_counts_only_while_it_runs) {
    stopwatch_t watch = {0};
    stopwatch_set(&watch, true);
    int64_t now = clock_read(CLOCK_MONOTONIC);
    cr_assert_eq(stopwatch_read(&watch, now + HOUR) - stopwatch_read(&watch, now), HOUR);
    stopwatch_set(&watch, false);
    cr_assert_eq(stopwatch_read(&watch, now + HOUR), stopwatch_read(&watch, now));
}

Test(control_stats, a_member_sums_amounts_and_takes_time_and_lag_from_the_partition_furthest_behind) {
    arena_t arena = {0};
    line_t lines[3];
    for (size_t i = 0; i < 3; i++)
        make_line(&lines[i], SECOND);
    stats_node_t *total = lines[0].nodes, *ahead = lines[1].nodes, *behind = lines[2].nodes;
    *total = (stats_node_t){.name = "in", .vitals = {[VITAL_IN] = 100, [VITAL_WATERMARK] = TIME_MIN}};
    *ahead = (stats_node_t){.is_idle = true, .held_by = "a", .actors = ONE(in)};
    *behind = (stats_node_t){.held_by = "b", .hop_lag = 7};
    static const int64_t cases[][4] = {{VITAL_IN, 1, 2, 103},        {VITAL_FIRING, 3, 4, 7},
                                       {VITAL_LAG_MIN, 2, 10, 2},    {VITAL_LAG_MEAN, 4, 20, 12},
                                       {VITAL_LAG_MAX, 6, 30, 30},   {VITAL_DISCONNECTED, 1, 1, 1},
                                       {VITAL_WATERMARK, 50, 40, 40}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ahead->vitals[cases[i][0]] = cases[i][1];
        behind->vitals[cases[i][0]] = cases[i][2];
    }
    stats_add_parts(&lines[0].stats, (stats_part_t[]){{&lines[1].stats, 2, 0}, {&lines[2].stats, 5, 0}}, 2, &arena);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_eq(total->vitals[cases[i][0]], cases[i][3], "%s", stats_vital_name((vital_t)cases[i][0]));
    cr_expect(!total->is_idle && total->hop_lag == 7);
    cr_expect_str_eq(total->held_by, "b");
    cr_expect_str_eq(total->actors.items[0], "p2/in");
    cr_expect_str_eq(stats_find_actor(&lines[0].stats, "p5/in")->feeds.items[0], "p5/middle");
    arena_free(&arena);
}

Test(control_stats, a_members_actor_is_compared_with_its_own_past) {
    line_t before, now;
    make_line(&before, 10 * SECOND);
    make_line(&now, 14 * SECOND);
    before.stats.cluster = now.stats.cluster = &(stats_cluster_t){0};
    before.actors[1].busy = before.actors[2].busy = 5 * SECOND;
    now.stats.actor_count = 2;
    now.actors[0] = (stats_actor_t){.name = "out", .busy = 6 * SECOND};
    now.actors[1] = (stats_actor_t){.name = "middle", .began = 12 * SECOND, .busy = SECOND};
    cr_expect_float_eq(stats_shares(&now.stats, &before.stats, 0).busy, 0.25, 1e-9);
    cr_expect_float_eq(stats_shares(&now.stats, &before.stats, 1).busy, 0.5, 1e-9);
}
