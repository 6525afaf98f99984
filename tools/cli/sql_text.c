#include "tools/cli/sql_text.h"

#include "config/findings.h"
#include "config/sql/parser.h"

#include <stdio.h>
#include <stdlib.h>

static const char insertion[] = " FROM " SQL_ONE_ROW " ";

static void ignore(problems_t *self, bool is_error, const char *key, size_t offset, const char *message) {
    (void)self, (void)is_error, (void)key, (void)offset, (void)message;
}

static const void *split(compiler_t *c, const void *sql) {
    return lexer_split(c, sql);
}

static bool starts_clause(const token_t *token) {
    return !token_is(token - 1, "AS .") && (token_is(token, "WHERE HAVING QUALIFY LIMIT UNION EXCEPT INTERSECT") ||
                                            (token_is(token, "GROUP ORDER") && token_is(token + 1, "BY")));
}

// The last token of the select list, or NULL if that SELECT has a FROM or selects nothing.
static const token_t *find_lack(const token_t *tokens, const token_t *select) {
    const token_t *clause = NULL;
    const token_t *token = select + 1;
    for (; token->kind != TOKEN_END && !token_is(token, ") ; SELECT"); token++) {
        if (token_is(token, "FROM") && !(token_is(token - 1, "DISTINCT") && token_is(token - 2, "IS NOT")))
            return NULL;
        if (!clause && starts_clause(token))
            clause = token;
        if (token_is(token, "(") && !token->closer)
            return NULL;
        if (token_is(token, "("))
            token = &tokens[token->closer];
    }
    token = (clause ? clause : token) - 1;
    return token == select ? NULL : token;
}

static int compare_offsets(const void *left_p, const void *right_p) {
    const size_t *left = left_p, *right = right_p;
    return (*left > *right) - (*left < *right);
}

static const char *insert_all(const sql_text_t *self, arena_t *arena) {
    qsort(self->insertions, self->insertion_count, sizeof *self->insertions, compare_offsets);
    buffer_t sql = {0};
    size_t copied = 0;
    for (size_t i = 0; i < self->insertion_count; i++) {
        buffer_append(&sql, self->typed + copied, self->insertions[i] - copied);
        buffer_append_string(&sql, insertion);
        copied = self->insertions[i];
    }
    buffer_append_string(&sql, self->typed + copied);
    return arena_take_string(arena, &sql);
}

sql_text_t sql_text_new(const char *typed, arena_t *arena) {
    sql_text_t self = {.typed = typed, .sql = typed};
    compiler_t c = {.arena = arena, .problems = &(problems_t){ignore}};
    const token_t *tokens = compiler_run(&c, split, typed);
    for (const token_t *token = tokens; token && token->kind != TOKEN_END; token++) {
        self.has_star |= token_is(token, "SELECT DISTINCT ALL , .") && token_is(token + 1, "*");
        const token_t *last = token_is(token, "SELECT") ? find_lack(tokens, token) : NULL;
        if (last) {
            self.insertions = arena_grow(arena, self.insertions, self.insertion_count, sizeof *self.insertions);
            self.insertions[self.insertion_count++] = last->end;
        }
    }
    if (self.insertion_count)
        self.sql = insert_all(&self, arena);
    return self;
}

size_t sql_text_locate(const sql_text_t *self, size_t offset) {
    for (size_t i = 0; i < self->insertion_count && offset > self->insertions[i]; i++) {
        size_t past = offset - self->insertions[i];
        offset -= past < sizeof insertion - 1 ? past : sizeof insertion - 1;
    }
    return offset;
}

void sql_text_complain(const char *name, const char *text, size_t at, bool is_error, const char *message) {
    arena_t arena = {0};
    finding_t finding = {.is_error = is_error, .at = *text ? at : DOCUMENT_NOWHERE, .message = message};
    document_t document = {.arena = &arena,
                           .name = name,
                           .text = text_of(text),
                           .may_quote = true,
                           .findings = &finding,
                           .finding_count = 1,
                           .error_count = is_error};
    buffer_t out = {0};
    findings_write(&document, &out);
    fputs(buffer_string(&out), stderr);
    buffer_free(&out);
    arena_free(&arena);
}
