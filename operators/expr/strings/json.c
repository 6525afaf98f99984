// Between values and JSON text.
#include "operators/formats/json.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"
#include "operators/expr/strings/json_loose.h"
#include "operators/expr/strings/json_path.h"
#include "runtime/text/ddl.h"
#include "runtime/text/render.h"
#include "runtime/time/pattern.h"

#include <assert.h>

static value_t apply_array_length(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    json_t json;
    if (!json_read_loosely(value_as_text(args[0]), &json, eval) || json.kind != JSON_ARRAY)
        return VALUE_NULL;
    int64_t count = 0;
    for (json_cursor_t cursor = json_enter(json); json_next_element(&cursor, &json);)
        count++;
    return value_integer(count);
}

static value_t apply_object_keys(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    json_t json, key;
    if (!json_read_loosely(value_as_text(args[0]), &json, eval) || json.kind != JSON_OBJECT)
        return VALUE_NULL;
    buffer_t *out = eval_buffer(eval);
    for (json_cursor_t cursor = json_enter(json); result_fits(out) && json_next_member(&cursor, &key, &json);)
        result_add(out, value_text(json_text(key, &eval->scratch)));
    return result_items(out, eval);
}

static bool has_text_keys(const type_t *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (!has_text_keys(type->fields[i].type))
            return false;
    return (type->kind != TYPE_MAP || type->key->kind == TYPE_STRING) &&
           (!type->element || has_text_keys(type->element));
}

static bool bind_from_json(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (call->args[1]->kind != EXPR_LITERAL || call->args[1]->literal.null)
        return expr_refuse(err, 1, "the schema of from_json must be a literal");
    text_t ddl = text_trim(value_as_text(call->args[1]->literal));
    size_t at = 0;
    tocsin_error_t as_type, as_columns;
    call->type = ddl_parse_type(ddl, &at, arena, &as_type);
    // ARRAY, MAP and STRUCT may also be the name of a first column.
    size_t bracket = text_find(ddl, TEXT("<"), 0);
    text_t first = text_trim((text_t){ddl.data, bracket == TEXT_NOT_FOUND ? 0 : bracket});
    if (!call->type && (text_is(first, "ARRAY") || text_is(first, "MAP") || text_is(first, "STRUCT")))
        return expr_refuse(err, 1, "the schema of from_json: %s", as_type.message);
    if (!call->type || at < ddl.size || !type_is_nested(call->type)) {
        at = 0;
        call->type = ddl_parse_schema(ddl, &at, arena, &as_columns);
        if (!call->type)
            return expr_refuse(err, 1, "the schema of from_json: %s", as_columns.message);
    }
    return has_text_keys(call->type) || expr_refuse(err, 1, "a map in the schema of from_json must have STRING keys");
}

static value_t nested_of(value_t item, size_t count, eval_t *eval) {
    value_t *items = items_new(eval, count);
    for (size_t i = 0; items && i < count; i++)
        items[i] = item;
    return items ? value_items(items, count) : VALUE_NULL;
}

// A value may take many times the bytes of its text, so it counts towards the limits on results.
static value_t convert(json_t json, const type_t *type, eval_t *eval) {
    value_t value = json_to_value(json, type, &eval->scratch);
    size_t size = value_borrowed_size(type, value);
    eval->built += size;
    if (size > EVAL_MAX_RESULT || eval->built > EVAL_MAX_BUILT)
        return eval_fail(eval, "from_json: a result of %zu bytes is over the limit", size);
    return value;
}

// Blank text is NULL. Any other that does not fit a struct gives one of NULLs, and an object serves as an array of one.
static value_t apply_from_json(const expr_t *call, const value_t *args, eval_t *eval) {
    const type_t *type = call->type;
    json_t json;
    if (!json_read_loosely(value_as_text(args[0]), &json, eval))
        json = (json_t){.kind = JSON_ABSENT};
    if (json.kind == (type->kind == TYPE_ARRAY ? JSON_ARRAY : JSON_OBJECT))
        return convert(json, type, eval);
    if (json.kind == JSON_OBJECT && type->element->kind == TYPE_STRUCT)
        return nested_of(convert(json, type->element, eval), 1, eval);
    if (type->kind == TYPE_STRUCT && text_trim(value_as_text(args[0])).size)
        return nested_of(VALUE_NULL, type->field_count, eval);
    return VALUE_NULL;
}

typedef struct {
    const time_pattern_t *timestamps;
    buffer_t *out;
    arena_t *scratch;
} writer_t;

static void write_json(const writer_t *self, const type_t *type, value_t value);

static void write_key(const writer_t *self, const type_t *type, value_t key) {
    size_t start = self->out->size;
    render_sql(type, key, self->out);
    text_t text = text_after(buffer_text(self->out), start);
    text.data = arena_string(self->scratch, text);
    self->out->size = start;
    render_json_string(text, self->out);
}

static void write_nested(const writer_t *self, const type_t *type, value_t value) {
    buffer_append_char(self->out, type->kind == TYPE_ARRAY ? '[' : '{');
    size_t start = self->out->size;
    for (size_t i = 0; i < value.size && result_fits(self->out); i++) {
        if (type->kind == TYPE_STRUCT && value.items[i].null)
            continue;
        buffer_append_string(self->out, self->out->size > start ? "," : "");
        if (type->kind == TYPE_STRUCT)
            render_json_string(text_of(type->fields[i].name), self->out);
        else if (type->kind == TYPE_MAP)
            write_key(self, type->key, value.items[i++]);
        buffer_append_string(self->out, type->kind == TYPE_ARRAY ? "" : ":");
        write_json(self, type_of_item(type, i), value.items[i]);
    }
    buffer_append_char(self->out, type->kind == TYPE_ARRAY ? ']' : '}');
}

// It differs from what sinks write: a NULL field is left out, and a timestamp has three decimals.
static void write_json(const writer_t *self, const type_t *type, value_t value) {
    if (!value.null && type_is_nested(type)) {
        write_nested(self, type, value);
    } else if (!value.null && type->kind == TYPE_TIMESTAMP) {
        buffer_append_char(self->out, '"');
        time_pattern_write(self->timestamps, value.integer, self->out);
        buffer_append_char(self->out, '"');
    } else {
        render_json(type, value, self->out);
    }
}

static bool bind_to_json(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (!type_is_nested(call->args[0]->type) && call->args[0]->type->kind != TYPE_NULL)
        return expr_refuse(err, 0, "to_json takes a struct, an array or a map, not %s",
                           type_name(call->args[0]->type, arena));
    tocsin_error_t unused;
    call->data = time_pattern_compile(TEXT("yyyy-MM-dd'T'HH:mm:ss.SSSXXX"), false, arena, &unused);
    assert(call->data);
    return true;
}

static value_t apply_to_json(const expr_t *call, const value_t *args, eval_t *eval) {
    writer_t writer = {call->data, eval_buffer(eval), &eval->scratch};
    write_json(&writer, call->args[0]->type, args[0]);
    return result_text(writer.out, eval);
}

const function_t json_functions[] = {
    {"get_json_object", NULL, "(json STRING, path STRING) STRING",
     "What is at a path such as '$.user.roles[0]' or '$.items[*].id', or NULL.", .apply = json_path_apply,
     .bind = json_path_bind, .uncast = PARAMETER(0)},
    {"from_json", NULL, "(json STRING, schema STRING) ANY",
     "Reads JSON by a schema such as 'a INT, b STRING' or 'ARRAY<INT>'. What does not fit is NULL.",
     .apply = apply_from_json, .bind = bind_from_json, .uncast = PARAMETER(0)},
    {"to_json", NULL, "(value ANY) STRING", "A struct, an array or a map as JSON. NULL fields are left out.",
     .apply = apply_to_json, .bind = bind_to_json},
    {"json_array_length", NULL, "(json STRING) INT", "The length of a JSON array, or NULL for any other text.",
     .apply = apply_array_length, .uncast = PARAMETER(0)},
    {"json_object_keys", NULL, "(json STRING) ARRAY<STRING>", "The keys of a JSON object, or NULL for any other text.",
     .apply = apply_object_keys, .uncast = PARAMETER(0)},
    {0},
};
