#include "operators/lake/delta/columns.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/scan.h"

// The first name for a type is the one that is written.
static const struct {
    const char *name;
    const type_t *type;
} primitives[] = {
    {"string", &type_string},
    {"long", &type_bigint},
    {"integer", &type_int},
    {"short", &type_int},
    {"byte", &type_int},
    {"double", &type_double},
    {"float", &type_double},
    {"binary", &type_binary},
    {"boolean", &type_boolean},
    {"date", &type_date},
    {"timestamp", &type_timestamp},
    {"timestamp_ntz", &type_timestamp},
};

static const json_t absent = {"", 0, JSON_ABSENT};

// Such as "long" or "array".
static text_t kind_of(json_t type) {
    return json_source(type.kind == JSON_OBJECT ? delta_member(type, "type") : type);
}

// Of a decimal's "(precision, scale)".
static bool has_fraction(text_t size) {
    const char *comma = memchr(size.data, ',', size.size);
    return comma && !text_is(text_trim((text_t){comma + 1, size.size - (size_t)(comma + 1 - size.data)}), "0)");
}

static const type_t *read_type(json_t spelt, arena_t *arena, tocsin_error_t *err);

static const type_t *read_struct(json_t list, arena_t *arena, tocsin_error_t *err) {
    field_t *fields = NULL;
    size_t count = 0;
    json_t item;
    for (json_cursor_t items = json_enter(list); json_next_element(&items, &item);) {
        field_t field = {.name = delta_string(item, "name", arena)};
        if (!field.name) {
            tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a column has no name");
            return NULL;
        }
        if (!(field.type = read_type(delta_member(item, "type"), arena, err))) {
            tocsin_error_wrap(err, "column `%s`", field.name);
            return NULL;
        }
        // No file holds a column of type void.
        if (field.type->kind != TYPE_NULL) {
            fields = arena_grow(arena, fields, count, sizeof field);
            fields[count++] = field;
        }
    }
    return type_struct(arena, fields ? fields : &(field_t){0}, count);
}

static const type_t *read_type(json_t spelt, arena_t *arena, tocsin_error_t *err) {
    text_t kind = kind_of(spelt), rest = kind;
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (text_is(kind, primitives[i].name))
            return primitives[i].type;
    if (scan_prefix(&rest, TEXT("decimal")))
        return has_fraction(rest) ? &type_double : &type_bigint;
    if (scan_prefix(&rest, TEXT("varchar(")) || scan_prefix(&rest, TEXT("char(")))
        return &type_string;
    if (text_is(kind, "void"))
        return &type_null;
    if (text_is(kind, "udt"))
        return read_type(delta_member(spelt, "sqlType"), arena, err);
    if (text_is(kind, "struct") && delta_member(spelt, "fields").kind == JSON_ARRAY)
        return read_struct(delta_member(spelt, "fields"), arena, err);
    if (text_is(kind, "array")) {
        const type_t *element = read_type(delta_member(spelt, "elementType"), arena, err);
        return element ? type_array(arena, element) : NULL;
    }
    if (text_is(kind, "map")) {
        const type_t *key = read_type(delta_member(spelt, "keyType"), arena, err);
        const type_t *element = key ? read_type(delta_member(spelt, "valueType"), arena, err) : NULL;
        return element ? type_map(arena, key, element) : NULL;
    }
    tocsin_error_set(err, TOCSIN_ERROR_USAGE, "Tocsin cannot read the type \"%.*s\"%s", TEXT_ARGS(kind),
                     text_is(kind, "variant") ? ", of the reader feature variantType" : "");
    return NULL;
}

const schema_t *delta_columns_read(json_t spelt, arena_t *arena, tocsin_error_t *err) {
    if (text_is(kind_of(spelt), "struct"))
        return read_type(spelt, arena, err);
    tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the table's schema is damaged, or nested too deeply");
    return NULL;
}

typedef struct {
    arena_t arena;
    bool has_grown;
    tocsin_error_t *err;
} merger_t;

static bool refuse(merger_t *self, const char *column, const char *why) {
    return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "column `%s` %s", column, why);
}

static const char *path_to(merger_t *self, const char *parent, const char *name) {
    return *parent ? arena_printf(&self->arena, "%s.%s", parent, name) : name;
}

// A rule binds a writer even if its rows leave the column out.
static bool check_rules(merger_t *self, json_t field, const char *column) {
    static const char *const rules[][2] = {
        {"delta.invariants", "has an invariant (the writer feature invariants), which Tocsin cannot enforce"},
        {"delta.generationExpression", "is generated (the writer feature generatedColumns), which Tocsin cannot do"},
        {"delta.identity.start", "is an identity (the writer feature identityColumns), which Tocsin cannot fill"},
        {"__CHAR_VARCHAR_TYPE_STRING", "has a limit on its length, which Tocsin cannot enforce"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (delta_member(delta_member(field, "metadata"), rules[i][0]).kind != JSON_ABSENT)
            return refuse(self, column, rules[i][1]);
    if (delta_member(field, "nullable").kind == JSON_FALSE)
        return refuse(self, column, "is NOT NULL in the table, which Tocsin cannot enforce");
    return true;
}

static bool check_inner_rules(merger_t *self, json_t type, const char *column) {
    json_t list = delta_member(type, "fields"), field;
    if (list.kind != JSON_ARRAY)
        return true;
    for (json_cursor_t fields = json_enter(list); json_next_element(&fields, &field);) {
        const char *inner = path_to(self, column, delta_string(field, "name", &self->arena));
        if (!check_rules(self, field, inner) || !check_inner_rules(self, delta_member(field, "type"), inner))
            return false;
    }
    return true;
}

static bool merge_type(merger_t *self, json_t spelt, const type_t *type, const char *column, buffer_t *out);

static int find_shown(const type_t *type, const char *name) {
    for (size_t i = 0; i < type->field_count; i++)
        if (!type->fields[i].hidden && text_is(text_of(type->fields[i].name), name))
            return (int)i;
    return -1;
}

static bool merge_field(merger_t *self, json_t field, const type_t *parent, const char *path, bool *is_known,
                        buffer_t *out) {
    const char *name = delta_string(field, "name", &self->arena);
    const char *column = path_to(self, path, name);
    if (!check_rules(self, field, column))
        return false;
    int index = find_shown(parent, name);
    if (index < 0) {
        buffer_append_text(out, json_source(field));
        return check_inner_rules(self, delta_member(field, "type"), column);
    }
    // Some readers match a file's columns by their exact names, and would see NULLs.
    if (strcmp(parent->fields[index].name, name) != 0)
        return refuse(self, path_to(self, path, parent->fields[index].name),
                      arena_printf(&self->arena, "is spelt `%s` in the table; rename it with AS", name));
    is_known[index] = true;
    buffer_t merged = {0};
    bool ok = merge_type(self, delta_member(field, "type"), parent->fields[index].type, column, &merged);
    delta_write_replacing(field, "type", buffer_text(&merged), out);
    buffer_free(&merged);
    return ok;
}

static bool add_field(merger_t *self, const type_t *parent, size_t index, const char *path, buffer_t *out) {
    const field_t *field = &parent->fields[index];
    const char *column = path_to(self, path, field->name);
    if (!*field->name || strpbrk(field->name, " ,;{}()=\n\t"))
        return refuse(
            self, column,
            "has a name that Delta forbids (empty, or with white space or any of ,;{}()=); rename it with AS");
    if (find_shown(parent, field->name) != (int)index)
        return refuse(self, column, "appears twice; rename one with AS");
    self->has_grown = true;
    buffer_append_string(out, "{\"name\":");
    render_json_string(text_of(field->name), out);
    buffer_append_string(out, ",\"type\":");
    bool ok = merge_type(self, absent, field->type, column, out);
    buffer_append_string(out, ",\"nullable\":true,\"metadata\":{}}");
    return ok;
}

static bool merge_struct(merger_t *self, json_t spelt, const type_t *type, const char *path, buffer_t *out) {
    bool *is_known = ARENA_NEW(&self->arena, bool, type->field_count);
    const char *separator = "";
    buffer_append_string(out, "{\"type\":\"struct\",\"fields\":[");
    json_t list = delta_member(spelt, "fields"), field;
    for (json_cursor_t fields = json_enter(list); list.kind == JSON_ARRAY && json_next_element(&fields, &field);) {
        buffer_append_string(out, separator);
        separator = ",";
        if (!merge_field(self, field, type, path, is_known, out))
            return false;
    }
    for (size_t i = 0; i < type->field_count; i++) {
        if (is_known[i] || type->fields[i].hidden)
            continue;
        buffer_append_string(out, separator);
        separator = ",";
        if (!add_field(self, type, i, path, out))
            return false;
    }
    buffer_append_string(out, "]}");
    return true;
}

static const char *name_of(const type_t *type) {
    if (type_is_nested(type))
        return type->kind == TYPE_STRUCT ? "struct" : type->kind == TYPE_MAP ? "map" : "array";
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (primitives[i].type->kind == type->kind)
            return primitives[i].name;
    return NULL;
}

static bool merge_type(merger_t *self, json_t spelt, const type_t *type, const char *column, buffer_t *out) {
    arena_t *arena = &self->arena;
    const char *name = name_of(type);
    if (!name)
        return refuse(self, column,
                      arena_printf(arena, "is %s, which Delta cannot hold; CAST it", type_name(type, arena)));
    if (spelt.kind != JSON_ABSENT && !text_is(kind_of(spelt), name))
        return refuse(self, column,
                      arena_printf(arena, "is %.*s in the table and %s here; CAST it, rename it, or use a new table",
                                   TEXT_ARGS(kind_of(spelt)), name));
    if (type->kind == TYPE_STRUCT)
        return merge_struct(self, spelt, type, column, out);
    if (!type_is_nested(type)) {
        buffer_printf(out, "\"%s\"", name);
        return true;
    }
    bool is_map = type->kind == TYPE_MAP;
    const char *items = is_map ? "valueType" : "elementType", *nulls = is_map ? "valueContainsNull" : "containsNull";
    if (delta_member(spelt, nulls).kind == JSON_FALSE)
        return refuse(self, column, "has NOT NULL items in the table, which Tocsin cannot enforce");
    buffer_printf(out, "{\"type\":\"%s\"", name);
    if (is_map) {
        buffer_append_string(out, ",\"keyType\":");
        if (!merge_type(self, delta_member(spelt, "keyType"), type->key, path_to(self, column, "key"), out))
            return false;
    }
    buffer_printf(out, ",\"%s\":", items);
    bool ok = merge_type(self, delta_member(spelt, items), type->element,
                         path_to(self, column, is_map ? "value" : "element"), out);
    buffer_printf(out, ",\"%s\":true}", nulls);
    return ok;
}

bool delta_columns_merge(json_t spelt, const schema_t *rows, buffer_t *out, bool *has_grown_p, tocsin_error_t *err) {
    merger_t merger = {.err = err};
    bool ok = merge_struct(&merger, spelt, rows, "", out) &&
              (json_parse(buffer_text(out), &spelt) ||
               tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a column is nested too deeply; store it with to_json"));
    *has_grown_p = merger.has_grown;
    arena_free(&merger.arena);
    return ok;
}
