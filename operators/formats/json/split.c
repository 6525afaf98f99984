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
    json_layout_free(&self->layout);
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

static bool place_value(void *owner, json_t key, json_t **slot_p) {
    json_splitter_t *self = owner;
    uint32_t slot = find_slot(self, key);
    *slot_p = &self->slots[slot];
    return slot != JSON_UNWANTED;
}

// Whether the layout was tried, and missed only because of a value that it took to be steady.
static bool is_stray(json_splitter_t *self, json_t object) {
    if (self->misses % JSON_RETRY_PERIOD > JSON_MISSES_BEFORE_LEARNING)
        return false;
    self->studies++;
    return (self->studies <= JSON_FREE_STUDIES || self->studies % JSON_RETRY_PERIOD == 0) &&
           json_layout_has_outline(&self->layout, object);
}

static bool should_learn(json_splitter_t *self, json_t object) {
    if (is_stray(self, object)) {
        self->misses = 0;
        return true;
    }
    if (++self->misses % JSON_RETRY_PERIOD != JSON_MISSES_BEFORE_LEARNING)
        return false;
    self->studies = 0;
    return true;
}

const char *json_split_unexpected(json_splitter_t *self, const char *at, const char *end) {
    const char *after = self->kernel->read_members(self, at, end);
    if (!after) {
        json_splitter_clear(self);
        return NULL;
    }
    json_t object = {at, (uint32_t)(after - at), JSON_OBJECT};
    if (should_learn(self, object))
        json_layout_learn(&self->layout, object, place_value, self);
    return after;
}

void json_split_valid(json_splitter_t *self, json_t object) {
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);)
        self->slots[find_slot(self, key)] = value;
}
