#include "config/tests/literal.h"

#include "runtime/text/number.h"
#include "runtime/text/render.h"
#include "runtime/text/suggest.h"
#include "runtime/text/units.h"
#include "runtime/time/timestamp.h"

#include <stdlib.h>

text_t literal_text(const document_t *document, const toml_t *value) {
    return value->kind == TOML_STRING ? value->string
                                      : (text_t){document->text.data + value->begin, value->end - value->begin};
}

bool literal_is_null(const toml_t *value) {
    return value->kind == TOML_STRING && text_is(value->string, "<null>");
}

double literal_real(const document_t *document, const toml_t *value) {
    if (value->kind == TOML_INTEGER)
        return (double)value->integer;
    text_t written = literal_text(document, value);
    buffer_t digits = {0};
    for (size_t i = 0; i < written.size; i++)
        if (written.data[i] != '_')
            buffer_append_char(&digits, written.data[i]);
    double real = strtod(buffer_string(&digits), NULL);
    buffer_free(&digits);
    return real;
}

bool literal_is_relative(const toml_t *value) {
    const char *text = value->kind == TOML_STRING ? value->string.data : "";
    return text[0] == '+' || text[0] == '-' || strncmp(text, "now", 3) == 0;
}

bool literal_time(const document_t *document, const toml_t *value, moment_t moment, int64_t *time_p) {
    text_t text = literal_text(document, value);
    if (!literal_is_relative(value))
        return (value->kind == TOML_STRING || value->kind == TOML_TIME) && timestamp_parse(text, NULL, time_p);
    bool is_from_now = text.data[0] == 'n';
    text = text_trim(text_after(text, is_from_now ? 3 : 0));
    *time_p = is_from_now ? moment.now : moment.start;
    if (!text.size)
        return true;
    int64_t offset = 0;
    char sign = text.data[0];
    if ((sign != '+' && sign != '-') || !duration_parse(text_trim(text_after(text, 1)), &offset) ||
        offset > 36500 * DAY)
        return false;
    *time_p = time_add(*time_p, sign == '-' ? -offset : offset);
    return true;
}

bool literal_check_time(document_t *document, const toml_t *value) {
    int64_t time = 0;
    return literal_time(document, value, (moment_t){0}, &time) ||
           document_error(document, value->begin,
                          "expected a time: \"+90s\" from the start, \"now\", \"now-5s\" or \"2026-03-01T10:00:00Z\"");
}

// A number that differs in each round is written as a string: "80{i}".
static bool is_counter(const toml_t *value) {
    return value->kind == TOML_STRING && strstr(value->string.data, "{i}");
}

static void check_field(document_t *document, const toml_t *item, const type_t *type, const char *name, bool is_input) {
    int index = type_find_field(type, text_of(item->key));
    if (index >= 0 && (is_input || !type->fields[index].hidden)) {
        literal_check(document, item, type->fields[index].type, item->key, is_input);
        return;
    }
    suggestion_t suggestion = {.typed = text_of(item->key)};
    for (size_t i = 0; i < type->field_count; i++)
        if (is_input || !type->fields[i].hidden)
            suggestion_offer(&suggestion, type->fields[i].name);
    if (suggestion.nearest)
        document_error(document, item->key_at, "'%s' has no column '%s'; did you mean '%s'?", name, item->key,
                       suggestion.nearest);
    else
        document_error(document, item->key_at, "'%s' has no column '%s'; it has: %s", name, item->key,
                       schema_describe(document->arena, type));
}

// What the value should have been, or NULL if it fits.
static const char *describe_misfit(const toml_t *value, const type_t *type, bool is_input) {
    bool is_integer = value->kind == TOML_INTEGER || (is_input && is_counter(value));
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return value->kind == TOML_BOOLEAN ? NULL : "true or false";
    case TYPE_INT:
    case TYPE_BIGINT:
        return is_integer ? NULL : "an integer";
    case TYPE_DOUBLE:
        return is_integer || value->kind == TOML_FLOAT ? NULL : "a number";
    case TYPE_ARRAY:
        return value->kind == TOML_ARRAY ? NULL : "a list";
    case TYPE_MAP:
    case TYPE_STRUCT:
        return value->kind == TOML_TABLE ? NULL : "a table, { name = value }";
    default:
        return value->kind == TOML_STRING || (type->kind == TYPE_DATE && value->kind == TOML_TIME) ? NULL
                                                                                                   : "text in quotes";
    }
}

void literal_check(document_t *document, const toml_t *value, const type_t *type, const char *name, bool is_input) {
    if (literal_is_null(value))
        return;
    if (type->kind == TYPE_TIMESTAMP) {
        if (!is_input || (value->kind != TOML_INTEGER && value->kind != TOML_FLOAT))
            literal_check_time(document, value);
        return;
    }
    const char *wanted = describe_misfit(value, type, is_input);
    if (wanted) {
        document_error(document, value->begin, "'%s' is %s: write %s, or \"<null>\"", name,
                       type_name(type, document->arena), wanted);
        return;
    }
    for (size_t i = 0; i < value->count; i++) {
        if (type->kind == TYPE_STRUCT)
            check_field(document, &value->items[i], type, name, is_input);
        else
            literal_check(document, &value->items[i], type->element, name, is_input);
    }
}

static bool take_prefix(text_t *text, text_t prefix) {
    bool has_prefix = text->size >= prefix.size && memcmp(text->data, prefix.data, prefix.size) == 0;
    if (has_prefix)
        *text = text_after(*text, prefix.size);
    return has_prefix;
}

void literal_fill(text_t text, moment_t moment, buffer_t *out) {
    while (text.size) {
        if (moment.round && take_prefix(&text, TEXT("{i}"))) {
            integer_write(moment.round, out);
        } else if (moment.round && take_prefix(&text, TEXT("{now}"))) {
            timestamp_write_rfc3339(moment.now, out);
        } else {
            buffer_append_char(out, text.data[0]);
            text = text_after(text, 1);
        }
    }
}

static void write_nested(const document_t *document, const toml_t *value, const type_t *type, moment_t moment,
                         buffer_t *out) {
    buffer_append_char(out, type->kind == TYPE_ARRAY ? '[' : '{');
    for (size_t i = 0; i < value->count; i++) {
        const toml_t *item = &value->items[i];
        field_t field = {.name = item->key, .type = type->element};
        if (type->kind == TYPE_STRUCT)
            field = type->fields[type_find_field(type, text_of(item->key))];
        buffer_append_string(out, i ? "," : "");
        if (field.name) {
            render_json_string(text_of(field.name), out);
            buffer_append_char(out, ':');
        }
        literal_write_json(document, item, field.type, moment, out);
    }
    buffer_append_char(out, type->kind == TYPE_ARRAY ? ']' : '}');
}

void literal_write_json(const document_t *document, const toml_t *value, const type_t *type, moment_t moment,
                        buffer_t *out) {
    int64_t time = 0;
    if (literal_is_null(value)) {
        buffer_append_string(out, "null");
    } else if (type_is_nested(type)) {
        write_nested(document, value, type, moment, out);
    } else if (value->kind == TOML_BOOLEAN || value->kind == TOML_INTEGER) {
        render_json(value->kind == TOML_BOOLEAN ? &type_boolean : &type_bigint, value_integer(value->integer), out);
    } else if (value->kind == TOML_FLOAT) {
        render_json(&type_double, value_real(literal_real(document, value)), out);
    } else if (type_is_numeric(type)) {
        literal_fill(value->string, moment, out);
    } else if (type->kind == TYPE_TIMESTAMP && literal_is_relative(value) &&
               literal_time(document, value, moment, &time)) {
        render_json(type, value_integer(time), out);
    } else {
        buffer_t filled = {0};
        literal_fill(literal_text(document, value), moment, &filled);
        render_json_string(buffer_text(&filled), out);
        buffer_free(&filled);
    }
}

void literal_write_offset(int64_t time, moment_t moment, buffer_t *out) {
    uint64_t distance =
        time < moment.start ? (uint64_t)moment.start - (uint64_t)time : (uint64_t)time - (uint64_t)moment.start;
    buffer_printf(out, "%c%s", time < moment.start ? '-' : '+',
                  duration_label(distance > INT64_MAX ? TIME_NEVER : (int64_t)distance).text);
}
