#include "runtime/value.h"

#include "runtime/memory.h"

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

static int compare_items(const type_t *type, value_t left, value_t right) {
    for (size_t i = 0; i < left.size && i < right.size; i++) {
        int order = value_compare(type_of_item(type, i), left.items[i], right.items[i]);
        if (order)
            return order;
    }
    return (left.size > right.size) - (left.size < right.size);
}

int value_compare(const type_t *type, value_t left, value_t right) {
    if (left.null || right.null)
        return !left.null - !right.null;
    if (type->kind == TYPE_DOUBLE)
        return real_compare(left.real, right.real);
    if (type_is_text(type))
        return text_compare(value_as_text(left), value_as_text(right));
    if (type_is_nested(type))
        return compare_items(type, left, right);
    return (left.integer > right.integer) - (left.integer < right.integer);
}

size_t value_borrowed_size(const type_t *type, value_t self) {
    if (self.null)
        return 0;
    if (type_is_text(type))
        return padded(self.size);
    if (!type_is_nested(type))
        return 0;
    size_t size = self.size * sizeof(value_t);
    for (size_t i = 0; i < self.size; i++)
        size += value_borrowed_size(type_of_item(type, i), self.items[i]);
    return size;
}

value_t value_copy_into(const type_t *type, value_t self, char **space_p) {
    if (self.null)
        return VALUE_NULL;
    if (type_is_text(type)) {
        const char *text = self.size ? memcpy(*space_p, self.text, self.size) : "";
        *space_p += padded(self.size);
        return value_text((text_t){text, self.size});
    }
    if (!type_is_nested(type))
        return self;
    value_t *items = (value_t *)*space_p;
    *space_p += self.size * sizeof(value_t);
    for (size_t i = 0; i < self.size; i++)
        items[i] = value_copy_into(type_of_item(type, i), self.items[i], space_p);
    return value_items(items, self.size);
}

value_t value_copy(const type_t *type, value_t self, arena_t *arena) {
    char *space = arena_alloc(arena, value_borrowed_size(type, self));
    return value_copy_into(type, self, &space);
}

value_t *value_clone(const type_t *type, value_t self) {
    value_t *clone = memory_alloc(sizeof *clone + value_borrowed_size(type, self));
    char *space = (char *)(clone + 1);
    *clone = value_copy_into(type, self, &space);
    return clone;
}

value_t *row_clone(const schema_t *schema, const value_t *row) {
    value_t whole = value_items(row, schema->field_count);
    value_t *clone = memory_alloc(value_borrowed_size(schema, whole));
    char *space = (char *)clone;
    value_copy_into(schema, whole, &space);
    return clone;
}
