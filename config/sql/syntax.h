// The tree that the parser makes. Shorthand is already written out and CTE names are already replaced by their
// queries, so a node may have several parents.
#pragma once

#include "config/sql/compiler.h"
#include "operators/joins/join.h"

typedef struct ast ast_t;
typedef struct ast_query ast_query_t;
typedef LIST(const ast_t *) asts_t;

typedef struct {
    const ast_t *value;
    bool descending;
    bool nulls_first;
} ast_order_t;

typedef LIST(ast_order_t) ast_orders_t;

typedef struct {
    enum { BOUND_UNBOUNDED, BOUND_PRECEDING, BOUND_CURRENT, BOUND_FOLLOWING } kind;
    const ast_t *distance; // NULL for UNBOUNDED either way, and for CURRENT ROW.
    size_t offset;
} ast_bound_t;

typedef struct {
    size_t offset;
    const char *reference; // The name of one in the WINDOW clause, which has the rest.
    asts_t partition;
    ast_orders_t order;
    bool has_frame;
    bool is_rows;
    ast_bound_t start, end;
} ast_window_t;

typedef enum {
    AST_LITERAL,
    AST_NAME,
    AST_COLUMN,   // One that `*` stood for.
    AST_FIELD,    // args[0].name
    AST_STAR,     // Of args[0] if there is one, less `except`.
    AST_OPERATOR, // A call that syntax made, by the name that expr_call knows.
    AST_CALL,
    AST_REGISTERED, // A call of a program's own function.
    AST_TUPLE,
    AST_ALIAS, // args[0] AS name, inside struct() or a tuple.
    AST_CAST,  // `name` is cast or try_cast.
    AST_LAMBDA,
    AST_IN_QUERY, // args[0] IN (query)
    AST_EXISTS,
    AST_SCALAR_QUERY,
} ast_kind_t;

struct ast {
    ast_kind_t kind;
    size_t offset;
    size_t height;
    size_t size; // With shared nodes counted for each use.
    const char *name;
    asts_t args;
    const ast_t *written; // The shorthand that this spells out, which names the column.

    const expr_t *literal;
    int column;
    const type_t *type;
    names_t parameters;
    asts_t except;
    const ast_query_t *query;

    bool distinct;
    bool ignore_nulls;
    const ast_t *filter;
    const ast_window_t *over;
};

typedef struct {
    const ast_t *value;
    names_t aliases; // Several only for a generator.
} ast_item_t;

typedef struct ast_from {
    enum { FROM_NAME, FROM_PATH, FROM_QUERY, FROM_JOIN, FROM_LATERAL } kind;
    size_t offset;
    const char *name;
    const ast_query_t *query;
    const char *alias;
    names_t columns;

    const struct ast_from *left, *right;
    join_kind_t join;
    bool natural;
    const ast_t *on;
    asts_t using;

    const ast_t *generator; // Applied to `left`.
    bool outer;
} ast_from_t;

typedef struct {
    const char *name;
    const ast_window_t *window;
} ast_named_window_t;

// A union of `branches`, or else a SELECT.
struct ast_query {
    size_t offset;
    LIST(const ast_query_t *) branches;

    bool distinct;
    LIST(ast_item_t) items;
    const ast_from_t *from;
    const ast_t *where;
    size_t group_offset; // 0 without GROUP BY.
    bool group_by_all;
    asts_t group;
    const ast_t *having;
    LIST(ast_named_window_t) windows;
    const ast_t *qualify;
    size_t sort_offset; // Of ORDER BY or else LIMIT, or 0.
    ast_orders_t order;
    const ast_t *limit;
};

const ast_query_t *syntax_parse_query(compiler_t *c, const char *sql);
const ast_t *syntax_parse_expression(compiler_t *c, const char *sql);

// The name that Spark gives a column that has no alias.
const char *syntax_column_name(compiler_t *c, const ast_t *value);
// Where an expression starts. An operator's own offset is that of its symbol.
size_t syntax_start(const ast_t *value);

static inline bool syntax_is_operator(const ast_t *value, const char *name) {
    return value->kind == AST_OPERATOR && same_name(value->name, name);
}

static inline bool syntax_is_call(const ast_t *value, const char *names) {
    return value->kind == AST_CALL && name_is_among(value->name, names);
}
