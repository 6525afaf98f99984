// Queries between semicolons, from text to a finished plan. Each reads the streams `e`, `f`, `updates` and `untimed`,
// the table `hosts`, and the last query that planned as `earlier`. Each is also tried as an expression.
#include "tests/fuzz/target.h"

#include "config/sql/sql.h"
#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#define COLUMNS                                                                                                        \
    "ts TIMESTAMP, host STRING, v INT, s STRING, x DOUBLE, list ARRAY<INT>, tags MAP<STRING, STRING>, "                \
    "part STRUCT<a: INT, b: STRING>"

enum { E, F, UPDATES, UNTIMED, HOSTS, EARLIER, RELATION_COUNT };

static const char *const names[RELATION_COUNT] = {"e", "f", "updates", "untimed", "hosts", "earlier"};

typedef struct {
    catalog_t catalog;
    relation_t relations[RELATION_COUNT];
} world_t;

typedef struct {
    problems_t problems;
    size_t sql_size;
    size_t errors;
} verdict_t;

static void report(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    verdict_t *self = (verdict_t *)problems;
    (void)key;
    self->errors += is_error;
    TARGET_REQUIRE(*message && utf8_is_valid(text_of(message)), "a message is empty or not UTF-8: %s", message);
    TARGET_REQUIRE(offset == PROBLEM_WHOLE || offset <= self->sql_size, "points past the end: %s", message);
}

static const relation_t *find(catalog_t *catalog, const char *name, bool is_path, problems_t *problems, const char *key,
                              size_t offset) {
    const world_t *self = (world_t *)catalog;
    for (size_t i = 0; i < RELATION_COUNT && !is_path; i++)
        if (strcasecmp(names[i], name) == 0 && self->relations[i].schema)
            return &self->relations[i];
    problems_error(problems, key, offset, "no such node");
    return NULL;
}

static world_t make_world(plan_t *plan) {
    static const operator_t input = {.name = "input"};
    world_t self = {.catalog = {find}};
    const schema_t *schema = target_schema(COLUMNS, plan->arena);
    bool *first_is_time = ARENA_NEW(plan->arena, bool, schema->field_count);
    first_is_time[0] = true;
    for (size_t i = E; i <= UNTIMED; i++)
        self.relations[i] = (relation_t){.schema = schema,
                                         .node = plan_add(plan, names[i], &input, NULL, schema),
                                         .mode = i == UPDATES ? OUTPUT_UPDATE : OUTPUT_APPEND,
                                         .is_event_time = i == UNTIMED ? NULL : first_is_time,
                                         .time_is_arrival = i == UNTIMED,
                                         .is_live = true};
    // Planning does not open a table whose schema is given.
    table_keys_t keys = {.path = "/dev/null", .format = "csv", .schema = "host STRING, team STRING"};
    format_keys_t *format = ARENA_NEW(plan->arena, format_keys_t, 1);
    format->year = OPTION_UNSET;
    verdict_t verdict = {.problems = {report}, .sql_size = SIZE_MAX};
    const source_spec_t *table = source_define_table(plan->arena, &keys, format, &verdict.problems);
    TARGET_REQUIRE(table, "the harness's table is refused");
    self.relations[HOSTS] = (relation_t){.schema = table->schema, .table = table};
    return self;
}

static const query_t *draw_query(const char *sql, uint64_t *dice_p, arena_t *arena) {
    static const char *const dedup[] = {"host"};
    static const int modes[] = {OUTPUT_APPEND, OUTPUT_APPEND, OUTPUT_UPDATE, OUTPUT_COMPLETE};
    query_t query = {.sql = sql, .dedup_within = TIME_NEVER};
    query.mode = modes[dice_roll(dice_p, COUNT_OF(modes))];
    query.trigger = query.mode == OUTPUT_COMPLETE || !dice_roll(dice_p, 8) ? SECOND : 0;
    query.ordered = !dice_roll(dice_p, 8);
    query.ttl = dice_roll(dice_p, 4) ? TIME_NEVER : HOUR;
    query.dedup = (strings_t){dedup, !dice_roll(dice_p, 8)};
    query.resolution = dice_roll(dice_p, 8) ? 0 : SECOND;
    query.is_batch = !dice_roll(dice_p, 4);
    return arena_copy(arena, &query, sizeof query);
}

static void check_plan(const plan_t *plan) {
    for (size_t i = 0; i < plan->node_count; i++) {
        const plan_node_t *node = plan->nodes[i];
        for (size_t j = 0; j < node->input_count; j++) {
            const plan_input_t *input = &node->inputs[j];
            TARGET_REQUIRE(input->from->index < i, "%s comes before its input", node->name);
            for (size_t k = 0; k < input->keys.count; k++)
                TARGET_REQUIRE((size_t)input->keys.indexes[k] < plan_input_schema(input)->field_count,
                               "%s is keyed by a column that its input lacks", node->name);
        }
        for (size_t j = 0; j < i; j++)
            TARGET_REQUIRE(strcmp(plan->nodes[j]->name, node->name) != 0, "two nodes are named %s", node->name);
    }
}

static void try_expression(const char *sql, const schema_t *schema, arena_t *arena) {
    verdict_t verdict = {.problems = {report}, .sql_size = strlen(sql)};
    const expr_t *expression = sql_expression(arena, NULL, sql, schema, NULL, &verdict.problems, "when");
    TARGET_REQUIRE(!expression == !!verdict.errors, "an expression is refused in silence, or kept despite an error");
}

void fuzz_sql(text_t input, arena_t *arena) {
    // TOML holds nothing else.
    if (!utf8_is_valid(input) || memchr(input.data, '\0', input.size))
        return;
    uint64_t dice = dice_of(input);
    plan_t *plan = plan_new(arena, "fuzz");
    world_t world = make_world(plan);
    bool all_planned = true;
    for (size_t count = 0; input.size; count++) {
        text_t text = target_cut(&input, ';');
        const char *sql = target_isolate((text_t){arena_string(arena, text), text.size + 1}, arena).data;
        try_expression(sql, world.relations[E].schema, arena);
        verdict_t verdict = {.problems = {report}, .sql_size = text.size};
        const relation_t *result = sql_plan_query(plan, arena_printf(arena, "q%zu", count),
                                                  draw_query(sql, &dice, arena), &world.catalog, &verdict.problems);
        TARGET_REQUIRE(!result == !!verdict.errors, "a query is refused in silence, or kept despite an error");
        all_planned = all_planned && result;
        if (result)
            world.relations[EARLIER] = *result;
    }
    if (all_planned) {
        plan_finish(plan);
        check_plan(plan);
    }
}
