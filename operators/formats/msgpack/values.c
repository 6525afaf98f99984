// From checked MessagePack to values of a type. A scalar that is not already of its type is read as its JSON would be.
#include "operators/formats/msgpack/msgpack.h"

#include "runtime/text/number.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>

typedef struct {
    converter_t *converter;
    buffer_t *work;
    text_t rest;
} cursor_t;

#define BAD_TIME_HINT "a timestamp is malformed, or outside the years 0 to 9999"

// These return why the value has no JSON, or NULL.
static const char *write_json(wire_item_t item, text_t *rest, buffer_t *out);

static const char *write_key(text_t *rest, buffer_t *out) {
    wire_item_t key = wire_next(rest);
    if (key.kind == WIRE_ARRAY || key.kind == WIRE_MAP)
        return "a key is an array or a map";
    bool is_bare = key.kind < WIRE_STRING;
    buffer_append(out, "\"", is_bare);
    const char *fault = write_json(key, rest, out);
    buffer_append_string(out, is_bare ? "\":" : ":");
    return fault;
}

static const char *write_contents(wire_item_t item, text_t *rest, buffer_t *out) {
    bool is_map = item.kind == WIRE_MAP;
    buffer_append_char(out, is_map ? '{' : '[');
    for (uint64_t i = 0; i < item.items; i += 1 + is_map) {
        buffer_append(out, ",", i > 0);
        const char *fault = is_map ? write_key(rest, out) : NULL;
        if (fault || (fault = write_json(wire_next(rest), rest, out)))
            return fault;
    }
    buffer_append_char(out, is_map ? '}' : ']');
    return NULL;
}

static const char *write_json(wire_item_t item, text_t *rest, buffer_t *out) {
    int64_t time = 0;
    switch (item.kind) {
    case WIRE_ARRAY:
    case WIRE_MAP:
        return write_contents(item, rest, out);
    case WIRE_TIMESTAMP:
        if (!wire_read_time(item, &time))
            return BAD_TIME_HINT;
        render_json(&type_timestamp, value_integer(time), out);
        break;
    case WIRE_BOOLEAN:
    case WIRE_INTEGER:
        render_json(item.kind == WIRE_BOOLEAN ? &type_boolean : &type_bigint, value_integer(item.integer), out);
        break;
    case WIRE_HUGE:
        buffer_printf(out, "%" PRIu64, (uint64_t)item.integer);
        break;
    case WIRE_REAL:
        real_write(item.real, out);
        break;
    case WIRE_NIL:
        buffer_append_string(out, "null");
        break;
    default:
        render_json(item.kind == WIRE_STRING ? &type_string : &type_binary, value_text(item.payload), out);
    }
    return NULL;
}

static json_kind_t json_kind_of(wire_item_t item) {
    static const json_kind_t kinds[WIRE_INVALID + 1] = {
        [WIRE_BOOLEAN] = JSON_FALSE, [WIRE_INTEGER] = JSON_INTEGER, [WIRE_HUGE] = JSON_INTEGER,
        [WIRE_REAL] = JSON_REAL,     [WIRE_BINARY] = JSON_STRING,   [WIRE_TIMESTAMP] = JSON_STRING,
        [WIRE_ARRAY] = JSON_ARRAY,   [WIRE_MAP] = JSON_OBJECT,      [WIRE_EXTENSION] = JSON_STRING};
    return item.kind == WIRE_BOOLEAN && item.integer ? JSON_TRUE : kinds[item.kind];
}

static bool read_as_json(cursor_t *self, const type_t *type, wire_item_t item, value_t *value_p) {
    self->work->size = 0;
    const char *fault = write_json(item, &self->rest, self->work);
    if (fault)
        return convert_refuse(self->converter, type, TEXT("..."), fault);
    json_kind_t kind = json_kind_of(item);
    size_t quote = kind == JSON_STRING;
    const char *text = arena_string(self->converter->scratch, buffer_text(self->work));
    json_t json = {text + quote, (uint32_t)(self->work->size - 2 * quote), kind};
    if (type->kind == TYPE_STRING) {
        *value_p = value_text(json_source(json));
        return true;
    }
    if (item.kind == WIRE_BINARY || item.kind == WIRE_EXTENSION)
        return convert_refuse(self->converter, type, json_source(json), "it is binary, shown here as base64");
    return convert_json(self->converter, type, json, value_p);
}

static bool read_value(cursor_t *self, const type_t *type, value_t *value_p);

// The count is no mere claim: each of these items has been seen.
static bool read_items(cursor_t *self, const type_t *type, size_t count, value_t *value_p) {
    arena_t *scratch = self->converter->scratch;
    value_t *items = ARENA_NEW(scratch, value_t, count);
    for (size_t i = 0; i < count; i++) {
        if (!read_value(self, type_of_item(type, i), &items[i]))
            return false;
        if (type->kind == TYPE_MAP && i % 2 == 0 && items[i].null)
            return convert_refuse(self->converter, type->key, TEXT("null"), "it is a key");
    }
    *value_p = type->kind == TYPE_MAP ? convert_distinct_map(type, items, count, scratch) : value_items(items, count);
    return true;
}

static bool read_struct(cursor_t *self, const type_t *type, uint64_t count, value_t *value_p) {
    struct {
        text_t value;
        bool is_exact;
    } *found = arena_zalloc(self->converter->scratch, type->field_count, sizeof *found);
    for (uint64_t i = 0; i < count; i += 2) {
        text_t key = wire_take(&self->rest), value = wire_take(&self->rest);
        wire_item_t name = wire_next(&key);
        bool is_exact = false;
        int index = name.kind == WIRE_STRING ? convert_find_field(type, name.payload, &is_exact) : -1;
        if (index >= 0 && is_exact >= found[index].is_exact) {
            found[index].value = value;
            found[index].is_exact = is_exact;
        }
    }
    value_t *items = ARENA_NEW(self->converter->scratch, value_t, type->field_count);
    for (size_t i = 0; i < type->field_count; i++) {
        items[i] = VALUE_NULL;
        if (found[i].value.size &&
            !msgpack_convert(self->converter, type->fields[i].type, found[i].value, self->work, &items[i]))
            return false;
    }
    *value_p = value_items(items, type->field_count);
    return true;
}

// False if the item needs more than a glance.
static bool read_directly(const converter_t *converter, type_kind_t kind, wire_item_t item, value_t *value_p) {
    const stamp_rules_t *rules = converter->stamps.rules;
    *value_p = value_integer(item.integer);
    switch (item.kind) {
    case WIRE_NIL:
        *value_p = VALUE_NULL;
        return true;
    case WIRE_BOOLEAN:
        return kind == TYPE_BOOLEAN;
    case WIRE_REAL:
        return kind == TYPE_DOUBLE;
    case WIRE_INTEGER:
        if (kind == TYPE_TIMESTAMP)
            return rules->reads_epochs && stamp_from_epoch(rules, item.integer, &value_p->integer);
        if (kind == TYPE_DOUBLE)
            value_p->real = (double)item.integer;
        return kind == TYPE_BIGINT || kind == TYPE_DOUBLE ||
               (kind == TYPE_INT && item.integer == (int32_t)item.integer);
    case WIRE_TIMESTAMP:
        return kind == TYPE_TIMESTAMP && wire_read_time(item, &value_p->integer);
    case WIRE_STRING:
    case WIRE_BINARY:
    case WIRE_EXTENSION:
        *value_p = value_text(item.payload);
        return kind == TYPE_BINARY || (kind == TYPE_STRING && item.kind == WIRE_STRING);
    default:
        return false;
    }
}

static bool read_value(cursor_t *self, const type_t *type, value_t *value_p) {
    wire_item_t item = wire_next(&self->rest);
    if (read_directly(self->converter, type->kind, item, value_p))
        return true;
    // Many programs send text that they hold as bytes.
    if (item.kind == WIRE_STRING || (item.kind == WIRE_BINARY && utf8_is_valid(item.payload)))
        return convert_text(self->converter, type, item.payload, value_p);
    if (item.kind == WIRE_BINARY && type->kind == TYPE_STRING)
        return convert_refuse(self->converter, type, TEXT("..."), "it is binary, and not valid UTF-8");
    if ((item.kind == WIRE_ARRAY && type->kind == TYPE_ARRAY) || (item.kind == WIRE_MAP && type->kind == TYPE_MAP))
        return read_items(self, type, item.items, value_p);
    if (item.kind == WIRE_MAP && type->kind == TYPE_STRUCT)
        return read_struct(self, type, item.items, value_p);
    return read_as_json(self, type, item, value_p);
}

bool msgpack_convert(converter_t *converter, const type_t *type, text_t value, buffer_t *work, value_t *value_p) {
    return read_value(&(cursor_t){converter, work, value}, type, value_p);
}
