// The FROM clause: tables, subqueries, joins and lateral views.
#include "config/sql/parser.h"

#include "runtime/memory.h"

static const char follows_table[] =
    "WHERE GROUP HAVING WINDOW QUALIFY ORDER SORT CLUSTER DISTRIBUTE LIMIT OFFSET UNION EXCEPT MINUS INTERSECT JOIN "
    "INNER LEFT RIGHT FULL CROSS SEMI ANTI NATURAL ON USING LATERAL PIVOT UNPIVOT TABLESAMPLE SELECT FROM WITH";

static const struct {
    const char *phrase;
    join_kind_t kind;
} join_phrases[] = {
    {"JOIN", JOIN_INNER},          {"INNER JOIN", JOIN_INNER},       {"CROSS JOIN", JOIN_INNER},
    {"LEFT JOIN", JOIN_LEFT},      {"LEFT OUTER JOIN", JOIN_LEFT},   {"RIGHT JOIN", JOIN_RIGHT},
    {"FULL JOIN", JOIN_FULL},      {"RIGHT OUTER JOIN", JOIN_RIGHT}, {"FULL OUTER JOIN", JOIN_FULL},
    {"SEMI JOIN", JOIN_SEMI},      {"LEFT SEMI JOIN", JOIN_SEMI},    {"ANTI JOIN", JOIN_ANTI},
    {"LEFT ANTI JOIN", JOIN_ANTI},
};

static ast_from_t *keep(parser_t *p, ast_from_t from) {
    return arena_copy(p->c->arena, &from, sizeof from);
}

static bool sees_alias(const parser_t *p) {
    return token_is_name(parser_peek(p, 0)) && !parser_sees(p, follows_table);
}

static void parse_alias(parser_t *p, ast_from_t *from) {
    parser_refuse(p, "TABLESAMPLE", "use WHERE rand() < 0.1");
    if (!parser_accept(p, "AS") && !sees_alias(p))
        return;
    from->alias = parser_name(p, "an alias");
    if (parser_sees(p, "("))
        from->columns = parser_names(p);
}

static void parse_table_name(parser_t *p, ast_from_t *from) {
    if (parser_sees(p, follows_table))
        parser_expected(p, "the name of a stream or a table");
    from->name = from->alias = parser_name(p, "the name of a stream or a table");
    if (parser_sees(p, "("))
        compiler_unsupported(p->c, from->offset, "a table function", "for explode() use LATERAL VIEW");
    if (parser_sees(p, "."))
        compiler_unsupported(p->c, from->offset, "a qualified table name", "name a node, or put a path in quotes");
    for (const cte_t *cte = p->ctes; cte && !from->query; cte = cte->earlier)
        if (same_name(cte->name, from->name))
            from->query = cte->query;
    from->kind = from->query ? FROM_QUERY : FROM_NAME;
}

static const ast_from_t *parse_table(parser_t *p) {
    ast_from_t from = {.offset = parser_offset(p)};
    if (parser_sees(p, "VALUES") && (token_is(parser_peek(p, 1), "(") || !token_is_name(parser_peek(p, 1))) &&
        parser_peek(p, 1)->kind != TOKEN_END)
        parser_refuse(p, "VALUES", "put the rows in a file under [tables]");
    if (parser_peek(p, 0)->kind == TOKEN_STRING) {
        from.kind = FROM_PATH;
        from.name = parser_next(p)->text;
    } else if (parser_sees(p, "(") && parser_sees_query(p, 1)) {
        from.kind = FROM_QUERY;
        from.query = parse_subquery(p);
    } else if (parser_accept(p, "(")) {
        from = *parse_from(p);
        parser_expect(p, ")");
    } else {
        parse_table_name(p, &from);
    }
    parse_alias(p, &from);
    return keep(p, from);
}

// LATERAL VIEW [OUTER] explode(x) [t] [AS a, b]
static const ast_from_t *parse_lateral_view(parser_t *p, const ast_from_t *left, size_t offset) {
    ast_from_t from = {.kind = FROM_LATERAL, .offset = offset, .left = left, .outer = parser_accept(p, "OUTER")};
    from.generator = parse_call(p);
    if (sees_alias(p) && !parser_sees(p, "AS"))
        from.alias = parser_next(p)->text;
    if (parser_accept(p, "AS") || sees_alias(p)) {
        do
            APPEND(p->c, from.columns, parser_name(p, "a column's name"));
        while (parser_accept(p, ","));
    }
    return keep(p, from);
}

// What follows a comma or JOIN: a table, or LATERAL explode(x) [AS] t(a, b).
static ast_from_t *parse_right_side(parser_t *p, ast_from_t join) {
    size_t offset = parser_offset(p);
    if (!parser_accept(p, "LATERAL")) {
        join.right = parse_table(p);
        return keep(p, join);
    }
    if (parser_sees(p, "(") || join.join != JOIN_INNER || join.natural)
        compiler_unsupported(p->c, offset, "this LATERAL join", "use LATERAL VIEW [OUTER] explode(...)");
    join.kind = FROM_LATERAL;
    join.generator = parse_call(p);
    parse_alias(p, &join);
    return keep(p, join);
}

// NULL if no join comes next.
static const ast_from_t *parse_join(parser_t *p, const ast_from_t *left) {
    ast_from_t start = {.kind = FROM_JOIN, .offset = parser_offset(p), .left = left};
    start.natural = parser_accept(p, "NATURAL");
    size_t i = 0;
    while (i < COUNT_OF(join_phrases) && !parser_accept(p, join_phrases[i].phrase))
        i++;
    if (i == COUNT_OF(join_phrases)) {
        if (start.natural || parser_sees(p, "INNER CROSS LEFT RIGHT FULL SEMI ANTI"))
            parser_expected(p, "a kind of join, such as LEFT JOIN");
        return NULL;
    }
    start.join = join_phrases[i].kind;
    ast_from_t *join = parse_right_side(p, start);
    if (join->natural)
        return join;
    if (parser_accept(p, "ON")) {
        join->on = parse_expression(p);
    } else if (join->kind == FROM_JOIN && parser_accept(p, "USING (")) {
        do {
            size_t offset = parser_offset(p);
            APPEND(p->c, join->using, ast_new(p, AST_NAME, offset, parser_name(p, "a column's name")));
        } while (parser_accept(p, ","));
        parser_expect(p, ")");
    }
    return join;
}

const ast_from_t *parse_from(parser_t *p) {
    compiler_descend(p->c, parser_offset(p));
    const ast_from_t *from = NULL;
    for (const ast_from_t *longer = parse_table(p); longer;) {
        from = longer;
        size_t offset = parser_offset(p);
        parser_refuse(p, "PIVOT", "use aggregates with FILTER (WHERE ...)");
        parser_refuse(p, "UNPIVOT", "use explode(map(...))");
        if (parser_accept(p, "LATERAL VIEW"))
            longer = parse_lateral_view(p, from, offset);
        else if (parser_accept(p, ","))
            longer = parse_right_side(p, (ast_from_t){.kind = FROM_JOIN, .offset = offset, .left = from});
        else
            longer = parse_join(p, from);
    }
    compiler_ascend(p->c);
    return from;
}
