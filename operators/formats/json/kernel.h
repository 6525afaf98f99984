// The splitter's inner loops, compiled once for each instruction set. The including file defines KERNEL_TARGET, the
// attributes that enable its instructions; and these, each of which returns a bit per byte:
//
//   uint64_t mark_specials(const char *at)                  64 bytes: see json_is_special
//   uint64_t mark_backslashes(const char *at)               64 bytes
//   uint64_t mark_high(const char *at)                      64 bytes: those that are not ASCII
//   uint32_t mark_non_digits(const char *at)                32 bytes
//   uint32_t mark_differences(const char *a, const char *b) 32 bytes
//
// It also defines `bool fits_mould(const char *at, const json_step_t *step)`, or includes kernel_moulds.h.
//
// They may read into the padding, whose bytes are arbitrary, so each position is checked against `end` before use.
#pragma once

#include "operators/formats/json/kernel_members.h"

KERNEL_INLINE const char *follow_layout(const json_layout_t *layout, const char *at, const char *end, json_t *slots) {
    if (!LIKELY(layout->step_count))
        return NULL;
    for (const json_step_t *step = layout->steps;; step++) {
        const char *after = at + step->size;
        if (!LIKELY(after <= end && fits_mould(at, step)))
            return NULL;
        if (step->steady_slot != JSON_UNWANTED) {
            slots[step->steady_slot] = step->steady;
            slots[step->steady_slot].data = at + step->steady_offset;
        }
        if (step->kind == JSON_STEP_MORE) {
            at = after;
            continue;
        }
        if (step->kind == JSON_STEP_SHORT_STRING)
            at = read_string(after, end, (uint32_t)mark_specials(after) | UINT32_C(1) << 31, &slots[step->slot]);
        else if (step->kind == JSON_STEP_LAST)
            return after;
        else if (step->kind == JSON_STEP_VALUE)
            at = read_value(after, end, &slots[step->slot]);
        else
            at = read_string(after, end, mark_string(after), &slots[step->slot]);
        if (!LIKELY(at))
            return NULL;
    }
}

// For an object that does not fit the first layout.
KERNEL_APART const char *follow_other_layouts(json_splitter_t *self, const char *at, const char *end, json_t *slots) {
    for (size_t i = 1; i < self->layout_count; i++) {
        json_splitter_clear(self, slots);
        const char *after = follow_layout(&self->layouts[i], at, end, slots);
        if (after) {
            json_splitter_promote(self, i);
            return after;
        }
    }
    json_splitter_clear(self, slots);
    return NULL;
}

KERNEL_INLINE const char *split_unexpected(json_splitter_t *self, const char *at, const char *end, json_t *slots,
                                           const json_index_t *index) {
    const char *after = *at == '{' ? read_members(self, at, end, slots, index) : NULL;
    if (LIKELY(after))
        json_splitter_note_miss(self, (json_t){at, (uint32_t)(after - at), JSON_OBJECT});
    else
        json_splitter_clear(self, slots);
    return after;
}

KERNEL_APART const char *split_unindexed(json_splitter_t *self, const char *at, const char *end, json_t *slots) {
    return split_unexpected(self, at, end, slots, NULL);
}

KERNEL_INLINE const char *split_object(json_splitter_t *self, const char *at, const char *end, json_t *slots) {
    if (LIKELY(json_splitter_has_hope(self))) {
        const char *after = follow_layout(self->layouts, at, end, slots);
        self->layouts[0].hits += after != NULL;
        if (LIKELY(after) || (after = follow_other_layouts(self, at, end, slots))) {
            self->misses = 0;
            return after;
        }
    }
    return split_unindexed(self, at, end, slots);
}

KERNEL_APART const char *split(json_splitter_t *self, const char *at, const char *end, json_t *slots) {
    return split_object(self, at, end, slots);
}

KERNEL_INLINE void fill_index(json_index_t *self, const char *start, size_t size) {
    json_suspects_t *escapes = self->escapes, *characters = self->characters;
    uint64_t high_before = 0;
    size_t word = 0;
    for (size_t offset = 0; offset < size; offset += 64, word++) {
        uint64_t specials = mark_specials(start + offset), high = mark_high(start + offset);
        uint64_t backslashes = mark_backslashes(start + offset);
        self->stops[word] = htole64(specials ^ high ^ backslashes);
        self->backslashes[word] = htole64(backslashes);
        uint64_t run_starts = high & ~(high << 1 | high_before >> 63);
        *escapes = (json_suspects_t){backslashes, offset};
        *characters = (json_suspects_t){run_starts, offset};
        escapes += backslashes != 0;
        characters += run_starts != 0;
        high_before = high;
    }
    self->stops[word] = self->backslashes[word] = 0;
    self->start = start;
    self->escape_count = (size_t)(escapes - self->escapes);
    self->character_count = (size_t)(characters - self->characters);
    json_index_check(self, size);
}

KERNEL_INLINE void split_each(json_splitter_t *self, line_batch_t *lines, const char *end, json_t *slots,
                              const json_index_t *index) {
    const char *const input = lines->input.data;
    const char *at = input, *const limit = (size_t)(end - input) < lines->limit ? end : input + lines->limit;
    size_t count = 0;
    uint32_t failures = 0;
    for (; count < LINE_BATCH_SIZE && at < limit; count++, slots += self->slot_count) {
        const char *after = !index  ? split_object(self, at, end, slots)
                            : count ? split_unexpected(self, at, end, slots, index)
                                    : split(self, at, end, slots);
        if (!LIKELY(after && after < end && *after == '\n')) {
            const char *newline = memchr(at, '\n', (size_t)(end - at));
            if (!newline)
                break;
            failures |= (uint32_t)(after != newline - 1 || *after != '\r') << count;
            after = newline;
        }
        at = after + 1;
        lines->ends[count] = (uint32_t)(at - input);
    }
    lines->count = count;
    lines->rows = (uint32_t)((UINT64_C(1) << count) - 1) & ~failures;
}

// False if the first line is too long for an index.
KERNEL_APART bool split_by_index(json_splitter_t *self, line_batch_t *lines, json_t *slots) {
    size_t size = json_splitter_prepare_index(self, lines->input);
    if (!size)
        return false;
    fill_index(self->index, lines->input.data, size);
    split_each(self, lines, lines->input.data + size, slots, self->index);
    return true;
}

KERNEL_TARGET static void split_lines(json_splitter_t *self, line_batch_t *lines, json_t *slots) {
    if (self->misses < JSON_MISSES_TOLERATED || !split_by_index(self, lines, slots))
        split_each(self, lines, lines->input.data + lines->input.size, slots, NULL);
    if (lines->count)
        self->line_size = lines->ends[lines->count - 1] / lines->count;
}
