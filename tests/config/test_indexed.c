// Random sets of rules on random rows: all that can be seen of a job must be the same with its guards as without.
#include "config/findings.h"
#include "config/topology.h"
#include "operators/alerts/inquiry.h"
#include "runtime/memory.h"
#include "runtime/solo.h"
#include "runtime/text/render.h"
#include "tests/runtime/draw.h"

#include <inttypes.h>

SUITE(indexed_rules);

enum { SEEDS = 20, STEPS = 500, HOSTS = 5, VALUES = 6 };

#define PICK(seed_p, ...)                                                                                              \
    ((const char *[]){__VA_ARGS__})[draw(seed_p) % (sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]

// A # stands for a digit.
static void write_test(uint64_t *seed_p, buffer_t *out) {
    const char *test =
        PICK(seed_p, "a = 'v#'", "a = 'v#'", "'v#' = a", "n = #", "n = #L", "n = #", "a IN ('v#', 'v#')", "n IN (#, #)",
             "n IN (#, NULL)", "(a = 'v#' OR a = 'v#')", "(a = 'v#' OR n = #)", "s.k = 'v#'", "upper(a) = 'V#'",
             "host = 'h#'", "a = ''", "x > #", "x = #.0", "a <> 'v#'", "6 / (x - #) > 0", "a IS NULL");
    for (; *test; test++)
        buffer_append_char(out, *test == '#' ? (char)('0' + draw(seed_p) % VALUES) : *test);
}

static void write_condition(uint64_t *seed_p, buffer_t *out) {
    write_test(seed_p, out);
    while (draw(seed_p) % 3 == 0) {
        buffer_append_string(out, " AND ");
        write_test(seed_p, out);
    }
}

static void write_alert(uint64_t *seed_p, bool is_when, const char *from, buffer_t *out) {
    buffer_printf(out, is_when ? "from = '%s'\nwhen = \"" : "sql = \"SELECT * FROM %s WHERE ", from);
    write_condition(seed_p, out);
    buffer_printf(out, "\"\n%s\n", PICK(seed_p, "", "by = ['host']", "by = ['host']", "by = ['host', 'n']"));
    buffer_printf(out, "%s\n", PICK(seed_p, "", "", "for = '20s'", "cooldown = '1m'", "expire = '30s'"));
    buffer_printf(out, "%s\n", PICK(seed_p, "", "", "", "clear = 'x = 1'", "clear_for = '15s'"));
    buffer_printf(out, "%s\n", PICK(seed_p, "", "", "", "", "", "max_keys = 2", "max_firings = 2"));
}

// Rules read the source or a query of it. Sometimes their rows meet in an alert, which minds their order.
static void write_rules(uint64_t *seed_p, bool has_event_time, buffer_t *out) {
    buffer_printf(out, "[sources.events]\ntype = 'stdin'\n%s\n", has_event_time ? "event_time = 'ts'" : "");
    buffer_append_string(out, "schema = 'ts TIMESTAMP, host STRING, a STRING, n INT, x INT, s STRUCT<k: STRING>'\n"
                              "[queries.part]\nsql = 'SELECT * FROM events WHERE n IN (0, 1, 2, 3)'\n");
    buffer_t alerts = {0};
    for (uint64_t rule = 0, count = 10 + draw(seed_p) % 80; rule < count; rule++) {
        const char *from = PICK(seed_p, "events", "events", "part");
        uint64_t form = rule ? draw(seed_p) % 6 : 5;
        buffer_printf(out, "[%s.r%d]\n", form == 0 ? "queries" : "alerts", (int)rule);
        if (form == 0) {
            bool counts = has_event_time && draw(seed_p) % 2;
            buffer_printf(out, "sql = \"SELECT %s FROM %s WHERE ", counts ? "count(*)" : "host, x", from);
            write_condition(seed_p, out);
            buffer_printf(out, "%s\"\n", counts ? " GROUP BY window(ts, '1 minute')" : "");
        } else {
            write_alert(seed_p, form > 2, from, out);
            buffer_printf(&alerts, "'r%d', ", (int)rule);
        }
    }
    if (draw(seed_p) % 4 == 0)
        buffer_printf(out, "[alerts.all]\nfrom = [%s]\nfor = '5s'\nwhen = \"status = 'firing'\"\n",
                      buffer_string(&alerts));
    buffer_free(&alerts);
}

static void *open_stand_in(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)node, (void)err;
    return ctx;
}

static void close_stand_in(void *self) {
    (void)self;
}

static const operator_t stand_in = {.name = "stand_in", .open = open_stand_in, .close = close_stand_in};

typedef struct {
    plan_t *plan;
    store_t *store;
    solo_t *solo;
    context_t *source;
    arena_t arena;
    int64_t now;
    uint64_t epoch;
    bool is_indexed; // Then its turns also pass over the operators that nothing has called.
    buffer_t seen;
} run_t;

typedef struct {
    run_t *run;
    const char *name;
    const schema_t *schema;
} ear_t;

static void hear(void *object, const record_t *record) {
    const ear_t *ear = object;
    buffer_printf(&ear->run->seen, "%s at %" PRId64 " ", ear->name, record->time);
    render_json_row(ear->schema, record->values, &ear->run->seen);
    buffer_append_char(&ear->run->seen, '\n');
}

static void listen_to(run_t *self, const plan_node_t *node, bool rejects) {
    ear_t ear = {self, node->name, rejects ? &dead_letter_schema : node->schema};
    chain_outlet(self->solo->chain, node, rejects,
                 (receiver_t){arena_copy(&self->arena, &ear, sizeof ear), .record = hear});
}

static void open_run(run_t *self) {
    self->solo = solo_new(self->plan);
    self->solo->host.store = self->store;
    self->solo->host.virtual_time = &self->now;
    self->solo->host.is_quiet = true;
    for (size_t i = 1; i < self->plan->node_count; i++) {
        listen_to(self, self->plan->nodes[i], false);
        listen_to(self, self->plan->nodes[i], true);
    }
    tocsin_error_t err;
    REQUIRE(solo_open(self->solo, &err), "%s", err.message);
    self->source = chain_context(self->solo->chain, self->plan->nodes[0]);
    chain_dispatch(self->solo->chain, NULL);
}

static void ask_why(run_t *self, const plan_node_t *node, const char *host) {
    const alert_spec_t *spec = node->config;
    if (spec->by.count > 1 || strcmp(node->owner, "all") == 0)
        return;
    buffer_t key = {0};
    if (spec->by.count)
        key_append(&key, &type_string, value_text(text_of(host)));
    dossier_t found;
    alert_examine(chain_instance(self->solo->chain, node), buffer_text(&key), &self->arena, &found);
    buffer_printf(&self->seen, "why %s %s: %d %d %" PRId64 " %" PRId64 " %" PRId64 " ", node->name, host,
                  found.has_state, found.life.phase, found.life.newest, found.deadline, found.watermark);
    // A restart forgets the last row.
    if (found.row && !self->epoch)
        render_json_row(node->inputs->from->schema, found.row, &self->seen);
    buffer_append_char(&self->seen, '\n');
    buffer_free(&key);
}

static void end_turn(run_t *self, const char *asked_host) {
    chain_flush(self->solo->chain);
    chain_tend(self->solo->chain);
    if (self->is_indexed)
        chain_publish_gauges(self->solo->chain);
    static const vital_t vitals[] = {VITAL_IN, VITAL_OUT, VITAL_FIRING, VITAL_STATE_KEYS, VITAL_WATERMARK};
    for (size_t i = 0; i < self->plan->node_count; i++) {
        const plan_node_t *node = self->plan->nodes[i];
        buffer_append_string(&self->seen, node->name);
        for (size_t j = 0; j < COUNT_OF(vitals); j++)
            buffer_printf(&self->seen, " %" PRId64, board_read_node(self->solo->host.board, node, vitals[j]));
        buffer_append_char(&self->seen, '\n');
        if (asked_host && node->op == &alert_operator)
            ask_why(self, node, asked_host);
    }
    chain_dispatch(self->solo->chain, NULL);
}

static void restart(run_t *self) {
    tocsin_error_t err;
    REQUIRE(solo_checkpoint(self->solo, ++self->epoch, &err), "%s", err.message);
    solo_destroy(&self->solo);
    open_run(self);
}

static value_t draw_number(uint64_t *seed_p) {
    uint64_t number = draw(seed_p) % (VALUES + 2);
    return number > VALUES ? VALUE_NULL : value_integer((int64_t)number);
}

static value_t draw_word(uint64_t *seed_p) {
    const char *word = PICK(seed_p, "v0", "v1", "v2", "v3", "v4", "v5", "", "other", "other", NULL);
    return word ? value_text(text_of(word)) : VALUE_NULL;
}

static void push_row(run_t *self, uint64_t *seed_p, int64_t time, const char *host) {
    value_t inner = draw_word(seed_p), row[16] = {value_integer(time), value_text(text_of(host))};
    row[2] = draw_word(seed_p);
    row[3] = draw_number(seed_p);
    row[4] = draw_number(seed_p);
    row[5] = draw(seed_p) % 8 ? value_items(&inner, 1) : VALUE_NULL;
    for (size_t i = 6; i < COUNT_OF(row); i++)
        row[i] = VALUE_NULL;
    context_emit(self->source, &(record_t){row, time, self->now});
}

static void play(run_t *self, uint64_t seed, bool has_event_time) {
    open_run(self);
    for (size_t step = 0; step < STEPS; step++) {
        const char *host = arena_printf(&self->arena, "h%d", (int)(draw(&seed) % HOSTS));
        // Some pauses are long enough for a key to be forgotten.
        self->now += (int64_t)(draw(&seed) % 60 ? draw(&seed) % 5 : draw(&seed) % 700) * SECOND;
        int64_t lag = has_event_time && draw(&seed) % 3 == 0 ? (int64_t)(draw(&seed) % 40) * SECOND : 0;
        push_row(self, &seed, self->now - lag, host);
        context_advance(self->source, self->now - (has_event_time ? 10 * SECOND : 1));
        uint64_t event = draw(&seed) % 200;
        if (event < 8)
            end_turn(self, event < 3 ? host : NULL);
        else if (event == 8 && step > STEPS / 2)
            restart(self);
        else if (event == 9)
            context_notify(self->source, &(notice_t){NOTICE_OUTAGE, self->now - 20 * SECOND, self->now});
        else if (event < 14)
            context_notify(self->source, &(notice_t){.kind = event % 2 ? NOTICE_IDLE : NOTICE_ACTIVE});
    }
    context_notify(self->source, &(notice_t){.kind = NOTICE_END, .time = self->now});
    end_turn(self, "h0");
}

// What was seen, and how many guards the plan had.
static buffer_t run_rules(text_t rules, uint64_t seed, bool has_event_time, bool keeps_guards, size_t *guards_p) {
    topology_t *topology = topology_parse("rules", rules, NULL);
    run_t run = {.plan = topology->plan, .store = store_memory_new(), .now = HOUR, .is_indexed = keeps_guards};
    if (!run.plan)
        findings_write(&topology->document, &run.seen);
    REQUIRE(run.plan, "%s", buffer_string(&run.seen));
    run.plan->nodes[0]->op = &stand_in;
    for (size_t i = 1; i < run.plan->node_count; i++) {
        guards_t *guards = &run.plan->nodes[i]->inputs->guards;
        *guards_p += guards->count = keeps_guards ? guards->count : 0;
    }
    play(&run, seed, has_event_time);
    solo_destroy(&run.solo);
    store_destroy(&run.store);
    arena_free(&run.arena);
    topology_destroy(&topology);
    return run.seen;
}

static void compare(bool has_event_time) {
    size_t guards = 0;
    for (uint64_t trial = 0; trial < SEEDS; trial++) {
        uint64_t seed = trial << 32;
        buffer_t rules = {0};
        write_rules(&seed, has_event_time, &rules);
        buffer_t plain = run_rules(buffer_text(&rules), seed, has_event_time, false, &guards);
        buffer_t indexed = run_rules(buffer_text(&rules), seed, has_event_time, true, &guards);
        const char *expected = buffer_string(&plain), *got = buffer_string(&indexed);
        size_t at = 0, line = 0;
        for (; expected[at] && expected[at] == got[at]; at++)
            line = expected[at] == '\n' ? at + 1 : line;
        REQUIRE(expected[at] == got[at], "trial %d\n%s\nplain:\n%.500s\nindexed:\n%.500s", (int)trial,
                buffer_string(&rules), expected + line, got + line);
        REQUIRE(strstr(got, "\"resolved\""), "trial %d had no alert", (int)trial);
        buffer_free(&rules);
        buffer_free(&plain);
        buffer_free(&indexed);
    }
    cr_assert_gt(guards, SEEDS * 10);
}

// The subject of each guard of the rule's first step, with a ? if it wants NULL.
static void expect_guards(const char *rule, const char *expected) {
    buffer_t text = {0}, found = {0};
    buffer_printf(&text,
                  "[sources.e]\ntype = 'stdin'\nschema = 'a STRING, n INT, d DOUBLE, s STRUCT<k: STRING>'\n"
                  "[alerts.r]\n%s\n",
                  rule);
    topology_t *topology = topology_parse("rules", buffer_text(&text), NULL);
    REQUIRE(topology->plan, "%s", rule);
    guards_t guards = topology->plan->nodes[1]->inputs->guards;
    for (size_t i = 0; i < guards.count; i++) {
        expr_write(guards.items[i].subject, &found);
        buffer_append_string(&found, guards.items[i].wants_null ? "?;" : ";");
    }
    expect_written(&found, expected);
    topology_destroy(&topology);
    buffer_free(&text);
}

#define WHEN(condition) "from = 'e'\nwhen = \"" condition "\""
#define WHERE(condition) "sql = \"SELECT * FROM e WHERE " condition "\""

Test(indexed_rules, a_guard_is_a_test_for_constants_before_which_nothing_fails) {
    expect_guards(WHEN("d > 1 AND 'x' = a AND n IN (1, 2)"), "a;n;");
    expect_guards(WHERE("(a = 'x' OR a IN ('y', 'z')) AND s.k = 'x'"), "a;s.k;");
    expect_guards(WHEN("a = 'x' AND 1 / d > 1 AND n = 1"), "a?;");
    expect_guards(WHERE("a = 'x' AND 1 / d > 1 AND n = 1"), "a;");
    expect_guards(WHEN("n IN (1, NULL) AND d = 1 AND (a = 'x' OR n = 1) AND NOT a = 'x'"), "");
}

Test(indexed_rules, nothing_differs_in_event_time) {
    compare(true);
}

Test(indexed_rules, nothing_differs_in_arrival_time) {
    compare(false);
}
