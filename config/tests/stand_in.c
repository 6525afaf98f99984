#include "config/tests/stand_in.h"

#include "config/expand.h"
#include "config/kinds/sink.h"
#include "operators/registry.h"
#include "runtime/memory.h"

void stand_in_isolate(const topology_hooks_t *hooks, topology_t *topology) {
    (void)hooks;
    static const char *const sections[] = {"checkpoint", "state", "metrics", "cluster"};
    const toml_t *root = topology->document.root;
    for (size_t i = 0; i < root->count; i++)
        for (size_t j = 0; j < COUNT_OF(sections); j++)
            root->items[i].is_read |= strcmp(root->items[i].key, sections[j]) == 0;
}

// The rest of the string stays, as a path's extension names its format.
static text_t blank_references(arena_t *arena, const char *string) {
    buffer_t out = {0};
    for (const char *begin; (begin = strstr(string, "${")) && strchr(begin, '}'); string = strchr(begin, '}') + 1)
        buffer_printf(&out, "%.*sunset", (int)(begin - string), string);
    buffer_append_string(&out, string);
    return text_of(arena_take_string(arena, &out));
}

// Whether anything had to be made up.
static bool make_up_unset(document_t *document, toml_t *value, bool is_secret) {
    bool has_changed = false;
    for (size_t i = 0; i < value->count; i++)
        has_changed |= make_up_unset(document, &value->items[i], is_secret);
    if (value->kind != TOML_STRING || !strstr(value->string.data, "${"))
        return has_changed;
    size_t at = 0;
    tocsin_error_t err;
    if (!is_secret && expand_string(document, value->string.data, &at, &err))
        return false;
    value->string = blank_references(document->arena, value->string.data);
    value->is_expanded = true;
    return true;
}

// Keys that are not text, such as `follow`, decide how the source behaves, and so are needed.
static bool make_up_connection(node_t *node) {
    const toml_t *name = section_find(&node->section, "type");
    const source_type_t *type = name && name->kind == TOML_STRING ? source_type_find(name->string.data) : NULL;
    bool has_changed = false;
    for (const option_t *option = type ? type->options : NULL; option && option->name; option++) {
        toml_t *value = section_find(&node->section, option->name);
        bool is_text = option->type == OPTION_STRING || option->type == OPTION_PATH || option->type == OPTION_STRINGS ||
                       option->type == OPTION_PAIRS;
        if (value && is_text)
            has_changed |= make_up_unset(node->section.document, value, option->secret);
    }
    return has_changed;
}

void stand_in_unplug_table(node_t *node) {
    static const char *const keys[] = {"brokers", "topic", "properties"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        toml_t *value = section_find(&node->section, keys[i]);
        if (value && value->kind == TOML_TABLE)
            value->count = 0;
        else if (value && make_up_unset(node->section.document, value, false))
            *value =
                (toml_t){TOML_STRING, value->key, value->key_at, value->begin, value->end, .string = TEXT("unset")};
    }
}

static void ignore_problem(problems_t *self, bool is_error, const char *key, size_t offset, const char *message) {
    (void)self, (void)is_error, (void)key, (void)offset, (void)message;
}

// The connector's facts are wanted, and not its opinion of an address that was made up.
static bool define_leniently(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    (void)problems;
    const source_settings_t *settings = config;
    if (!settings->type->connector->define(settings->config, arena, facts, &(problems_t){ignore_problem}))
        facts->is_live |= !facts->path;
    facts->detail = settings->type->name;
    return true;
}

const source_spec_t *stand_in_read_source(node_t *node, source_settings_t *settings) {
    static const connector_t lenient = {.define = define_leniently};
    arena_t *arena = node->plan->arena;
    bool is_made_up = make_up_connection(node);
    if (!source_node_read(node, settings))
        return NULL;
    const source_type_t *type = settings->type;
    const void *config = settings->config;
    if (is_made_up) {
        source_type_t wrapped = {.name = type->name, .config_size = sizeof *settings, .connector = &lenient};
        type = arena_copy(arena, &wrapped, sizeof wrapped);
        config = settings;
    }
    return source_define(arena, type, config, &settings->keys, &settings->format_keys, &node->section.problems);
}

source_spec_t *stand_in_plan_source(node_t *node, const source_spec_t *real, const source_config_t *config) {
    source_spec_t *spec = arena_copy(node->plan->arena, real, sizeof *real);
    spec->config = arena_copy(node->plan->arena, config, sizeof *config);
    spec->is_live = config->facts.is_live;
    spec->replays = config->facts.replays;
    // Queries are planned as they would be for the real source.
    source_node_adopt(node, real, source_plan(node->plan, node->name, spec));
    return spec;
}

static void *open_discard(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)node, (void)err;
    return ctx;
}

static void close_discard(void *ctx) {
    (void)ctx;
}

static void discard(void *ctx, size_t port, const record_t *record) {
    (void)ctx, (void)port, (void)record;
}

void stand_in_discard(plan_t *plan, const char *owner, const plan_node_t *input) {
    static const operator_t op = {
        .name = "discard", .traits = OPERATOR_SINK, .open = open_discard, .close = close_discard, .record = discard};
    plan_connect(plan, plan_add(plan, owner, &op, NULL, NULL), input);
}

bool stand_in_define_sink(node_t *node) {
    const relation_t *input = sink_node_read_input(node);
    if (input)
        stand_in_discard(node->plan, node->name, input->node);
    return input != NULL;
}
