#include "tools/parquet/column.h"

#include "runtime/text/utf8.h"

const char *column_name(const char *name, arena_t *arena) {
    buffer_t repaired = {0};
    utf8_write_repaired(text_of(name ? name : ""), &repaired);
    return arena_take_string(arena, &repaired);
}

static void add_children(column_t *self, size_t count, arena_t *arena) {
    self->children = ARENA_NEW(arena, column_t, count);
    self->child_count = count;
}

static bool init_struct(column_t *self, duckdb_logical_type logical, size_t depth, arena_t *arena) {
    add_children(self, duckdb_struct_type_child_count(logical), arena);
    field_t *fields = ARENA_NEW(arena, field_t, self->child_count);
    for (size_t i = 0; i < self->child_count; i++) {
        if (!column_init(&self->children[i], duckdb_struct_type_child_type(logical, i), depth + 1, arena))
            return false;
        char *name = duckdb_struct_type_child_name(logical, i);
        fields[i] = (field_t){.name = column_name(name, arena), .type = self->children[i].own};
        duckdb_free(name);
    }
    self->own = type_struct(arena, fields, self->child_count);
    return true;
}

static bool init(column_t *self, duckdb_logical_type logical, size_t depth, arena_t *arena) {
    self->id = self->storage = duckdb_get_type_id(logical);
    switch (self->id) {
    case DUCKDB_TYPE_STRUCT:
        return init_struct(self, logical, depth, arena);
    case DUCKDB_TYPE_LIST:
        add_children(self, 1, arena);
        if (!column_init(&self->children[0], duckdb_list_type_child_type(logical), depth + 1, arena))
            return false;
        self->own = type_array(arena, self->children[0].own);
        return true;
    case DUCKDB_TYPE_MAP:
        add_children(self, 2, arena);
        if (!column_init(&self->children[0], duckdb_map_type_key_type(logical), depth + 1, arena) ||
            !column_init(&self->children[1], duckdb_map_type_value_type(logical), depth + 1, arena))
            return false;
        self->own = type_map(arena, self->children[0].own, self->children[1].own);
        return true;
    case DUCKDB_TYPE_DECIMAL:
        self->storage = duckdb_decimal_internal_type(logical);
        self->scale = duckdb_decimal_scale(logical);
        // Whole ones are often identifiers, which a DOUBLE would round.
        self->own = self->scale ? &type_double : &type_bigint;
        return true;
    default:
        break;
    }
    self->own = scalar_type(self->id);
    return true;
}

bool column_init(column_t *self, duckdb_logical_type logical, size_t depth, arena_t *arena) {
    bool ok = depth < TYPE_MAX_DEPTH && init(self, logical, depth, arena);
    duckdb_destroy_logical_type(&logical);
    return ok;
}

column_t *column_find_leaf(const column_t *self, size_t *before_p) {
    column_t *leaf = NULL;
    for (size_t i = 0; i < self->child_count && !leaf; i++) {
        if (self->children[i].child_count)
            leaf = column_find_leaf(&self->children[i], before_p);
        else if ((*before_p)-- == 0)
            leaf = &self->children[i];
    }
    return leaf;
}

// What a nested value is built as, before any conversion of the whole.
static const type_t *shape_of(const column_t *self) {
    return self->target->kind == self->own->kind ? self->target : self->own;
}

void column_aim(column_t *self, const type_t *target, arena_t *arena) {
    self->target = target;
    const type_t *shape = shape_of(self);
    if (shape->kind != TYPE_STRUCT) {
        for (size_t i = 0; i < self->child_count; i++)
            column_aim(&self->children[i], type_of_item(shape, i), arena);
        return;
    }
    int *picks = ARENA_NEW(arena, int, shape->field_count);
    for (size_t i = 0; i < shape->field_count; i++) {
        bool is_exact = false;
        picks[i] = convert_find_field(self->own, text_of(shape->fields[i].name), &is_exact);
        if (picks[i] >= 0 && self->children[picks[i]].target)
            picks[i] = -1;
        if (picks[i] >= 0)
            column_aim(&self->children[picks[i]], shape->fields[i].type, arena);
    }
    self->picks = picks;
}

void column_load(column_t *self, duckdb_vector vector) {
    self->data = duckdb_vector_get_data(vector);
    self->validity = duckdb_vector_get_validity(vector);
    if (self->id == DUCKDB_TYPE_LIST) {
        column_load(&self->children[0], duckdb_list_vector_get_child(vector));
        return;
    }
    // A MAP is a list of structs of two fields.
    duckdb_vector fields = self->id == DUCKDB_TYPE_MAP ? duckdb_list_vector_get_child(vector) : vector;
    for (size_t i = 0; i < self->child_count; i++)
        column_load(&self->children[i], duckdb_struct_vector_get_child(fields, i));
}

static bool read_struct(const column_t *self, size_t index, converter_t *converter, value_t *value_p) {
    size_t count = shape_of(self)->field_count;
    value_t *items = arena_alloc(converter->scratch, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i] = VALUE_NULL;
        if (self->picks[i] >= 0 && !column_read(&self->children[self->picks[i]], index, converter, &items[i]))
            return false;
    }
    *value_p = value_items(items, count);
    return true;
}

static bool read_entries(const column_t *self, size_t index, converter_t *converter, value_t *value_p) {
    duckdb_list_entry entry = ((const duckdb_list_entry *)self->data)[index];
    size_t width = self->child_count;
    size_t count = entry.length * width;
    value_t *items = arena_alloc(converter->scratch, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        if (!column_read(&self->children[i % width], entry.offset + i / width, converter, &items[i]))
            return false;
        if (self->id == DUCKDB_TYPE_MAP && i % 2 == 0 && items[i].null)
            return convert_refuse(converter, shape_of(self)->key, TEXT("null"), "a MAP's key cannot be NULL");
    }
    *value_p = self->id == DUCKDB_TYPE_MAP ? convert_distinct_map(shape_of(self), items, count, converter->scratch)
                                           : value_items(items, count);
    return true;
}

bool column_read(const column_t *self, size_t index, converter_t *converter, value_t *value_p) {
    if (self->validity && !(self->validity[index / 64] >> index % 64 & 1)) {
        *value_p = VALUE_NULL;
        return true;
    }
    if (!type_is_nested(self->own))
        return scalar_read(self, index, converter, value_p);
    bool ok = self->id == DUCKDB_TYPE_STRUCT ? read_struct(self, index, converter, value_p)
                                             : read_entries(self, index, converter, value_p);
    return ok && (self->target->kind == self->own->kind || scalar_convert(self, converter, value_p));
}
