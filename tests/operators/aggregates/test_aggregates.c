#include "operators/aggregates/table.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "tests/support/suite.h"

#include <math.h>

SUITE(accumulators);

static arena_t arena;
static eval_t eval;
static expr_error_t refusal;

__attribute__((destructor)) static void free_fixture(void) {
    arena_free(&arena);
    eval_free(&eval);
}

#define ARGS(...) (const expr_t *[]){__VA_ARGS__}, COUNT_OF(((const expr_t *[]){__VA_ARGS__}))
#define VALUES(...) (const value_t[]){__VA_ARGS__}, COUNT_OF(((const value_t[]){__VA_ARGS__}))
#define INTEGER(number) value_integer(number)
#define REAL(number) value_real(number)
#define STRING(literal) value_text(TEXT(literal))

static const expr_t *column(const type_t *type) {
    return expr_column(&arena, 0, type, "x");
}

static const expr_t *constant(double number) {
    return expr_literal(&arena, &type_double, value_real(number));
}

static const aggregate_t *try_call(const char *name, bool distinct, const expr_t *const *args, size_t count) {
    return aggregate_bind(&arena, &(aggregate_syntax_t){name, args, count, distinct, false}, &refusal);
}

static const aggregate_t *call(const char *name, const expr_t *const *args, size_t count) {
    const aggregate_t *aggregate = try_call(name, false, args, count);
    cr_assert_not_null(aggregate, "%s", refusal.message);
    return aggregate;
}

static void *new_state(const aggregate_t *aggregate) {
    return arena_zalloc(&arena, 1, aggregate->accumulator.size);
}

static value_t result_of(const aggregate_t *aggregate, const void *state) {
    eval_begin(&eval, NULL, 0);
    return aggregate->accumulator.result(aggregate, state, &eval);
}

static const char *shown(const aggregate_t *aggregate, const void *state) {
    buffer_t text = {0};
    render_plain(aggregate->type, result_of(aggregate, state), &text);
    const char *copy = arena_string(&arena, eval.failed ? text_of(eval.error) : buffer_text(&text));
    buffer_free(&text);
    return copy;
}

static void reload(const aggregate_t *aggregate, void *state) {
    buffer_t saved = {0};
    aggregate->accumulator.save(aggregate, state, &saved);
    accumulator_clear(aggregate, state);
    unpacker_t in = {.rest = buffer_text(&saved)};
    aggregate->accumulator.load(aggregate, state, &in);
    cr_assert(!in.failed && in.rest.size == 0);
    buffer_free(&saved);
}

static void add_rows(const aggregate_t *aggregate, void *state, const value_t *values, size_t count) {
    for (size_t i = 0; i < count; i += aggregate->input_count)
        aggregate->accumulator.add(aggregate, state, &values[i]);
}

// The answer, which must be the same wherever the state is saved and loaded.
static const char *run(const aggregate_t *aggregate, const value_t *values, size_t count) {
    const char *answer = NULL;
    for (size_t cut = 0; cut <= count; cut += aggregate->input_count) {
        void *state = new_state(aggregate);
        add_rows(aggregate, state, values, cut);
        reload(aggregate, state);
        add_rows(aggregate, state, values + cut, count - cut);
        answer = answer ? answer : shown(aggregate, state);
        cr_assert_str_eq(shown(aggregate, state), answer);
        accumulator_clear(aggregate, state);
    }
    return answer;
}

static uint64_t draw(uint64_t *seed_p) {
    *seed_p = *seed_p * 6364136223846793005U + 1442695040888963407U;
    return *seed_p >> 33;
}

Test(accumulators, each_gives_its_known_answer) {
    static const char *const answers[][2] = {{"count", "5"},
                                             {"sum", "20.0"},
                                             {"MEAN", "4.0"},
                                             {"min", "1.0"},
                                             {"max", "8.0"},
                                             {"first", "null"},
                                             {"last", "1.0"},
                                             {"var_pop", "7.6"},
                                             {"variance", "9.5"},
                                             {"median", "4.0"},
                                             {"mode", "1.0"},
                                             {"collect_list", "[4.0,1.0,8.0,6.0,1.0]"},
                                             {"collect_set", "[1.0,4.0,6.0,8.0]"},
                                             {"approx_count_distinct", "4"}};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        const char *answer = run(call(answers[i][0], ARGS(column(&type_double))),
                                 VALUES(VALUE_NULL, REAL(4), REAL(1), REAL(8), REAL(6), REAL(1)));
        if (strncmp(answers[i][0], "var", 3) == 0)
            cr_assert_float_eq(strtod(answer, NULL), strtod(answers[i][1], NULL), 1e-12);
        else
            cr_assert_str_eq(answer, answers[i][1], "%s gave %s", answers[i][0], answer);
    }
    const expr_t *number = column(&type_int);
    cr_assert_str_eq(run(call("bit_and", ARGS(number)), VALUES(INTEGER(6), VALUE_NULL, INTEGER(3))), "2");
    cr_assert_str_eq(run(call("bit_or", ARGS(number)), VALUES(INTEGER(6), INTEGER(3))), "7");
    cr_assert_str_eq(run(call("bit_xor", ARGS(number)), VALUES(INTEGER(6), INTEGER(3))), "5");
    cr_assert_str_eq(run(call("every", ARGS(column(&type_boolean))), VALUES(INTEGER(1), INTEGER(0))), "false");
    cr_assert_str_eq(run(call("some", ARGS(column(&type_boolean))), VALUES(INTEGER(1), INTEGER(0))), "true");
    cr_assert_str_eq(run(call("count_if", ARGS(column(&type_boolean))), VALUES(INTEGER(1), VALUE_NULL, INTEGER(0))),
                     "1");
    cr_assert_str_eq(run(call("max_by", ARGS(column(&type_string), number)),
                         VALUES(STRING("a"), INTEGER(2), STRING("a longer one"), INTEGER(2), STRING("c"), VALUE_NULL)),
                     "a longer one");
    cr_assert_str_eq(run(call("first", ARGS(number, expr_literal(&arena, &type_boolean, INTEGER(1)))),
                         VALUES(VALUE_NULL, INTEGER(3), INTEGER(4))),
                     "3");
    cr_assert_str_eq(run(call("max", ARGS(column(&type_double))), VALUES(REAL(INFINITY), REAL(NAN), REAL(1))), "NaN");
    cr_assert_str_eq(run(try_call("count", true, ARGS(number, number)),
                         VALUES(INTEGER(1), INTEGER(2), INTEGER(1), INTEGER(2), INTEGER(1), VALUE_NULL)),
                     "1");
    cr_assert_str_eq(run(call("percentile", ARGS(column(&type_double), constant(0.25))), VALUES(REAL(10), REAL(20))),
                     "12.5");
}

Test(accumulators, only_a_sum_that_ends_out_of_range_overflows) {
    const aggregate_t *sum = call("sum", ARGS(column(&type_bigint)));
    cr_assert_str_eq(run(sum, VALUES(INTEGER(INT64_MAX), INTEGER(1))),
                     "the sum overflows BIGINT; try_sum gives NULL instead");
    cr_assert_str_eq(run(sum, VALUES(INTEGER(INT64_MAX), INTEGER(1), INTEGER(-1))), "9223372036854775807");
    cr_assert_str_eq(run(call("try_sum", ARGS(column(&type_bigint))), VALUES(INTEGER(INT64_MIN), INTEGER(-1))), "null");
}

Test(accumulators, moments_keep_their_precision_far_from_zero) {
    const expr_t *x = column(&type_double);
    cr_assert_str_eq(run(call("variance", ARGS(x)), VALUES(REAL(1e12 + 1), REAL(1e12 + 2), REAL(1e12 + 3))), "1.0");
    cr_assert_str_eq(run(call("stddev", ARGS(x)), VALUES(REAL(5))), "null");
    cr_assert_str_eq(run(call("covar_pop", ARGS(x, x)), VALUES(REAL(1e12), REAL(2), REAL(1e12 + 2), REAL(8))), "3.0");
    cr_assert_str_eq(run(call("corr", ARGS(x, x)), VALUES(REAL(1), REAL(8), REAL(3), REAL(2))), "-1.0");
    cr_assert(strstr(run(call("corr", ARGS(x, x)), VALUES(REAL(1), REAL(8), REAL(1), REAL(2))), "division by zero"));
}

static const aggregate_t *any_call(const aggregate_function_t *function, bool distinct) {
    const type_t *type = strstr(function->signature, "BOOLEAN)") ? &type_boolean : &type_bigint;
    const expr_t *args[] = {column(type), strstr(function->name, "percentile") ? constant(0.9) : column(type)};
    const aggregate_t *aggregate = try_call(function->name, distinct, args, function->least ? function->least : 1);
    cr_assert_not_null(aggregate, "%s", refusal.message);
    return aggregate;
}

static void assert_same(const aggregate_t *aggregate, const void *left, const void *right) {
    value_t expected = result_of(aggregate, right);
    if (aggregate->type->kind == TYPE_DOUBLE && !expected.null)
        cr_assert_float_eq(result_of(aggregate, left).real, expected.real, 1e-9, "%s", aggregate->function->name);
    else
        cr_assert_str_eq(shown(aggregate, left), shown(aggregate, right), "%s", aggregate->function->name);
}

static void check_merge_and_remove(const aggregate_t *aggregate) {
    enum { COUNT = 400, CUT = 150 };
    value_t values[COUNT];
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++) {
        type_kind_t kind = aggregate->inputs[0]->type->kind;
        int64_t number = (int64_t)(draw(&seed) % (kind == TYPE_BOOLEAN ? 2 : 150));
        values[i] = kind == TYPE_DOUBLE ? REAL((double)number) : INTEGER(number);
        values[i].null = draw(&seed) % 10 == 0;
    }
    void *states[] = {new_state(aggregate), new_state(aggregate), new_state(aggregate), new_state(aggregate)};
    void *whole = states[0];
    void *early = states[1];
    void *late = states[2];
    void *merged = states[3];
    add_rows(aggregate, whole, values, COUNT);
    aggregate->accumulator.merge(aggregate, whole, merged);
    add_rows(aggregate, early, values, CUT);
    add_rows(aggregate, late, values + CUT, COUNT - CUT);
    aggregate->accumulator.merge(aggregate, merged, early);
    aggregate->accumulator.merge(aggregate, merged, late);
    reload(aggregate, merged);
    assert_same(aggregate, merged, whole);
    if (aggregate->accumulator.remove) {
        for (size_t i = 0; i < CUT; i += aggregate->input_count)
            aggregate->accumulator.remove(aggregate, whole, &values[i]);
        assert_same(aggregate, whole, late);
    }

    buffer_t saved = {0};
    aggregate->accumulator.save(aggregate, merged, &saved);
    accumulator_clear(aggregate, merged);
    unpacker_t torn = {.rest = {saved.data, saved.size - 1}};
    aggregate->accumulator.load(aggregate, merged, &torn);
    cr_assert(torn.failed, "%s", aggregate->function->name);
    buffer_free(&saved);
    for (size_t i = 0; i < COUNT_OF(states); i++)
        accumulator_clear(aggregate, states[i]);
}

Test(accumulators, all_merge_take_back_and_notice_torn_state) {
    for (const aggregate_function_t *const *table = aggregate_tables; *table; table++)
        for (const aggregate_function_t *function = *table; function->name; function++) {
            check_merge_and_remove(any_call(function, false));
            check_merge_and_remove(any_call(function, true));
        }
}

Test(accumulators, a_distinct_count_is_exact_to_512_and_then_within_its_error) {
    enum { TRIALS = 20 };
    const aggregate_t *aggregate = call("approx_count_distinct", ARGS(column(&type_bigint)));
    void *state = new_state(aggregate);
    void *other = new_state(aggregate);
    static const int64_t sizes[] = {512, 600, 10000, 50000};
    for (size_t size = 0; size < COUNT_OF(sizes); size++) {
        double squares = 0;
        for (int64_t trial = 0; trial < TRIALS; trial++) {
            for (int64_t i = 0; i < sizes[size]; i++)
                add_rows(aggregate, i % 3 ? state : other, VALUES(INTEGER(trial * 1000000 + i)));
            aggregate->accumulator.merge(aggregate, state, other);
            reload(aggregate, state);
            squares += pow((double)result_of(aggregate, state).integer / (double)sizes[size] - 1, 2);
            accumulator_clear(aggregate, state);
            accumulator_clear(aggregate, other);
        }
        cr_assert_leq(sqrt(squares / TRIALS), size ? 0.022 : 0, "%g of size %zu", sqrt(squares / TRIALS), size);
    }
}

static double spread_value(size_t rank, size_t count) {
    return pow(10, 11 * (double)rank / (double)count - 3);
}

Test(accumulators, a_percentile_sketch_is_at_most_one_percent_high_however_it_was_merged) {
    enum { COUNT = 60000, STRIDE = 7919 };
    const value_t fractions[] = {REAL(0), REAL(0.01), REAL(0.5), REAL(0.9), REAL(0.999), REAL(1)};
    const expr_t *list =
        expr_literal(&arena, type_array(&arena, &type_double), value_items(fractions, COUNT_OF(fractions)));
    const aggregate_t *aggregate = call("percentile_approx", ARGS(column(&type_double), list));
    void *whole = new_state(aggregate);
    void *parts[] = {new_state(aggregate), new_state(aggregate)};
    for (size_t i = 0; i < COUNT; i++) {
        add_rows(aggregate, whole, VALUES(REAL(spread_value(i, COUNT))));
        add_rows(aggregate, parts[i % 9 > 0], VALUES(REAL(spread_value(i * STRIDE % COUNT, COUNT))));
    }
    reload(aggregate, parts[1]);
    aggregate->accumulator.merge(aggregate, parts[0], parts[1]);
    cr_assert_str_eq(shown(aggregate, parts[0]), shown(aggregate, whole));
    value_t found = result_of(aggregate, whole);
    for (size_t i = 0; i < COUNT_OF(fractions); i++) {
        double truth = spread_value((size_t)fmax(ceil(fractions[i].real * COUNT) - 1, 0), COUNT);
        cr_assert(found.items[i].real >= truth && found.items[i].real <= 1.01 * truth, "at %g", fractions[i].real);
    }
    accumulator_clear(aggregate, whole);
    accumulator_clear(aggregate, parts[0]);
    accumulator_clear(aggregate, parts[1]);
}

Test(accumulators, a_small_percentile_sketch_gives_the_nearest_rank) {
    cr_assert_str_eq(run(call("approx_percentile", ARGS(column(&type_int), constant(0.5))),
                         VALUES(INTEGER(10), INTEGER(-2), INTEGER(-7), INTEGER(1))),
                     "-2");
}

static const char *refused(const char *name, bool distinct, const expr_t *const *args, size_t count) {
    cr_assert_null(try_call(name, distinct, args, count));
    return refusal.message;
}

Test(accumulators, a_call_that_does_not_fit_is_refused_with_the_reason) {
    const expr_t *x = column(&type_double);
    const expr_t *map = column(type_map(&arena, &type_string, &type_int));
    cr_assert(strstr(refused("medain", false, ARGS(x)), "did you mean median?"));
    cr_assert(strstr(refused("sum", false, ARGS(x, x)), "cannot take 2 arguments"));
    cr_assert(strstr(refused("sum", false, ARGS(map)), "argument 1 of sum cannot be MAP"));
    cr_assert(strstr(refused("count", true, ARGS(map)), "hold a MAP"));
    cr_assert(strstr(refused("percentile", false, ARGS(x, constant(99))), "from 0 to 1"));
    cr_assert(strstr(refused("percentile", false, ARGS(x, x)), "must be a constant"));
    cr_assert(strstr(refused("approx_count_distinct", false, ARGS(x, constant(0))), "at least 0.0021"));
}
