// Operators and predicates, by Spark's precedence.
#include "config/sql/parser.h"

#include "runtime/memory.h"

static const struct {
    const char *spellings;
    const char *name;
    int precedence;
} binary_operators[] = {
    {"= ==", "=", 1}, {"<> !=", "<>", 1}, {"<", "<", 1},          {"<= !>", "<=", 1},
    {">", ">", 1},    {">= !<", ">=", 1}, {"<=>", "<=>", 1},      {"|", "|", 2},
    {"^", "^", 3},    {"&", "&", 4},      {"<<", "shiftleft", 5}, {">>", "shiftright", 5},
    {"+", "+", 6},    {"-", "-", 6},      {"||", "concat", 6},    {">>>", "shiftrightunsigned", 5},
    {"*", "*", 7},    {"/", "/", 7},      {"%", "%", 7},          {"DIV", "div", 7},
};

static const ast_t *parse_unary(parser_t *p) {
    if (!parser_sees(p, "+ - ~") || (parser_sees(p, "-") && parser_peek(p, 1)->kind == TOKEN_NUMBER))
        return parse_primary(p);
    const token_t *sign = parser_next(p);
    compiler_descend(p->c, sign->offset);
    const ast_t *operand = parse_unary(p);
    compiler_ascend(p->c);
    const char *name = token_is(sign, "~") ? "~" : token_is(sign, "-") ? "negative" : "positive";
    return ast_operator(p, sign->offset, name, operand, NULL);
}

static const ast_t *parse_binary(parser_t *p, int weakest) {
    const ast_t *left = parse_unary(p);
    for (;;) {
        size_t i = 0;
        while (i < COUNT_OF(binary_operators) && !parser_sees(p, binary_operators[i].spellings))
            i++;
        if (i == COUNT_OF(binary_operators) || binary_operators[i].precedence < weakest)
            return left;
        size_t offset = parser_next(p)->offset;
        if (parser_sees(p, "ANY SOME ALL") && token_is(parser_peek(p, 1), "(") && parser_sees_query(p, 2))
            compiler_unsupported(p->c, offset, "a comparison with ANY or ALL of a subquery", "use IN or EXISTS");
        const ast_t *right = parse_binary(p, binary_operators[i].precedence + 1);
        left = ast_operator(p, offset, binary_operators[i].name, left, right);
    }
}

const ast_t *parse_value(parser_t *p) {
    compiler_descend(p->c, parser_offset(p));
    const ast_t *value = parse_binary(p, 1);
    compiler_ascend(p->c);
    return value;
}

// AND and OR keep their order however they are grouped, so a long chain need not be deep.
static const ast_t *balance(parser_t *p, const char *name, const ast_t *const *terms, size_t count) {
    if (count == 1)
        return terms[0];
    size_t half = (count + 1) / 2;
    return ast_operator(p, syntax_start(terms[half]), name, balance(p, name, terms, half),
                        balance(p, name, terms + half, count - half));
}

static const ast_t *negate_if(parser_t *p, bool negated, const ast_t *value) {
    return negated ? ast_operator(p, value->offset, "not", value, NULL) : value;
}

static const ast_t *parse_is(parser_t *p, const ast_t *value, size_t offset) {
    bool negated = parser_accept(p, "NOT");
    if (parser_accept(p, "NULL") || parser_accept(p, "UNKNOWN"))
        return ast_operator(p, offset, negated ? "isnotnull" : "isnull", value, NULL);
    if (parser_accept(p, "DISTINCT FROM"))
        return negate_if(p, !negated, ast_operator(p, offset, "<=>", value, parse_value(p)));
    if (!parser_sees(p, "TRUE FALSE"))
        parser_expected(p, "NULL, TRUE, FALSE or DISTINCT FROM");
    return negate_if(p, negated, ast_operator(p, offset, "<=>", value, parse_literal(p)));
}

static const ast_t *parse_between(parser_t *p, const ast_t *value, size_t offset) {
    const ast_t *low = parse_value(p);
    parser_expect(p, "AND");
    const ast_t *high = parse_value(p);
    ast_t *written = ast_operator(p, offset, "between", value, low);
    ast_add(p, written, high);
    ast_t *both = ast_operator(p, offset, "and", ast_operator(p, offset, ">=", value, low),
                               ast_operator(p, offset, "<=", value, high));
    both->written = written;
    return both;
}

static const ast_t *parse_in(parser_t *p, const ast_t *value, size_t offset) {
    ast_t *in = ast_operator(p, offset, "in", value, NULL);
    if (parser_sees(p, "(") && parser_sees_query(p, 1)) {
        in->kind = AST_IN_QUERY;
        in->query = parse_subquery(p);
        return in;
    }
    parser_expect(p, "(");
    do
        ast_add(p, in, parse_expression(p));
    while (parser_accept(p, ","));
    parser_expect(p, ")");
    return in;
}

static const ast_t *parse_like(parser_t *p, const ast_t *value, bool negated) {
    const token_t *word = parser_next(p);
    const char *name = token_is(word, "LIKE") ? "like" : "ilike";
    if (parser_sees(p, "ANY SOME ALL") && token_is(parser_peek(p, 1), "(")) {
        const char *connective = token_is(parser_next(p), "ALL") ? "and" : "or";
        parser_expect(p, "(");
        asts_t tests = parse_expressions(p);
        parser_expect(p, ")");
        for (size_t i = 0; i < tests.count; i++)
            tests.items[i] = negate_if(p, negated, ast_operator(p, word->offset, name, value, tests.items[i]));
        return balance(p, connective, tests.items, tests.count);
    }
    ast_t *like = ast_operator(p, word->offset, name, value, parse_value(p));
    if (parser_accept(p, "ESCAPE")) {
        if (parser_peek(p, 0)->kind != TOKEN_STRING)
            parser_expected(p, "the escape character in quotes");
        ast_add(p, like, parse_literal(p));
    }
    return negate_if(p, negated, like);
}

static const ast_t *parse_predicate(parser_t *p) {
    const ast_t *value = parse_binary(p, 1);
    size_t offset = parser_offset(p);
    if (parser_accept(p, "IS"))
        return parse_is(p, value, offset);
    bool negated = parser_accept(p, "NOT");
    if (parser_accept(p, "BETWEEN"))
        return negate_if(p, negated, parse_between(p, value, offset));
    if (parser_accept(p, "IN"))
        return negate_if(p, negated, parse_in(p, value, offset));
    if (parser_sees(p, "LIKE ILIKE"))
        return parse_like(p, value, negated);
    if (parser_accept(p, "RLIKE") || parser_accept(p, "REGEXP"))
        return negate_if(p, negated, ast_operator(p, offset, "rlike", value, parse_value(p)));
    if (negated)
        parser_expected(p, "BETWEEN, IN, LIKE or RLIKE after NOT");
    return value;
}

static const ast_t *parse_not(parser_t *p) {
    size_t offset = parser_offset(p);
    compiler_descend(p->c, offset);
    bool negated = parser_accept(p, "NOT") || parser_accept(p, "!");
    const ast_t *value = negated ? ast_operator(p, offset, "not", parse_not(p), NULL) : parse_predicate(p);
    compiler_ascend(p->c);
    return value;
}

static const ast_t *parse_chain(parser_t *p, const char *connective, const ast_t *(*parse_term)(parser_t *p)) {
    asts_t terms = {0};
    do
        APPEND(p->c, terms, parse_term(p));
    while (parser_accept(p, connective));
    return balance(p, connective, terms.items, terms.count);
}

static const ast_t *parse_and(parser_t *p) {
    return parse_chain(p, "and", parse_not);
}

const ast_t *parse_expression(parser_t *p) {
    return parse_chain(p, "or", parse_and);
}

asts_t parse_expressions(parser_t *p) {
    asts_t values = {0};
    do
        APPEND(p->c, values, parse_expression(p));
    while (parser_accept(p, ","));
    return values;
}
