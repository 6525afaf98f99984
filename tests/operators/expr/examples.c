#include "tests/operators/expr/examples.h"

#include "operators/expr/write.h"
#include "runtime/text/ddl.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <stdlib.h>

enum { MOST_VALUES = 64 };

typedef struct {
    const char *at;
    arena_t *arena;
    expr_error_t *err;
    int columns_left; // How many more plain values become columns.
    value_t row[MOST_VALUES];
    int column_count;
    char variables[EXPR_MAX_VARIABLES];
    const type_t *variable_types[EXPR_MAX_VARIABLES];
    int variable_count;
} reader_t;

static const expr_t *read_expression(reader_t *self);

static text_t read_until(reader_t *self, const char *stops) {
    text_t text = {self->at, strcspn(self->at, stops)};
    self->at += text.size;
    return text;
}

static const expr_t *read_lambda(reader_t *self, const char *name, const expr_t *const *earlier, size_t position) {
    self->at++;
    text_t names = read_until(self, " ");
    int first = self->variable_count;
    if (!expr_lambda_types(name, earlier, position, self->variable_types + first, names.size, self->err))
        return NULL;
    memcpy(self->variables + first, names.data, names.size);
    self->variable_count += (int)names.size;
    self->at++;
    const expr_t *body = read_expression(self);
    self->variable_count = first;
    self->at++;
    return body ? expr_lambda(self->arena, first, body) : NULL;
}

static const expr_t *read_call(reader_t *self, const char *name) {
    const expr_t *args[MOST_VALUES] = {0};
    size_t count = 0;
    for (self->at++; *self->at != ')'; self->at += strspn(self->at, ", ")) {
        cr_assert(*self->at, "an example ends too soon");
        args[count] = *self->at == '{' ? read_lambda(self, name, args, count) : read_expression(self);
        if (!args[count++])
            return NULL;
    }
    self->at++;
    return expr_call(self->arena, name, args, count, self->err);
}

static const expr_t *read_literal(reader_t *self) {
    if (*self->at == '\'') {
        self->at++;
        text_t text = read_until(self, "'");
        self->at++;
        return expr_literal(self->arena, &type_string, value_text(text));
    }
    const char *word = arena_string(self->arena, read_until(self, ",)}"));
    if (strcmp(word, "null") == 0)
        return expr_literal(self->arena, &type_null, VALUE_NULL);
    if (isalpha((unsigned char)*word))
        return expr_literal(self->arena, &type_boolean, value_integer(*word == 't'));
    if (strchr(word, '.'))
        return expr_literal(self->arena, &type_double, value_real(strtod(word, NULL)));
    return expr_literal(self->arena, strchr(word, 'L') ? &type_bigint : &type_int,
                        value_integer(strtoll(word, NULL, 10)));
}

static const expr_t *read_value(reader_t *self) {
    bool is_marked = *self->at == '#' || *self->at == '$';
    bool is_column = is_marked ? *self->at++ == '$' : self->columns_left-- > 0;
    const expr_t *literal = read_literal(self);
    if (!is_column)
        return literal;
    int index = self->column_count++;
    self->row[index] = literal->literal;
    return expr_column(self->arena, index, literal->type, arena_printf(self->arena, "c%d", index));
}

static const expr_t *read_expression(reader_t *self) {
    if (self->at[0] == '[' && self->at[1] != ']') {
        self->at++;
        size_t at = 0;
        tocsin_error_t err;
        const type_t *type = ddl_parse_type(read_until(self, "]"), &at, self->arena, &err);
        cr_assert(type, "%s", err.message);
        self->at++;
        return expr_literal(self->arena, type, VALUE_NULL);
    }
    text_t word = {self->at, strcspn(self->at, "(,)}'")};
    if (self->at[word.size] == '(') {
        self->at += word.size;
        return read_call(self, arena_string(self->arena, word));
    }
    for (int i = self->variable_count - 1; word.size == 1 && i >= 0; i--) {
        if (self->variables[i] == *self->at) {
            self->at++;
            return expr_variable(self->arena, i, self->variable_types[i], arena_string(self->arena, word));
        }
    }
    return read_value(self);
}

const expr_t *example_read(const char *text, arena_t *arena, expr_error_t *err) {
    reader_t reader = {.at = text, .arena = arena, .err = err};
    return read_expression(&reader);
}

static const expr_t *column_to_literal(void *context, const expr_t *node) {
    const reader_t *reader = context;
    return node->kind == EXPR_COLUMN ? expr_literal(reader->arena, node->type, reader->row[node->index]) : NULL;
}

static void write_outcome(const expr_t *tree, const value_t *row, buffer_t *out) {
    eval_t eval = {0};
    eval_begin(&eval, row, 0);
    value_t value = expr_run(tree, &eval);
    if (eval.failed) {
        buffer_printf(out, "%s: %s", expr_may_fail(tree) ? "fails" : "fails though it said it could not", eval.error);
    } else {
        type_write(tree->type, out);
        buffer_append_char(out, ' ');
        expr_write_value(tree->type, value, out);
    }
    eval_free(&eval);
}

static bool outcome_matches(const char *outcome, const char *expected) {
    size_t prefix = strncmp(expected, "fails: ", 7) == 0 ? 7 : strncmp(expected, "refused: ", 9) == 0 ? 9 : 0;
    if (!prefix)
        return strcmp(outcome, expected) == 0;
    return strncmp(outcome, expected, prefix) == 0 && strstr(outcome, expected + prefix);
}

static bool check_one_way(const example_t *example, int columns, bool rewrite) {
    arena_t arena = {0};
    expr_error_t err = {0};
    reader_t reader = {.at = example->expression, .arena = &arena, .err = &err, .columns_left = columns};
    const expr_t *tree = read_expression(&reader);
    buffer_t outcome = {0};
    if (tree)
        write_outcome(rewrite ? expr_rewrite(&arena, tree, column_to_literal, &reader) : tree, reader.row, &outcome);
    else
        buffer_printf(&outcome, "refused: %s", err.message);
    bool matches = outcome_matches(buffer_string(&outcome), example->outcome);
    cr_expect(matches, "%s with up to %d columns%s\n  gave %s\n  not  %s", example->expression, columns,
              rewrite ? ", rewritten" : "", buffer_string(&outcome), example->outcome);
    buffer_free(&outcome);
    arena_free(&arena);
    return matches;
}

void examples_check(const example_t *examples) {
    for (const example_t *example = examples; example->expression; example++)
        if (check_one_way(example, 0, false) && check_one_way(example, 1, false) &&
            check_one_way(example, MOST_VALUES, false))
            check_one_way(example, MOST_VALUES, true);
}
