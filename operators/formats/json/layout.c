#include "operators/formats/json/layout.h"

#include <xxhash.h>

enum { LONGEST_STEADY_STRING = 256, LONGEST_STEADY_INTEGER = 20 };
// The values of a member whose sample is no longer than this mostly end within one vector.
enum { LONGEST_SHORT_STRING = 20 };
#define UNSTEADY UINT32_MAX

static uint64_t outline_of(json_t object) {
    uint64_t hash = 0;
    const char *literal = object.data;
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);) {
        hash = XXH3_64bits_withSeed(literal, (size_t)(value.data - literal), hash);
        literal = value.data + value.size;
    }
    return XXH3_64bits_withSeed(literal, (size_t)(object.data + object.size - literal), hash);
}

bool json_layout_has_outline(const json_layout_t *self, json_t object) {
    return self->steps.size && outline_of(object) == self->outline;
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
    return self->moulds.size > JSON_MAX_MOULDS * sizeof(json_mould_t);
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

static void add_byte(json_layout_t *self, json_step_t *step, byte_rule_t rule) {
    size_t place = step->size++ % JSON_MOULD_SIZE;
    if (!place) {
        json_mould_t loose = {0};
        memset(loose.floor, INT8_MIN, sizeof loose.floor);
        memset(loose.barred, NEVER_IN_JSON, sizeof loose.barred);
        buffer_append(&self->moulds, &loose, sizeof loose);
    }
    json_mould_t *mould = (json_mould_t *)(self->moulds.data + self->moulds.size) - 1;
    mould->flip[place] = rule.flip;
    mould->floor[place] = rule.floor;
    mould->barred[place] = rule.barred;
}

static void add_literal(json_layout_t *self, json_step_t *step, const char *at, const char *end) {
    for (; at < end && !is_too_large(self); at++)
        add_byte(self, step, one_of(*at, 1, NEVER_IN_JSON));
}

static void add_steady(json_layout_t *self, json_step_t *step, json_t value) {
    for (size_t i = 0; i < value.size; i++) {
        bool is_leading = i == 0 && value.size > 1;
        add_byte(self, step,
                 value.kind == JSON_STRING ? plain_character : one_of('0', 10, is_leading ? '0' : NEVER_IN_JSON));
    }
}

static json_step_kind_t step_kind(json_t value) {
    if (!json_is_string(value))
        return JSON_STEP_VALUE;
    return value.size <= LONGEST_SHORT_STRING ? JSON_STEP_SHORT_STRING : JSON_STEP_STRING;
}

static void end_step(json_layout_t *self, json_step_t *step, json_step_kind_t kind, json_t *slot) {
    step->kind = kind;
    step->slot = slot;
    buffer_append(&self->steps, step, sizeof *step);
    *step = (json_step_t){0};
}

static void add_member(json_layout_t *self, json_step_t *step, json_t value, json_t *slot, bool is_wanted) {
    if (is_wanted) {
        json_capture_t capture = {slot, value.size, value.kind, step->size};
        buffer_append(&self->captures, &capture, sizeof capture);
        step->capture_count++;
    }
    add_steady(self, step, value);
}

void json_layout_learn(json_layout_t *self, json_t object, json_placer_t place, void *owner) {
    if (!json_layout_has_outline(self, object))
        self->steady_sizes.size = 0;
    self->outline = outline_of(object);
    self->steps.size = self->moulds.size = self->captures.size = 0;
    json_step_t step = {0};
    const char *literal = object.data;
    json_t key, value, *slot = NULL;
    json_cursor_t cursor = json_enter(object);
    for (size_t member = 0; !is_too_large(self) && json_next_member(&cursor, &key, &value); member++) {
        add_literal(self, &step, literal, value.data);
        bool is_wanted = place(owner, key, &slot);
        if (is_still_steady(self, member, value))
            add_member(self, &step, value, slot, is_wanted);
        else
            end_step(self, &step, step_kind(value), slot);
        literal = value.data + value.size;
    }
    add_literal(self, &step, literal, object.data + object.size);
    end_step(self, &step, JSON_STEP_LAST, NULL);
    if (is_too_large(self))
        self->steps.size = 0;
}

void json_layout_free(json_layout_t *self) {
    buffer_free(&self->steps);
    buffer_free(&self->moulds);
    buffer_free(&self->captures);
    buffer_free(&self->steady_sizes);
}
