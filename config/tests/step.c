// Reads one step of a test.
#include "config/setting.h"
#include "config/tests/literal.h"
#include "config/tests/suite.h"
#include "runtime/memory.h"
#include "runtime/text/suggest.h"

typedef struct {
    const char *node, *file, *by_hand;
    int64_t duration, repeat, count;
    bool is_bad, ends;
} step_keys_t;

#define KEY(key, kind, field) .name = (key), .type = (kind), .offset = offsetof(step_keys_t, field)
#define NODE(key, text) {KEY(key, OPTION_STRING, node), .help = (text)}
#define BY_HAND(key, kind, text) {KEY(key, kind, by_hand), .help = (text)}
#define DURATION(key, text) {KEY(key, OPTION_DURATION, duration), .fallback = "0s", .max = "36500d", .help = (text)}
#define CONTENTS                                                                                                       \
    BY_HAND("rows", OPTION_STRING, "The rows, as tables of columns."),                                                 \
        BY_HAND("lines", OPTION_STRINGS, "Raw text in the node's own format."),                                        \
        {KEY("file", OPTION_PATH, file), .help = "A file in the node's own format."}

static const char *const step_actions[] = {"send",       "wait",    "expect", "table", "restart",
                                           "disconnect", "connect", "end",    NULL};

static const option_t *const step_options[] = {
    [STEP_SEND] =
        (const option_t[]){NODE("send", "The source that gets `rows`, `lines` or `file`."),
                           CONTENTS,
                           BY_HAND("at", OPTION_STRING, "The time to wait for first, such as \"+1m\" or \"now\"."),
                           {KEY("repeat", OPTION_INTEGER, repeat), .fallback = "1", .min = "1", .max = "1000000",
                            .help = "How many times to send them. In strings, {i} is the round."},
                           DURATION("every", "The time between rounds."),
                           {0}},
    [STEP_WAIT] = (const option_t[]){DURATION("wait", "Lets this much time pass."), {0}},
    [STEP_EXPECT] =
        (const option_t[]){
            NODE("expect", "The node whose rows since its last `expect` are stated."),
            BY_HAND("rows", OPTION_STRING, "All that it sent, in any order. Only the fields given are compared."),
            {KEY("count", OPTION_INTEGER, count), .min = "0", .help = "How many rows it sent."},
            {0}},
    [STEP_TABLE] = (const option_t[]){NODE("table", "The table that `rows`, `lines` or `file` replaces."),
                                      CONTENTS,
                                      {KEY("bad", OPTION_BOOL, is_bad),
                                       .help = "This version must be refused, and the old one kept."},
                                      {0}},
    [STEP_RESTART] =
        (const option_t[]){DURATION("restart", "Stops with a checkpoint, stays down this long, and starts."), {0}},
    [STEP_DISCONNECT] = (const option_t[]){NODE("disconnect", "The source that loses its peer."), {0}},
    [STEP_CONNECT] = (const option_t[]){NODE("connect", "The source that finds its peer again."), {0}},
    [STEP_END] =
        (const option_t[]){{KEY("end", OPTION_BOOL, ends), .help = "Ends every source, which flushes windows."}, {0}},
};

void suite_describe_steps(keys_t *keys) {
    for (size_t kind = 0; step_actions[kind]; kind++)
        keys_add(keys, (key_group_t){"steps", "a step", .options = step_options[kind], .type = step_actions[kind]});
}

toml_t *suite_claim(section_t *section, const char *key) {
    toml_t *value = section_find(section, key);
    if (value)
        value->is_read = true;
    return value;
}

// What other tools call an action.
static const char *action_meant_by(const char *word) {
    static const char *const synonyms[][2] = {
        {"input", "send"},    {"inputs", "send"},  {"source", "send"},   {"insert", "send"},   {"given", "send"},
        {"advance", "wait"},  {"sleep", "wait"},   {"after", "wait"},    {"output", "expect"}, {"outputs", "expect"},
        {"assert", "expect"}, {"alert", "expect"}, {"alerts", "expect"},
    };
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcmp(synonyms[i][0], word) == 0)
            return synonyms[i][1];
    return NULL;
}

// The rows are often put where the node's name goes.
static bool check_node_name(const step_t *self, section_t *section) {
    const toml_t *value = section_find(section, step_actions[self->kind]);
    bool takes_rows = self->kind == STEP_SEND || self->kind == STEP_EXPECT || self->kind == STEP_TABLE;
    if (!takes_rows || (value->kind != TOML_ARRAY && value->kind != TOML_TABLE))
        return true;
    return document_error(section->document, value->begin,
                          "'%s' names a node, and 'rows' has the rows: { %s = \"NAME\", rows = [{ column = value }] }",
                          value->key, value->key);
}

static bool find_action(step_t *self, section_t *section) {
    const toml_t *table = section->table;
    const char *first = NULL;
    for (size_t kind = 0; step_actions[kind]; kind++) {
        const toml_t *value = section_find(section, step_actions[kind]);
        if (value && first)
            return document_error(section->document, value->key_at, "'%s' and '%s' each need a step of their own",
                                  first, value->key);
        if (value) {
            first = value->key;
            self->kind = (step_kind_t)kind;
        }
    }
    for (size_t i = 0; !first && i < table->count; i++) {
        suggestion_t suggestion = {.typed = text_of(table->items[i].key)};
        for (size_t kind = 0; step_actions[kind]; kind++)
            suggestion_offer(&suggestion, step_actions[kind]);
        const char *meant = action_meant_by(table->items[i].key);
        if (meant || suggestion.nearest)
            return document_error(section->document, table->items[i].key_at, "unknown step '%s'; did you mean '%s'?",
                                  table->items[i].key, meant ? meant : suggestion.nearest);
    }
    return first || document_error(section->document, table->begin, "a step needs one of %s",
                                   setting_list_choices(section->document->arena, step_actions));
}

static const node_t *find_node(const suite_t *suite, document_t *document, const char *name, size_t at) {
    const node_t *node = nodes_find(suite->topology, name);
    if (node)
        return node;
    suggestion_t suggestion = {.typed = text_of(name)};
    for (size_t i = 0; i < suite->topology->node_count; i++)
        suggestion_offer(&suggestion, suite->topology->nodes[i]->name);
    for (const char *const *builtin = builtin_stream_names; *builtin; builtin++)
        if (strcasecmp(*builtin, name) != 0)
            suggestion_offer(&suggestion, *builtin);
    document_error(document, at, "there is no node named '%s'%s", name,
                   suggestion.nearest ? arena_printf(document->arena, "; did you mean '%s'?", suggestion.nearest) : "");
    return NULL;
}

static const plan_node_t *input_of_sink(const plan_t *plan, const char *name) {
    for (size_t i = 0; i < plan->node_count; i++)
        if (plan->nodes[i]->traits & OPERATOR_SINK && strcmp(plan->nodes[i]->owner, name) == 0)
            return plan->nodes[i]->inputs[0].from;
    return NULL;
}

bool outlet_find(outlet_t *self, const suite_t *suite, document_t *document, const char *name, size_t at) {
    const topology_t *topology = suite->topology;
    if (strcasecmp(name, "_dead_letters") == 0) {
        *self = (outlet_t){"_dead_letters", &dead_letter_schema, NULL};
        return true;
    }
    if (strcasecmp(name, "_health") == 0) {
        const relation_t *health = topology->builtins[1];
        if (health)
            *self = (outlet_t){"_health", health->schema, health->node};
        return health || document_error(document, at, "'_health' runs only where a node reads it");
    }
    const node_t *node = find_node(suite, document, name, at);
    if (!node)
        return false;
    const plan_node_t *planned = node->relation ? node->relation->node : input_of_sink(topology->plan, node->name);
    if (planned)
        *self = (outlet_t){node->name, planned->schema, planned};
    return planned || document_error(document, at, "'%s' is reference data, and sends no rows", node->name);
}

static bool find_feed(step_t *self, const suite_t *suite, document_t *document, const char *name, size_t at) {
    const node_kind_t *kind = self->kind == STEP_TABLE ? &table_kind : &source_kind;
    const node_t *node = find_node(suite, document, name, at);
    if (node && node->kind != kind)
        return document_error(document, at, "'%s' is %s, and '%s' takes %s", node->name, node->kind->title,
                              step_actions[self->kind], kind->title);
    for (size_t i = 0; i < suite->feed_count; i++)
        if (suite->feeds[i]->node == node)
            self->feed = suite->feeds[i];
    return self->feed != NULL;
}

static void check_rows(const step_t *self, document_t *document, const schema_t *schema, const char *name) {
    const toml_t *rows = self->rows;
    if (rows->kind != TOML_ARRAY) {
        document_error(document, rows->begin, "'rows' is a list of tables: [{ column = value }]");
        return;
    }
    for (const toml_t *row = rows->items; row < rows->items + rows->count; row++) {
        if (row->kind == TOML_TABLE)
            literal_check(document, row, schema, name, self->kind != STEP_EXPECT);
        else
            document_error(document, row->begin, "a row is a table, { column = value }; raw text goes in 'lines'");
    }
}

static void read_lines(step_t *self, document_t *document, const toml_t *lines) {
    buffer_t bytes = {0};
    bool is_list = lines->kind == TOML_ARRAY;
    for (size_t i = 0; i < (is_list ? lines->count : 1); i++) {
        const toml_t *line = is_list ? &lines->items[i] : lines;
        if (line->kind != TOML_STRING)
            document_error(document, line->begin, "a line is text in quotes; tables go in 'rows'");
        buffer_append_text(&bytes, line->string);
        if (!line->string.size || line->string.data[line->string.size - 1] != '\n')
            buffer_append_char(&bytes, '\n');
    }
    self->bytes.size = bytes.size;
    self->bytes.data = arena_take_string(document->arena, &bytes);
}

static void read_file(step_t *self, section_t *section, const char *path) {
    buffer_t bytes = {0};
    tocsin_error_t err;
    if (!document_slurp(path, &bytes, &err))
        problems_error(&section->problems, "file", PROBLEM_WHOLE, "cannot read %s: %s", path, err.message);
    const reading_t *reading = self->feed->real->reading;
    bool is_lines = reading && strcmp(reading->format->name, "msgpack") != 0;
    if (is_lines && bytes.size && bytes.data[bytes.size - 1] != '\n')
        buffer_append_char(&bytes, '\n');
    self->is_file = true;
    self->bytes.size = bytes.size;
    self->bytes.data = arena_take_string(section->document->arena, &bytes);
}

static void read_contents(step_t *self, section_t *section, const char *file) {
    document_t *document = section->document;
    const toml_t *lines = section_find(section, "lines");
    if (!!self->rows + !!lines + !!file != 1)
        document_error(document, self->at, "'%s' needs one of 'rows', 'lines' and 'file'", step_actions[self->kind]);
    else if (self->rows)
        check_rows(self, document, self->feed->rows->schema, self->feed->node->name);
    else if (!self->feed->real->reading)
        document_error(document, self->at, "'%s' has no format; give it 'rows'", self->feed->node->name);
    else if (self->feed->real->reading->format->is_columnar)
        document_error(document, self->at, "'%s' reads %s, which has no lines; give it 'rows'", self->feed->node->name,
                       self->feed->real->reading->format->name);
    else if (lines)
        read_lines(self, document, lines);
    else
        read_file(self, section, file);
    if (self->time)
        literal_check_time(document, self->time);
    if (section_find(section, "every") && !section_find(section, "repeat"))
        problems_error(&section->problems, "every", PROBLEM_WHOLE, "'every' needs 'repeat', the number of rounds");
}

static void read_expectation(step_t *self, const suite_t *suite, document_t *document) {
    if (self->rows)
        check_rows(self, document, self->outlet.schema, self->outlet.name);
    if (!self->rows && self->count == OPTION_UNSET)
        document_error(document, self->at, "'expect' needs 'rows' or 'count'; rows = [] says that there are none");
    else if (self->rows && self->count != OPTION_UNSET && (self->rows->count != 1 || !self->count))
        document_error(document, self->rows->begin, "with 'count', 'rows' holds one row, which one or more must match");
    // A source decodes only the columns that something reads.
    if (self->outlet.node && self->outlet.node->traits & OPERATOR_SOURCE)
        stand_in_discard(suite->topology->plan, self->outlet.name, self->outlet.node);
}

static void read_action(step_t *self, const suite_t *suite, section_t *section, const step_keys_t *keys) {
    document_t *document = section->document;
    size_t at = section_find(section, step_actions[self->kind])->begin;
    if (self->kind == STEP_EXPECT) {
        if (outlet_find(&self->outlet, suite, document, keys->node, at))
            read_expectation(self, suite, document);
    } else if (keys->node) {
        if (find_feed(self, suite, document, keys->node, at) && (self->kind == STEP_SEND || self->kind == STEP_TABLE))
            read_contents(self, section, keys->file);
    } else if (self->kind == STEP_END && !keys->ends) {
        document_error(document, at, "write end = true, or leave the step out");
    } else if (self->kind == STEP_RESTART &&
               !section_find(&(section_t){.table = suite->topology->document.root}, "checkpoint")) {
        document_error(document, self->at, "the topology has no [checkpoint], so a restart would forget everything");
    }
}

bool step_read(step_t *self, suite_t *suite, document_t *document, toml_t *table) {
    size_t errors = document->error_count;
    self->at = table->begin;
    if (table->kind != TOML_TABLE)
        return document_error(document, self->at, "a step is a table, such as { wait = \"1m\" }");
    section_t section = section_of(document, table, "tests", "a step");
    if (!find_action(self, &section) || !check_node_name(self, &section))
        return false;
    const option_t *options = step_options[self->kind];
    section.title = arena_printf(document->arena, "the step '%s'", step_actions[self->kind]);
    for (const option_t *option = options; option->name; option++)
        if (option->offset == offsetof(step_keys_t, by_hand))
            suite_claim(&section, option->name);
    step_keys_t keys = {0};
    section_read(&section, &(option_set_t){options, &keys}, 1);
    if (document->error_count > errors)
        return false;
    self->rows = section_find(&section, "rows");
    self->time = section_find(&section, "at");
    self->duration = keys.duration;
    self->repeat = keys.repeat;
    self->count = keys.count;
    self->is_bad = keys.is_bad;
    read_action(self, suite, &section, &keys);
    return document->error_count == errors;
}
