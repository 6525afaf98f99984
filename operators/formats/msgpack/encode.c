// A row is a map that any MessagePack reader understands, unlike the stored form of runtime/pack.h.
#include "operators/formats/msgpack/msgpack.h"

#include "runtime/pack.h"
#include "runtime/text/number.h"
#include "runtime/text/render.h"

static void write_big_endian(uint64_t number, size_t width, buffer_t *out) {
    while (width--)
        buffer_append_char(out, (char)(number >> 8 * width));
}

// In the shortest of the extension's three forms.
static void write_timestamp(int64_t time, buffer_t *out) {
    uint64_t seconds = (uint64_t)floor_divide(time, SECOND);
    uint64_t nanoseconds = (uint64_t)((time % SECOND + SECOND) % SECOND) * 1000;
    if (seconds >> 34) {
        buffer_append_text(out, TEXT("\xc7\x0c\xff"));
        write_big_endian(nanoseconds, 4, out);
        write_big_endian(seconds, 8, out);
        return;
    }
    uint64_t both = nanoseconds << 34 | seconds;
    buffer_append_text(out, both >> 32 ? TEXT("\xd7\xff") : TEXT("\xd6\xff"));
    write_big_endian(both, both >> 32 ? 8 : 4, out);
}

// A date or an interval is text, whose size is known only once it is written.
static void write_as_text(const type_t *type, value_t value, buffer_t *out) {
    buffer_append_text(out, TEXT("\xd9\x00"));
    size_t start = out->size;
    render_plain(type, value, out);
    out->data[start - 1] = (char)(out->size - start);
}

static bool next_in(json_t container, json_cursor_t *cursor, json_t *key_p, json_t *value_p) {
    return container.kind == JSON_OBJECT ? json_next_member(cursor, key_p, value_p)
                                         : json_next_element(cursor, value_p);
}

static void write_json(json_t json, arena_t *scratch, buffer_t *out);

static void write_json_contents(json_t json, arena_t *scratch, buffer_t *out) {
    json_t key = {0}, value;
    size_t count = 0;
    for (json_cursor_t cursor = json_enter(json); next_in(json, &cursor, &key, &value);)
        count++;
    (json.kind == JSON_OBJECT ? pack_map : pack_array)(out, count);
    for (json_cursor_t cursor = json_enter(json); next_in(json, &cursor, &key, &value);) {
        if (json.kind == JSON_OBJECT)
            write_json(key, scratch, out);
        write_json(value, scratch, out);
    }
}

static void write_json(json_t json, arena_t *scratch, buffer_t *out) {
    int64_t integer = 0;
    if (json.kind == JSON_OBJECT || json.kind == JSON_ARRAY)
        write_json_contents(json, scratch, out);
    else if (json_is_string(json))
        pack_string(out, json_text(json, scratch));
    else if (json.kind == JSON_INTEGER && integer_parse(json_source(json), &integer))
        pack_integer(out, integer);
    else if (json.kind == JSON_INTEGER || json.kind == JSON_REAL)
        pack_value(out, &type_double, json_to_value(json, &type_double, scratch));
    else
        pack_value(out, &type_boolean, json_to_value(json, &type_boolean, scratch));
}

// JSON that a value holds, such as an alert's row, is embedded as it is in JSON output.
static void write_embedded(text_t text, buffer_t *out) {
    arena_t scratch = {0};
    json_t json;
    if (json_parse(text, &json))
        write_json(json, &scratch, out);
    else
        pack_string(out, text);
    arena_free(&scratch);
}

static void write_value(const type_t *type, value_t value, buffer_t *out) {
    switch (value.null ? TYPE_NULL : type->kind) {
    case TYPE_TIMESTAMP:
        write_timestamp(value.integer, out);
        break;
    case TYPE_DATE:
    case TYPE_INTERVAL:
    case TYPE_MONTHS:
        write_as_text(type, value, out);
        break;
    case TYPE_STRUCT:
        msgpack_encode(type, value.items, out);
        break;
    case TYPE_ARRAY:
    case TYPE_MAP:
        pack_container(out, type, value);
        for (size_t i = 0; i < value.size; i++)
            write_value(type_of_item(type, i), value.items[i], out);
        break;
    default:
        if (type->is_json && !value.null)
            write_embedded(value_as_text(value), out);
        else
            pack_value(out, type, value);
    }
}

static void write_header(const schema_t *schema, buffer_t *out) {
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        count += !schema->fields[i].hidden;
    pack_map(out, count);
}

void msgpack_encode(const schema_t *schema, const value_t *row, buffer_t *out) {
    write_header(schema, out);
    for (const field_t *field = schema->fields; field < schema->fields + schema->field_count; field++, row++) {
        if (!field->hidden) {
            pack_string(out, text_of(field->name));
            write_value(field->type, *row, out);
        }
    }
}

void msgpack_write_lead(const schema_t *schema, buffer_t *out) {
    write_header(schema, out);
    if (schema->field_count && !schema->fields[0].hidden)
        pack_string(out, text_of(schema->fields[0].name));
}
