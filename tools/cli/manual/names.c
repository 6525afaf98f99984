// The names that a shell completes, one on a line. What cannot be found is left out in silence.
#include "runtime/text/utf8.h"
#include "tools/cli/client.h"
#include "tools/cli/command.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

// How long a frozen job can hold up a shell.
#define PATIENCE (2 * SECOND)

// A file may hold any name, but no job could use one that means something to a shell or a terminal.
static void write_name(const char *name, buffer_t *out) {
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < 0x80 && !isalnum((unsigned char)*at) && !strchr("_-.", *at))
            return;
    size_t begin = out->size;
    utf8_write_printable(text_of(name), out);
    if (*name && *name != '-' && out->size - begin == strlen(name))
        buffer_append_char(out, '\n');
    else
        out->size = begin;
}

// Jobs that share a name must be told apart by pid.
static void write_jobs(buffer_t *out) {
    registry_t registry;
    tocsin_error_t err;
    registry_entry_t *jobs = NULL;
    size_t count = registry_open(&registry, false, &err) ? registry_list(&registry, &jobs) : 0;
    for (size_t i = 0; i < count; i++) {
        if ((i && strcmp(jobs[i].job, jobs[i - 1].job) == 0) ||
            (i + 1 < count && strcmp(jobs[i].job, jobs[i + 1].job) == 0))
            buffer_printf(out, "%" PRId64 "\n", jobs[i].pid);
        else
            write_name(jobs[i].job, out);
    }
    registry_close(&registry);
}

// `noun` is NULL for nodes of every kind. False if there is no such job.
static bool write_running_nodes(const char *job, const char *noun, arena_t *arena, buffer_t *out) {
    tocsin_error_t err;
    client_t *client = client_open(job, &err);
    if (!client)
        return false;
    buffer_t answer = {0};
    client_send(client, "stats", TEXT(""));
    bool ok = client_gather(client, PATIENCE, &answer, &err) == CLIENT_DONE;
    const stats_t *stats = ok ? client_read_stats(client, buffer_text(&answer), arena, &err) : NULL;
    for (size_t i = 0; stats && i < stats->node_count; i++)
        if (stats->nodes[i].name[0] != '_' && (!noun || strcmp(stats->nodes[i].kind, noun) == 0))
            write_name(stats->nodes[i].name, out);
    buffer_free(&answer);
    client_destroy(&client);
    return true;
}

// The topology is parsed and not loaded, so nothing that it names is opened.
static void write_written_nodes(const char *path, const char *noun, arena_t *arena, buffer_t *out) {
    struct stat status;
    document_t document = {.arena = arena, .name = path};
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        document_read(&document, path);
    for (const node_kind_t *const *kind = node_kinds; document.root && *kind; kind++) {
        if (noun && strcmp((*kind)->noun, noun) != 0)
            continue;
        const toml_t *section = section_find(&(section_t){.table = document.root}, (*kind)->section);
        for (size_t i = 0; section && section->kind == TOML_TABLE && i < section->count; i++)
            write_name(section->items[i].key, out);
    }
}

static int list_names(const arguments_t *arguments) {
    buffer_t out = {0};
    const char *kind = arguments->operands.items[0];
    const char *subject = arguments->operands.count > 1 ? arguments->operands.items[1] : "";
    bool is_stream = strcmp(kind, "stream") == 0;
    const char *noun = is_stream || strcmp(kind, "node") == 0 ? NULL : kind;
    if (strcmp(kind, "job") == 0)
        write_jobs(&out);
    else if (!write_running_nodes(subject, noun, arguments->arena, &out))
        write_written_nodes(subject, noun, arguments->arena, &out);
    for (const char *const *name = builtin_stream_names; is_stream && out.size && *name; name++)
        write_name(*name, &out);
    return command_print(&out, STATUS_OK);
}

const command_t names_command = {
    .name = "_names",
    .operands = "KIND [JOB]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "List the running jobs, or the nodes of a job or a topology file",
    .details = "KIND is job, node, stream, or a kind of node. It is for completion, and may change.",
    .flags = (const flag_t[]){{0}},
    .run = list_names,
};
