#include "operators/sources/ahead/sieve.h"

#include "runtime/bytes.h"

typedef struct {
    uint32_t open; // No conjunct so far was FALSE or failed.
    uint32_t null, failed;
} verdicts_t;

static void add_conjuncts(sieve_t *self, arena_t *arena, const expr_t *condition) {
    if (expr_is_call(condition, "and")) {
        add_conjuncts(self, arena, condition->args[0]);
        add_conjuncts(self, arena, condition->args[1]);
        return;
    }
    self->conjuncts = arena_grow(arena, self->conjuncts, self->count, sizeof(const expr_t *));
    self->conjuncts[self->count++] = condition;
}

sieve_t sieve_make(arena_t *arena, const expr_t *condition) {
    sieve_t self = {0};
    add_conjuncts(&self, arena, condition);
    return self;
}

static bool compares_column_with_text(const expr_t *test) {
    return test->arg_count == 2 && test->args[0]->kind == EXPR_COLUMN && test->args[1]->kind == EXPR_LITERAL &&
           type_is_text(test->args[0]->type) && !test->args[1]->literal.null && expr_is_call(test, "=");
}

// Sizes settle most rows, and the rest then have one size.
static void test_text(const expr_t *test, const sieve_rows_t *rows, verdicts_t *verdicts) {
    const text_t wanted = value_as_text(test->args[1]->literal);
    const value_t *const column = rows->rows + test->args[0]->index;
    const size_t width = rows->width;
    uint32_t sized = 0, null = 0, equal = 0;
    for (size_t i = rows->count; i--;) {
        sized = 2 * sized + (column[i * width].size == wanted.size);
        null = 2 * null + (column[i * width].null != 0);
    }
    for (uint32_t left = sized & ~null & verdicts->open; left; left &= left - 1) {
        size_t i = (size_t)__builtin_ctz(left);
        equal |= (uint32_t)bytes_equal((text_t){column[i * width].text, wanted.size}, wanted) << i;
    }
    verdicts->null |= null;
    verdicts->open &= equal | null;
}

static void test_any(const expr_t *test, const sieve_rows_t *rows, eval_t *eval, verdicts_t *verdicts) {
    uint32_t true_bits = 0, null = 0, failed = 0;
    for (uint32_t left = verdicts->open; left; left &= left - 1) {
        uint32_t i = (uint32_t)__builtin_ctz(left);
        eval_begin(eval, rows->rows + i * rows->width, rows->now);
        value_t verdict = expr_run(test, eval);
        true_bits |= (uint32_t)(verdict.integer != 0) << i;
        if (verdict.null | eval->failed) {
            null |= UINT32_C(1) << i;
            failed |= (uint32_t)eval->failed << i;
        }
    }
    verdicts->null |= null;
    verdicts->failed |= failed;
    verdicts->open &= (true_bits | null) & ~failed;
}

uint32_t sieve_pass(sieve_t self, const sieve_rows_t *rows, eval_t *eval) {
    verdicts_t verdicts = {.open = (uint32_t)((UINT64_C(1) << rows->count) - 1)};
    for (size_t i = 0; i < self.count && verdicts.open; i++) {
        if (compares_column_with_text(self.conjuncts[i]))
            test_text(self.conjuncts[i], rows, &verdicts);
        else
            test_any(self.conjuncts[i], rows, eval, &verdicts);
    }
    return (verdicts.open & ~verdicts.null) | verdicts.failed;
}
