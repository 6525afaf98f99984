#include "config/tests/replay.h"

#include "config/tests/stand_in.h"
#include "operators/lake/source/lake.h"
#include "operators/registry.h"
#include "operators/sources/file.h"

const char *replay_find(const replay_t *self, const char *source) {
    for (size_t i = 0; i < self->files.count; i++)
        if (strcasecmp(self->files.names[i], source) == 0)
            return self->files.values[i];
    return NULL;
}

static void *open_empty(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)config, (void)restored, (void)err;
    return source;
}

static void close_empty(void *source) {
    (void)source;
}

static bool poll_empty(void *source) {
    source_end(source);
    return false;
}

static const connector_t empty_connector = {.open = open_empty, .close = close_empty, .poll = poll_empty};
static const source_type_t empty_source = {.name = "empty", .connector = &empty_connector};

// History is often exported as JSON or CSV. So the file's extension decides, unless the source has a format of lines
// that may be kept under any name.
static const reading_t *choose_reading(node_t *node, const source_config_t *real, format_keys_t keys,
                                       const char *path) {
    const format_t *own = real->reading ? real->reading->format : NULL;
    const format_t *format = lake_format_at(path);
    if (format)
        keys = (format_keys_t){0};
    else
        format = format_for_path(path);
    if (own && (!format || format == own || !(format->infer || format->is_columnar || own->is_columnar)))
        return real->reading;
    keys.delimiter = keys.pattern = NULL;
    keys.decimal = 0;
    return reading_new(node->plan->arena, format ? format : format_find("json"), &keys,
                       own ? real->reading->schema : real->facts.schema, &node->section.problems);
}

static bool define_source(const replay_t *self, node_t *node) {
    arena_t *arena = node->plan->arena;
    source_settings_t settings;
    const source_spec_t *real = stand_in_read_source(node, &settings);
    if (!real)
        return false;
    const char *path = replay_find(self, node->name);
    source_config_t config = *real->config;
    config.type = path ? &file_source : &empty_source;
    config.facts.is_live = false;
    config.facts.replays = true;
    config.facts.detail = path ? arena_printf(arena, "file %s", path) : "nothing";
    if (path) {
        config.connector_config = arena_copy(arena, &(file_source_keys_t){.path = path}, sizeof(file_source_keys_t));
        config.reading = choose_reading(node, real->config, settings.format_keys, path);
        if (!config.reading)
            return false;
        lake_adopt(&config);
    }
    stand_in_plan_source(node, real, &config);
    return true;
}

static bool define(const topology_hooks_t *hooks, node_t *node) {
    if (node->kind == &source_kind)
        return define_source((const replay_t *)hooks, node);
    if (node->kind == &sink_kind)
        return stand_in_define_sink(node);
    if (!node->kind->define(node))
        return false;
    if (node->kind == &table_kind) {
        relation_t *unwatched = arena_copy(node->plan->arena, node->relation, sizeof *unwatched);
        unwatched->watched_path = NULL;
        unwatched->mirror = NULL;
        node->relation = unwatched;
    }
    return true;
}

static bool feeds_sink(const topology_t *topology, const node_t *node) {
    for (size_t i = 0; i < topology->node_count; i++)
        for (size_t j = 0; topology->nodes[i]->kind == &sink_kind && j < topology->nodes[i]->input_count; j++)
            if (topology->nodes[i]->inputs[j] == node)
                return true;
    return false;
}

// Each alert once, however many sinks read it; with no alerts, what the sinks read.
static void add_printers(const topology_hooks_t *hooks, topology_t *topology) {
    (void)hooks;
    const sink_type_t *type = sink_type_find("stdout");
    const void *config = arena_zalloc(&topology->arena, 1, type->config_size + 1);
    bool has_alerts = false;
    for (size_t i = 0; i < topology->node_count; i++)
        has_alerts |= topology->nodes[i]->kind == &alert_kind;
    for (size_t i = 0; i < topology->node_count; i++) {
        node_t *node = topology->nodes[i];
        if (has_alerts ? node->kind != &alert_kind : !feeds_sink(topology, node))
            continue;
        sink_request_t request = {.name = arena_printf(&topology->arena, "_replay_%s", node->name),
                                  .input = node->relation->node,
                                  .config = config,
                                  .takes_alerts = node->relation->is_alerts};
        type->plan(topology->plan, arena_copy(&topology->arena, &request, sizeof request), &node->section.problems);
    }
}

replay_t replay_of(pairs_t files) {
    return (replay_t){{.prepare = stand_in_isolate, .define = define, .amend = add_printers}, files};
}
