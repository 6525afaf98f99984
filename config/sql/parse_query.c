// WITH, UNION, SELECT and its clauses.
#include "config/sql/parser.h"

static const char follows_item[] =
    "FROM WHERE GROUP HAVING QUALIFY ORDER LIMIT UNION EXCEPT MINUS INTERSECT LATERAL SELECT";
static const char other_statements[] = "INSERT UPDATE DELETE MERGE CREATE DROP ALTER SET USE SHOW DESCRIBE EXPLAIN "
                                       "TRUNCATE CACHE DECLARE VALUES TABLE FROM";

static ast_query_t *query_new(parser_t *p, size_t offset) {
    ast_query_t *query = ARENA_NEW(p->c->arena, ast_query_t, 1);
    query->offset = offset;
    return query;
}

// SELECT * FROM (inner) AS t(columns)
static ast_query_t *wrap(parser_t *p, const ast_query_t *inner, names_t columns) {
    ast_from_t from = {.kind = FROM_QUERY, .offset = inner->offset, .query = inner, .columns = columns};
    ast_query_t *outer = query_new(p, inner->offset);
    outer->from = arena_copy(p->c->arena, &from, sizeof from);
    APPEND(p->c, outer->items, (ast_item_t){.value = ast_new(p, AST_STAR, inner->offset, "*")});
    return outer;
}

static ast_item_t parse_item(parser_t *p) {
    ast_item_t item = {.value = parse_expression(p)};
    if (item.value->kind == AST_STAR)
        return item;
    bool has_as = parser_accept(p, "AS");
    if (has_as && parser_sees(p, "("))
        item.aliases = parser_names(p);
    else if (has_as || (token_is_name(parser_peek(p, 0)) && !parser_sees(p, follows_item)))
        APPEND(p->c, item.aliases, parser_name(p, "an alias"));
    return item;
}

static void parse_group(parser_t *p, ast_query_t *query) {
    static const char remedy[] = "write a query for each grouping";
    if (parser_accept(p, "ALL")) {
        query->group_by_all = true;
        return;
    }
    do {
        parser_refuse(p, "GROUPING SETS", remedy);
        if (token_is(parser_peek(p, 1), "(")) {
            parser_refuse(p, "ROLLUP", remedy);
            parser_refuse(p, "CUBE", remedy);
        }
        const ast_t *key = parse_expression(p);
        asts_t keys = key->kind == AST_TUPLE ? key->args : (asts_t){&key, 1};
        for (size_t i = 0; i < keys.count; i++)
            APPEND(p->c, query->group, keys.items[i]);
    } while (parser_accept(p, ","));
    parser_refuse(p, "WITH ROLLUP", remedy);
    parser_refuse(p, "WITH CUBE", remedy);
    parser_refuse(p, "GROUPING SETS", remedy);
}

static void parse_windows(parser_t *p, ast_query_t *query) {
    if (!parser_accept(p, "WINDOW"))
        return;
    do {
        size_t offset = parser_offset(p);
        const char *name = parser_name(p, "a window's name");
        compiler_spend(p->c, query->windows.count, offset);
        for (size_t i = 0; i < query->windows.count; i++)
            if (same_name(query->windows.items[i].name, name))
                compiler_fail(p->c, offset, "the window `%s` is defined twice", name);
        parser_expect(p, "AS");
        APPEND(p->c, query->windows, (ast_named_window_t){name, parse_window(p)});
    } while (parser_accept(p, ","));
}

static ast_query_t *parse_select(parser_t *p) {
    ast_query_t *query = query_new(p, parser_offset(p));
    if (parser_sees(p, other_statements))
        compiler_unsupported(p->c, query->offset,
                             arena_printf(p->c->arena, "a statement that starts with %s", parser_peek(p, 0)->text),
                             "a query is one SELECT");
    parser_expect(p, "SELECT");
    query->distinct = parser_accept(p, "DISTINCT");
    if (!query->distinct)
        parser_accept(p, "ALL");
    do
        APPEND(p->c, query->items, parse_item(p));
    while (parser_accept(p, ","));
    if (parser_peek(p, 0)->kind == TOKEN_END || parser_sees(p, ") ; UNION WHERE"))
        compiler_unsupported(p->c, query->offset, "SELECT without FROM", "name a stream or a table");
    if (!parser_accept(p, "FROM"))
        parser_expected(p, "`,` or FROM");
    query->from = parse_from(p);
    if (parser_accept(p, "WHERE"))
        query->where = parse_expression(p);
    if (parser_sees(p, "GROUP")) {
        query->group_offset = parser_next(p)->offset;
        parser_expect(p, "BY");
        parse_group(p, query);
    }
    if (parser_accept(p, "HAVING"))
        query->having = parse_expression(p);
    parse_windows(p, query);
    if (parser_accept(p, "QUALIFY"))
        query->qualify = parse_expression(p);
    return query;
}

static ast_query_t *parse_branch(parser_t *p) {
    return parser_sees(p, "(") ? wrap(p, parse_subquery(p), (names_t){0}) : parse_select(p);
}

// Returns a SELECT, which can take ORDER BY and LIMIT.
static ast_query_t *parse_union(parser_t *p) {
    ast_query_t *query = parse_branch(p);
    while (parser_sees(p, "UNION")) {
        size_t offset = parser_next(p)->offset;
        bool distinct = !parser_accept(p, "ALL");
        if (distinct)
            parser_accept(p, "DISTINCT");
        // A DISTINCT covers every branch before it, so only an ALL after one needs a union of its own.
        if (!query->branches.count || (query->distinct && !distinct)) {
            ast_query_t *longer = query_new(p, offset);
            APPEND(p->c, longer->branches, query);
            query = longer;
        }
        query->distinct = distinct;
        APPEND(p->c, query->branches, parse_branch(p));
    }
    parser_refuse(p, "INTERSECT", "use LEFT SEMI JOIN");
    parser_refuse(p, "EXCEPT", "use LEFT ANTI JOIN");
    parser_refuse(p, "MINUS", "use LEFT ANTI JOIN");
    return query->branches.count ? wrap(p, query, (names_t){0}) : query;
}

ast_orders_t parse_order(parser_t *p) {
    ast_orders_t order = {0};
    do {
        ast_order_t key = {.value = parse_expression(p)};
        key.descending = parser_sees(p, "ASC DESC") && token_is(parser_next(p), "DESC");
        key.nulls_first = parser_accept(p, "NULLS FIRST") || (!parser_accept(p, "NULLS LAST") && !key.descending);
        APPEND(p->c, order, key);
    } while (parser_accept(p, ","));
    return order;
}

static void parse_ctes(parser_t *p) {
    if (!token_is(parser_peek(p, 1), "AS ("))
        parser_refuse(p, "RECURSIVE", NULL);
    const cte_t *outside = p->ctes;
    do {
        size_t offset = parser_offset(p);
        cte_t cte = {.name = parser_name(p, "a name for the subquery"), .earlier = p->ctes};
        for (const cte_t *other = p->ctes; other != outside; other = other->earlier) {
            compiler_spend(p->c, 1, offset);
            if (same_name(other->name, cte.name))
                compiler_fail(p->c, offset, "`%s` is defined twice in this WITH", cte.name);
        }
        names_t columns = parser_sees(p, "(") && !parser_sees_query(p, 1) ? parser_names(p) : (names_t){0};
        parser_accept(p, "AS");
        cte.query = parse_subquery(p);
        if (columns.count)
            cte.query = wrap(p, cte.query, columns);
        p->ctes = arena_copy(p->c->arena, &cte, sizeof cte);
    } while (parser_accept(p, ","));
}

const ast_query_t *parse_query(parser_t *p) {
    compiler_descend(p->c, parser_offset(p));
    const cte_t *outside = p->ctes;
    if (parser_accept(p, "WITH"))
        parse_ctes(p);
    ast_query_t *query = parse_union(p);
    if (parser_sees(p, "ORDER LIMIT"))
        query->sort_offset = parser_offset(p);
    if (parser_accept(p, "ORDER")) {
        parser_expect(p, "BY");
        query->order = parse_order(p);
    }
    parser_refuse(p, "SORT BY", "use ORDER BY");
    parser_refuse(p, "CLUSTER BY", "keyed stages partition their own input");
    parser_refuse(p, "DISTRIBUTE BY", "keyed stages partition their own input");
    parse_windows(p, query);
    if (parser_accept(p, "LIMIT") && !parser_accept(p, "ALL"))
        query->limit = parse_expression(p);
    parser_refuse(p, "OFFSET", NULL);
    parser_refuse(p, "|>", "use a subquery or WITH");
    p->ctes = outside;
    compiler_ascend(p->c);
    return query;
}

const ast_query_t *parse_subquery(parser_t *p) {
    parser_expect(p, "(");
    const ast_query_t *query = parse_query(p);
    parser_expect(p, ")");
    return query;
}
