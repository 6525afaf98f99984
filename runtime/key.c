#include "runtime/key.h"

#include "runtime/bytes.h"
#include "runtime/pack.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static double canonical_real(double real) {
    if (isnan(real))
        return NAN;
    return real == 0 ? 0.0 : real;
}

__attribute__((noinline)) static void append_other(buffer_t *key, const type_t *type, value_t value) {
    if (!value.null && type_is_nested(type)) {
        pack_container(key, type, value);
        for (size_t i = 0; i < value.size; i++)
            key_append(key, type_of_item(type, i), value.items[i]);
    } else if (!value.null && type->kind == TYPE_DOUBLE) {
        pack_real(key, canonical_real(value.real));
    } else {
        pack_value(key, type, value);
    }
}

// As pack_string does it, for a size that fits a byte.
static inline void append_short_string(buffer_t *key, value_t value) {
    enum { FIXSTR = 0xa0, FIXSTR_LIMIT = 32, STR8 = 0xd9 };
    unsigned char *at = (unsigned char *)buffer_reserve(key, 2 + value.size);
    size_t header = value.size < FIXSTR_LIMIT ? 1 : 2;
    at[0] = (unsigned char)(value.size < FIXSTR_LIMIT ? FIXSTR | value.size : STR8);
    at[1] = (unsigned char)value.size;
    key->size += header + value.size;
    bytes_copy((char *)at + header, value_as_text(value));
}

static inline void append(buffer_t *key, const type_t *type, value_t value) {
    if (!value.null && type->kind == TYPE_STRING && value.size <= UINT8_MAX)
        append_short_string(key, value);
    else if (!value.null && type_is_integral(type) && type->kind != TYPE_BOOLEAN)
        pack_integer(key, value.integer);
    else
        append_other(key, type, value);
}

void key_append(buffer_t *key, const type_t *type, value_t value) {
    append(key, type, value);
}

void key_of_row(buffer_t *key, const schema_t *schema, const value_t *row, columns_t columns) {
    key->size = 0;
    for (size_t i = 0; i < columns.count; i++)
        append(key, schema->fields[columns.indexes[i]].type, row[columns.indexes[i]]);
}

__attribute__((flatten)) unsigned key_group(text_t key) {
    return (unsigned)(XXH3_64bits(key.data, key.size) % KEY_GROUPS);
}

const char *columns_describe(arena_t *arena, const schema_t *schema, columns_t columns) {
    field_t *fields = ARENA_NEW(arena, field_t, columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        fields[i] = schema->fields[columns.indexes[i]];
        fields[i].hidden = false;
    }
    return schema_describe(arena, type_struct(arena, fields, columns.count));
}
