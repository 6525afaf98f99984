#include "runtime/exhibit.h"

#include "runtime/chain/instance.h"
#include "runtime/memory.h"

#include <stdlib.h>

const schema_t *exhibit_keyed_schema(arena_t *arena, const schema_t *input, columns_t keys, const field_t *more,
                                     size_t count) {
    field_t *fields = ARENA_NEW(arena, field_t, keys.count + count);
    for (size_t i = 0; i < keys.count; i++)
        fields[i] = (field_t){input->fields[keys.indexes[i]].name, input->fields[keys.indexes[i]].type, false};
    memcpy(fields + keys.count, more, count * sizeof *more);
    return type_struct(arena, fields, keys.count + count);
}

value_t *showing_put_key(showing_t *self, const exhibit_t *exhibit, size_t count, text_t key) {
    unpacker_t in = {.rest = key};
    for (size_t i = 0; i < count; i++)
        self->row[i] = unpack_value(&in, exhibit->schema->fields[i].type, &self->scratch);
    return self->row + count;
}

static void begin_entry(showing_t *self, uint64_t cursor) {
    self->cursor = cursor;
    self->place = (struct showing_place){.time = TIME_MIN};
}

void showing_init(showing_t *self, const exhibit_t *exhibit) {
    *self = (showing_t){.row = memory_zalloc(exhibit->schema->field_count + 1, sizeof(value_t))};
    begin_entry(self, 0);
}

void showing_free(showing_t *self) {
    free(self->row);
    arena_free(&self->scratch);
}

bool showing_step(showing_t *self, const exhibit_t *exhibit, context_t *context) {
    uint64_t cursor = self->cursor;
    const void *entry = context->table_count ? state_seek(context->tables[0].table, &cursor) : NULL;
    if (!entry)
        return false;
    if (cursor != self->cursor)
        begin_entry(self, cursor);
    arena_reset(&self->scratch);
    if (exhibit->show(exhibit, context->instance, entry, self))
        return true;
    begin_entry(self, cursor + 1);
    return cursor != UINT64_MAX;
}
