// The keys of a file sink, and its place in a plan.
#include "operators/formats/msgpack/msgpack.h"
#include "operators/lake/delta/table.h"
#include "operators/lake/sink/sink.h"
#include "operators/registry.h"
#include "operators/sinks/exactly_once.h"
#include "operators/sinks/file.h"
#include "operators/sinks/outbox.h"

#include <sys/stat.h>

typedef struct {
    const char *path;
    const char *format;
    int delivery;
    lake_keys_t lake;
} file_sink_keys_t;

static const format_t *choose_format(const file_sink_keys_t *keys, problems_t *problems) {
    const format_t *format = keys->format ? format_find(keys->format) : format_for_path(keys->path);
    if (format && format->encode)
        return format;
    if (!keys->format)
        return format_find("json");
    buffer_t names = {0};
    for (const format_t *const *known = formats; *known; known++)
        if ((*known)->encode)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", (*known)->name);
    problems_error(problems, "format", PROBLEM_WHOLE, "a file sink cannot write '%s'; choose from %s, parquet, delta",
                   keys->format, buffer_string(&names));
    buffer_free(&names);
    return NULL;
}

static bool is_standard_output(const char *path) {
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/fd/1") == 0 || strcmp(path, "/proc/self/fd/1") == 0;
}

static bool is_regular(const char *path) {
    struct stat status;
    return !is_standard_output(path) && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

static bool check_regular(const char *path, problems_t *problems) {
    return is_regular(path) ||
           problems_error(problems, "path", PROBLEM_WHOLE,
                          "exactly-once needs a regular file, from which rows can be taken back after a crash");
}

static bool check_shared(const destination_t *to, problems_t *problems) {
    if (to->is_exactly_once)
        return problems_error(problems, "delivery", PROBLEM_WHOLE,
                              "in a cluster a file cannot be exactly-once, as a partition's next owner cannot take "
                              "rows back from it; use a kafka sink, or \"at-least-once\"");
    if (to->format == &msgpack_format)
        return problems_error(problems, "format", PROBLEM_WHOLE,
                              "in a cluster a file cannot be msgpack, as a row that one member's crash cut short "
                              "would hide all that others add; use json or csv");
    return !to->format || !to->format->encode_header || is_regular(to->path) ||
           problems_error(problems, "path", PROBLEM_WHOLE,
                          "in a cluster csv needs a regular file, or each partition would send a header; use json");
}

// "parquet", "delta", or NULL for a format that is appended to one file.
static const char *find_lake_format(const file_sink_keys_t *keys) {
    if (keys->format)
        return strcmp(keys->format, "parquet") == 0 || strcmp(keys->format, "delta") == 0 ? keys->format : NULL;
    if (delta_is_table(keys->path))
        return "delta";
    const char *extension = strrchr(keys->path, '.');
    return extension && text_is(text_of(extension), ".parquet") ? "parquet" : NULL;
}

static plan_node_t *plan_file(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    const file_sink_keys_t *keys = request->config;
    const char *lake = find_lake_format(keys);
    if (lake) {
        bool is_possible =
            plan->cluster || keys->delivery != DELIVERY_EXACTLY_ONCE || exactly_once_check(plan, request, problems);
        return is_possible
                   ? lake_sink_plan(plan, request, keys->path, strcmp(lake, "delta") == 0, &keys->lake, problems)
                   : NULL;
    }
    if (!lake_keys_refuse(&keys->lake, problems))
        return NULL;
    destination_t *to = ARENA_NEW(plan->arena, destination_t, 1);
    *to = (destination_t){keys->path, choose_format(keys, problems), keys->delivery == DELIVERY_EXACTLY_ONCE};
    bool ok = plan->cluster ? check_shared(to, problems)
                            : !to->is_exactly_once ||
                                  (exactly_once_check(plan, request, problems) && check_regular(to->path, problems));
    plan_node_t *node =
        ok && to->format ? outbox_plan(plan, request, &appender_operator, to, DELIVERY_AT_LEAST_ONCE, problems) : NULL;
    if (node) {
        node->traits |= is_standard_output(to->path) ? OPERATOR_UNHURRIED : 0;
        node->signature = "end of file";
        node->detail = arena_printf(plan->arena, "file %s as %s%s", to->path, to->format->name,
                                    to->is_exactly_once ? ", exactly once" : "");
    }
    return node;
}

static const option_t options[] = {
    {.name = "path",
     .type = OPTION_PATH,
     .offset = offsetof(file_sink_keys_t, path),
     .required = true,
     .help = "The file to append to, or the folder for parquet and delta. It and its folders are created."},
    {.name = "format",
     .type = OPTION_STRING,
     .offset = offsetof(file_sink_keys_t, format),
     .help = "json, csv, msgpack, parquet or delta. By default the path's extension or Delta log says, else json."},
    OUTBOX_DELIVERY_OPTION(file_sink_keys_t),
    {.name = "partition_by",
     .type = OPTION_STRINGS,
     .offset = offsetof(file_sink_keys_t, lake.partition_by),
     .help = "For parquet and delta: the columns whose values name folders, as in `day=2026-03-01/`."},
    {.name = "roll_size",
     .type = OPTION_SIZE,
     .offset = offsetof(file_sink_keys_t, lake.roll_size),
     .min = "1KiB",
     .help = "For parquet and delta: files are written once the rows take this much, uncompressed. By default 64MiB."},
    {.name = "roll_after",
     .type = OPTION_DURATION,
     .offset = offsetof(file_sink_keys_t, lake.roll_after),
     .min = "1ms",
     .help = "For parquet and delta: or once the first of them is this old. By default 1m."},
    {.name = "max_pending",
     .type = OPTION_SIZE,
     .offset = offsetof(file_sink_keys_t, lake.max_pending),
     .min = "2KiB",
     .help = "For parquet and delta: how much may wait on disk before the job is held back. By default 1GiB."},
    {0},
};

const sink_type_t file_sink = {
    .name = "file",
    .help = "Appends rows to a file, or writes a folder of Parquet files or a Delta table.",
    .options = options,
    .config_size = sizeof(file_sink_keys_t),
    .plan = plan_file,
};
