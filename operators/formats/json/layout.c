#include "operators/formats/json/layout.h"

#include "runtime/memory.h"

#include <stdlib.h>
#include <xxhash.h>

enum { LONGEST_STEADY_STRING = 256, LONGEST_STEADY_INTEGER = 20 };
// The values of a member whose sample is no longer than these mostly end within 32 bytes, or 64.
enum { LONGEST_SHORT_STRING = 20, LONGEST_MIDDLING_STRING = 44 };
#define UNSTEADY UINT32_MAX

uint64_t json_outline(json_t object) {
    uint64_t hash = 0;
    const char *literal = object.data;
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);) {
        hash = XXH3_64bits_withSeed(literal, (size_t)(value.data - literal), hash);
        literal = value.data + value.size;
    }
    return XXH3_64bits_withSeed(literal, (size_t)(object.data + object.size - literal), hash);
}

static bool can_be_moulded(json_t value) {
    if (value.kind == JSON_INTEGER)
        return value.data[0] != '-' && value.size <= LONGEST_STEADY_INTEGER;
    bool is_plain = value.kind == JSON_STRING && value.size <= LONGEST_STEADY_STRING;
    for (size_t i = 0; is_plain && i < value.size; i++)
        is_plain = !json_is_special(value.data[i]);
    return is_plain;
}

static bool is_still_steady(json_layout_t *self, size_t member, json_t value) {
    if (member * sizeof value.size == self->steady_sizes.size)
        buffer_append(&self->steady_sizes, &value.size, sizeof value.size);
    uint32_t *size = (uint32_t *)self->steady_sizes.data + member;
    if (*size != value.size || !can_be_moulded(value))
        *size = UNSTEADY;
    return *size != UNSTEADY;
}

static bool is_too_large(const json_layout_t *self) {
    return self->step_count > JSON_MAX_STEPS;
}

typedef struct {
    int8_t flip, floor, barred;
} byte_rule_t;

enum { NEVER_IN_JSON = 1 };

// Flipping one bit puts the quote next to the control characters, and as signed bytes the high ones are lower yet.
static const byte_rule_t plain_character = {2, 0x21, '\\'};

// One of the `count` bytes from `first`, whose low bits are zero if there are several.
static byte_rule_t one_of(char first, int count, char barred) {
    return (byte_rule_t){(int8_t)(first ^ INT8_MAX), (int8_t)(INT8_MAX - count + 1), (int8_t)barred};
}

static json_step_t *add_step(json_layout_t *self) {
    if (self->step_count == self->step_capacity) {
        self->step_capacity = self->step_capacity ? 2 * self->step_capacity : 8;
        json_step_t *steps = memory_alloc_aligned(JSON_MOULD_SIZE, self->step_capacity * sizeof *steps);
        if (self->step_count)
            memcpy(steps, self->steps, self->step_count * sizeof *steps);
        free(self->steps);
        self->steps = steps;
    }
    json_step_t *step = &self->steps[self->step_count++];
    *step = (json_step_t){.kind = JSON_STEP_MORE};
    memset(step->floor, INT8_MIN, sizeof step->floor);
    memset(step->barred, NEVER_IN_JSON, sizeof step->barred);
    return step;
}

static json_step_t *last_step(json_layout_t *self) {
    return &self->steps[self->step_count - 1];
}

// The step that takes the next byte.
static json_step_t *open_step(json_layout_t *self) {
    json_step_t *step = last_step(self);
    return step->kind == JSON_STEP_MORE && step->size < JSON_MOULD_SIZE ? step : add_step(self);
}

static void add_byte(json_layout_t *self, byte_rule_t rule) {
    json_step_t *step = open_step(self);
    size_t place = step->size++;
    step->flip[place] = rule.flip;
    step->floor[place] = rule.floor;
    step->barred[place] = rule.barred;
}

static void add_literal(json_layout_t *self, const char *at, const char *end) {
    for (; at < end && !is_too_large(self); at++)
        add_byte(self, one_of(*at, 1, NEVER_IN_JSON));
}

static void add_steady(json_layout_t *self, json_t value, uint32_t slot) {
    if (slot != JSON_UNWANTED) {
        json_step_t *step = open_step(self);
        if (step->steady_slot != JSON_UNWANTED)
            step = add_step(self);
        step->steady_slot = slot;
        step->steady_offset = step->size;
        step->steady = (json_t){.size = value.size, .kind = value.kind};
    }
    for (size_t i = 0; i < value.size; i++) {
        bool is_leading = i == 0 && value.size > 1;
        add_byte(self, value.kind == JSON_STRING ? plain_character : one_of('0', 10, is_leading ? '0' : NEVER_IN_JSON));
    }
}

static void add_unsteady(json_layout_t *self, json_t value, uint32_t slot) {
    json_step_t *step = last_step(self);
    step->slot = slot;
    if (!json_is_string(value))
        step->kind = JSON_STEP_VALUE;
    else if (value.size <= LONGEST_SHORT_STRING)
        step->kind = JSON_STEP_SHORT_STRING;
    else
        step->kind = value.size <= LONGEST_MIDDLING_STRING ? JSON_STEP_STRING : JSON_STEP_LONG_STRING;
}

void json_layout_learn(json_layout_t *self, json_t object, uint64_t outline, json_placer_t place, void *owner) {
    if (outline != self->outline)
        self->steady_sizes.size = 0;
    self->outline = outline;
    self->step_count = 0;
    add_step(self);
    const char *literal = object.data;
    json_t key, value;
    json_cursor_t cursor = json_enter(object);
    for (size_t member = 0; !is_too_large(self) && json_next_member(&cursor, &key, &value); member++) {
        add_literal(self, literal, value.data);
        (is_still_steady(self, member, value) ? add_steady : add_unsteady)(self, value, place(owner, key));
        literal = value.data + value.size;
    }
    add_literal(self, literal, object.data + object.size);
    last_step(self)->kind = JSON_STEP_LAST;
    if (is_too_large(self))
        self->step_count = 0;
}

void json_layout_free(json_layout_t *self) {
    free(self->steps);
    buffer_free(&self->steady_sizes);
}
