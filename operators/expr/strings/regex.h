// Regular expressions in Java's syntax, with a bound on the work of each search. A compiled one is immutable.
#pragma once

#include "operators/expr/strings/prepared.h"

typedef struct regexp regexp_t;

prepare_t regex_prepare;
size_t regex_group_count(const regexp_t *self);
// The number of a named group, or -1.
int regex_find_group(const regexp_t *self, const char *name);

// Finds the matches in turn. An evaluator has one search under way at a time.
typedef struct {
    const regexp_t *regex;
    text_t subject;
    eval_t *eval;
    struct matcher *matcher;
    size_t from;       // Where to look next.
    size_t start, end; // Of the latest match.
    const size_t *offsets;
    uint64_t work_left;
} regex_search_t;

// The subject is valid UTF-8, as every STRING is.
regex_search_t regex_search(const regexp_t *regex, text_t subject, eval_t *eval);
// False after the last match. Also false if the search passes a limit, which fails the row.
bool regex_next(regex_search_t *self);
// Of the latest match. It is empty if the group took no part.
text_t regex_group(const regex_search_t *self, size_t group);
