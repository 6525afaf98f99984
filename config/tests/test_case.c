// Reads a test, and checks that its steps make sense in their order.
#include "config/tests/literal.h"
#include "config/tests/suite.h"
#include "runtime/text/suggest.h"

typedef struct {
    const char *name;
    strings_t ignore;
    const char *by_hand;
} test_keys_t;

static const option_t options[] = {
    {.name = "name", .offset = offsetof(test_keys_t, name), .required = true, .help = "It says what should happen."},
    {.name = "start", .offset = offsetof(test_keys_t, by_hand), .help = "The date and time on the clock at first."},
    {.name = "ignore",
     .type = OPTION_STRINGS,
     .offset = offsetof(test_keys_t, ignore),
     .help = "Alerts, or `_dead_letters`, that may send what they like."},
    {.name = "steps", .offset = offsetof(test_keys_t, by_hand), .required = true, .help = "It is a list of tables."},
    {0},
};

void suite_describe_test(keys_t *keys) {
    keys_add(keys, (key_group_t){"tests", "a test", .options = options});
}

// A test is made of the rows that it shows, and a caret needs its line.
static void publish(toml_t *value) {
    value->is_public = true;
    for (size_t i = 0; i < value->count; i++)
        publish(&value->items[i]);
}

static bool is_listed(const outlet_t *outlets, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(outlets[i].name, name) == 0)
            return true;
    return false;
}

static void watch(test_case_t *self, outlet_t outlet) {
    if (is_listed(self->watched, self->watched_count, outlet.name))
        return;
    self->watched = arena_grow(self->document->arena, self->watched, self->watched_count, sizeof outlet);
    self->watched[self->watched_count++] = outlet;
}

// Whether the test states the rows of a sink that reads this node, and so states them already.
static bool is_watched_at_sink(const test_case_t *self, const topology_t *topology, const node_t *node) {
    for (size_t i = 0; i < self->watched_count; i++) {
        const node_t *sink = nodes_find(topology, self->watched[i].name);
        for (size_t j = 0; sink && sink->kind == &sink_kind && j < sink->input_count; j++)
            if (sink->inputs[j] == node)
                return true;
    }
    return false;
}

// An alert or a dead letter that the test does not mention is a surprise.
static void watch_unmentioned(test_case_t *self, const suite_t *suite, section_t *section, strings_t ignore) {
    const topology_t *topology = suite->topology;
    outlet_t *ignored = ARENA_NEW(self->document->arena, outlet_t, ignore.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < ignore.count; i++) {
        const toml_t *value = section_find(section, "ignore");
        size_t at = value->count ? value->items[i].begin : value->begin;
        if (!outlet_find(&ignored[count], suite, self->document, ignore.items[i], at))
            continue;
        if (is_listed(self->watched, self->watched_count, ignored[count++].name))
            document_error(self->document, at, "'%s' is both ignored and expected", ignore.items[i]);
    }
    for (size_t i = 0; i <= topology->node_count; i++) {
        const node_t *node = i < topology->node_count ? topology->nodes[i] : NULL;
        if (node && (node->kind != &alert_kind || is_watched_at_sink(self, topology, node)))
            continue;
        outlet_t outlet;
        if (outlet_find(&outlet, suite, self->document, node ? node->name : "_dead_letters", self->at) &&
            !is_listed(ignored, count, outlet.name))
            watch(self, outlet);
    }
}

static bool is_disconnected_at(const test_case_t *self, const step_t *step) {
    bool is_disconnected = false;
    for (const step_t *earlier = self->steps; earlier < step; earlier++)
        if (earlier->feed == step->feed && (earlier->kind == STEP_DISCONNECT || earlier->kind == STEP_CONNECT))
            is_disconnected = earlier->kind == STEP_DISCONNECT;
    return is_disconnected;
}

// The job starts after the tables that the test opens with, and reads every table again when it restarts.
static const char *describe_table_misuse(const test_case_t *self, const step_t *step) {
    const step_t *first = step, *next = step, *end = self->steps + self->step_count;
    while (first > self->steps && first[-1].kind == STEP_TABLE)
        first--;
    while (next < end && next->kind == STEP_TABLE)
        next++;
    bool reloads = first > self->steps && step->feed->node->relation->watched_path;
    if (step->is_bad && !reloads)
        return "only a running job with reload = true can refuse a version and keep the old one";
    if (!reloads && first > self->steps && (next == end || next->kind != STEP_RESTART))
        return "a running job would not see this version: give the table reload = true, or restart next";
    return NULL;
}

static void check_order(test_case_t *self) {
    bool has_ended = false;
    for (const step_t *step = self->steps; step < self->steps + self->step_count; step++) {
        const char *misuse = step->kind == STEP_TABLE ? describe_table_misuse(self, step) : NULL;
        if (has_ended && step->kind != STEP_EXPECT)
            misuse = "the input has ended, so only 'expect' can follow";
        else if (step->kind == STEP_SEND && is_disconnected_at(self, step))
            misuse = "the source is disconnected; add a 'connect' step first";
        if (misuse)
            document_error(self->document, step->at, "%s", misuse);
        has_ended |= step->kind == STEP_END;
        if (step->kind == STEP_EXPECT)
            watch(self, step->outlet);
    }
    if (!self->watched_count)
        document_error(self->document, self->at,
                       "this test expects nothing; add { expect = \"NODE\", rows = [...] }, with rows = [] for none");
}

static void read_steps(test_case_t *self, suite_t *suite, toml_t *steps) {
    if (steps->kind != TOML_ARRAY) {
        document_error(self->document, steps->begin, "'steps' is a list, such as [{ wait = \"1m\" }]");
        return;
    }
    self->steps = ARENA_NEW(self->document->arena, step_t, steps->count + 1);
    bool ok = true;
    for (; self->step_count < steps->count; self->step_count++)
        ok &= step_read(&self->steps[self->step_count], suite, self->document, &steps->items[self->step_count]);
    if (ok)
        check_order(self);
}

// A stream of that kind to show in an example.
static const char *name_a_node(const topology_t *topology, const node_kind_t *kind, const char *fallback) {
    for (size_t i = 0; i < topology->node_count; i++)
        if (topology->nodes[i]->kind == kind)
            return topology->nodes[i]->name;
    return fallback;
}

static bool has_steps(section_t *section) {
    for (size_t i = 0; i < section->table->count; i++) {
        suggestion_t suggestion = {.typed = text_of(section->table->items[i].key)};
        suggestion_offer(&suggestion, "steps");
        if (suggestion.nearest)
            return true;
    }
    return section_find(section, "steps") != NULL;
}

// Whoever leaves out the steps has another tool's shape in mind, and is better served by an example than by an error
// for each key.
static void show_shape(const suite_t *suite, document_t *document, size_t at) {
    const topology_t *topology = suite->topology;
    const char *alert = name_a_node(topology, &alert_kind, NULL);
    document_error(document, at,
                   "a test has a 'name', and its input and expectations go in 'steps', in order: steps = [{ send = "
                   "\"%s\", rows = [{ column = 1 }] }, { wait = \"1m\" }, { expect = \"%s\", rows = [{ %s }] }]",
                   name_a_node(topology, &source_kind, "SOURCE"),
                   alert ? alert : name_a_node(topology, &sink_kind, "NODE"),
                   alert ? "status = \"firing\"" : "column = 1");
}

static void read_test(suite_t *suite, document_t *document, toml_t *table) {
    section_t section = section_of(document, table, "tests", "a test");
    if (!has_steps(&section)) {
        show_shape(suite, document, table->begin);
        return;
    }
    const toml_t *start = suite_claim(&section, "start");
    toml_t *steps = suite_claim(&section, "steps");
    test_keys_t keys = {0};
    section_read(&section, &(option_set_t){options, &keys}, 1);
    test_case_t test = {
        .document = document, .at = table->begin, .name = keys.name ? keys.name : "", .start = TIME_MIN};
    if (start && (literal_is_relative(start) || !literal_time(document, start, (moment_t){0}, &test.start)))
        document_error(document, start->begin, "'start' is a date and time, such as \"2026-03-01T10:00:00Z\"");
    if (steps)
        read_steps(&test, suite, steps);
    watch_unmentioned(&test, suite, &section, keys.ignore);
    for (size_t i = 0; keys.name && i < suite->test_count; i++)
        if (strcmp(suite->tests[i].name, keys.name) == 0)
            problems_error(&section.problems, "name", PROBLEM_WHOLE, "another test has this name");
    suite->tests = arena_grow(document->arena, suite->tests, suite->test_count, sizeof test);
    suite->tests[suite->test_count++] = test;
}

void suite_read_tests(suite_t *self, document_t *document, toml_t *tests) {
    publish(tests);
    bool is_list = tests->kind == TOML_ARRAY;
    for (size_t i = 0; i < tests->count; i++)
        is_list &= tests->items[i].kind == TOML_TABLE;
    if (!is_list)
        document_error(document, tests->key_at, "each test begins with [[tests]], in double brackets");
    for (size_t i = 0; is_list && i < tests->count; i++)
        read_test(self, document, &tests->items[i]);
}
