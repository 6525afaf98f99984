// Compares the fields that a test gives with a row that came out.
#include "config/tests/literal.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

#include <math.h>

// Decimal numbers are equal to about six digits, so that a test need not spell out a ratio.
#define TOLERANCE 1e-6

typedef struct {
    const document_t *document;
    moment_t moment;
    buffer_t path;
    buffer_t *out;
    size_t count;
} comparer_t;

static bool reals_agree(double expected, double actual) {
    return real_compare(expected, actual) == 0 ||
           (isfinite(expected) && fabs(expected - actual) <= TOLERANCE * fmax(fabs(expected), TOLERANCE));
}

static bool scalars_agree(const comparer_t *self, const toml_t *expected, const type_t *type, value_t actual) {
    int64_t time = 0;
    if (type->kind == TYPE_TIMESTAMP)
        return literal_time(self->document, expected, self->moment, &time) && time == actual.integer;
    if (type->kind == TYPE_DOUBLE)
        return reals_agree(literal_real(self->document, expected), actual.real);
    if (expected->kind == TOML_INTEGER || expected->kind == TOML_BOOLEAN)
        return expected->integer == actual.integer;
    buffer_t text = {0};
    render_plain(type, actual, &text);
    bool agree = text_equal(buffer_text(&text), literal_text(self->document, expected));
    buffer_free(&text);
    return agree;
}

static void differ(comparer_t *self, const toml_t *expected, const type_t *type, value_t actual) {
    self->count++;
    if (!self->out)
        return;
    buffer_append_string(self->out, "    ");
    utf8_write_printable(buffer_text(&self->path), self->out);
    buffer_append_string(self->out, ": expected ");
    bool is_offset = type->kind == TYPE_TIMESTAMP && literal_is_relative(expected);
    if (is_offset)
        render_json_string(expected->string, self->out);
    else
        literal_write_json(self->document, expected, type, self->moment, self->out);
    buffer_append_string(self->out, ", got ");
    if (is_offset && !actual.null) {
        buffer_append_char(self->out, '"');
        literal_write_offset(actual.integer, self->moment, self->out);
        buffer_append_char(self->out, '"');
    } else {
        render_json(type, actual, self->out);
    }
    buffer_append_char(self->out, '\n');
}

// NULL where the map lacks the key.
static value_t find_entry(const type_t *type, value_t map, const char *key) {
    value_t found = VALUE_NULL;
    buffer_t text = {0};
    for (size_t i = 0; i < map.size; i += 2) {
        text.size = 0;
        render_plain(type->key, map.items[i], &text);
        if (text_equal(buffer_text(&text), text_of(key)))
            found = map.items[i + 1];
    }
    buffer_free(&text);
    return found;
}

static void compare(comparer_t *self, const toml_t *expected, const type_t *type, value_t actual);

static void compare_items(comparer_t *self, const toml_t *expected, const type_t *type, value_t actual) {
    size_t size = self->path.size;
    for (size_t i = 0; i < expected->count; i++) {
        const toml_t *item = &expected->items[i];
        if (self->out && item->key)
            buffer_printf(&self->path, "%s%s", size ? "." : "", item->key);
        else if (self->out)
            buffer_printf(&self->path, "[%zu]", i);
        if (type->kind == TYPE_MAP) {
            compare(self, item, type->element, find_entry(type, actual, item->key));
        } else {
            size_t index = item->key ? (size_t)type_find_field(type, text_of(item->key)) : i;
            compare(self, item, type_of_item(type, index), actual.items[index]);
        }
        self->path.size = size;
    }
}

static void compare(comparer_t *self, const toml_t *expected, const type_t *type, value_t actual) {
    bool agree = true;
    if (literal_is_null(expected) || actual.null)
        agree = literal_is_null(expected) && actual.null;
    else if (!type_is_nested(type))
        agree = scalars_agree(self, expected, type, actual);
    else if (type->kind == TYPE_ARRAY && expected->count != actual.size)
        agree = false;
    else
        compare_items(self, expected, type, actual);
    if (!agree)
        differ(self, expected, type, actual);
}

size_t literal_compare(const document_t *document, const toml_t *expected, const type_t *type, value_t actual,
                       moment_t moment, buffer_t *out) {
    comparer_t self = {.document = document, .moment = moment, .out = out};
    compare(&self, expected, type, actual);
    buffer_free(&self.path);
    return self.count;
}
