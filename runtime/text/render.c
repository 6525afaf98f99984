#include "runtime/text/render.h"

#include "runtime/bytes.h"
#include "runtime/text/number.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

#include <math.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static void render_sql_items(const type_t *type, value_t value, buffer_t *out) {
    buffer_append_char(out, type->kind == TYPE_ARRAY ? '[' : '{');
    for (size_t i = 0; i < value.size; i++) {
        if (i)
            buffer_append_string(out, type->kind == TYPE_MAP && i % 2 ? " -> " : ", ");
        render_sql(type_of_item(type, i), value.items[i], out);
    }
    buffer_append_char(out, type->kind == TYPE_ARRAY ? ']' : '}');
}

void render_sql(const type_t *type, value_t value, buffer_t *out) {
    switch (value.null ? TYPE_NULL : type->kind) {
    case TYPE_NULL:
        buffer_append_string(out, "null");
        break;
    case TYPE_BOOLEAN:
        buffer_append_text(out, value.integer ? TEXT("true") : TEXT("false"));
        break;
    case TYPE_INT:
    case TYPE_BIGINT:
        integer_write(value.integer, out);
        break;
    case TYPE_TIMESTAMP:
        timestamp_write_sql(value.integer, out);
        break;
    case TYPE_DATE:
        date_write(value.integer, out);
        break;
    case TYPE_INTERVAL:
        interval_write_duration(value.integer, out);
        break;
    case TYPE_MONTHS:
        interval_write_months(value.integer, out);
        break;
    case TYPE_DOUBLE:
        real_write(value.real, out);
        break;
    case TYPE_STRING:
        buffer_append_text(out, value_as_text(value));
        break;
    case TYPE_BINARY:
        utf8_write_repaired(value_as_text(value), out);
        break;
    case TYPE_ARRAY:
    case TYPE_MAP:
    case TYPE_STRUCT:
        render_sql_items(type, value, out);
    }
}

void render_plain(const type_t *type, value_t value, buffer_t *out) {
    if (!value.null && type->kind == TYPE_TIMESTAMP)
        timestamp_write_rfc3339(value.integer, out);
    else if (!value.null && type->kind == TYPE_BINARY)
        render_base64(value_as_text(value), out);
    else if (type_is_nested(type))
        render_json(type, value, out);
    else
        render_sql(type, value, out);
}

static inline bool is_plain(char byte) {
    return (unsigned char)byte >= ' ' && (unsigned char)byte < 0x7f && byte != '"' && byte != '\\';
}

// Each term sets the top bit of some byte if the word holds one kind of byte that is not plain.
static inline bool is_plain_word(uint64_t word) {
    uint64_t suspects = word | (word + EACH_BYTE(1)) | (word - EACH_BYTE(' ')) |
                        ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) | ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
    return !(suspects & EACH_BYTE(0x80));
}

// Copies bytes from `at` for as long as they need no escape, and returns where it stopped.
static inline size_t copy_plain(text_t text, size_t at, buffer_t *out) {
    char *start = buffer_reserve(out, text.size - at), *next = start;
    for (uint64_t word = 0; at + sizeof word <= text.size; at += sizeof word, next += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if (!is_plain_word(word))
            break;
        memcpy(next, &word, sizeof word);
    }
    while (at < text.size && is_plain(text.data[at]))
        *next++ = text.data[at++];
    out->size += (size_t)(next - start);
    return at;
}

static void render_json_character(uint32_t character, buffer_t *out) {
    static const char letters[0x80] = {
        ['"'] = '"', ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    static const char hex[] = "0123456789abcdef";
    if (character < sizeof letters && letters[character]) {
        buffer_append(out, (char[]){'\\', letters[character]}, 2);
    } else if (character < 0xa0 || character == 0x2028 || character == 0x2029) {
        // Some readers of lines take the last two for line ends.
        buffer_append(out, "\\u", 2);
        for (int shift = 12; shift >= 0; shift -= 4)
            buffer_append_char(out, hex[character >> shift & 15]);
    } else {
        utf8_write(character, out);
    }
}

// Words from both ends, which may overlap, cover a text that is not empty.
static inline bool is_plain_short(text_t text) {
    uint64_t word = 0;
    if (text.size < 4)
        return is_plain(text.data[0]) && is_plain(text.data[text.size / 2]) && is_plain(text.data[text.size - 1]);
    if (text.size < sizeof word) {
        uint32_t first = 0, last = 0;
        memcpy(&first, text.data, sizeof first);
        memcpy(&last, text.data + text.size - sizeof last, sizeof last);
        return is_plain_word((uint64_t)first << 32 | last);
    }
    for (size_t at = 0; at + sizeof word < text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if (!is_plain_word(word))
            return false;
    }
    memcpy(&word, text.data + text.size - sizeof word, sizeof word);
    return is_plain_word(word);
}

__attribute__((noinline)) static void render_escaped(text_t text, buffer_t *out) {
    buffer_append_char(out, '"');
    for (size_t at = 0; (at = copy_plain(text, at, out)) < text.size;)
        render_json_character(utf8_next(text, &at), out);
    buffer_append_char(out, '"');
}

void render_json_string(text_t text, buffer_t *out) {
    if (!text.size || text.size > BYTES_SHORT || !is_plain_short(text)) {
        render_escaped(text, out);
        return;
    }
    char *start = buffer_reserve(out, text.size + 2);
    out->size += text.size + 2;
    *start = '"';
    *bytes_copy(start + 1, text) = '"';
}

// For a scalar whose plain form needs no escapes.
static void render_quoted(const type_t *type, value_t value, buffer_t *out) {
    buffer_append_char(out, '"');
    render_plain(type, value, out);
    buffer_append_char(out, '"');
}

static void render_json_key(const type_t *type, value_t key, buffer_t *out) {
    if (!key.null && type->kind == TYPE_STRING) {
        render_json_string(value_as_text(key), out);
    } else if (type_is_nested(type)) {
        // Not as JSON, whose escapes would double with each key inside a key.
        buffer_t text = {0};
        render_sql(type, key, &text);
        render_json_string(buffer_text(&text), out);
        buffer_free(&text);
    } else {
        render_quoted(type, key, out);
    }
}

static void render_json_items(const type_t *type, value_t value, buffer_t *out) {
    bool is_map = type->kind == TYPE_MAP;
    buffer_append_char(out, is_map ? '{' : '[');
    for (size_t i = 0; i < value.size; i++) {
        if (i)
            buffer_append_char(out, ',');
        if (is_map) {
            render_json_key(type->key, value.items[i++], out);
            buffer_append_char(out, ':');
        }
        render_json(type->element, value.items[i], out);
    }
    buffer_append_char(out, is_map ? '}' : ']');
}

void render_json(const type_t *type, value_t value, buffer_t *out) {
    switch (value.null ? TYPE_NULL : type->kind) {
    case TYPE_STRING:
        if (type->is_json)
            buffer_append_text(out, value_as_text(value));
        else
            render_json_string(value_as_text(value), out);
        break;
    case TYPE_INT:
    case TYPE_BIGINT:
        integer_write(value.integer, out);
        break;
    case TYPE_NULL:
    case TYPE_BOOLEAN:
        render_sql(type, value, out);
        break;
    case TYPE_DOUBLE:
        if (isfinite(value.real))
            real_write(value.real, out);
        else
            render_quoted(type, value, out);
        break;
    case TYPE_ARRAY:
    case TYPE_MAP:
        render_json_items(type, value, out);
        break;
    case TYPE_STRUCT:
        render_json_row(type, value.items, out);
        break;
    default:
        render_quoted(type, value, out);
    }
}

void render_json_row(const schema_t *schema, const value_t *row, buffer_t *out) {
    buffer_append_char(out, '{');
    size_t start = out->size;
    for (size_t i = 0; i < schema->field_count; i++) {
        const field_t *field = &schema->fields[i];
        if (field->hidden)
            continue;
        if (out->size > start)
            buffer_append_char(out, ',');
        render_json_string(text_of(field->name), out);
        buffer_append_char(out, ':');
        render_json(field->type, row[i], out);
    }
    buffer_append_char(out, '}');
}

void render_base64(text_t bytes, buffer_t *out) {
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t left = bytes.size - at;
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < left ? (unsigned char)bytes.data[at + i] : 0);
        char letters[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i < 4 && i <= left; i++)
            letters[i] = alphabet[group >> (18 - 6 * i) & 63];
        buffer_append(out, letters, sizeof letters);
    }
}
