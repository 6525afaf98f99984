// What operators apply to: names, stars, CASE, parentheses, and the suffixes `.`, `[]` and `::`.
#include "config/sql/parser.h"

// Spark takes even these as names, at the price of pointing far past a stray comma.
static const char reserved[] = "SELECT FROM WHERE HAVING JOIN UNION ON AS AND OR WHEN THEN ELSE";

static const ast_t *parse_case(parser_t *p, size_t offset) {
    ast_t *choice = ast_new(p, AST_OPERATOR, offset, "case");
    const ast_t *subject = parser_sees(p, "WHEN") ? NULL : parse_expression(p);
    do {
        parser_expect(p, "WHEN");
        const ast_t *test = parse_expression(p);
        ast_add(p, choice, subject ? ast_operator(p, test->offset, "=", subject, test) : test);
        parser_expect(p, "THEN");
        ast_add(p, choice, parse_expression(p));
    } while (parser_sees(p, "WHEN"));
    if (parser_accept(p, "ELSE"))
        ast_add(p, choice, parse_expression(p));
    parser_expect(p, "END");
    return choice;
}

static const ast_t *parse_star(parser_t *p, const ast_t *target) {
    ast_t *star = ast_new(p, AST_STAR, parser_next(p)->offset, "*");
    if (target)
        ast_add(p, star, target);
    if (parser_accept(p, "EXCEPT (")) {
        star->except = parse_expressions(p);
        parser_expect(p, ")");
    }
    return star;
}

static const ast_t *parse_nested_query(parser_t *p, ast_kind_t kind, size_t offset) {
    ast_t *value = ast_new(p, kind, offset, kind == AST_EXISTS ? "exists" : "scalarsubquery");
    value->query = parse_subquery(p);
    return value;
}

static const ast_t *parse_parentheses(parser_t *p) {
    ast_t *tuple = ast_new(p, AST_TUPLE, parser_next(p)->offset, "struct");
    do
        ast_add(p, tuple, parse_argument(p, true));
    while (parser_accept(p, ","));
    parser_expect(p, ")");
    return tuple->args.count == 1 ? tuple->args.items[0] : tuple;
}

static const ast_t *parse_atom(parser_t *p) {
    const ast_t *literal = parse_literal(p);
    if (literal)
        return literal;
    const token_t *token = parser_peek(p, 0);
    bool is_call = token_is(parser_peek(p, 1), "(");
    if (token_is(token, "("))
        return parser_sees_query(p, 1) ? parse_nested_query(p, AST_SCALAR_QUERY, token->offset) : parse_parentheses(p);
    if (token_is(token, "*"))
        return parse_star(p, NULL);
    if (token_is(token, "? :"))
        compiler_unsupported(p->c, token->offset, "a parameter marker", NULL);
    if (parser_accept(p, "CASE"))
        return parse_case(p, token->offset);
    if (is_call && parser_sees_query(p, 2) && parser_accept(p, "EXISTS"))
        return parse_nested_query(p, AST_EXISTS, token->offset);
    if (!token_is_name(token) || token_is(token, reserved))
        parser_expected(p, "an expression");
    return is_call ? parse_call(p) : ast_new(p, AST_NAME, token->offset, parser_next(p)->text);
}

const ast_t *parse_primary(parser_t *p) {
    const ast_t *value = parse_atom(p);
    while (value->kind != AST_STAR) {
        size_t offset = parser_offset(p);
        ast_t *outer = NULL;
        parser_refuse(p, "COLLATE", "strings compare by their bytes; use lower()");
        if (parser_accept(p, ".")) {
            if (parser_sees(p, "*"))
                return parse_star(p, value);
            offset = parser_offset(p);
            outer = ast_new(p, AST_FIELD, offset, parser_name(p, "a field's name"));
            ast_add(p, outer, value);
        } else if (parser_accept(p, "[")) {
            outer = ast_operator(p, offset, "[]", value, parse_value(p));
            parser_expect(p, "]");
        } else if (parser_accept(p, "::")) {
            outer = ast_new(p, AST_CAST, offset, "cast");
            ast_add(p, outer, value);
            outer->type = parse_type(p);
        } else if (parser_sees(p, ":")) {
            compiler_unsupported(p->c, offset, "a VARIANT path", "use get_json_object() or from_json()");
        } else {
            break;
        }
        value = outer;
    }
    return value;
}
