#include "runtime/type.h"

#include <ctype.h>

const type_t type_null = {.kind = TYPE_NULL};
const type_t type_boolean = {.kind = TYPE_BOOLEAN};
const type_t type_int = {.kind = TYPE_INT};
const type_t type_bigint = {.kind = TYPE_BIGINT};
const type_t type_timestamp = {.kind = TYPE_TIMESTAMP};
const type_t type_date = {.kind = TYPE_DATE};
const type_t type_interval = {.kind = TYPE_INTERVAL};
const type_t type_months = {.kind = TYPE_MONTHS};
const type_t type_double = {.kind = TYPE_DOUBLE};
const type_t type_string = {.kind = TYPE_STRING};
const type_t type_binary = {.kind = TYPE_BINARY};
const type_t type_json = {.kind = TYPE_STRING, .is_json = true};

static const char *const kind_names[] = {
    [TYPE_NULL] = "VOID",
    [TYPE_BOOLEAN] = "BOOLEAN",
    [TYPE_INT] = "INT",
    [TYPE_BIGINT] = "BIGINT",
    [TYPE_TIMESTAMP] = "TIMESTAMP",
    [TYPE_DATE] = "DATE",
    [TYPE_INTERVAL] = "INTERVAL",
    [TYPE_MONTHS] = "INTERVAL YEAR TO MONTH",
    [TYPE_DOUBLE] = "DOUBLE",
    [TYPE_STRING] = "STRING",
    [TYPE_BINARY] = "BINARY",
    [TYPE_ARRAY] = "ARRAY",
    [TYPE_MAP] = "MAP",
    [TYPE_STRUCT] = "STRUCT",
};

static const type_t *keep(arena_t *arena, type_t type) {
    return arena_copy(arena, &type, sizeof type);
}

const type_t *type_array(arena_t *arena, const type_t *element) {
    return keep(arena, (type_t){.kind = TYPE_ARRAY, .element = element});
}

const type_t *type_map(arena_t *arena, const type_t *key, const type_t *element) {
    return keep(arena, (type_t){.kind = TYPE_MAP, .key = key, .element = element});
}

const type_t *type_struct(arena_t *arena, const field_t *fields, size_t count) {
    const field_t *copy = arena_copy(arena, fields, count * sizeof *fields);
    return keep(arena, (type_t){.kind = TYPE_STRUCT, .fields = copy, .field_count = count});
}

const schema_t *schema_without_hidden(arena_t *arena, const schema_t *schema) {
    field_t *fields = ARENA_NEW(arena, field_t, schema->field_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        if (!schema->fields[i].hidden)
            fields[count++] = schema->fields[i];
    return type_struct(arena, fields, count);
}

bool type_equal(const type_t *left, const type_t *right) {
    if (left->kind != right->kind || left->field_count != right->field_count)
        return false;
    for (size_t i = 0; i < left->field_count; i++)
        if (strcasecmp(left->fields[i].name, right->fields[i].name) != 0 ||
            !type_equal(left->fields[i].type, right->fields[i].type))
            return false;
    return (!left->key || type_equal(left->key, right->key)) &&
           (!left->element || type_equal(left->element, right->element));
}

size_t type_depth(const type_t *self) {
    if (!type_is_nested(self))
        return 0;
    size_t children = self->kind == TYPE_STRUCT ? self->field_count : 1 + (self->kind == TYPE_MAP);
    size_t deepest = 0;
    for (size_t i = 0; i < children; i++) {
        size_t depth = type_depth(type_of_item(self, i));
        if (depth > deepest)
            deepest = depth;
    }
    return deepest + 1;
}

int type_find_field(const type_t *self, text_t name) {
    for (size_t i = 0; i < self->field_count; i++)
        if (text_is(name, self->fields[i].name))
            return (int)i;
    return -1;
}

static void write_name(const char *name, buffer_t *out) {
    bool plain = isalpha((unsigned char)*name) || *name == '_';
    for (const char *at = name; *at; at++)
        plain = plain && (isalnum((unsigned char)*at) || *at == '_');
    if (plain) {
        buffer_append_string(out, name);
        return;
    }
    buffer_append_char(out, '`');
    for (const char *at = name; *at; at++)
        buffer_append(out, *at == '`' ? "``" : at, *at == '`' ? 2 : 1);
    buffer_append_char(out, '`');
}

static void write_fields(const type_t *self, const char *before_type, buffer_t *out) {
    const char *separator = "";
    for (size_t i = 0; i < self->field_count; i++) {
        if (self->fields[i].hidden)
            continue;
        buffer_append_string(out, separator);
        write_name(self->fields[i].name, out);
        buffer_append_string(out, before_type);
        type_write(self->fields[i].type, out);
        separator = ", ";
    }
}

void type_write(const type_t *self, buffer_t *out) {
    buffer_append_string(out, kind_names[self->kind]);
    if (!type_is_nested(self))
        return;
    buffer_append_char(out, '<');
    if (self->key) {
        type_write(self->key, out);
        buffer_append_string(out, ", ");
    }
    if (self->element)
        type_write(self->element, out);
    write_fields(self, ": ", out);
    buffer_append_char(out, '>');
}

const char *type_name(const type_t *self, arena_t *arena) {
    buffer_t text = {0};
    type_write(self, &text);
    return arena_take_string(arena, &text);
}

void schema_write(const schema_t *self, buffer_t *out) {
    write_fields(self, " ", out);
}

const char *schema_describe(arena_t *arena, const schema_t *self) {
    buffer_t text = {0};
    schema_write(self, &text);
    return arena_take_string(arena, &text);
}
