#include "actors/metrics/exposition.h"
#include "tests/support/suite.h"

SUITE(exposition);

static buffer_t page;

static void expect_lines(const stats_t *stats, const char *lines) {
    exposition_write(stats, &page);
    cr_expect(strstr(buffer_string(&page), lines), "no %s in\n%s", lines, buffer_string(&page));
    buffer_free(&page);
}

static void expect_health(const stats_t *stats, const char *start) {
    bool is_healthy = strcmp(start, "ok\n") == 0;
    cr_expect_eq(exposition_write_health(stats, &page), is_healthy);
    cr_expect(strncmp(buffer_string(&page), start, strlen(start)) == 0, "%s", buffer_string(&page));
    buffer_free(&page);
    expect_lines(stats, is_healthy ? "tocsin_healthy{topology=\"j\"} 1\n" : "tocsin_healthy{topology=\"j\"} 0\n");
}

Test(exposition, a_label_is_escaped_and_its_utf8_repaired) {
    expect_lines(&(stats_t){.job = "a\"b\\c\nd\xff"}, "\ntocsin_paused{topology=\"a\\\"b\\\\c\\nd\xef\xbf\xbd\"} 0\n");
}

#define LATENCY(suffix, rest) "tocsin_node_latency_seconds_" suffix "{topology=\"j\",node=\"n\",kind=\"sink\"" rest "\n"

Test(exposition, a_bucket_counts_exactly_the_rows_under_its_bound) {
    // A duration is cut to whole microseconds, so one of 16 took more than 16.
    static const int64_t durations[] = {0, 15, 16, 1023, 1024, 100 * SECOND};
    stats_node_t node = {.name = "n", .kind = "sink"};
    for (size_t i = 0; i < sizeof durations / sizeof *durations; i++) {
        node.latency.counts[latency_bucket(durations[i])]++;
        node.latency.sum += durations[i];
    }
    stats_t stats = {.job = "j", .nodes = &node, .node_count = 1};
    expect_lines(&stats, LATENCY("bucket", ",le=\"0.000016\"} 2") LATENCY("bucket", ",le=\"0.000032\"} 3"));
    expect_lines(&stats, LATENCY("bucket", ",le=\"0.001024\"} 4") LATENCY("bucket", ",le=\"0.002048\"} 5"));
    expect_lines(&stats, LATENCY("bucket", ",le=\"67.108864\"} 5") LATENCY("bucket", ",le=\"+Inf\"} 6"));
    expect_lines(&stats, LATENCY("sum", "} 100.002078") LATENCY("count", "} 6"));
}

Test(exposition, a_time_before_1970_keeps_its_sign) {
    stats_node_t node = {.name = "n", .kind = "query", .vitals[VITAL_WATERMARK] = -SECOND / 4};
    expect_lines(&(stats_t){.job = "j", .nodes = &node, .node_count = 1},
                 "tocsin_node_watermark_timestamp_seconds{topology=\"j\",node=\"n\",kind=\"query\"} -0.250000\n");
}

Test(exposition, health_fails_for_stopped_checkpoints_and_not_for_the_slow_sink_behind_them) {
    stats_node_t sink = {.name = "n", .kind = "sink", .congested = 60 * SECOND};
    stats_t stats = {.job = "j", .uptime = 60 * SECOND, .nodes = &sink, .node_count = 1};
    stats.checkpoint = (stats_checkpoint_t){.is_enabled = true, .interval = SECOND, .pending = 29 * SECOND};
    expect_health(&stats, "ok\n");
    stats.checkpoint.pending = 31 * SECOND;
    expect_health(&stats, "checkpoints have stopped");
}

static void expect_readiness(const stats_t *stats, const char *line) {
    cr_expect_eq(exposition_write_readiness(stats, &page), strcmp(line, "ok\n") == 0);
    cr_expect_str_eq(buffer_string(&page), line);
    buffer_free(&page);
}

Test(exposition, a_member_is_healthy_but_not_ready_while_it_restores_or_waits_for_kafka) {
    stats_partition_t held = {.partition = 3, .role = PARTITION_RESTORING, .replayed = 30, .lag = 90};
    stats_cluster_t cluster = {.group = "g", .is_joined = true, .partitions = 6, .held = &held, .held_count = 1};
    stats_t stats = {.job = "j", .uptime = HOUR, .cluster = &cluster, .checkpoint.is_enabled = true};
    expect_health(&stats, "ok\n");
    expect_readiness(&stats, "1 of 6 partitions, 1 restoring\n");
    expect_lines(&stats, "tocsin_partition_lag_offsets{topology=\"j\",partition=\"3\",role=\"restoring\"} 90\n");
    cr_expect_float_eq(stats_partition_progress(&held), 0.25, 1e-9);
    held.role = PARTITION_STANDBY;
    cluster.awaits_share = true;
    expect_health(&stats, "ok\n");
    expect_readiness(&stats, "waiting for its share of the partitions\n");
    cluster.awaits_share = false;
    expect_readiness(&stats, "ok\n");
    stats.checkpoint.pending = MINUTE;
    expect_health(&stats, "ok\n");
    cr_expect(!exposition_write_readiness(&stats, &page));
    buffer_free(&page);
}
