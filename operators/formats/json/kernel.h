// The splitter's two paths, compiled once for each instruction set. The including file defines KERNEL_TARGET, the
// attributes that enable its instructions; KERNEL_LANES, the bytes in a vector; and these, each of which returns a bit
// per byte:
//
//   uint64_t mark_specials(const char *at)                 64 bytes: see json_is_special
//   uint32_t mark_non_digits(const char *at)               32 bytes
//   uint32_t mark_differences(const char *a, const char *b) 32 bytes
//
// They may read into the padding, whose bytes are arbitrary, so each position is checked against `end` before use.
#pragma once

#include "operators/formats/json/split.h"

#define KERNEL_INLINE KERNEL_TARGET __attribute__((always_inline)) static inline
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

// The rest of a string that is long, escaped or not ASCII. Returns its closing quote.
KERNEL_TARGET __attribute__((noinline)) static const char *finish_string(const char *start, const char *at,
                                                                         const char *end, json_t *slot) {
    json_kind_t kind = JSON_STRING;
    while (at < end) {
        if (*at == '"') {
            *slot = (json_t){start, (uint32_t)(at - start), kind};
            return at;
        }
        if (json_is_special(*at)) {
            kind = *at == '\\' ? JSON_ESCAPED : kind;
            size_t size = *at == '\\' ? json_escape_size(at) : character_size(at);
            if (!size)
                return NULL;
            at += size;
        } else {
            at += __builtin_ctzll(mark_specials(at) | UINT64_C(1) << 63);
        }
    }
    return NULL;
}

// `specials` marks the bytes from `at`, up to some mark. Returns the closing quote, which may lie in the padding.
KERNEL_INLINE const char *read_string(const char *at, const char *end, uint64_t specials, json_t *slot) {
    uint32_t size = (uint32_t)__builtin_ctzll(specials);
    if (!LIKELY(at[size] == '"'))
        return finish_string(at, at + size, end, slot);
    *slot = (json_t){at, size, JSON_STRING};
    return at + size;
}

// With a last mark, so that there always is one.
KERNEL_INLINE uint64_t mark_string(const char *at) {
    return mark_specials(at) | UINT64_C(1) << 63;
}

KERNEL_INLINE const char *read_value(const char *at, const char *end, json_t *slot) {
    uint32_t size = (uint32_t)__builtin_ctz(mark_non_digits(at) | UINT32_C(1) << 31);
    bool is_whole = at[size] == ',' || at[size] == '}';
    if (LIKELY(is_whole && size && (*at != '0' || size == 1))) {
        *slot = (json_t){at, size, JSON_INTEGER};
        return at + size;
    }
    json_scanner_t scanner = {.end = end, .is_one_line = true};
    return json_scan(&scanner, at, 1, slot);
}

typedef int8_t lanes_t __attribute__((vector_size(KERNEL_LANES), aligned(1), may_alias));
typedef uint64_t words_t __attribute__((vector_size(KERNEL_LANES)));

KERNEL_INLINE words_t mark_misfits(const char *at, const json_mould_t *mould) {
    words_t misfits = {0};
    for (size_t i = 0; i < JSON_MOULD_SIZE; i += KERNEL_LANES) {
        lanes_t bytes = *(const lanes_t *)(at + i);
        misfits |= (words_t)(*(const lanes_t *)(mould->floor + i) > (bytes ^ *(const lanes_t *)(mould->flip + i)));
        misfits |= (words_t)(bytes == *(const lanes_t *)(mould->barred + i));
    }
    return misfits;
}

KERNEL_INLINE bool has_marks(words_t marks) {
    uint64_t any = 0;
    for (size_t i = 0; i < KERNEL_LANES / sizeof any; i++)
        any |= marks[i];
    return any;
}

// Misfits are gathered, and tested once at the end. Until then it may be reading nonsense, but always within bounds.
KERNEL_TARGET static const char *follow_layout(json_splitter_t *self, const char *at, const char *end) {
    const json_mould_t *mould = (const json_mould_t *)self->layout.moulds.data;
    const json_capture_t *capture = (const json_capture_t *)self->layout.captures.data;
    words_t misfits = {0};
    for (const json_step_t *step = (const json_step_t *)self->layout.steps.data;; step++) {
        if (!LIKELY(end - at >= (ptrdiff_t)step->size))
            return NULL;
        const char *piece = at, *after = at + step->size;
        do {
            misfits |= mark_misfits(piece, mould++);
            __asm__("" : "+r"(mould)); // Or gcc works it out again after the loop, in eight instructions.
        } while ((piece += JSON_MOULD_SIZE) < after);
        for (uint32_t left = step->capture_count; left; left--, capture++)
            *capture->slot = (json_t){at + capture->offset, capture->size, capture->kind};
        if (LIKELY(step->kind == JSON_STEP_SHORT_STRING))
            at = read_string(after, end, (uint32_t)mark_specials(after) | UINT32_C(1) << 31, step->slot);
        else if (step->kind == JSON_STEP_STRING)
            at = read_string(after, end, mark_string(after), step->slot);
        else if (step->kind == JSON_STEP_VALUE)
            at = read_value(after, end, step->slot);
        else
            return has_marks(misfits) ? NULL : after;
        if (!LIKELY(at))
            return NULL;
    }
}

KERNEL_INLINE json_t *find_slot(json_splitter_t *self, json_t key) {
    if (LIKELY(key.size - 1 < JSON_LITERAL_SIZE)) {
        uint32_t mask = UINT32_MAX >> (JSON_LITERAL_SIZE - key.size);
        for (uint32_t place = json_key_hash(key.data, key.size); self->key_index[place];
             place = json_key_next_place(place)) {
            const json_key_t *entry = &self->keys[self->key_index[place]];
            if (LIKELY(entry->size == key.size && !(mark_differences(key.data, entry->name) & mask)))
                return &self->slots[entry->slot];
        }
    }
    return &self->slots[json_splitter_admit(self, key)];
}

KERNEL_INLINE const char *skip_blanks(const char *at, const char *end) {
    while (!LIKELY((unsigned char)*at > ' ') && at < end && json_is_space(*at) && *at != '\n')
        at++;
    return at;
}

// A member with spaces or an unusual key. `at` follows its first quote.
KERNEL_TARGET __attribute__((noinline)) static const char *read_any_member(json_splitter_t *self, const char *at,
                                                                           const char *end) {
    json_t key;
    at = read_string(at, end, mark_string(at), &key);
    if (!at || at >= end)
        return NULL;
    at = skip_blanks(at + 1, end);
    if (at == end || *at != ':')
        return NULL;
    at = skip_blanks(at + 1, end);
    if (at == end || *at != '"')
        return read_value(at, end, find_slot(self, key));
    at = read_string(at + 1, end, mark_string(at + 1), find_slot(self, key));
    return at ? at + 1 : NULL;
}

// The special bytes of a stretch of input, marked ahead of time. Each member's place depends on the one before, and
// shifting bits takes half as long as a vector test would.
enum { WINDOW_WORDS = 5 };
typedef struct {
    const char *start;
    uint64_t words[WINDOW_WORDS];
} window_t;

KERNEL_INLINE void window_move(window_t *self, const char *at, const char *end) {
    self->start = at;
#pragma GCC unroll 8
    for (ptrdiff_t i = 0; i < WINDOW_WORDS; i++)
        self->words[i] = end - at >= 64 * i ? mark_specials(at + 64 * i) : 0;
}

// As mark_string, up to `end`.
KERNEL_INLINE uint64_t window_marks(window_t *self, const char *at, const char *end) {
    if (!LIKELY(at - self->start < 64 * (WINDOW_WORDS - 1)))
        window_move(self, at, end);
    size_t offset = (size_t)(at - self->start);
    const uint64_t *words = &self->words[offset / 64];
    return words[0] >> offset % 64 | ((words[1] << 1) << (~offset % 64) | UINT64_C(1) << 63);
}

// One word of marks usually holds the ends of both the key and its value.
KERNEL_INLINE const char *read_member(json_splitter_t *self, const char *at, const char *end, uint64_t specials) {
    uint32_t key_size = (uint32_t)__builtin_ctzll(specials);
    const char *value = at + key_size + 2;
    if (!LIKELY(key_size <= JSON_LITERAL_SIZE && value + 1 < end && memcmp(value - 2, "\":", 2) == 0))
        return read_any_member(self, at, end);
    json_t *slot = find_slot(self, (json_t){at, key_size, JSON_STRING});
    value += *value == ' ';
    if (*value != '"')
        return read_value(skip_blanks(value, end), end, slot);
    // The first two marks are the key's closing quote and the value's opening one.
    specials &= specials - 1;
    specials &= specials - 1;
    const char *close = at + __builtin_ctzll(specials);
    if (LIKELY(*close == '"')) {
        *slot = (json_t){value + 1, (uint32_t)(close - value - 1), JSON_STRING};
        return close + 1;
    }
    close = finish_string(value + 1, close, end, slot);
    return close ? close + 1 : NULL;
}

KERNEL_TARGET static const char *read_members(json_splitter_t *self, const char *at, const char *end) {
    window_t window;
    window_move(&window, at, end);
    do {
        at = skip_blanks(at + 1, end);
        if (!LIKELY(at < end && *at == '"'))
            return NULL;
        at = read_member(self, at + 1, end, window_marks(&window, at + 1, end));
        if (!LIKELY(at && at < end))
            return NULL;
        at = skip_blanks(at, end);
    } while (LIKELY(at < end) && *at == ',');
    return at < end && *at == '}' ? at + 1 : NULL;
}
