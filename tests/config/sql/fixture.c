#include "tests/config/sql/fixture.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define DEFAULT_KEYS {.ttl = TIME_NEVER, .dedup_within = TIME_NEVER}

sql_fixture_t sql_fixture = {.query = DEFAULT_KEYS};

static const char *const names[] = {"e", "f", "updates", "untimed", "hosts", "holes", "earlier"};
static relation_t relations[COUNT_OF(names)];
static arena_t texts;
static size_t first_own;

static void release(void) {
    if (sql_fixture.h)
        harness_destroy(&sql_fixture.h);
}

__attribute__((destructor)) static void release_all(void) {
    release();
    arena_free(&texts);
}

static const char *keep(buffer_t *text) {
    const char *kept = arena_string(&texts, buffer_text(text));
    buffer_free(text);
    return kept;
}

const char *fixture_printf(const char *format, ...) {
    buffer_t text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return keep(&text);
}

const char *fixture_nest(const char *open, const char *middle, const char *close, size_t count) {
    buffer_t text = {0};
    for (size_t i = 0; i <= 2 * count; i++)
        buffer_append_string(&text, i < count ? open : i == count ? middle : close);
    return keep(&text);
}

static void report(problems_t *self, bool is_error, const char *key, size_t offset, const char *message) {
    (void)self;
    (void)key;
    *(is_error ? &sql_fixture.error : &sql_fixture.warning) = arena_string(&texts, text_of(message));
    sql_fixture.offset = offset;
}

static problems_t problems = {report};

static const relation_t *find(catalog_t *self, const char *name, bool is_path, problems_t *to, const char *key,
                              size_t offset) {
    (void)self;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(names[i], name) == 0 || (is_path && i == 0))
            return &relations[i];
    problems_error(to, key, offset, "no such node");
    return NULL;
}

static relation_t make_table(const char *path, const char *schema, bool reload) {
    format_keys_t *format = ARENA_NEW(&sql_fixture.h->arena, format_keys_t, 1);
    format->year = OPTION_UNSET;
    table_keys_t keys = {.path = path, .schema = schema, .reload = reload};
    const source_spec_t *spec = source_define_table(&sql_fixture.h->arena, &keys, format, &problems);
    cr_assert_not_null(spec, "%s", sql_fixture.error);
    return (relation_t){.schema = spec->schema, .table = spec, .watched_path = reload ? path : NULL};
}

static void start_plan(void) {
    static const bool first_is_time[] = {true, false, false, false};
    release();
    sql_fixture.h = harness_new();
    for (size_t i = 0; i < 4; i++) {
        const plan_node_t *node = harness_input(sql_fixture.h, "ts TIMESTAMP, host STRING, v INT, s STRING");
        relations[i] = (relation_t){.schema = node->schema,
                                    .node = node,
                                    .mode = i == 2 ? OUTPUT_UPDATE : OUTPUT_APPEND,
                                    .is_event_time = i == 3 ? NULL : first_is_time,
                                    .time_is_arrival = i == 3,
                                    .is_live = true};
    }
    relations[4] = make_table(scratch_write("hosts.csv", TEXT("host,team\na,red\nb,blue\nb,green\n")),
                              "host STRING, team STRING", true);
    relations[5] = make_table(scratch_write("holes.jsonl", TEXT("{\"host\": \"a\"}\n{}\n")), "host STRING", false);
}

const relation_t *fixture_compile_next(const char *sql) {
    if (sql_fixture.result)
        relations[6] = *sql_fixture.result;
    sql_fixture.error = sql_fixture.warning = "";
    sql_fixture.query.sql = sql;
    plan_t *plan = sql_fixture.h->plan;
    first_own = plan->node_count;
    sql_fixture.result =
        sql_plan_query(plan, fixture_printf("q%zu", first_own), &sql_fixture.query, &(catalog_t){find}, &problems);
    sql_fixture.query = (query_t)DEFAULT_KEYS;
    return sql_fixture.result;
}

const relation_t *fixture_compile(const char *sql) {
    start_plan();
    sql_fixture.result = NULL;
    return fixture_compile_next(sql);
}

static void compile_or_fail(const char *sql) {
    const relation_t *result = fixture_compile(sql);
    cr_assert_not_null(result, "%.200s: %s", sql, sql_fixture.error);
}

static void play_line(const char *line) {
    size_t size = strcspn(line, ":");
    size_t i = 0;
    while (!text_is((text_t){line, size}, names[i]))
        i++;
    const char *rest = line + size + strlen(": ");
    int64_t time = 0;
    if (strncmp(rest, "watermark", strlen("watermark")) == 0 && duration_parse(text_of(strchr(rest, ' ') + 1), &time))
        harness_advance(sql_fixture.h, relations[i].node, time);
    else if (strcmp(rest, "end") == 0)
        harness_notify(sql_fixture.h, relations[i].node, (notice_t){.kind = NOTICE_END});
    else
        harness_push(sql_fixture.h, relations[i].node, rest);
}

const char *fixture_play(const char *script) {
    cr_assert_not_null(sql_fixture.result, "%s", sql_fixture.error);
    if (!sql_fixture.h->solo)
        harness_start(sql_fixture.h, sql_fixture.result->node);
    while (*script) {
        size_t size = strcspn(script, "\n");
        play_line(arena_string(&texts, (text_t){script, size}));
        script += size + (script[size] == '\n');
    }
    const char *rows = fixture_printf("%s", harness_take(sql_fixture.h));
    return fixture_printf("%s%s", rows, harness_take_rejects(sql_fixture.h));
}

const char *fixture_run(const char *sql, const char *script) {
    compile_or_fail(sql);
    return fixture_play(script);
}

const char *fixture_operators(const char *sql) {
    compile_or_fail(sql);
    buffer_t text = {0};
    for (size_t i = first_own; i < sql_fixture.h->plan->node_count; i++) {
        const plan_node_t *node = sql_fixture.h->plan->nodes[i];
        bool is_select = strcmp(node->op->name, "select") == 0;
        buffer_printf(&text, "%s\n", is_select ? node->detail : node->op->name);
    }
    return keep(&text);
}

const char *fixture_columns(const char *sql) {
    compile_or_fail(sql);
    buffer_t text = {0};
    for (size_t i = 0; i < sql_fixture.result->schema->field_count; i++)
        buffer_printf(&text, "%s%s", i ? "; " : "", sql_fixture.result->schema->fields[i].name);
    return keep(&text);
}

const char *fixture_value(const char *expression) {
    const expr_t *value =
        sql_expression(&texts, NULL, expression, type_struct(&texts, NULL, 0), NULL, &problems, "when");
    if (!value)
        return sql_fixture.error;
    eval_t eval = {0};
    buffer_t text = {0};
    eval_begin(&eval, NULL, 0);
    render_sql(value->type, expr_run(value, &eval), &text);
    buffer_append_char(&text, ' ');
    type_write(value->type, &text);
    eval_free(&eval);
    return keep(&text);
}

void fixture_expect_refusal(const char *marked_sql, const char *part_of_message) {
    const char *mark = strchr(marked_sql, '@');
    const char *sql = mark ? fixture_printf("%.*s%s", (int)(mark - marked_sql), marked_sql, mark + 1) : marked_sql;
    const relation_t *result = fixture_compile(sql);
    cr_expect_null(result, "accepted: %.200s", sql);
    cr_expect_not_null(strstr(sql_fixture.error, part_of_message), "%.200s: %s", sql, sql_fixture.error);
    if (mark)
        cr_expect_eq(sql_fixture.offset, (size_t)(mark - marked_sql), "%s: at %zu", marked_sql, sql_fixture.offset);
}
