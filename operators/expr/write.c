// Trees as SQL. Signatures of stored state hold this text, so trees that differ must read differently.
#include "operators/expr/write.h"

#include "operators/expr/function.h"
#include "runtime/text/render.h"

#include <ctype.h>
#include <math.h>

static void write_string(text_t text, buffer_t *out) {
    buffer_append_char(out, '\'');
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte == '\'' || byte == '\\')
            buffer_printf(out, "\\%c", byte);
        else if (byte == '\n' || byte == '\t')
            buffer_append_string(out, byte == '\n' ? "\\n" : "\\t");
        else if (byte < ' ' || byte == 0x7f)
            buffer_printf(out, "\\u%04x", byte);
        else
            buffer_append_char(out, (char)byte);
    }
    buffer_append_char(out, '\'');
}

static void write_items(const type_t *type, value_t value, buffer_t *out) {
    buffer_append_string(out, type->kind == TYPE_ARRAY ? "array(" : type->kind == TYPE_MAP ? "map(" : "named_struct(");
    for (size_t i = 0; i < value.size; i++) {
        buffer_append_string(out, i ? ", " : "");
        if (type->kind == TYPE_STRUCT) {
            write_string(text_of(type->fields[i].name), out);
            buffer_append_string(out, ", ");
        }
        expr_write_value(type_of_item(type, i), value.items[i], out);
    }
    buffer_append_char(out, ')');
}

void expr_write_value(const type_t *type, value_t value, buffer_t *out) {
    if (value.null) {
        buffer_append_string(out, "NULL");
    } else if (type->kind == TYPE_STRING) {
        write_string(value_as_text(value), out);
    } else if (type->kind == TYPE_BINARY) {
        buffer_append_string(out, "X'");
        for (size_t i = 0; i < value.size; i++)
            buffer_printf(out, "%02X", (unsigned char)value.text[i]);
        buffer_append_char(out, '\'');
    } else if (type_is_nested(type)) {
        write_items(type, value, out);
    } else if (type->kind == TYPE_TIMESTAMP || type->kind == TYPE_DATE ||
               (type->kind == TYPE_DOUBLE && !isfinite(value.real))) {
        type_write(type, out);
        buffer_append_string(out, " '");
        render_sql(type, value, out);
        buffer_append_char(out, '\'');
    } else {
        render_sql(type, value, out);
    }
}

static void write_name(text_t name, buffer_t *out) {
    bool plain = name.size && !isdigit((unsigned char)name.data[0]);
    for (size_t i = 0; i < name.size; i++)
        plain = plain && (isalnum((unsigned char)name.data[i]) || name.data[i] == '_');
    buffer_append_string(out, plain ? "" : "`");
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == '`')
            buffer_append_char(out, '`');
        buffer_append_char(out, name.data[i]);
    }
    buffer_append_string(out, plain ? "" : "`");
}

typedef struct {
    const char *name;
    const char *before, *between, *after;
    size_t operands;
} notation_t;

static const notation_t notations[] = {
    {"+", "", " + ", "", 2},
    {"-", "", " - ", "", 2},
    {"*", "", " * ", "", 2},
    {"/", "", " / ", "", 2},
    {"%", "", " % ", "", 2},
    {"div", "", " DIV ", "", 2},
    {"&", "", " & ", "", 2},
    {"|", "", " | ", "", 2},
    {"^", "", " ^ ", "", 2},
    {"=", "", " = ", "", 2},
    {"<>", "", " <> ", "", 2},
    {"<", "", " < ", "", 2},
    {"<=", "", " <= ", "", 2},
    {">", "", " > ", "", 2},
    {">=", "", " >= ", "", 2},
    {"<=>", "", " <=> ", "", 2},
    {"and", "", " AND ", "", 2},
    {"or", "", " OR ", "", 2},
    {"like", "", " LIKE ", "", 2},
    {"ilike", "", " ILIKE ", "", 2},
    {"rlike", "", " RLIKE ", "", 2},
    {"not", "NOT ", "", "", 1},
    {"negative", "-", "", "", 1},
    {"~", "~", "", "", 1},
    {"isnull", "", "", " IS NULL", 1},
    {"isnotnull", "", "", " IS NOT NULL", 1},
    {0},
};

static const notation_t *notation_of(const expr_t *self) {
    for (const notation_t *notation = notations; notation->name; notation++)
        if (notation->operands == self->arg_count && expr_is_call(self, notation->name))
            return notation;
    return NULL;
}

static void write_operand(const expr_t *self, buffer_t *out) {
    bool enclose = notation_of(self) || expr_is_call(self, "in");
    buffer_append_string(out, enclose ? "(" : "");
    expr_write(self, out);
    buffer_append_string(out, enclose ? ")" : "");
}

static void write_operator(const expr_t *self, const notation_t *notation, buffer_t *out) {
    buffer_append_string(out, notation->before);
    for (size_t i = 0; i < self->arg_count; i++) {
        buffer_append_string(out, i ? notation->between : "");
        bool continues_chain = i == 0 && (expr_is_call(self, "and") || expr_is_call(self, "or")) &&
                               expr_is_call(self->args[0], notation->name);
        (continues_chain ? expr_write : write_operand)(self->args[i], out);
    }
    buffer_append_string(out, notation->after);
}

static void write_list(const expr_t *const *args, size_t count, buffer_t *out) {
    buffer_append_char(out, '(');
    for (size_t i = 0; i < count; i++) {
        buffer_append_string(out, i ? ", " : "");
        expr_write(args[i], out);
    }
    buffer_append_char(out, ')');
}

static void write_case(const expr_t *self, buffer_t *out) {
    buffer_append_string(out, "CASE");
    for (size_t i = 0; i < self->arg_count; i++) {
        buffer_append_string(out, i % 2 ? " THEN " : i + 1 < self->arg_count ? " WHEN " : " ELSE ");
        expr_write(self->args[i], out);
    }
    buffer_append_string(out, " END");
}

static void write_call(const expr_t *self, buffer_t *out) {
    const notation_t *notation = notation_of(self);
    if (notation) {
        write_operator(self, notation, out);
    } else if (expr_is_call(self, "case")) {
        write_case(self, out);
    } else if (expr_is_call(self, "in")) {
        write_operand(self->args[0], out);
        buffer_append_string(out, " IN ");
        write_list(self->args + 1, self->arg_count - 1, out);
    } else if (expr_is_call(self, "cast") || expr_is_call(self, "try_cast")) {
        buffer_append_string(out, expr_is_call(self, "cast") ? "CAST(" : "TRY_CAST(");
        expr_write(self->args[0], out);
        buffer_append_string(out, " AS ");
        type_write(self->type, out);
        buffer_append_char(out, ')');
    } else if (expr_is_call(self, "[]")) {
        write_operand(self->args[0], out);
        buffer_append_char(out, '[');
        expr_write(self->args[1], out);
        buffer_append_char(out, ']');
    } else if (expr_is_call(self, ".")) {
        write_operand(self->args[0], out);
        buffer_append_char(out, '.');
        write_name(value_as_text(self->args[1]->literal), out);
    } else {
        buffer_append_string(out, self->function->name);
        write_list(self->args, self->arg_count, out);
    }
}

// The last of the variables from `first` on that the tree reads, leaving out those of lambdas inside it.
static int last_variable(const expr_t *self, int first, int limit) {
    if (self->kind == EXPR_VARIABLE)
        return self->index > first && self->index < limit ? self->index : first;
    if (self->kind == EXPR_LAMBDA && self->index < limit)
        limit = self->index;
    int last = first;
    for (size_t i = 0; i < self->arg_count; i++) {
        int inner = last_variable(self->args[i], first, limit);
        last = inner > last ? inner : last;
    }
    return last;
}

// Variables are written by number, so that renaming one changes no signature.
static void write_lambda(const expr_t *self, buffer_t *out) {
    int last = last_variable(self->args[0], self->index, EXPR_MAX_VARIABLES);
    buffer_append_char(out, '(');
    for (int i = self->index; i <= last; i++)
        buffer_printf(out, "%s_%d", i > self->index ? ", " : "", i + 1);
    buffer_append_string(out, ") -> ");
    expr_write(self->args[0], out);
}

void expr_write(const expr_t *self, buffer_t *out) {
    switch (self->kind) {
    case EXPR_COLUMN:
        if (self->name)
            write_name(text_of(self->name), out);
        else
            buffer_printf(out, "#%d", self->index);
        break;
    case EXPR_VARIABLE:
        buffer_printf(out, "_%d", self->index + 1);
        break;
    case EXPR_LITERAL:
        expr_write_value(self->type, self->literal, out);
        break;
    case EXPR_LAMBDA:
        write_lambda(self, out);
        break;
    case EXPR_CALL:
        write_call(self, out);
        break;
    }
}
