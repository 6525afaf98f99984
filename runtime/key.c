#include "runtime/key.h"

#include "runtime/pack.h"

#include <math.h>
#include <xxhash.h>

static double canonical_real(double real) {
    if (isnan(real))
        return NAN;
    return real == 0 ? 0.0 : real;
}

static void append_other(buffer_t *key, const type_t *type, value_t value) {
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

static inline void append(buffer_t *key, const type_t *type, value_t value) {
    if (!value.null && type->kind == TYPE_STRING)
        pack_string(key, value_as_text(value));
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

unsigned key_group(text_t key) {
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
