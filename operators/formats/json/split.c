#include "operators/formats/json/split.h"

#include "operators/formats/convert.h"
#include "runtime/memory.h"

#include <stdlib.h>

const json_kernel_t *const *json_kernels(void) {
#if defined(__x86_64__)
    static const json_kernel_t *const kernels[] = {&json_avx2_kernel, &json_sse2_kernel, &json_scalar_kernel, NULL};
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    return has_avx2 ? kernels : kernels + 1;
#elif defined(__AARCH64EL__)
    static const json_kernel_t *const kernels[] = {&json_neon_kernel, &json_scalar_kernel, NULL};
    return kernels;
#else
    static const json_kernel_t *const kernels[] = {&json_scalar_kernel, NULL};
    return kernels;
#endif
}

void json_splitter_init(json_splitter_t *self, const json_kernel_t *kernel, const schema_t *schema,
                        const bool *wanted) {
    *self = (json_splitter_t){.kernel = kernel, .schema = schema, .slot_count = 1};
    self->first_slots = memory_zalloc(schema->field_count + 1, sizeof *self->first_slots);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (wanted[i]) {
            self->first_slots[i] = (uint32_t)self->slot_count;
            self->slot_count += 2;
        }
    }
    self->slots = memory_zalloc(self->slot_count, sizeof *self->slots);
}

void json_splitter_free(json_splitter_t *self) {
    buffer_free(&self->layout);
    free(self->first_slots);
    free(self->slots);
    arena_free(&self->scratch);
}

void json_splitter_clear(json_splitter_t *self) {
    memset(self->slots, 0, self->slot_count * sizeof *self->slots);
}

static uint32_t find_slot(json_splitter_t *self, json_t key) {
    bool is_exact = false;
    int column = convert_find_field(self->schema, json_text(key, &self->scratch), &is_exact);
    arena_reset(&self->scratch);
    if (column < 0 || self->first_slots[column] == JSON_UNWANTED)
        return JSON_UNWANTED;
    return self->first_slots[column] + !is_exact;
}

uint32_t json_splitter_admit(json_splitter_t *self, json_t key) {
    uint32_t slot = find_slot(self, key);
    if (key.size == 0 || key.size > JSON_LITERAL_SIZE)
        return slot;
    if (self->key_count == JSON_MAX_KEYS) {
        self->key_count = 0;
        memset(self->key_index, 0, sizeof self->key_index);
    }
    uint32_t place = json_key_hash(key.data, key.size);
    while (self->key_index[place])
        place = json_key_next_place(place);
    self->key_index[place] = (uint8_t)++self->key_count;
    json_key_t *entry = &self->keys[self->key_count];
    *entry = (json_key_t){.size = key.size, .slot = slot};
    memcpy(entry->name, key.data, key.size);
    return slot;
}

// Adds the steps that match a literal of any size, and returns the last. NULL if there are too many.
static json_step_t *add_literal(json_splitter_t *self, const char *at, const char *end) {
    json_step_t *step = NULL;
    do {
        if (self->layout.size == JSON_MAX_STEPS * sizeof *step)
            return NULL;
        size_t size = end - at < JSON_LITERAL_SIZE ? (size_t)(end - at) : JSON_LITERAL_SIZE;
        step = (json_step_t *)buffer_reserve(&self->layout, sizeof *step);
        self->layout.size += sizeof *step;
        *step = (json_step_t){.literal_mask = (uint32_t)((UINT64_C(1) << size) - 1),
                              .literal_size = (uint32_t)size,
                              .kind = JSON_STEP_LITERAL};
        memcpy(step->literal, at, size);
        at += size;
    } while (at < end);
    return step;
}

static bool learn_layout(json_splitter_t *self, json_t object) {
    self->layout.size = 0;
    const char *literal = object.data;
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);) {
        json_step_t *step = add_literal(self, literal, value.data);
        if (!step)
            return false;
        step->kind = json_is_string(value) ? JSON_STEP_STRING : JSON_STEP_VALUE;
        step->steady_size = value.size;
        step->slot = &self->slots[find_slot(self, key)];
        literal = value.data + value.size;
    }
    json_step_t *last = add_literal(self, literal, object.data + object.size);
    if (last)
        last->kind = JSON_STEP_LAST;
    return last;
}

const char *json_split_unexpected(json_splitter_t *self, const char *at, const char *end) {
    const char *after = self->kernel->read_members(self, at, end);
    if (!after) {
        json_splitter_clear(self);
        return NULL;
    }
    if (++self->misses % JSON_RETRY_PERIOD == JSON_MISSES_BEFORE_LEARNING) {
        bool is_learnt = learn_layout(self, (json_t){at, (uint32_t)(after - at), JSON_OBJECT});
        self->steps = is_learnt ? (json_step_t *)self->layout.data : NULL;
    }
    return after;
}

void json_split_valid(json_splitter_t *self, json_t object) {
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);)
        self->slots[find_slot(self, key)] = value;
}
