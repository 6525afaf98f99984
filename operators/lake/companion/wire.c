#include "operators/lake/companion/wire.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

void wire_pack_type(buffer_t *out, const type_t *type) {
    pack_integer(out, type->kind);
    if (type->kind == TYPE_MAP)
        wire_pack_type(out, type->key);
    if (type->kind == TYPE_MAP || type->kind == TYPE_ARRAY)
        wire_pack_type(out, type->element);
    if (type->kind != TYPE_STRUCT)
        return;
    pack_array(out, type->field_count);
    for (size_t i = 0; i < type->field_count; i++) {
        pack_string(out, text_of(type->fields[i].name));
        pack_bool(out, type->fields[i].hidden);
        wire_pack_type(out, type->fields[i].type);
    }
}

static const type_t *unpack_type(unpacker_t *in, size_t depth, arena_t *arena) {
    static const type_t *const simple[] = {
        [TYPE_NULL] = &type_null,         [TYPE_BOOLEAN] = &type_boolean,     [TYPE_INT] = &type_int,
        [TYPE_BIGINT] = &type_bigint,     [TYPE_TIMESTAMP] = &type_timestamp, [TYPE_DATE] = &type_date,
        [TYPE_INTERVAL] = &type_interval, [TYPE_MONTHS] = &type_months,       [TYPE_DOUBLE] = &type_double,
        [TYPE_STRING] = &type_string,     [TYPE_BINARY] = &type_binary,
    };
    int64_t kind = unpack_integer(in);
    if (kind < 0 || kind > TYPE_STRUCT || depth > TYPE_MAX_DEPTH + 1) {
        in->failed = true;
        return &type_null;
    }
    if (kind < TYPE_ARRAY)
        return simple[kind];
    if (kind == TYPE_ARRAY)
        return type_array(arena, unpack_type(in, depth + 1, arena));
    if (kind == TYPE_MAP) {
        const type_t *key = unpack_type(in, depth + 1, arena);
        return type_map(arena, key, unpack_type(in, depth + 1, arena));
    }
    size_t count = unpack_array(in);
    field_t *fields = ARENA_NEW(arena, field_t, count);
    for (size_t i = 0; i < count; i++) {
        fields[i].name = arena_string(arena, unpack_string(in));
        fields[i].hidden = unpack_bool(in);
        fields[i].type = unpack_type(in, depth + 1, arena);
    }
    return type_struct(arena, fields, count);
}

const type_t *wire_unpack_type(unpacker_t *in, arena_t *arena) {
    return unpack_type(in, 0, arena);
}

void wire_remove_folder(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" WIRE_SOCKET_NAME, folder);
    unlink(path);
    rmdir(folder);
}
