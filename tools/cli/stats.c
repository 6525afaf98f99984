#include "tools/cli/stats.h"

#include "runtime/memory.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "tools/cli/client.h"
#include "tools/cli/command.h"
#include "tools/cli/wording.h"
#include "tools/lib/listing.h"

#include <inttypes.h>

#define LONGEST_SPAN HOUR

static void write_heading(const stats_t *stats, arena_t *arena, buffer_t *out) {
    utf8_write_printable(text_of(stats->job), out);
    buffer_printf(out, " (pid %" PRId64 "): %s, up %s\n%s\n", stats->pid, stats_state_name(stats),
                  elapsed_label(stats->uptime).text, wording_checkpoint(stats, arena));
}

static void write_partitions(const stats_cluster_t *cluster, arena_t *arena, buffer_t *out) {
    utf8_write_printable(text_of(wording_member(cluster, arena)), out);
    buffer_append_char(out, '\n');
    listing_t listing = {.arena = arena, .alignments = "llrrl"};
    listing_add_header(&listing, "PARTITION ROLE REPLAYED RESTORE NOTES");
    for (const stats_partition_t *held = cluster->held; held < cluster->held + cluster->held_count; held++) {
        const char *replay = wording_replay(held, arena);
        listing_add(&listing, "%" PRId64, held->partition);
        listing_add(&listing, "%s", stats_partition_role_name(held->role));
        listing_add(&listing, "%s", count_label(held->replayed).text);
        listing_add(&listing, "%s", held->role == PARTITION_STANDBY ? "-" : elapsed_label(held->restore_time).text);
        listing_add(&listing, "%s%s%s", replay, *replay && held->was_rebuilt ? ", " : "",
                    held->was_rebuilt ? "rebuilt" : "");
    }
    if (cluster->held_count)
        listing_write(&listing, out);
    buffer_append_char(out, '\n');
}

static void write_nodes(const stats_t *stats, const stats_t *before, arena_t *arena, buffer_t *out) {
    listing_t listing = {.arena = arena, .alignments = "llrrrrrrrrl"};
    listing_add_header(&listing, "NODE KIND IN OUT IN/S LATE ERRORS KEYS P99 LAG NOTES");
    for (size_t i = 0; i < stats->node_count; i++) {
        const stats_node_t *node = &stats->nodes[i];
        const int64_t counts[] = {
            node->vitals[VITAL_IN],   node->vitals[VITAL_OUT],    (int64_t)stats_rate(stats, before, i, VITAL_IN),
            node->vitals[VITAL_LATE], node->vitals[VITAL_ERRORS], node->vitals[VITAL_STATE_KEYS]};
        listing_add(&listing, "%s", node->name);
        listing_add(&listing, "%s", node->kind);
        for (size_t j = 0; j < COUNT_OF(counts); j++)
            listing_add(&listing, "%s", count_label(counts[j]).text);
        int64_t p99 = latency_count(&node->latency) ? latency_quantile(&node->latency, 0.99) : TIME_MIN;
        listing_add(&listing, "%s", wording_elapsed(p99).text);
        listing_add(&listing, "%s", wording_elapsed(node->watermark_lag).text);
        listing_add(&listing, "%s", wording_notes(node, arena));
    }
    listing_write(&listing, out);
}

static void write_actors(const stats_t *stats, const stats_t *before, arena_t *arena, buffer_t *out) {
    listing_t listing = {.arena = arena, .alignments = "lrrrrl"};
    listing_add_header(&listing, "ACTOR BUSY BLOCKED STALLED PIPE OPERATORS");
    for (size_t i = 0; i < stats->actor_count; i++) {
        const stats_actor_t *actor = &stats->actors[i];
        stats_shares_t shares = stats_shares(stats, before, i);
        buffer_t operators = {0};
        for (size_t j = 0; j < actor->operators.count; j++)
            buffer_printf(&operators, "%s%s", j ? ", " : "", actor->operators.items[j]);
        listing_add(&listing, "%s", actor->name);
        listing_add(&listing, "%.0f%%", 100 * shares.busy);
        listing_add(&listing, "%.0f%%", 100 * shares.blocked);
        listing_add(&listing, "%.0f%%", 100 * shares.stalled);
        listing_add(&listing, "%s", actor->pipe_limit ? size_label(actor->pipe_bytes).text : "-");
        listing_add(&listing, "%s", arena_take_string(arena, &operators));
    }
    listing_write(&listing, out);
}

static void write_text(const stats_t *stats, const stats_t *before, arena_t *arena, buffer_t *out) {
    write_heading(stats, arena, out);
    stats_diagnosis_t diagnosis = stats_diagnose(stats, before);
    utf8_write_printable(text_of(diagnosis.text), out);
    buffer_append_string(out, diagnosis.text[0] ? "\n\n" : "\n");
    if (stats->cluster)
        write_partitions(stats->cluster, arena, out);
    write_nodes(stats, before, arena, out);
    buffer_append_char(out, '\n');
    write_actors(stats, before, arena, out);
}

int stats_print(const arguments_t *arguments, int64_t span) {
    tocsin_error_t err;
    client_t *client = client_open(arguments->operands.items[0], &err);
    const stats_t *stats = client ? client_stats(client, arguments->arena, &err) : NULL;
    const stats_t *before = NULL;
    if (stats && span > 0) {
        nanosleep(&(struct timespec){span / SECOND, span % SECOND * 1000}, NULL);
        before = stats;
        stats = client_stats(client, arguments->arena, &err);
    }
    client_destroy(&client);
    if (!stats)
        return command_fail_with(&err);
    buffer_t out = {0};
    if (arguments_value(arguments, "json")) {
        stats_write_json(stats, before, &out);
        buffer_append_char(&out, '\n');
    } else {
        write_text(stats, before, arguments->arena, &out);
    }
    return command_print(&out, STATUS_OK);
}

static int show_stats(const arguments_t *arguments) {
    const char *over = arguments_value(arguments, "over");
    int64_t span = STATS_DEFAULT_SPAN;
    if (over && (!duration_parse(text_of(over), &span) || span > LONGEST_SPAN))
        return command_fail(STATUS_USAGE, "--over takes a duration of up to 1h, such as 5s, and not '%s'", over);
    return stats_print(arguments, span);
}

static const flag_t flags[] = {
    {.name = "over",
     .value = "DURATION",
     .help = "Measure rates and shares for this long: 100ms by default, or 0s for since the start."},
    {.name = "json", .help = "Print one JSON object."},
    {0},
};

const command_t stats_command = {
    .name = "stats",
    .operands = "JOB",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a running job's counters, and what holds it back",
    .details = "JOB is a running job's name or pid.",
    .flags = flags,
    .run = show_stats,
};
