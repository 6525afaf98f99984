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
}

void json_splitter_free(json_splitter_t *self) {
    for (size_t i = 0; i < self->layout_count; i++)
        json_layout_free(&self->layouts[i]);
    free(self->first_slots);
    free(self->index);
    arena_free(&self->scratch);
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
    if (key.size == 0 || key.size > JSON_LONGEST_KEY)
        return find_slot(self, key);
    json_key_t entry = {.mask = UINT32_MAX >> (JSON_LONGEST_KEY - key.size)};
    memcpy(entry.name, key.data, key.size);
    memcpy(entry.name + key.size, "\":", 2);
    uint32_t first = json_key_hash(key.data, key.size), place = first;
    for (; self->key_index[place]; place = json_key_next_place(place))
        if (memcmp(self->keys[self->key_index[place]].name, entry.name, sizeof entry.name) == 0)
            return self->keys[self->key_index[place]].slot;
    if (self->key_count == JSON_MAX_KEYS) {
        self->key_count = 0;
        memset(self->key_index, 0, sizeof self->key_index);
        place = first;
    }
    entry.slot = find_slot(self, key);
    self->key_index[place] = (uint8_t)++self->key_count;
    self->keys[self->key_count] = entry;
    return entry.slot;
}

static uint32_t place_value(void *owner, json_t key) {
    return find_slot(owner, key);
}

void json_splitter_promote(json_splitter_t *self, size_t layout) {
    json_layout_t *fitted = &self->layouts[layout], *before = fitted - 1;
    self->misses = 0;
    // Old hits fade, so that the order follows a change in the input.
    before->hits -= before->hits / 1024;
    if (++fitted->hits > before->hits) {
        json_layout_t swapped = *before;
        *before = *fitted;
        *fitted = swapped;
    }
}

// Where to learn an outline, or NULL until it has been seen twice. It displaces the layout that fits least often.
static json_layout_t *layout_for(json_splitter_t *self, uint64_t outline) {
    for (size_t i = 0; i < self->layout_count; i++)
        if (self->layouts[i].outline == outline)
            return &self->layouts[i];
    for (size_t i = 0; i < JSON_MAX_STRANGERS; i++) {
        if (self->strangers[i] == outline) {
            self->layout_count += self->layout_count < JSON_MAX_LAYOUTS;
            self->layouts[self->layout_count - 1].hits = 0;
            return &self->layouts[self->layout_count - 1];
        }
    }
    self->strangers[self->stranger_count++ % JSON_MAX_STRANGERS] = outline;
    return NULL;
}

void json_splitter_study(json_splitter_t *self, json_t object) {
    self->study_debt += JSON_STUDY_PERIOD;
    uint64_t outline = json_outline(object);
    json_layout_t *layout = layout_for(self, outline);
    if (layout)
        json_layout_learn(layout, object, outline, place_value, self);
}

size_t json_splitter_prepare_index(json_splitter_t *self, text_t input) {
    if (!self->index)
        self->index = memory_alloc(sizeof *self->index);
    size_t size =
        self->line_size < JSON_INDEX_SIZE / LINE_BATCH_SIZE ? self->line_size * LINE_BATCH_SIZE : JSON_INDEX_SIZE;
    const char *newline = memrchr(input.data, '\n', size < input.size ? size : input.size);
    return newline ? (size_t)(newline - input.data) + 1 : 0;
}

void json_split_valid(json_splitter_t *self, json_t object, json_t *slots) {
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);)
        slots[find_slot(self, key)] = value;
}
