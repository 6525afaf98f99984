// What the parts of the recursive-descent parser share.
#pragma once

#include "config/sql/lexer.h"
#include "config/sql/syntax.h"

typedef struct cte {
    const char *name;
    const ast_query_t *query;
    const struct cte *earlier;
} cte_t;

typedef struct {
    compiler_t *c;
    const char *sql;
    const token_t *tokens;
    size_t at;
    const cte_t *ctes;
} parser_t;

// Stops at the end.
const token_t *parser_peek(const parser_t *p, size_t ahead);
size_t parser_offset(const parser_t *p);
const token_t *parser_next(parser_t *p);
// Whether the token is one of these keywords or symbols, which are separated by spaces.
bool token_is(const token_t *token, const char *choices);
bool token_is_name(const token_t *token);
bool parser_sees(const parser_t *p, const char *choices);
// Takes a whole phrase, such as "GROUP BY", or nothing.
bool parser_accept(parser_t *p, const char *phrase);
void parser_expect(parser_t *p, const char *phrase);
_Noreturn void parser_expected(parser_t *p, const char *what);
// Fails as unsupported if the phrase comes next.
void parser_refuse(parser_t *p, const char *phrase, const char *remedy);
const char *parser_name(parser_t *p, const char *what);
// (a, b)
names_t parser_names(parser_t *p);
// Whether a query starts that many tokens ahead.
bool parser_sees_query(const parser_t *p, size_t ahead);

ast_t *ast_new(parser_t *p, ast_kind_t kind, size_t offset, const char *name);
// Accounts for a child's height and size, and returns it.
const ast_t *ast_adopt(parser_t *p, ast_t *parent, const ast_t *child);
void ast_add(parser_t *p, ast_t *parent, const ast_t *child);
// `right` may be NULL.
ast_t *ast_operator(parser_t *p, size_t offset, const char *name, const ast_t *left, const ast_t *right);
ast_t *ast_literal(parser_t *p, size_t offset, const type_t *type, value_t value);

const ast_query_t *parse_query(parser_t *p);
// (query)
const ast_query_t *parse_subquery(parser_t *p);
const ast_from_t *parse_from(parser_t *p);
ast_orders_t parse_order(parser_t *p);
const ast_window_t *parse_window(parser_t *p);
const ast_t *parse_expression(parser_t *p);
asts_t parse_expressions(parser_t *p);
// An expression with no AND, OR, NOT or predicate outside parentheses.
const ast_t *parse_value(parser_t *p);
const ast_t *parse_primary(parser_t *p);
// A name and then "(" come next.
const ast_t *parse_call(parser_t *p);
// An expression or a lambda, with an alias if one is allowed.
const ast_t *parse_argument(parser_t *p, bool may_have_alias);
// NULL if none comes next.
const ast_t *parse_literal(parser_t *p);
const type_t *parse_type(parser_t *p);
