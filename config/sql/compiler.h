// What every stage of one compilation shares. The first fault ends it: compiler_fail reports, then unwinds to
// compiler_run. That is safe because the stages allocate only from the arena.
#pragma once

#include "config/sql/sql.h"

#include <setjmp.h>

enum {
    SQL_MAX_DEPTH = 256,   // Of parentheses, expressions, subqueries and a plan. It bounds every recursion.
    SQL_MAX_WORK = 500000, // Expression nodes, once CTEs and shorthand are written out.
    SQL_MAX_COLUMNS = 20000,
    SQL_MAX_OPERATORS = 1000,
};

#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count;                                                                                                  \
    }

// Two copies of one list must not both grow.
#define APPEND(compiler, list, ...)                                                                                    \
    do {                                                                                                               \
        __typeof__(*(list).items) appended = (__VA_ARGS__);                                                            \
        (list).items = arena_grow((compiler)->arena, (void *)(list).items, (list).count, sizeof appended);             \
        (list).items[(list).count++] = appended;                                                                       \
    } while (0)

typedef LIST(int) ids_t;
typedef LIST(const char *) names_t;
typedef LIST(const expr_t *) exprs_t;

// A column, anywhere in the query. Until it is planned, an expression refers to one by its id: its index here.
typedef struct {
    const char *name;
    const char *alias; // What the select list calls it, or NULL.
    const type_t *type;
} attribute_t;

typedef struct {
    arena_t *arena;
    problems_t *problems;
    const char *key;
    const query_t *query;
    catalog_t *catalog;
    const extensions_t *extensions; // May be NULL.

    LIST(attribute_t) attributes;
    size_t work;
    size_t depth;
    size_t operators;
    buffer_t scratch;
    jmp_buf escape;
} compiler_t;

// What `stages` returns, or NULL if it failed.
const void *compiler_run(compiler_t *self, const void *(*stages)(compiler_t *self, const void *argument),
                         const void *argument);

_Noreturn PRINTF_LIKE(3) void compiler_fail(compiler_t *self, size_t offset, const char *format, ...);
// For Spark SQL that Tocsin lacks. `remedy` may be NULL.
_Noreturn void compiler_unsupported(compiler_t *self, size_t offset, const char *what, const char *remedy);
// For a fault that has been reported already.
_Noreturn void compiler_abandon(compiler_t *self);

void compiler_check_depth(compiler_t *self, size_t depth, size_t offset);
void compiler_descend(compiler_t *self, size_t offset);
void compiler_ascend(compiler_t *self);
void compiler_spend(compiler_t *self, size_t work, size_t offset);

// Moves what was written to `scratch` into the arena.
const char *compiler_take_text(compiler_t *self);
// "; did you mean `name`?", or nothing for NULL.
const char *compiler_hint(compiler_t *self, const char *nearest);

static inline bool same_name(const char *left, const char *right) {
    return left && right && strcasecmp(left, right) == 0;
}

// Whether the name is one of the words, which are separated by spaces.
bool name_is_among(const char *name, const char *words);
