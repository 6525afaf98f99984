#include "config/job_keys.h"

#include "config/cluster_keys.h"
#include "config/cpu_list.h"
#include "operators/net/address.h"
#include "runtime/text/utf8.h"

#include <ctype.h>

// The name is part of file names and of a socket's path, which has room for 107 bytes.
enum { JOB_MAX_NAME = 64 };

typedef struct {
    const char *name;
    int64_t parallelism;
    bool chain;
    int64_t drain_timeout;
    int64_t spin;
    const char *cpus;
} job_keys_t;

static const option_t job_options[] = {
    {.name = "name",
     .type = OPTION_STRING,
     .offset = offsetof(job_keys_t, name),
     .help = "The job's name, which is part of each alert's id. The default is the file's stem."},
    {.name = "parallelism",
     .type = OPTION_INTEGER,
     .offset = offsetof(job_keys_t, parallelism),
     .fallback = "1",
     .min = "1",
     .max = "64",
     .help = "Actors for each keyed stage. It never changes results."},
    {.name = "chain",
     .type = OPTION_BOOL,
     .offset = offsetof(job_keys_t, chain),
     .fallback = "true",
     .help = "Run neighbouring operators in one actor. With `false` each has its own."},
    {.name = "drain_timeout",
     .type = OPTION_DURATION,
     .offset = offsetof(job_keys_t, drain_timeout),
     .fallback = "10s",
     .max = "365d",
     .help = "How long a job that is ending waits for its sinks to deliver."},
    {.name = "spin",
     .type = OPTION_DURATION,
     .offset = offsetof(job_keys_t, spin),
     .fallback = "0s",
     .max = "100ms",
     .help = "How long an actor with no work keeps looking for more before it sleeps. It trades CPU for latency."},
    {.name = "cpus",
     .type = OPTION_STRING,
     .offset = offsetof(job_keys_t, cpus),
     .help = "CPUs such as \"2,4-7\". The actors that run operators are pinned to one each, in turn."},
    {0},
};

static const option_t checkpoint_options[] = {
    {.name = "dir",
     .type = OPTION_PATH,
     .offset = offsetof(plan_t, checkpoint_dir),
     .required = true,
     .help = "The folder that holds the state."},
    {.name = "interval",
     .type = OPTION_DURATION,
     .offset = offsetof(plan_t, checkpoint_interval),
     .fallback = "1s",
     .min = "1ms",
     .max = "365d",
     .help = "The time between checkpoints."},
    {.name = "keep",
     .type = OPTION_INTEGER,
     .offset = offsetof(plan_t, checkpoint_keep),
     .fallback = "0",
     .min = "0",
     .max = "10000",
     .help = "How many periodic savepoints to keep, in the folder's `savepoints/`."},
    {.name = "keep_every",
     .type = OPTION_DURATION,
     .offset = offsetof(plan_t, checkpoint_keep_every),
     .fallback = "1h",
     .min = "10ms",
     .max = "365d",
     .help = "The time between periodic savepoints."},
    {0},
};

static void read_checkpoint(topology_t *topology, toml_t *value) {
    if (value->kind != TOML_TABLE) {
        document_error(&topology->document, value->key_at,
                       "'checkpoint' is a section: [checkpoint], then dir = \"...\"");
        return;
    }
    section_t section = section_of(&topology->document, value, "checkpoint", "[checkpoint]");
    section_read(&section, &(option_set_t){checkpoint_options, topology->plan}, 1);
}

static const option_t state_options[] = {
    {.name = "memory",
     .type = OPTION_SIZE,
     .offset = offsetof(plan_t, state_memory),
     .min = "1KiB",
     .help = "The most keyed state to hold in memory. The rest is on disk: in the checkpoint folder, or else in a "
             "temporary one. The default is 256MiB with a checkpoint folder, and no limit without."},
    {0},
};

static void read_state(topology_t *topology, toml_t *value) {
    if (value->kind != TOML_TABLE) {
        document_error(&topology->document, value->key_at, "'state' is a section: [state], then memory = \"256MiB\"");
        return;
    }
    section_t section = section_of(&topology->document, value, "state", "[state]");
    section_read(&section, &(option_set_t){state_options, topology->plan}, 1);
}

static const option_t metrics_options[] = {
    {.name = "listen",
     .type = OPTION_STRING,
     .offset = offsetof(plan_metrics_t, listen),
     .fallback = "127.0.0.1:9464",
     .help = "`host:port`. With no host, loopback."},
    {.name = "timeout",
     .type = OPTION_DURATION,
     .offset = offsetof(plan_metrics_t, timeout),
     .fallback = "10s",
     .min = "100ms",
     .max = "10m",
     .help = "How long a connection has to send its request and read the answer."},
    {.name = "max_connections",
     .type = OPTION_INTEGER,
     .offset = offsetof(plan_metrics_t, max_connections),
     .fallback = "64",
     .min = "1",
     .max = "512",
     .help = "The most connections at once. The oldest makes way for a new one."},
    {0},
};

static void read_metrics(topology_t *topology, toml_t *value) {
    if (value->kind != TOML_TABLE) {
        document_error(&topology->document, value->key_at,
                       "'metrics' is a section: [metrics], then listen = \"127.0.0.1:9464\"");
        return;
    }
    plan_metrics_t *metrics = &topology->plan->metrics;
    section_t section = section_of(&topology->document, value, "metrics", "[metrics]");
    section_read(&section, &(option_set_t){metrics_options, metrics}, 1);
    if (metrics->listen)
        address_check(metrics->listen, "listen", &section.problems);
}

const job_section_t job_sections[] = {
    {"checkpoint", "Keeps state across restarts. Without it, state is in memory only.", checkpoint_options,
     read_checkpoint},
    {"state", "Bounds the memory that state takes.", state_options, read_state},
    {"metrics", "Serves `/metrics` for Prometheus, and `/healthz`.", metrics_options, read_metrics},
    {"cluster", "Makes every process that runs this topology a member of one job, whose state is kept in Kafka.",
     cluster_options, cluster_keys_read},
    {"tests", "Each `[[tests]]` is a test of the topology, which `tocsin test` runs and `run` ignores.", NULL, NULL},
    {0},
};

void job_keys_describe(keys_t *keys) {
    keys_add(keys, (key_group_t){"", "the top of the file, before any [section]", "## The job",
                                 "These come before the first section.", .options = job_options});
    for (const job_section_t *section = job_sections; section->name; section++)
        keys_add(keys, (key_group_t){section->name, arena_printf(keys->arena, "[%s]", section->name),
                                     arena_printf(keys->arena, "## `[%s]`", section->name), section->help,
                                     .options = section->options});
}

// The bytes of the character at `at`, or 0 if a name cannot have it there.
static size_t name_character(text_t name, size_t at) {
    unsigned char byte = (unsigned char)name.data[at];
    if (byte < 0x80)
        return isalnum(byte) || byte == '_' || (at && (byte == '-' || byte == '.'));
    size_t end = at;
    utf8_next(name, &end);
    buffer_t shown = {0};
    utf8_write_printable((text_t){name.data + at, end - at}, &shown);
    bool is_printable = shown.size == end - at;
    buffer_free(&shown);
    return is_printable ? end - at : 0;
}

// The first byte from `at` on that a name cannot have, or the size.
static size_t name_fault(text_t name, size_t at) {
    for (size_t size = 0; at < name.size && (size = name_character(name, at));)
        at += size;
    return at;
}

const char *job_name_from_path(arena_t *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    const char *dot = strrchr(base, '.');
    text_t stem = utf8_prefix((text_t){base, dot && dot > base ? (size_t)(dot - base) : strlen(base)}, JOB_MAX_NAME);
    char *name = arena_string(arena, stem);
    for (size_t at = name_fault(stem, 0); at < stem.size; at = name_fault(stem, at + 1))
        name[at] = '_';
    return name;
}

static void check_name(section_t *section, text_t name) {
    size_t fault = name_fault(name, 0);
    if (!name.size || name.size > JOB_MAX_NAME)
        problems_error(&section->problems, "name", PROBLEM_WHOLE, "a job's name is 1 to %d bytes long", JOB_MAX_NAME);
    else if (fault < name.size)
        problems_error(&section->problems, "name", fault,
                       "a job's name is made of letters, digits, '_', '-' and '.', and does not begin with '-' or '.'");
}

void job_keys_read(topology_t *topology) {
    document_t *document = &topology->document;
    section_t section = section_of(document, document->root, "", "the job");
    job_keys_t keys = {0};
    section_read(&section, &(option_set_t){job_options, &keys}, 1);
    if (keys.name)
        check_name(&section, text_of(keys.name));
    plan_t *plan = topology->plan;
    plan->name = keys.name ? keys.name : job_name_from_path(document->arena, document->name);
    plan->parallelism = (size_t)keys.parallelism;
    plan->chain = keys.chain;
    plan->drain_timeout = keys.drain_timeout;
    plan->spin = keys.spin;
    if (keys.cpus)
        cpu_list_read(plan, keys.cpus, &section.problems);
    cluster_keys_settle(topology);
}
