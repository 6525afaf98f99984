// A condition that is tested on a batch of rows, a conjunct at a time.
//
// Whether a row passes cannot be predicted, so verdicts are gathered as bits, with no branch on any.
#pragma once

#include "operators/expr/expr.h"

typedef struct {
    const expr_t **conjuncts;
    size_t count;
} sieve_t;

// Up to 32 rows.
typedef struct {
    const value_t *rows;
    size_t width;
    size_t count;
    int64_t now;
} sieve_rows_t;

sieve_t sieve_make(arena_t *arena, const expr_t *condition);
// A bit for each row for which the condition is TRUE or fails.
uint32_t sieve_pass(sieve_t self, const sieve_rows_t *rows, eval_t *eval);
