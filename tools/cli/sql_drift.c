#include "tools/cli/sql_drift.h"

static void copy_guess(guess_t *copy, const guess_t *original, arena_t *arena) {
    *copy =
        (guess_t){.kind = original->kind, .name = arena_string(arena, text_of(original->name ? original->name : ""))};
    for (; copy->child_count < original->child_count; copy->child_count++) {
        copy->children = arena_grow(arena, copy->children, copy->child_count, sizeof *copy->children);
        copy_guess(&copy->children[copy->child_count], &original->children[copy->child_count], arena);
    }
}

// Guessing leaves unescaped text in the arena, so the guess moves to a fresh one.
static void compact(drift_t *self) {
    arena_t old = self->arena;
    guess_t row = self->row;
    self->arena = (arena_t){0};
    copy_guess(&self->row, &row, &self->arena);
    arena_free(&old);
}

const schema_t *drift_observe(drift_t *self, const format_keys_t *keys, text_t bytes, int64_t offset, bool at_end) {
    compact(self);
    converter_t converter;
    tocsin_error_t ignored; // Inference has checked the keys.
    bool has_rules = guess_begin(&converter, keys, &self->arena, &ignored);
    // The reader passes over a record that is too large.
    if (self->offset < offset) {
        self->offset = offset;
        self->framer.skipper = (json_skipper_t){0};
    }
    while (has_rules && self->offset < offset + (int64_t)bytes.size) {
        text_t rest = text_after(bytes, (size_t)(self->offset - offset));
        json_frame_t frame = json_frame_next(&self->framer, rest, at_end);
        if (frame.kind == JSON_FRAME_MORE)
            break;
        if (frame.kind == JSON_FRAME_OBJECT)
            guess_json(&self->row, (json_t){rest.data, (uint32_t)frame.size, JSON_OBJECT}, &converter);
        self->offset += (int64_t)frame.size;
    }
    return guess_type(&self->row, &self->arena);
}

void drift_free(drift_t *self) {
    arena_free(&self->arena);
    *self = (drift_t){0};
}
