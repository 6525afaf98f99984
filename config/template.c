#include "config/template.h"

#include "config/sql/sql.h"

// Moves a problem from its place in one expression to its place in the whole text.
typedef struct {
    problems_t problems;
    problems_t *outer;
    size_t start;
} shifted_t;

static void report_shifted(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    const shifted_t *self = (shifted_t *)problems;
    self->outer->report(self->outer, is_error, key, self->start + (offset == PROBLEM_WHOLE ? 0 : offset), message);
}

void template_append(arena_t *arena, template_t *self, const expr_t *part) {
    const expr_t **parts = arena_grow(arena, (void *)self->parts, self->count, sizeof *parts);
    parts[self->count++] = part;
    self->parts = parts;
}

void template_append_text(arena_t *arena, template_t *self, text_t text) {
    if (text.size)
        template_append(arena, self, expr_literal(arena, &type_string, value_text(text)));
}

static const expr_t *compile_part(arena_t *arena, const extensions_t *extensions, text_t inside, const schema_t *schema,
                                  problems_t *problems, const char *key) {
    // A name such as user-agent needs no backquotes here.
    int column = type_find_field(schema, text_trim(inside));
    if (column >= 0)
        return expr_column(arena, column, schema->fields[column].type, schema->fields[column].name);
    return sql_expression(arena, extensions, arena_string(arena, inside), schema, NULL, problems, key);
}

// The brace that ends the expression starting at `at`, or the terminator.
static const char *find_closing(const char *at) {
    for (char quote = 0; *at && (quote || *at != '}'); at++) {
        if (quote && *at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (!quote && strchr("'\"`", *at))
            quote = *at;
    }
    return at;
}

bool template_compile(arena_t *arena, const extensions_t *extensions, const char *text, const schema_t *schema,
                      problems_t *problems, const char *key, template_t *template) {
    bool ok = true;
    for (const char *at = text; *at;) {
        size_t plain = strcspn(at, "{}");
        bool is_literal_brace = at[plain] == '}' || (at[plain] == '{' && at[plain + 1] == '{');
        template_append_text(arena, template, (text_t){at, plain + is_literal_brace});
        at += plain;
        if (is_literal_brace) {
            at += at[1] == at[0] ? 2 : 1;
        } else if (*at) {
            const char *closing = find_closing(at + 1);
            if (!*closing)
                return problems_error(problems, key, (size_t)(at - text),
                                      "this '{' is never closed; write '{{' for the character itself");
            shifted_t shifted = {{report_shifted}, problems, (size_t)(at + 1 - text)};
            const expr_t *part = compile_part(arena, extensions, (text_t){at + 1, (size_t)(closing - at - 1)}, schema,
                                              &shifted.problems, key);
            if (part)
                template_append(arena, template, part);
            ok = ok && part;
            at = closing + 1;
        }
    }
    return ok;
}
