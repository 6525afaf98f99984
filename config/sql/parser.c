#include "config/sql/parser.h"

#include "runtime/text/utf8.h"

const token_t *parser_peek(const parser_t *p, size_t ahead) {
    const token_t *token = &p->tokens[p->at];
    for (; ahead && token->kind != TOKEN_END; ahead--)
        token++;
    return token;
}

size_t parser_offset(const parser_t *p) {
    return p->tokens[p->at].offset;
}

const token_t *parser_next(parser_t *p) {
    const token_t *token = &p->tokens[p->at];
    p->at += token->kind != TOKEN_END;
    return token;
}

static bool is_bare(const token_t *token) {
    return token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL;
}

bool token_is(const token_t *token, const char *choices) {
    return is_bare(token) && name_is_among(token->text, choices);
}

bool token_is_name(const token_t *token) {
    return token->kind == TOKEN_WORD || token->kind == TOKEN_QUOTED;
}

bool parser_sees(const parser_t *p, const char *choices) {
    return token_is(&p->tokens[p->at], choices);
}

bool parser_accept(parser_t *p, const char *phrase) {
    size_t at = p->at;
    for (; *phrase; at++) {
        size_t size = strcspn(phrase, " ");
        if (!is_bare(&p->tokens[at]) || !text_is((text_t){phrase, size}, p->tokens[at].text))
            return false;
        phrase += size + (phrase[size] == ' ');
    }
    p->at = at;
    return true;
}

void parser_expected(parser_t *p, const char *what) {
    const token_t *token = parser_peek(p, 0);
    if (token->kind == TOKEN_END)
        compiler_fail(p->c, token->offset, "expected %s, but the SQL ends here", what);
    utf8_write_printable(utf8_prefix((text_t){p->sql + token->offset, token->end - token->offset}, 40), &p->c->scratch);
    compiler_fail(p->c, token->offset, "expected %s, but found `%s`", what, compiler_take_text(p->c));
}

void parser_expect(parser_t *p, const char *phrase) {
    if (!parser_accept(p, phrase))
        parser_expected(p, arena_printf(p->c->arena, "`%s`", phrase));
}

void parser_refuse(parser_t *p, const char *phrase, const char *remedy) {
    size_t offset = parser_offset(p);
    if (parser_accept(p, phrase))
        compiler_unsupported(p->c, offset, phrase, remedy);
}

const char *parser_name(parser_t *p, const char *what) {
    if (!token_is_name(parser_peek(p, 0)))
        parser_expected(p, what);
    return parser_next(p)->text;
}

names_t parser_names(parser_t *p) {
    names_t names = {0};
    parser_expect(p, "(");
    do
        APPEND(p->c, names, parser_name(p, "a name"));
    while (parser_accept(p, ","));
    parser_expect(p, ")");
    return names;
}

bool parser_sees_query(const parser_t *p, size_t ahead) {
    const token_t *token = parser_peek(p, ahead);
    for (; token_is(token, "("); token++)
        if (token->closer && !token_is(&p->tokens[token->closer + 1], ") UNION EXCEPT MINUS INTERSECT ORDER LIMIT"))
            return false;
    return token_is(token, "SELECT WITH");
}

ast_t *ast_new(parser_t *p, ast_kind_t kind, size_t offset, const char *name) {
    ast_t *self = ARENA_NEW(p->c->arena, ast_t, 1);
    *self = (ast_t){.kind = kind, .offset = offset, .name = name, .height = 1, .size = 1};
    return self;
}

const ast_t *ast_adopt(parser_t *p, ast_t *parent, const ast_t *child) {
    if (child->height >= parent->height)
        parent->height = child->height + 1;
    compiler_check_depth(p->c, parent->height, parent->offset);
    parent->size += child->size;
    if (parent->size > SQL_MAX_WORK)
        compiler_spend(p->c, parent->size, parent->offset);
    return child;
}

void ast_add(parser_t *p, ast_t *parent, const ast_t *child) {
    APPEND(p->c, parent->args, ast_adopt(p, parent, child));
}

ast_t *ast_operator(parser_t *p, size_t offset, const char *name, const ast_t *left, const ast_t *right) {
    ast_t *self = ast_new(p, AST_OPERATOR, offset, name);
    ast_add(p, self, left);
    if (right)
        ast_add(p, self, right);
    return self;
}

ast_t *ast_literal(parser_t *p, size_t offset, const type_t *type, value_t value) {
    ast_t *self = ast_new(p, AST_LITERAL, offset, NULL);
    self->literal = expr_literal(p->c->arena, type, value);
    return self;
}

size_t syntax_start(const ast_t *value) {
    size_t start = value->offset;
    for (; value->args.count; value = value->args.items[0])
        if (value->args.items[0]->offset < start)
            start = value->args.items[0]->offset;
    return start;
}

const ast_query_t *syntax_parse_query(compiler_t *c, const char *sql) {
    parser_t p = {.c = c, .sql = sql, .tokens = lexer_split(c, sql)};
    const ast_query_t *query = parse_query(&p);
    bool has_semicolon = false;
    while (parser_accept(&p, ";"))
        has_semicolon = true;
    if (parser_peek(&p, 0)->kind != TOKEN_END)
        parser_expected(&p, has_semicolon ? "only one statement" : "the end of the query");
    return query;
}

const ast_t *syntax_parse_expression(compiler_t *c, const char *sql) {
    parser_t p = {.c = c, .sql = sql, .tokens = lexer_split(c, sql)};
    const ast_t *value = parse_expression(&p);
    if (parser_peek(&p, 0)->kind != TOKEN_END)
        parser_expected(&p, "the end of the expression");
    return value;
}
