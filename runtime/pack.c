#include "runtime/pack.h"

#include <msgpack.h>

static inline int append(void *out, const char *bytes, size_t size) {
    buffer_append(out, bytes, size);
    return 0;
}

// The packer's functions are inline, so the compiler sees through this callback.
#define PACKER(out) (&(msgpack_packer){.data = (out), .callback = append})

void pack_nil(buffer_t *out) {
    msgpack_pack_nil(PACKER(out));
}

void pack_bool(buffer_t *out, bool truth) {
    if (truth)
        msgpack_pack_true(PACKER(out));
    else
        msgpack_pack_false(PACKER(out));
}

__attribute__((flatten)) void pack_integer(buffer_t *out, int64_t integer) {
    msgpack_pack_int64(PACKER(out), integer);
}

void pack_real(buffer_t *out, double real) {
    msgpack_pack_double(PACKER(out), real);
}

__attribute__((flatten)) void pack_string(buffer_t *out, text_t string) {
    msgpack_pack_str(PACKER(out), string.size);
    buffer_append_text(out, string);
}

void pack_bytes(buffer_t *out, text_t bytes) {
    msgpack_pack_bin(PACKER(out), bytes.size);
    buffer_append_text(out, bytes);
}

void pack_array(buffer_t *out, size_t count) {
    msgpack_pack_array(PACKER(out), count);
}

void pack_map(buffer_t *out, size_t count) {
    msgpack_pack_map(PACKER(out), count);
}

void pack_container(buffer_t *out, const type_t *type, value_t value) {
    if (type->kind == TYPE_MAP)
        pack_map(out, value.size / 2);
    else
        pack_array(out, value.size);
}

void pack_value(buffer_t *out, const type_t *type, value_t value) {
    if (value.null || type->kind == TYPE_NULL) {
        pack_nil(out);
        return;
    }
    switch (type->kind) {
    case TYPE_BOOLEAN:
        pack_bool(out, value.integer != 0);
        break;
    case TYPE_DOUBLE:
        pack_real(out, value.real);
        break;
    case TYPE_STRING:
        pack_string(out, value_as_text(value));
        break;
    case TYPE_BINARY:
        pack_bytes(out, value_as_text(value));
        break;
    case TYPE_ARRAY:
    case TYPE_MAP:
    case TYPE_STRUCT:
        pack_container(out, type, value);
        for (size_t i = 0; i < value.size; i++)
            pack_value(out, type_of_item(type, i), value.items[i]);
        break;
    default:
        pack_integer(out, value.integer);
    }
}

void pack_row(buffer_t *out, const schema_t *schema, const value_t *row) {
    pack_value(out, schema, value_items(row, schema->field_count));
}
