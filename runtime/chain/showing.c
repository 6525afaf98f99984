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

void showing_init(showing_t *self, const exhibit_t *exhibit) {
    *self =
        (showing_t){.row = memory_zalloc(exhibit->schema->field_count + 1, sizeof(value_t)), .place.time = TIME_MIN};
}

void showing_free(showing_t *self) {
    free(self->row);
    arena_free(&self->scratch);
    state_walker_free(&self->walker);
}

bool showing_step(showing_t *self, const exhibit_t *exhibit, context_t *context) {
    if (!context->keys || chain_failure(context->chain))
        return false;
    const void *entry = state_walk_entry(context->keys, &self->walker);
    arena_reset(&self->scratch);
    if (entry && exhibit->show(exhibit, context->instance, entry, self))
        return true;
    state_walk_on(&self->walker);
    self->place = (struct showing_place){.time = TIME_MIN};
    return !self->walker.is_over;
}
