#include "operators/expr/items.h"
#include "operators/expr/signature.h"
#include "runtime/text/utf8.h"
#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_trees);

static const expr_t *tree(arena_t *arena, const char *text) {
    expr_error_t err = {0};
    const expr_t *self = example_read(text, arena, &err);
    cr_assert(self, "%s: %s", text, err.message);
    return self;
}

static const char *sql(arena_t *arena, const expr_t *self) {
    buffer_t out = {0};
    expr_write(self, &out);
    const char *text = arena_string(arena, buffer_text(&out));
    buffer_free(&out);
    return text;
}

static const expr_t *replace_columns(void *replacement, const expr_t *node) {
    return node->kind == EXPR_COLUMN ? replacement : NULL;
}

Test(expr_trees, every_function_has_a_signature_help_and_a_name_of_its_own) {
    arena_t arena = {0};
    for (const function_group_t *group = function_groups; group->title; group++) {
        const function_t *first = group->functions;
        for (const function_t *function = group->functions; function->name; function++) {
            if (strcmp(first->name, function->name) != 0)
                first = function;
            cr_expect(function_find(function->name) == first, "%s is defined twice", function->name);
            cr_expect(function->help && *function->help, "%s has no help", function->name);
            cr_expect(function->apply || function->run || function->bind, "%s has no code", function->name);
            cr_expect(signature_parse(function, &arena).result || function->bind, "%s has no type", function->name);
        }
    }
    arena_free(&arena);
}

Test(expr_trees, a_bad_call_says_what_would_do) {
    static const example_t examples[] = {
        {"COALESE(1)", "refused: unknown function 'COALESE'; did you mean 'coalesce'?"},
        {"sqrt(1, 2)", "refused: sqrt cannot take 2 arguments; it takes (x DOUBLE)"},
        {"log(true)", "refused: log cannot take (BOOLEAN); it takes (x DOUBLE) or (base DOUBLE, x DOUBLE)"},
        {"rand($1)", "refused: a seed must be a constant"},
        {"assert_true(true)", "VOID NULL"},
        {"assert_true(null, 'no host')", "fails: no host"},
        {"assert_true(false)", "fails: is not true"},
        {"raise_error('a\nb')", "fails: a\\nb"},
        {0},
    };
    examples_check(examples);
}

Test(expr_trees, calls_on_literals_fold_unless_they_fail_or_vary) {
    arena_t arena = {0};
    cr_assert_str_eq(sql(&arena, tree(&arena, ">($1.0, *(2, 3))")), "c0 > 6.0");
    cr_assert_str_eq(sql(&arena, tree(&arena, "div(1, 0)")), "1 DIV 0");
    cr_assert(expr_is_volatile(tree(&arena, "+(rand(), 1)")));
    cr_assert_not(expr_is_volatile(tree(&arena, "+($1, 1)")));
    arena_free(&arena);
}

Test(expr_trees, trees_are_written_as_sql) {
    static const char *const cases[][2] = {
        {"*(+($1, 2), negative($3))", "(c0 + 2) * (-c1)"},
        {"and(and($true, not($true)), isnull($1))", "c0 AND (NOT c1) AND (c2 IS NULL)"},
        {"case(in($'a', 'b\\', 'c\n'), 1, 2)", "CASE WHEN c0 IN ('b\\\\', 'c\\n') THEN 1 ELSE 2 END"},
        {"try_cast([](array($'1'), 0), [INT])", "TRY_CAST(array(c0)[0] AS INT)"},
        {".(named_struct('a b', $1), 'A B')", "named_struct('a b', c0).`a b`"},
        {"filter(array($1), {xi >(x, i)})", "filter(array(c0), (_1, _2) -> _1 > _2)"},
    };
    arena_t arena = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_str_eq(sql(&arena, tree(&arena, cases[i][0])), cases[i][1]);
    arena_free(&arena);
}

Test(expr_trees, equality_sees_through_aliases_only) {
    arena_t arena = {0};
    cr_assert(expr_equal(tree(&arena, "POWER($1, 2)"), tree(&arena, "pow($1, 2.0)")));
    cr_assert_not(expr_equal(tree(&arena, "+($1, 2)"), tree(&arena, "+($1, 3)")));
    cr_assert_not(expr_equal(tree(&arena, "+($1, 2)"), tree(&arena, "try_add($1, 2)")));
    cr_assert_not(expr_equal(tree(&arena, "0.0"), tree(&arena, "-0.0")));
    arena_free(&arena);
}

Test(expr_trees, the_planner_learns_what_is_read_and_what_may_fail) {
    arena_t arena = {0};
    bool used[3] = {0};
    expr_mark_columns(tree(&arena, "exists(array($1), {x >(x, $2)})"), used);
    cr_assert(used[0] && used[1] && !used[2]);
    cr_assert_not(expr_may_fail(tree(&arena, "and(>(/($1, 2), 1.5), in($'a', 'b'))")));
    cr_assert(expr_may_fail(tree(&arena, ">(/(2, $1), 1.5)")));
    cr_assert(expr_may_fail(tree(&arena, "=($'1', 1)")));
    arena_free(&arena);
}

Test(expr_trees, a_lambda_moved_into_another_leaves_its_variables_alone) {
    arena_t arena = {0};
    const expr_t *inner = tree(&arena, "aggregate(array(10, 20), 0, {ax +(a, x)})");
    const expr_t *outer = tree(&arena, "transform(array(1, 2), {x +($0, x)})");
    eval_t eval = {0};
    value_t result = expr_run(expr_rewrite(&arena, outer, replace_columns, (void *)inner), &eval);
    cr_assert_eq(result.items[0].integer, 31);
    cr_assert_eq(result.items[1].integer, 32);
    eval_free(&eval);
    arena_free(&arena);
}

Test(expr_trees, a_type_cannot_nest_past_the_limit) {
    arena_t arena = {0};
    expr_error_t err;
    const expr_t *nested = tree(&arena, "$1");
    int depth = 0;
    while ((nested = expr_call(&arena, "array", &nested, 1, &err)))
        depth++;
    cr_assert_eq(depth, TYPE_MAX_DEPTH);
    arena_free(&arena);
}

Test(expr_trees, a_row_has_a_budget_that_the_next_gets_afresh) {
    eval_t eval = {.built = EVAL_MAX_BUILT};
    cr_assert_null(items_new(&eval, 1));
    cr_assert(eval.failed && strstr(eval.error, "for one row"));
    eval_begin(&eval, NULL, 0);
    cr_assert_not_null(items_new(&eval, 1));
    eval_free(&eval);
}

Test(expr_trees, the_first_failure_is_kept_and_cut_between_characters) {
    buffer_t text = {0};
    for (int i = 0; i < 400; i++)
        buffer_append_string(&text, "é");
    eval_t eval = {0};
    eval_fail(&eval, "%s", buffer_string(&text));
    eval_fail(&eval, "second");
    cr_assert_eq(strlen(eval.error), 254);
    cr_assert(utf8_is_valid(text_of(eval.error)));
    buffer_free(&text);
    eval_free(&eval);
}

Test(expr_trees, a_seed_repeats_its_sequence) {
    arena_t arena = {0};
    const expr_t *call = tree(&arena, "rand(7)");
    eval_t first = {0};
    eval_t second = {0};
    double sum = 0;
    for (int i = 0; i < 1000; i++) {
        double drawn = expr_run(call, &first).real;
        cr_assert(drawn >= 0 && drawn < 1 && drawn == expr_run(call, &second).real);
        sum += drawn;
    }
    cr_assert_float_eq(sum / 1000, 0.5, 0.05);
    value_t id = expr_run(tree(&arena, "uuid()"), &first);
    cr_assert(id.size == 36 && id.text[14] == '4' && strchr("89ab", id.text[19]));
    eval_free(&first);
    eval_free(&second);
    arena_free(&arena);
}
