#include "operators/sources/ahead/sieve.h"

#include "runtime/memory.h"
#include "tests/operators/formats/transcript.h"

SUITE(sieve);

enum { WIDTH = 2, ROWS = 32 };

static const char *const words[] = {"", "GET", "PUT", "view", "viex", "a word of more than eight bytes"};

static value_t draw_word(void) {
    return value_text(text_of(words[transcript_random(COUNT_OF(words))]));
}

static const expr_t *call(const char *name, const expr_t *left, const expr_t *right) {
    expr_error_t err;
    const expr_t *made = expr_call(transcript_arena(), name, (const expr_t *[]){left, right}, 2, &err);
    cr_assert(made, "%s", err.message);
    return made;
}

static const expr_t *draw_condition(int depth) {
    arena_t *arena = transcript_arena();
    const expr_t *word = expr_column(arena, 0, &type_string, "word"), *n = expr_column(arena, 1, &type_bigint, "n");
    const expr_t *two = expr_literal(arena, &type_bigint, value_integer(2));
    switch (transcript_random(depth ? 8 : 4)) {
    case 0:
    case 1:
        return call(transcript_random(4) ? "=" : "<>", word, expr_literal(arena, &type_string, draw_word()));
    case 2:
        return call("<", n, two);
    case 3:
        return call("<", call("div", two, n), two); // It fails for a zero.
    default:
        return call(transcript_random(4) ? "and" : "or", draw_condition(depth - 1), draw_condition(depth - 1));
    }
}

Test(sieve, passes_exactly_the_rows_for_which_the_condition_is_true_or_fails) {
    eval_t eval = {0};
    int failures = 0, passes = 0;
    for (int round = 0; round < 2000; round++) {
        const expr_t *condition = draw_condition(3);
        value_t values[ROWS][WIDTH];
        sieve_rows_t rows = {values[0], WIDTH, transcript_random(ROWS + 1), 0};
        uint32_t expected = 0;
        for (size_t i = 0; i < rows.count; i++) {
            values[i][0] = transcript_random(6) ? draw_word() : VALUE_NULL;
            values[i][1] = transcript_random(6) ? value_integer((int64_t)transcript_random(4)) : VALUE_NULL;
            eval_begin(&eval, values[i], 0);
            bool is_true = value_is_true(expr_run(condition, &eval));
            expected |= (uint32_t)(is_true || eval.failed) << i;
            failures += eval.failed;
            passes += is_true;
        }
        cr_assert_eq(sieve_pass(sieve_make(transcript_arena(), condition), &rows, &eval), expected, "round %d", round);
    }
    cr_assert(failures > 100 && passes > 100);
    eval_free(&eval);
}
