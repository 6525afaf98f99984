#include "runtime/foreign.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

static const tocsin_type_t public_types[] = {
    [TYPE_NULL] = TOCSIN_NULL,         [TYPE_BOOLEAN] = TOCSIN_BOOLEAN,     [TYPE_INT] = TOCSIN_INT,
    [TYPE_BIGINT] = TOCSIN_BIGINT,     [TYPE_TIMESTAMP] = TOCSIN_TIMESTAMP, [TYPE_DATE] = TOCSIN_DATE,
    [TYPE_INTERVAL] = TOCSIN_INTERVAL, [TYPE_MONTHS] = TOCSIN_MONTHS,       [TYPE_DOUBLE] = TOCSIN_DOUBLE,
    [TYPE_STRING] = TOCSIN_STRING,     [TYPE_BINARY] = TOCSIN_BINARY,       [TYPE_ARRAY] = TOCSIN_ARRAY,
    [TYPE_MAP] = TOCSIN_MAP,           [TYPE_STRUCT] = TOCSIN_STRUCT,
};

static const char *const public_names[] = {"NULL",   "BOOLEAN", "INT",    "BIGINT", "TIMESTAMP", "DATE", "INTERVAL",
                                           "MONTHS", "DOUBLE",  "STRING", "BINARY", "ARRAY",     "MAP",  "STRUCT"};

tocsin_type_t foreign_type(const type_t *type) {
    return public_types[type->kind];
}

static tocsin_column_t describe(const char *name, const type_t *type, arena_t *arena) {
    tocsin_column_t column = {.name = name, .type = foreign_type(type)};
    if (!type_is_nested(type))
        return column;
    column.part_count = type->kind == TYPE_STRUCT ? type->field_count : type->kind == TYPE_MAP ? 2 : 1;
    tocsin_column_t *parts = ARENA_NEW(arena, tocsin_column_t, column.part_count);
    for (size_t i = 0; i < column.part_count; i++) {
        const char *part = type->kind == TYPE_STRUCT  ? type->fields[i].name
                           : type->kind == TYPE_ARRAY ? "element"
                           : i                        ? "value"
                                                      : "key";
        parts[i] = describe(part, type_of_item(type, i), arena);
    }
    column.parts = parts;
    return column;
}

const tocsin_column_t *foreign_columns(const schema_t *schema, arena_t *arena, size_t *count_p) {
    tocsin_column_t *columns = ARENA_NEW(arena, tocsin_column_t, schema->field_count);
    *count_p = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        if (!schema->fields[i].hidden)
            columns[(*count_p)++] = describe(schema->fields[i].name, schema->fields[i].type, arena);
    return columns;
}

tocsin_value_t foreign_lend(const type_t *type, value_t value, arena_t *arena) {
    if (value.null)
        return tocsin_null();
    if (type->kind == TYPE_DOUBLE)
        return tocsin_double(value.real);
    if (type_is_text(type))
        return (tocsin_value_t){.type = foreign_type(type), .size = value.size, .as.text = value.text};
    if (!type_is_nested(type))
        return tocsin_integral(foreign_type(type), value.integer);
    tocsin_value_t *items = arena_alloc(arena, value.size * sizeof *items);
    for (size_t i = 0; i < value.size; i++)
        items[i] = foreign_lend(type_of_item(type, i), value.items[i], arena);
    return tocsin_nested(foreign_type(type), items, value.size);
}

const tocsin_value_t *foreign_lend_row(const schema_t *schema, const value_t *row, arena_t *arena) {
    tocsin_value_t *values = arena_alloc(arena, schema->field_count * sizeof *values);
    for (size_t i = 0, count = 0; i < schema->field_count; i++)
        if (!schema->fields[i].hidden)
            values[count++] = foreign_lend(schema->fields[i].type, row[i], arena);
    return values;
}

// The recursion follows the type, so a value that is too deep, or holds itself, is one of the wrong type.
typedef struct {
    arena_t *arena;
    size_t room;
    tocsin_error_t *err;
} taker_t;

#define REFUSE(self, ...) tocsin_error_set((self)->err, TOCSIN_ERROR_RUN, __VA_ARGS__)

static bool take(taker_t *self, const type_t *type, const tocsin_value_t *given, value_t *value_p);

static bool spend(taker_t *self, const void *data, size_t count, size_t each) {
    if (count && !data)
        return REFUSE(self, "its size is %zu, but its pointer is NULL", count);
    if (count > self->room / each)
        return REFUSE(self, "it holds over %d MiB", FOREIGN_MAX_BYTES >> 20);
    self->room -= count * each;
    return true;
}

static int compare_keys(const void *left, const void *right, void *type) {
    return value_compare(type, *(const value_t *)left, *(const value_t *)right);
}

static bool check_keys(taker_t *self, const type_t *type, const value_t *items, size_t count) {
    value_t *keys = arena_alloc(self->arena, count * sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = items[2 * i];
    qsort_r(keys, count, sizeof *keys, compare_keys, (void *)type);
    if (count && keys[0].null)
        return REFUSE(self, "a MAP has a NULL key");
    for (size_t i = 1; i < count; i++)
        if (value_compare(type, keys[i - 1], keys[i]) == 0)
            return REFUSE(self, "a MAP has the same key twice");
    return true;
}

static bool take_items(taker_t *self, const type_t *type, const tocsin_value_t *given, value_t *value_p) {
    if (type->kind == TYPE_STRUCT && given->size != type->field_count)
        return REFUSE(self, "expected a STRUCT of %zu fields, but got %zu", type->field_count, given->size);
    if (type->kind == TYPE_MAP && given->size % 2)
        return REFUSE(self, "a MAP has a key with no value");
    if (!spend(self, given->as.items, given->size, sizeof(value_t)))
        return false;
    value_t *items = arena_alloc(self->arena, given->size * sizeof *items);
    for (size_t i = 0; i < given->size; i++)
        if (!take(self, type_of_item(type, i), &given->as.items[i], &items[i]))
            return type->kind == TYPE_STRUCT ? tocsin_error_wrap(self->err, "field %s", type->fields[i].name)
                                             : tocsin_error_wrap(self->err, "item %zu", i);
    *value_p = value_items(items, given->size);
    return type->kind != TYPE_MAP || check_keys(self, type->key, items, given->size / 2);
}

static bool take_text(taker_t *self, const type_t *type, const tocsin_value_t *given, value_t *value_p) {
    if (!spend(self, given->as.text, given->size, 1))
        return false;
    *value_p = value_text((text_t){given->as.text, given->size});
    return type->kind == TYPE_BINARY || utf8_is_valid(value_as_text(*value_p)) ||
           REFUSE(self, "a STRING is not valid UTF-8");
}

static bool take_integer(taker_t *self, const type_t *type, int64_t integer, value_t *value_p) {
    bool is_narrow = type->kind == TYPE_INT || type->kind == TYPE_DATE || type->kind == TYPE_MONTHS;
    if (type->kind == TYPE_BOOLEAN ? integer < 0 || integer > 1 : is_narrow && integer != (int32_t)integer)
        return REFUSE(self, "%" PRId64 " is out of range for %s", integer, public_names[foreign_type(type)]);
    *value_p = value_integer(integer);
    return true;
}

static bool is_whole_number(unsigned type) {
    return type == TOCSIN_INT || type == TOCSIN_BIGINT;
}

static bool take(taker_t *self, const type_t *type, const tocsin_value_t *given, value_t *value_p) {
    unsigned got = given->type, wanted = foreign_type(type);
    *value_p = VALUE_NULL;
    if (got == TOCSIN_NULL)
        return true;
    if (got >= COUNT_OF(public_names))
        return REFUSE(self, "expected %s, but got the unknown type %u", public_names[wanted], got);
    if (got != wanted && !(is_whole_number(got) && is_whole_number(wanted)))
        return REFUSE(self, "expected %s, but got %s", public_names[wanted], public_names[got]);
    if (type_is_nested(type))
        return take_items(self, type, given, value_p);
    if (type_is_text(type))
        return take_text(self, type, given, value_p);
    if (type->kind != TYPE_DOUBLE)
        return take_integer(self, type, given->as.integer, value_p);
    *value_p = value_real(given->as.real);
    return true;
}

bool foreign_take(const type_t *type, const tocsin_value_t *given, arena_t *arena, value_t *value_p,
                  tocsin_error_t *err) {
    return take(&(taker_t){arena, FOREIGN_MAX_BYTES, err}, type, given, value_p);
}

bool foreign_take_row(const schema_t *schema, const tocsin_value_t *given, size_t count, arena_t *arena, value_t *row,
                      tocsin_error_t *err) {
    taker_t taker = {arena, FOREIGN_MAX_BYTES, err};
    size_t wanted = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        wanted += !schema->fields[i].hidden;
    if (count != wanted)
        return REFUSE(&taker, "expected %zu value%s, but got %zu", wanted, wanted == 1 ? "" : "s", count);
    if (count && !given)
        return REFUSE(&taker, "the pointer to its values is NULL");
    for (size_t i = 0; i < schema->field_count; i++) {
        const field_t *field = &schema->fields[i];
        row[i] = VALUE_NULL;
        if (!field->hidden && !take(&taker, field->type, given++, &row[i]))
            return tocsin_error_wrap(err, "column %s", field->name);
    }
    return true;
}
