// Conditions on an alert's labels, as Alertmanager writes them: host=db1, host!=db1, host=~db.*, host!~db.*
#pragma once

#include "operators/expr/expr.h"
#include "runtime/pack.h"

// These numbers are stored.
typedef enum { MATCH_EQUAL, MATCH_UNEQUAL, MATCH_PATTERN, MATCH_NOT_PATTERN, MATCH_KINDS } match_kind_t;

typedef struct {
    text_t name;
    match_kind_t kind;
    text_t value;
    const expr_t *pattern; // Set by matcher_prepare.
} matcher_t;

typedef struct {
    matcher_t *items;
    size_t count;
} matchers_t;

// False unless the word starts with a name and an operator. It borrows from the word.
bool matcher_parse(text_t word, matcher_t *matcher);
// Compiles a pattern, which must match the whole of a value.
bool matcher_prepare(matcher_t *self, arena_t *arena, expr_error_t *err);
// False if a search passes its limit, so that doubt mutes nothing.
bool matcher_accepts(const matcher_t *self, text_t value, eval_t *eval);

// Whether each accepts its label. None accepts a label that is missing.
bool matchers_accept(matchers_t self, value_t labels, eval_t *eval);
void matchers_pack(matchers_t self, buffer_t *out);
// They are prepared, and borrow from the input.
matchers_t matchers_unpack(unpacker_t *in, arena_t *arena);
