#include "config/kinds/query.h"
#include "config/topology.h"
#include "operators/processors/library.h"
#include "operators/relational/order.h"
#include "operators/sources/define.h"
#include "runtime/extensions.h"
#include "runtime/memory.h"
#include "runtime/text/suggest.h"

typedef struct {
    const char *library, *symbol, *registered, *schema, *event_time;
    strings_t from, by;
    bool ordered;
    int on_error;
    query_keys_t limit;
    processor_spec_t spec;
} processor_keys_t;

#define AT(field) offsetof(processor_keys_t, field)

static const char *const on_error_choices[] = {"dead_letter", "fail", NULL};

static const option_t options[] = {
    {.name = "library",
     .type = OPTION_PATH,
     .offset = AT(library),
     .help = "A shared object. Whatever loads the topology runs its code, `check` and `test` too."},
    {.name = "symbol",
     .type = OPTION_STRING,
     .offset = AT(symbol),
     .fallback = "tocsin_processor",
     .help = "Which of the library's processors to run."},
    {.name = "registered",
     .type = OPTION_STRING,
     .offset = AT(registered),
     .help = "Instead of `library`: a processor that the embedding program has registered."},
    {.name = "from",
     .type = OPTION_STRINGS,
     .offset = AT(from),
     .required = true,
     .help = "The node whose rows it gets."},
    {.name = "by", .type = OPTION_STRINGS, .offset = AT(by), .help = "The columns that identify one key."},
    {.name = "schema",
     .type = OPTION_STRING,
     .offset = AT(schema),
     .required = true,
     .help = "The columns of the rows that it emits, as Spark DDL."},
    {.name = "event_time",
     .type = OPTION_STRING,
     .offset = AT(event_time),
     .help = "The TIMESTAMP column of `schema` that carries time. Without it, the hidden column `_time` does."},
    {.name = "options",
     .type = OPTION_PAIRS,
     .offset = AT(spec.options),
     .secret = true,
     .help = "Settings for its code, which gets them as text."},
    {.name = "ordered",
     .type = OPTION_BOOL,
     .offset = AT(ordered),
     .fallback = "false",
     .help = "Hold rows until the watermark passes them, and give them in event-time order."},
    {.name = "ttl",
     .type = OPTION_DURATION,
     .offset = AT(spec.ttl),
     .fallback = "never",
     .min = "1us",
     .allows_never = true,
     .help = "Forget a key's state and timers after this long with no row."},
    {.name = "max_keys",
     .type = OPTION_INTEGER,
     .offset = AT(limit.max_keys),
     .min = "1",
     .help = "Beyond this many keys, evict the one longest without a row, timers and all, and count it."},
    {.name = "max_state",
     .type = OPTION_SIZE,
     .offset = AT(spec.max_state),
     .fallback = "16MiB",
     .min = "1",
     .max = "1GiB",
     .help = "The most that one key's value and map may hold."},
    {.name = "max_timers",
     .type = OPTION_INTEGER,
     .offset = AT(spec.max_timers),
     .fallback = "10000",
     .min = "1",
     .max = "1000000",
     .help = "The most timers that one key may have."},
    {.name = "on_error",
     .type = OPTION_CHOICE,
     .offset = AT(on_error),
     .choices = on_error_choices,
     .fallback = "dead_letter",
     .help = "Whether a callback that fails is undone and becomes a dead letter, or fails the job."},
    {0},
};

static void describe(keys_t *keys) {
    keys_add(keys, (key_group_t){"processors", "a processor", "## `[processors.NAME]`",
                                 "Your own C, on keyed state with timers.", .options = options});
}

#define REFUSE(node, key, ...) problems_error(&(node)->section.problems, key, PROBLEM_WHOLE, __VA_ARGS__)

// A table of pairs takes no fraction, and a processor's thresholds often are one.
static void spell_fractions(const document_t *document, toml_t *value) {
    for (size_t i = 0; value && value->kind == TOML_TABLE && i < value->count; i++)
        spell_fractions(document, &value->items[i]);
    if (!value || value->kind != TOML_FLOAT)
        return;
    buffer_t digits = {0};
    for (size_t at = value->begin; at < value->end; at++)
        if (document->text.data[at] != '_')
            buffer_append_char(&digits, document->text.data[at]);
    value->kind = TOML_STRING;
    value->string = text_of(arena_take_string(document->arena, &digits));
}

static bool find_registered(node_t *node, processor_keys_t *keys) {
    if (keys->library || section_find(&node->section, "symbol"))
        return REFUSE(node, "registered", "'registered' and '%s' both name its code; keep one",
                      keys->library ? "library" : "symbol");
    const registered_processor_t *found =
        extensions_find(node->plan->extensions, EXTENSION_PROCESSOR, text_of(keys->registered));
    if (!found)
        return REFUSE(node, "registered",
                      "this program has registered no processor '%s'; one that embeds libtocsin can, and any other "
                      "needs 'library'",
                      keys->registered);
    keys->spec.code = &found->code;
    keys->spec.data = found->data;
    keys->spec.origin = keys->registered;
    return true;
}

static bool load_library(node_t *node, processor_keys_t *keys) {
    if (!keys->library)
        return REFUSE(node, NULL, "a processor needs 'library', the shared object with its code");
    tocsin_error_t err;
    const library_t *library = library_load(keys->library, node->plan->arena, &err);
    if (!library)
        return REFUSE(node, "library", "%s", err.message);
    bool names_symbol = section_find(&node->section, "symbol") != NULL;
    if (!(keys->spec.code = library_find(library, keys->symbol, &err)))
        return REFUSE(node, names_symbol ? "symbol" : "library", "%s", err.message);
    keys->spec.origin = arena_printf(node->plan->arena, "%s%s%s", basename(keys->library), names_symbol ? " " : "",
                                     names_symbol ? keys->symbol : "");
    return true;
}

static bool check_options(node_t *node, const processor_spec_t *spec) {
    arena_t *arena = node->plan->arena;
    for (size_t i = 0; i < spec->options.count; i++) {
        const char *name = spec->options.names[i], *list = NULL;
        suggestion_t suggestion = {.typed = text_of(name)};
        const char *const *known = spec->code->options;
        for (; known && *known && strcmp(*known, name) != 0; known++) {
            suggestion_offer(&suggestion, *known);
            list = list ? arena_printf(arena, "%s, %s", list, *known) : *known;
        }
        if (known && *known)
            continue;
        if (suggestion.nearest)
            return REFUSE(node, "options", "unknown option '%s'; did you mean '%s'?", name, suggestion.nearest);
        return REFUSE(node, "options", "unknown option '%s'; its code declares %s", name, list ? list : "none");
    }
    return true;
}

static bool read_code(node_t *node, processor_keys_t *keys) {
    tocsin_error_t err;
    return (keys->registered ? find_registered(node, keys) : load_library(node, keys)) &&
           (processor_read_types(&keys->spec, node->plan->arena, &err) ||
            REFUSE(node, keys->registered ? "registered" : "library", "%s", err.message)) &&
           check_options(node, &keys->spec);
}

static bool read_output(node_t *node, processor_keys_t *keys) {
    arena_t *arena = node->plan->arena;
    processor_spec_t *spec = &keys->spec;
    const schema_t *schema = spec->output = source_parse_schema(arena, keys->schema, &node->section.problems);
    if (!schema)
        return false;
    if (keys->event_time) {
        spec->time_column = node_find_column(node, "event_time", keys->event_time, schema, "the schema");
        return spec->time_column >= 0 && (schema->fields[spec->time_column].type->kind == TYPE_TIMESTAMP ||
                                          REFUSE(node, "event_time", "'%s' is not a TIMESTAMP", keys->event_time));
    }
    if (type_find_field(schema, TEXT("_time")) >= 0)
        return REFUSE(node, "schema", "'_time' is kept for the event time; rename it, or set event_time = \"_time\"");
    field_t *fields = ARENA_NEW(arena, field_t, schema->field_count + 1);
    memcpy(fields, schema->fields, schema->field_count * sizeof *fields);
    fields[spec->time_column = (int)schema->field_count] = (field_t){"_time", &type_timestamp, true};
    spec->output = type_struct(arena, fields, schema->field_count + 1);
    return true;
}

static const relation_t *plan(node_t *node, const processor_keys_t *keys, const relation_t *input) {
    const processor_spec_t *spec = &keys->spec;
    plan_node_t *reorder = keys->ordered ? reorder_plan(node->plan, node->name, input->node, -1) : NULL;
    const plan_node_t *processor = processor_plan(node->plan, node->name, reorder ? reorder : input->node, spec);
    if (reorder)
        reorder->inputs->reads = processor->inputs->reads;
    bool *is_event_time = ARENA_NEW(node->plan->arena, bool, spec->output->field_count);
    is_event_time[spec->time_column] = true;
    const relation_t relation = {.schema = spec->output,
                                 .node = processor,
                                 .mode = OUTPUT_APPEND,
                                 .is_event_time = is_event_time,
                                 .time_is_arrival = input->time_is_arrival,
                                 .is_live = input->is_live,
                                 .replays = input->replays};
    return arena_copy(node->plan->arena, &relation, sizeof relation);
}

static bool define(node_t *node) {
    processor_keys_t *keys = ARENA_NEW(node->plan->arena, processor_keys_t, 1);
    processor_spec_t *spec = &keys->spec;
    toml_t *settings = section_find(&node->section, "options");
    if (settings && settings->kind == TOML_TABLE)
        spell_fractions(node->section.document, settings);
    if (!section_read(&node->section, &(option_set_t){options, keys}, 1))
        return false;
    bool ok = read_code(node, keys);
    ok &= read_output(node, keys);
    const relation_t *input = node_read_from(node, keys->from);
    if (!input || !node_read_by(node, keys->by, input->schema, &spec->by) || !ok)
        return false;
    spec->input = input->schema;
    spec->time_is_arrival = input->time_is_arrival;
    spec->fails_job = keys->on_error == ON_ERROR_FAIL;
    tocsin_error_t err;
    if (!processor_try(spec, &err))
        return REFUSE(node, NULL, "%s", err.message);
    if (input->is_live && spec->by.count && (spec->value || spec->map_key) && !section_find(&node->section, "ttl") &&
        keys->limit.max_keys == OPTION_UNSET)
        problems_warning(&node->section.problems, "by", PROBLEM_WHOLE,
                         "a key is kept until its code forgets it, so its state has no bound; set `ttl`, if only to "
                         "\"never\"");
    node->relation = plan(node, keys, input);
    query_limit_keys(node, &keys->limit);
    return true;
}

const node_kind_t processor_kind = {"processors", "processor", "a processor", describe, define};
