// Function calls: those with a syntax of their own, lambdas, FILTER and OVER.
#include "config/sql/parser.h"

#include "runtime/memory.h"

static const char time_units[] =
    "YEAR QUARTER MONTH WEEK DAY DAYOFYEAR HOUR MINUTE SECOND MILLISECOND MICROSECOND NANOSECOND";

static bool sees_lambda(const parser_t *p) {
    const token_t *token = parser_peek(p, 0);
    if (token->closer)
        return token_is(&p->tokens[token->closer + 1], "->");
    return token_is_name(token) && token_is(token + 1, "->");
}

static const ast_t *parse_lambda(parser_t *p) {
    ast_t *lambda = ast_new(p, AST_LAMBDA, parser_offset(p), "lambdafunction");
    if (parser_sees(p, "("))
        lambda->parameters = parser_names(p);
    else
        APPEND(p->c, lambda->parameters, parser_next(p)->text);
    parser_expect(p, "->");
    ast_add(p, lambda, parse_expression(p));
    return lambda;
}

const ast_t *parse_argument(parser_t *p, bool may_have_alias) {
    if (sees_lambda(p))
        return parse_lambda(p);
    if (token_is(parser_peek(p, 1), "=>"))
        compiler_unsupported(p->c, parser_offset(p), "a named argument", "give the arguments in order");
    const ast_t *value = parse_expression(p);
    if (!may_have_alias || !parser_accept(p, "AS"))
        return value;
    ast_t *alias = ast_new(p, AST_ALIAS, value->offset, parser_name(p, "a field's name"));
    ast_add(p, alias, value);
    return alias;
}

static void parse_more_arguments(parser_t *p, ast_t *call) {
    while (parser_accept(p, ","))
        ast_add(p, call, parse_argument(p, same_name(call->name, "struct")));
}

static void parse_arguments(parser_t *p, ast_t *call) {
    call->distinct = parser_accept(p, "DISTINCT");
    if (!call->distinct && !token_is(parser_peek(p, 1), ") , ."))
        parser_accept(p, "ALL");
    if (parser_sees(p, ")"))
        return;
    ast_add(p, call, parse_argument(p, same_name(call->name, "struct")));
    parse_more_arguments(p, call);
    call->ignore_nulls = parser_accept(p, "IGNORE NULLS");
}

static void parse_cast(parser_t *p, ast_t *call) {
    call->kind = AST_CAST;
    ast_add(p, call, parse_expression(p));
    parser_expect(p, "AS");
    call->type = parse_type(p);
}

static void add_word(parser_t *p, ast_t *call) {
    const token_t *word = parser_next(p);
    ast_add(p, call, ast_literal(p, word->offset, &type_string, value_text(text_of(word->text))));
}

static void parse_extract(parser_t *p, ast_t *call) {
    call->name = "date_part";
    add_word(p, call);
    parser_expect(p, "FROM");
    ast_add(p, call, parse_value(p));
}

// The evaluator takes the string first, and each of Spark's forms puts the characters first.
static void parse_trim(parser_t *p, ast_t *call) {
    if (parser_sees(p, "BOTH LEADING TRAILING") && !token_is(parser_peek(p, 1), ") ,")) {
        const token_t *side = parser_next(p);
        call->name = token_is(side, "BOTH") ? "trim" : token_is(side, "LEADING") ? "ltrim" : "rtrim";
    }
    parser_accept(p, "FROM");
    const ast_t *first = parse_expression(p);
    if (parser_accept(p, "FROM") || parser_accept(p, ","))
        ast_add(p, call, parse_expression(p));
    ast_add(p, call, first);
}

// The first argument, and then those that follow these words, or else commas.
static void parse_worded(parser_t *p, ast_t *call, const char *const *words) {
    ast_add(p, call, parse_value(p));
    for (; *words && parser_accept(p, *words); words++)
        ast_add(p, call, parse_value(p));
    parse_more_arguments(p, call);
}

static void parse_substring(parser_t *p, ast_t *call) {
    parse_worded(p, call, (const char *const[]){"FROM", "FOR", NULL});
}

static void parse_position(parser_t *p, ast_t *call) {
    parse_worded(p, call, (const char *const[]){"IN", NULL});
}

static void parse_overlay(parser_t *p, ast_t *call) {
    parse_worded(p, call, (const char *const[]){"PLACING", "FROM", "FOR", NULL});
}

// date_add(day, 1) adds to a column named day. Only with three arguments is the first a unit.
static void parse_with_unit(parser_t *p, ast_t *call) {
    bool starts_with_unit = parser_sees(p, time_units) && token_is(parser_peek(p, 1), ",");
    parse_arguments(p, call);
    if (call->args.count != 3)
        return;
    const ast_t *unit = call->args.items[0];
    if (starts_with_unit)
        call->args.items[0] = ast_literal(p, unit->offset, &type_string, value_text(text_of(unit->name)));
    else if (unit->kind != AST_LITERAL)
        compiler_fail(p->c, unit->offset, "expected a unit, one of %s", time_units);
    call->name = strcasestr(call->name, "add") ? "timestampadd" : "timestampdiff";
}

static const struct {
    const char *names;
    void (*parse)(parser_t *p, ast_t *call);
} special_forms[] = {
    {"cast try_cast", parse_cast},
    {"extract", parse_extract},
    {"trim ltrim rtrim", parse_trim},
    {"substring substr", parse_substring},
    {"position", parse_position},
    {"overlay", parse_overlay},
    {"timestampadd dateadd date_add timestampdiff datediff date_diff timediff", parse_with_unit},
};

static ast_bound_t parse_bound(parser_t *p) {
    ast_bound_t bound = {.kind = BOUND_CURRENT, .offset = parser_offset(p)};
    if (parser_accept(p, "CURRENT ROW"))
        return bound;
    if (!parser_accept(p, "UNBOUNDED"))
        bound.distance = parse_value(p);
    if (parser_accept(p, "FOLLOWING")) {
        bound.kind = BOUND_FOLLOWING;
        return bound;
    }
    parser_expect(p, "PRECEDING");
    bound.kind = bound.distance ? BOUND_PRECEDING : BOUND_UNBOUNDED;
    return bound;
}

static void parse_frame(parser_t *p, ast_window_t *window) {
    window->has_frame = true;
    window->is_rows = token_is(parser_next(p), "ROWS");
    bool has_end = parser_accept(p, "BETWEEN");
    window->start = parse_bound(p);
    if (has_end) {
        parser_expect(p, "AND");
        window->end = parse_bound(p);
    }
}

const ast_window_t *parse_window(parser_t *p) {
    ast_window_t *window = ARENA_NEW(p->c->arena, ast_window_t, 1);
    window->offset = window->end.offset = parser_offset(p);
    window->end.kind = BOUND_CURRENT;
    if (!parser_accept(p, "(")) {
        window->reference = parser_name(p, "`(` or the name of a window");
        return window;
    }
    if (token_is_name(parser_peek(p, 0)) && token_is(parser_peek(p, 1), ")"))
        window->reference = parser_next(p)->text;
    if (parser_accept(p, "PARTITION BY") || parser_accept(p, "DISTRIBUTE BY"))
        window->partition = parse_expressions(p);
    if (parser_accept(p, "ORDER BY") || parser_accept(p, "SORT BY"))
        window->order = parse_order(p);
    if (parser_sees(p, "ROWS RANGE"))
        parse_frame(p, window);
    parser_expect(p, ")");
    return window;
}

static void parse_clauses(parser_t *p, ast_t *call) {
    parser_refuse(p, "WITHIN GROUP", "use percentile() or percentile_approx(), or sort_array() of collect_list()");
    if (parser_accept(p, "FILTER (")) {
        parser_expect(p, "WHERE");
        call->filter = ast_adopt(p, call, parse_expression(p));
        parser_expect(p, ")");
    }
    if (!parser_accept(p, "RESPECT NULLS") && parser_accept(p, "IGNORE NULLS"))
        call->ignore_nulls = true;
    if (!parser_accept(p, "OVER"))
        return;
    call->over = parse_window(p);
    for (size_t i = 0; i < call->over->partition.count; i++)
        ast_adopt(p, call, call->over->partition.items[i]);
    for (size_t i = 0; i < call->over->order.count; i++)
        ast_adopt(p, call, call->over->order.items[i].value);
}

const ast_t *parse_call(parser_t *p) {
    size_t offset = parser_offset(p);
    char *name = arena_string(p->c->arena, text_of(parser_name(p, "a function")));
    for (char *letter = name; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
    ast_t *call = ast_new(p, AST_CALL, offset, name);
    void (*parse)(parser_t *, ast_t *) = parse_arguments;
    if (extensions_find(p->c->extensions, EXTENSION_FUNCTION, text_of(name)))
        call->kind = AST_REGISTERED;
    for (size_t i = 0; call->kind == AST_CALL && i < COUNT_OF(special_forms); i++)
        if (name_is_among(name, special_forms[i].names))
            parse = special_forms[i].parse;
    parser_expect(p, "(");
    parse(p, call);
    parser_expect(p, ")");
    if (call->kind != AST_CAST)
        parse_clauses(p, call);
    return call;
}
