#include "tests/app/rig.h"

#include "runtime/memory.h"

#include <stdatomic.h>

#define NUMBERS SOURCE("schema = 'n INT'")

enum { PURE = TOCSIN_FUNCTION_DETERMINISTIC };

SUITE(function);

static atomic_int calls;

static void twice(void *context, tocsin_call_t *call, const tocsin_value_t *args, size_t count) {
    (void)context, (void)count;
    calls++;
    tocsin_call_return(call, tocsin_bigint(args[0].type == TOCSIN_NULL ? -1 : 2 * args[0].as.integer));
}

static rig_t *rig_with(const char *name, unsigned flags) {
    rig_t *rig = rig_new();
    MUST(tocsin_setup_function(rig->setup, name, "n BIGINT", "BIGINT", flags, twice, NULL));
    return rig;
}

// Of the rows 1, 2 and NULL.
static void expect_answer(rig_t *rig, const char *topology, const char *rows) {
    rig_start(rig, topology);
    rig_push_text(rig, "{\"n\": 1} \n{\"n\": 2}\n{}");
    rig_finish(rig);
    rig_expect(&rig->rows, rows);
}

Test(function, it_works_wherever_an_expression_does) {
    rig_t *rig = rig_with("Twice", PURE);
    expect_answer(rig,
                  NUMBERS QUERY("SELECT TWICE(n), twice('4'), transform(array(n), x -> twice(x)) FROM `in`") SINK("q"),
                  "2,8,[2];4,8,[4];null,8,[null];");
    expect_answer(rig, NUMBERS QUERY("SELECT m FROM (SELECT n + 1 AS m FROM `in`) WHERE twice(m) = 6") SINK("q"), "3;");
    expect_answer(
        rig,
        NUMBERS QUERY(
            "SELECT twice(n), sum(twice(n)) FROM `in` GROUP BY twice(n) HAVING twice(count(n)) = 2") "queries.q."
                                                                                                     "mode = "
                                                                                                     "'update'"
                                                                                                     "\n" SINK("q"),
        "2,2;4,4;");
    expect_answer(rig,
                  NUMBERS "alerts.a = {from = 'in', when = 'twice(n) = 4', clear = 'twice(n) = 0', summary = "
                          "'{twice(n)}', labels.l = '{twice(n + 1)}'}\n" QUERY("SELECT summary, labels['l'] FROM a")
                              SINK("q"),
                  "4,6;");
    rig_destroy(rig);
}

Test(function, it_lasts_through_a_reload_and_can_select_state) {
    rig_t *rig = rig_with("twice", PURE);
    rig_start(rig, NUMBERS SINK("in"));
    MUST(tocsin_reload(
        rig->job,
        NUMBERS QUERY("SELECT n, sum(twice(n)) AS s FROM `in` GROUP BY n") "queries.q.mode = 'update'\n" SINK("q")));
    rig_push_text(rig, "{\"n\": 1}\n{\"n\": 2}");
    rig_await(rig, &rig->rows, "2,4;");
    char *rows = NULL;
    MUST(tocsin_state(rig->job, "q", "twice(s) = 8", 0, &rows));
    cr_assert_str_eq(rows, "{\"n\":2,\"s\":4}\n");
    tocsin_free(rows);
    rig_destroy(rig);
}

Test(function, flags_decide_on_nulls_and_folding) {
    const struct {
        unsigned flags;
        const char *rows;
        int calls;
    } cases[] = {
        {PURE, "2,10;4,10;null,10;", 3},
        {0, "2,10;4,10;null,10;", 5},
        {PURE | TOCSIN_FUNCTION_TAKES_NULLS, "2,10;4,10;-1,10;", 4},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_t *rig = rig_with("twice", cases[i].flags);
        calls = 0;
        expect_answer(rig, NUMBERS QUERY("SELECT twice(n), twice(5) FROM `in`") SINK("q"), cases[i].rows);
        cr_assert_eq(calls, cases[i].calls, "case %zu made %d calls", i, calls);
        rig_destroy(rig);
    }
}

Test(function, it_hides_any_built_in_of_its_name_but_no_operator) {
    const char *const names[] = {"abs", "sum", "kurtosis", "negative", "trim", "explode", "window", "isnull", "lag"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        rig_t *rig = rig_with(names[i], PURE);
        char topology[256];
        snprintf(topology, sizeof topology,
                 NUMBERS QUERY("SELECT %s(m), -m FROM (SELECT bigint(n) AS m FROM `in`) WHERE NOT m IS NULL") SINK("q"),
                 names[i]);
        expect_answer(rig, topology, "2,-1;4,-2;");
        cr_assert(i > 1 || strstr(buffer_string(&rig->log), "hides the built-in one"));
        rig_destroy(rig);
    }
}

static void misbehave(void *context, tocsin_call_t *call, const tocsin_value_t *args, size_t count) {
    (void)context, (void)count;
    char text[] = "ok";
    tocsin_value_t item = args[0].as.integer == 2 ? tocsin_double(1) : tocsin_string(text);
    tocsin_call_return(call, tocsin_nested(TOCSIN_ARRAY, &item, 1));
    text[0] = 'X';
    if (args[0].as.integer == 1)
        tocsin_call_fail(call, "no ones");
}

Test(function, a_result_is_copied_and_a_failure_is_a_dead_letter) {
    rig_t *rig = rig_new();
    MUST(tocsin_setup_function(rig->setup, "f", "n INT", "ARRAY<STRING>", PURE, misbehave, NULL));
    expect_answer(rig, NUMBERS QUERY("SELECT f(coalesce(n, 3)) FROM `in`") SINK("q"), "[ok];");
    expect_answer(
        rig,
        NUMBERS QUERY("SELECT f(n) FROM `in`") "queries.d.sql = 'SELECT reason, error FROM _dead_letters'\n"
                                               "sinks.f = {type = 'file', from = 'q', path = 'q.jsonl'}\n" SINK("d"),
        "evaluate,f: no ones;evaluate,f: its result: item 0: expected STRING, but got DOUBLE;");
    rig_destroy(rig);
}

Test(function, a_bad_call_is_an_error_at_loading) {
    rig_t *rig = rig_with("twice", PURE);
    FAILS(rig_load(rig, NUMBERS QUERY("SELECT twice(n, n) FROM `in`")), TOCSIN_ERROR_USAGE,
          "twice cannot take 2 arguments; it takes (n BIGINT)");
    FAILS(rig_load(rig, NUMBERS QUERY("SELECT twice(array(n)) FROM `in`")), TOCSIN_ERROR_USAGE, "(ARRAY<INT>)");
    FAILS(rig_load(rig, NUMBERS QUERY("SELECT twice(x -> x) FROM `in`")), TOCSIN_ERROR_USAGE, "takes no lambda");
    FAILS(rig_load(rig, NUMBERS QUERY("SELECT twice(DISTINCT n) FROM `in`")), TOCSIN_ERROR_USAGE, "DISTINCT");
    FAILS(tocsin_load_string(NULL, "other", NUMBERS QUERY("SELECT twice(n) FROM `in`"), NULL, &rig->job),
          TOCSIN_ERROR_USAGE, "unknown function 'twice'");
    rig_destroy(rig);
}

Test(function, a_bad_registration_is_refused) {
    const struct {
        const char *name, *arguments, *result;
        unsigned flags;
        const char *words;
    } cases[] = {
        {"TWICE", "", "INT", 0, "already"},
        {"Cast", "", "INT", 0, "keyword"},
        {"+", "", "INT", 0, "letters"},
        {"", "", "INT", 0, "letters"},
        {"f", "n INTT", "INT", 0, "its arguments: "},
        {"f", "a INT, b INT, c INT, d INT, e INT, f INT, g INT, h INT, i INT, j INT, k INT, l INT, m INT", "INT", 0,
         "at most 12"},
        {"f", "", "", 0, "its result: "},
        {"f", "", "INT, INT", 0, "one type"},
        {"f", "", "INT", 4, "flag"},
        {"f", NULL, "INT", 0, "NULL"},
    };
    rig_t *rig = rig_with("twice", PURE);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        FAILS(tocsin_setup_function(rig->setup, cases[i].name, cases[i].arguments, cases[i].result, cases[i].flags,
                                    twice, NULL),
              TOCSIN_ERROR_USAGE, cases[i].words);
    rig_destroy(rig);
}
