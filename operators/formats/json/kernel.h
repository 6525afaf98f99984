// The splitter's inner loops, compiled once for each instruction set. The including file defines KERNEL_TARGET, the
// attributes that enable its instructions; and these, each of which returns a bit per byte:
//
//   uint64_t mark_specials(const char *at)                  64 bytes: see json_is_special
//   uint64_t mark_byte(const char *at, char byte)           64 bytes
//   uint64_t mark_high(const char *at)                      64 bytes: those that are not ASCII
//   uint32_t mark_non_digits(const char *at)                32 bytes
//   uint32_t mark_differences(const char *a, const char *b) 32 bytes
//
// It also defines `bool fits_mould(const char *at, const json_step_t *step, bool is_wide)`, or includes
// kernel_moulds.h. Unless it is wide, a step has no more than half a mould.
//
// They may read into the padding, whose bytes are arbitrary, so each position is checked against `end` before use.
#pragma once

#include "operators/formats/json/kernel_layouts.h"
#include "operators/formats/json/kernel_members.h"

KERNEL_INLINE const char *split_unexpected(json_splitter_t *self, const char *at, const char *end, json_t *slots,
                                           const json_index_t *index) {
    const char *after = *at == '{' ? read_members(self, at, end, slots, index) : NULL;
    if (LIKELY(after))
        json_splitter_note_miss(self, (json_t){at, (uint32_t)(after - at), JSON_OBJECT});
    else
        json_splitter_clear(self, slots);
    return after;
}

// For an object that does not fit the first layout, which may have written to its slots.
KERNEL_APART const char *split_misfit(json_splitter_t *self, const char *at, const char *end, json_t *slots) {
    json_splitter_clear(self, slots);
    for (size_t i = 1; i < self->layout_count && json_splitter_has_hope(self); i++) {
        const char *after = follow_layout(&self->layouts[i], at, end, slots);
        if (after) {
            json_splitter_promote(self, i);
            return after;
        }
        json_splitter_clear(self, slots);
    }
    return split_unexpected(self, at, end, slots, NULL);
}

KERNEL_APART const char *split(json_splitter_t *self, const char *at, const char *end, json_t *slots) {
    const char *after = LIKELY(json_splitter_has_hope(self)) ? follow_layout(self->layouts, at, end, slots) : NULL;
    if (!LIKELY(after))
        return split_misfit(self, at, end, slots);
    self->layouts[0].hits++;
    self->misses = 0;
    return after;
}

KERNEL_INLINE void fill_index(json_index_t *self, const char *start, size_t size) {
    json_suspects_t *escapes = self->escapes, *characters = self->characters;
    uint64_t high_before = 0;
    size_t word = 0;
    for (size_t offset = 0; offset < size; offset += 64, word++) {
        uint64_t specials = mark_specials(start + offset), high = mark_high(start + offset);
        uint64_t backslashes = mark_byte(start + offset, '\\');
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

// Returns how many.
KERNEL_INLINE size_t find_lines(line_batch_t *lines) {
    const text_t input = lines->input;
    uint32_t *ends = lines->ends;
    size_t count = 0;
    for (uint32_t at = 0; at < input.size && count < LINE_BATCH_SIZE; at += 64) {
        uint64_t newlines = mark_byte(input.data + at, '\n');
        // Whether there is one cannot be predicted, but there is seldom a second.
        ends[count] = at + 1 + (uint32_t)__builtin_ctzll(newlines | UINT64_C(1) << 63);
        count += newlines != 0;
        for (newlines &= newlines - 1; !LIKELY(!newlines) && count < LINE_BATCH_SIZE; newlines &= newlines - 1)
            ends[count++] = at + 1 + (uint32_t)__builtin_ctzll(newlines);
    }
    while (count && (ends[count - 1] > input.size || (count > 1 ? ends[count - 2] : 0) >= lines->limit))
        count--;
    return count;
}

// Whether an object that ends at `after`, or NULL, is all of its line.
KERNEL_INLINE uint32_t fills_line(const char *after, const char *newline) {
    return LIKELY(after == newline) || (after == newline - 1 && *after == '\r');
}

KERNEL_INLINE void split_by_layout(json_splitter_t *self, line_batch_t *lines, json_t *slots) {
    const size_t count = lines->count = find_lines(lines), slot_count = self->slot_count;
    const char *const input = lines->input.data, *at = input;
    follower_t followers[LINE_BATCH_SIZE];
    for (size_t i = 0; i < count; at = input + lines->ends[i++])
        followers[i] = (follower_t){at, input + lines->ends[i] - 1, slots + i * slot_count, i};
    const follower_t *end = follow_together(self->layouts, followers, followers + count);
    uint32_t rows = 0;
    for (const follower_t *line = followers; line < end; line++)
        rows |= fills_line(line->at, line->end) << line->number;
    for (uint32_t left = (uint32_t)((UINT64_C(1) << count) - 1) & ~rows; left; left &= left - 1) {
        size_t i = (size_t)__builtin_ctz(left);
        const char *start = input + (i ? lines->ends[i - 1] : 0), *newline = input + lines->ends[i] - 1;
        // The first layout is tried again, since an earlier misfit may have changed it.
        json_splitter_clear(self, slots + i * slot_count);
        rows |= fills_line(split(self, start, newline, slots + i * slot_count), newline) << i;
    }
    lines->rows = rows;
    self->layouts[0].hits += (size_t)(end - followers);
    self->misses = end > followers ? 0 : self->misses;
}

// `size` is of whole lines.
KERNEL_APART void split_by_index(json_splitter_t *self, line_batch_t *lines, json_t *slots, size_t size) {
    const char *const input = lines->input.data, *const end = input + size;
    const char *at = input, *const limit = size < lines->limit ? end : input + lines->limit;
    fill_index(self->index, input, size);
    size_t count = 0;
    uint32_t rows = 0;
    for (; count < LINE_BATCH_SIZE && at < limit; count++, slots += self->slot_count) {
        const char *after = split_unexpected(self, at, end, slots, self->index);
        const char *newline =
            LIKELY(after && after < end && *after == '\n') ? after : memchr(at, '\n', (size_t)(end - at));
        rows |= fills_line(after, newline) << count;
        at = newline + 1;
        lines->ends[count] = (uint32_t)(at - input);
    }
    lines->count = count;
    lines->rows = rows;
}

// After many misses, the first line decides whether the layouts are worth trying on a batch.
KERNEL_APART bool is_hopeless(json_splitter_t *self, text_t input, json_t *slots) {
    for (size_t i = 0; i < self->layout_count && self->misses >= JSON_MISSES_TOLERATED; i++) {
        if (follow_layout(&self->layouts[i], input.data, input.data + input.size, slots))
            self->misses = 0;
        json_splitter_clear(self, slots);
    }
    return self->misses >= JSON_MISSES_TOLERATED;
}

KERNEL_TARGET static void split_lines(json_splitter_t *self, line_batch_t *lines, json_t *slots) {
    size_t size = is_hopeless(self, lines->input, slots) ? json_splitter_prepare_index(self, lines->input) : 0;
    if (size)
        split_by_index(self, lines, slots, size);
    else
        split_by_layout(self, lines, slots);
    if (lines->count)
        self->line_size = lines->ends[lines->count - 1] / lines->count;
}
