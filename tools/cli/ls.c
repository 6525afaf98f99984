#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "tools/cli/client.h"
#include "tools/cli/command.h"
#include "tools/lib/listing.h"

#include <inttypes.h>

// How long a frozen job can hold up the list.
#define PATIENCE (2 * SECOND)

// NULL if the job does not answer.
static const stats_t *ask(const registry_entry_t *entry, arena_t *arena) {
    tocsin_error_t err;
    client_t *client = client_open_entry(entry, &err);
    if (!client)
        return NULL;
    buffer_t answer = {0};
    client_send(client, "stats", TEXT(""));
    bool ok = client_gather(client, PATIENCE, &answer, &err) == CLIENT_DONE;
    const stats_t *stats = ok ? client_read_stats(client, buffer_text(&answer), arena, &err) : NULL;
    buffer_free(&answer);
    client_destroy(&client);
    return stats;
}

static const char *state_of(const stats_t *stats) {
    return stats ? stats_state_name(stats) : "unreachable";
}

static int64_t total(const stats_t *stats, const char *kind, vital_t vital) {
    int64_t sum = 0;
    for (size_t i = 0; i < stats->node_count; i++)
        if (strcmp(stats->nodes[i].kind, kind) == 0)
            sum += stats->nodes[i].vitals[vital];
    return sum;
}

static void add_row(listing_t *listing, const registry_entry_t *entry, const stats_t *stats) {
    listing_add(listing, "%s", entry->job);
    listing_add(listing, "%" PRId64, entry->pid);
    listing_add(listing, "%s", state_of(stats));
    listing_add(listing, "%s", stats ? elapsed_label(stats->uptime).text : "-");
    listing_add(listing, "%s", stats ? count_label(total(stats, "source", VITAL_IN)).text : "-");
    listing_add(listing, "%s", stats ? count_label(total(stats, "alert", VITAL_FIRING)).text : "-");
}

static void write_json(const registry_entry_t *entry, const stats_t *stats, buffer_t *out) {
    buffer_append_string(out, "{\"job\":");
    render_json_string(text_of(entry->job), out);
    buffer_printf(out, ",\"pid\":%" PRId64 ",\"state\":\"%s\"", entry->pid, state_of(stats));
    if (stats)
        buffer_printf(out, ",\"uptime\":%" PRId64 ",\"epoch\":%" PRId64 ",\"in\":%" PRId64 ",\"firing\":%" PRId64,
                      stats->uptime / SECOND, stats->epoch, total(stats, "source", VITAL_IN),
                      total(stats, "alert", VITAL_FIRING));
    buffer_append_char(out, '}');
}

static void write_jobs(registry_t *registry, bool as_json, buffer_t *out) {
    registry_entry_t *entries = NULL;
    size_t count = registry_list(registry, &entries);
    listing_t listing = {.arena = &registry->arena, .alignments = "lrlrrr"};
    listing_add_header(&listing, "JOB PID STATE UP READ FIRING");
    buffer_append_string(out, as_json ? "[" : "");
    for (size_t i = 0; i < count; i++) {
        const stats_t *stats = ask(&entries[i], &registry->arena);
        buffer_append_string(out, as_json && i ? "," : "");
        if (as_json)
            write_json(&entries[i], stats, out);
        else
            add_row(&listing, &entries[i], stats);
    }
    if (as_json)
        buffer_append_string(out, "]\n");
    else
        listing_write(&listing, out);
}

static int list_jobs(const arguments_t *arguments) {
    registry_t registry;
    tocsin_error_t err;
    buffer_t out = {0};
    bool ok = registry_open(&registry, false, &err);
    if (ok)
        write_jobs(&registry, arguments_value(arguments, "json") != NULL, &out);
    registry_close(&registry);
    return ok ? command_print(&out, STATUS_OK) : command_fail_with(&err);
}

static const flag_t flags[] = {{.name = "json", .help = "Print a JSON array."}, {0}};

const command_t ls_command = {
    .name = "ls",
    .operands = "",
    .summary = "List this user's running jobs",
    .details = "Jobs are found in $TOCSIN_RUNTIME_DIR, else $XDG_RUNTIME_DIR/tocsin, else a private temporary folder.\n"
               "Unless the first is set, root also finds the services in " REGISTRY_SERVICES ".",
    .flags = flags,
    .run = list_jobs,
};
