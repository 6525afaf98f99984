// Spark names a column that has no alias by printing its expression, with no quotes.
#include "config/sql/syntax.h"

#include "runtime/text/render.h"

static void write_value(const ast_t *value, buffer_t *out);

static void write_list(asts_t values, size_t first, buffer_t *out) {
    for (size_t i = first; i < values.count; i++) {
        buffer_append_string(out, i > first ? ", " : "");
        write_value(values.items[i], out);
    }
}

static void write_between(const char *before, const ast_t *value, const char *after, buffer_t *out) {
    buffer_append_string(out, before);
    write_value(value, out);
    buffer_append_string(out, after);
}

static void write_literal(const expr_t *literal, buffer_t *out) {
    if (literal->literal.null) {
        buffer_append_string(out, "NULL");
        return;
    }
    if (literal->type->kind == TYPE_BINARY) {
        buffer_append_string(out, "X'");
        for (uint32_t i = 0; i < literal->literal.size; i++)
            buffer_printf(out, "%02X", (unsigned char)literal->literal.text[i]);
        buffer_append_char(out, '\'');
        return;
    }
    bool is_typed = literal->type->kind == TYPE_DATE || literal->type->kind == TYPE_TIMESTAMP;
    if (is_typed) {
        type_write(literal->type, out);
        buffer_append_string(out, " '");
    }
    render_sql(literal->type, literal->literal, out);
    buffer_append_string(out, is_typed ? "'" : "");
}

static void write_bound(ast_bound_t bound, buffer_t *out) {
    if (bound.distance)
        write_between("", bound.distance, " PRECEDING", out);
    else
        buffer_append_string(out, bound.kind == BOUND_CURRENT ? "CURRENT ROW" : "UNBOUNDED PRECEDING");
}

static void write_window(const ast_t *call, buffer_t *out) {
    const ast_window_t *window = call->over;
    if (window->reference) {
        buffer_printf(out, " OVER %s", window->reference);
        return;
    }
    buffer_append_string(out, window->partition.count ? " OVER (PARTITION BY " : " OVER (");
    write_list(window->partition, 0, out);
    buffer_append_string(out, window->partition.count ? " " : "");
    if (window->order.count)
        write_between("ORDER BY ", window->order.items[0].value, " ASC NULLS FIRST ", out);
    buffer_append_string(out, window->is_rows || same_name(call->name, "row_number") ? "ROWS" : "RANGE");
    buffer_append_string(out, " BETWEEN ");
    write_bound(window->start, out);
    buffer_append_string(out, " AND ");
    write_bound(window->end, out);
    buffer_append_char(out, ')');
}

static void write_call(const ast_t *call, buffer_t *out) {
    buffer_printf(out, "%s(%s", call->name, call->distinct ? "DISTINCT " : "");
    if (same_name(call->name, "count") && call->args.count == 1 && call->args.items[0]->kind == AST_STAR)
        buffer_append_char(out, '1');
    else
        write_list(call->args, 0, out);
    bool has_default_scale = name_is_among(call->name, "round bround") && call->args.count == 1;
    buffer_append_string(out, has_default_scale ? ", 0)" : ")");
    if (call->filter)
        write_between(" FILTER (WHERE ", call->filter, ")", out);
    if (call->over)
        write_window(call, out);
}

static void write_case(asts_t args, buffer_t *out) {
    buffer_append_string(out, "CASE");
    for (size_t i = 0; i < args.count; i++)
        write_between(i % 2 ? " THEN " : i + 1 < args.count ? " WHEN " : " ELSE ", args.items[i], "", out);
    buffer_append_string(out, " END");
}

// `after` is NULL for an operator with one operand.
static const struct {
    const char *name, *before, *between, *after;
} spellings[] = {
    {"and", "(", " AND ", ")"},
    {"or", "(", " OR ", ")"},
    {"<>", "(NOT (", " = ", "))"},
    {"in", "(", " IN (", "))"},
    {"[]", "", "[", "]"},
    {"like", "", " LIKE ", ""},
    {"rlike", "RLIKE(", ", ", ")"},
    {"not", "(NOT ", ")", NULL},
    {"negative", "(- ", ")", NULL},
    {"positive", "(+ ", ")", NULL},
    {"~", "~", "", NULL},
    {"isnull", "(", " IS NULL)", NULL},
    {"isnotnull", "(", " IS NOT NULL)", NULL},
    {0},
};

static void write_operator(const ast_t *value, buffer_t *out) {
    for (size_t i = 0; spellings[i].name; i++) {
        if (!same_name(spellings[i].name, value->name))
            continue;
        write_between(spellings[i].before, value->args.items[0], spellings[i].between, out);
        write_list(value->args, 1, out);
        buffer_append_string(out, spellings[i].after ? spellings[i].after : "");
        return;
    }
    if (same_name(value->name, "case")) {
        write_case(value->args, out);
    } else if (name_is_among(value->name, "+ - * / % div & | ^ = < <= > >= <=>")) {
        write_between("(", value->args.items[0], " ", out);
        buffer_append_string(out, value->name);
        write_between(" ", value->args.items[1], ")", out);
    } else {
        write_call(value, out);
    }
}

static void write_value(const ast_t *value, buffer_t *out) {
    if (value->written)
        value = value->written;
    switch (value->kind) {
    case AST_LITERAL:
        write_literal(value->literal, out);
        break;
    case AST_FIELD:
        write_between("", value->args.items[0], ".", out);
        buffer_append_string(out, value->name);
        break;
    case AST_NAME:
    case AST_COLUMN:
    case AST_STAR:
        buffer_append_string(out, value->name);
        break;
    case AST_ALIAS:
        write_between("", value->args.items[0], " AS ", out);
        buffer_append_string(out, value->name);
        break;
    case AST_CAST:
        write_between(same_name(value->name, "cast") ? "CAST(" : "TRY_CAST(", value->args.items[0], " AS ", out);
        type_write(value->type, out);
        buffer_append_char(out, ')');
        break;
    case AST_OPERATOR:
        write_operator(value, out);
        break;
    default:
        write_call(value, out);
    }
}

const char *syntax_column_name(compiler_t *c, const ast_t *value) {
    const ast_t *named = value->kind == AST_CAST ? value->args.items[0] : value;
    if (named->kind == AST_NAME || named->kind == AST_COLUMN || named->kind == AST_FIELD || named->kind == AST_ALIAS ||
        syntax_is_call(named, "window session_window"))
        return named->name;
    write_value(value, &c->scratch);
    return compiler_take_text(c);
}
