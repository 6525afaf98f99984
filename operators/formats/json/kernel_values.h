// A kernel's reading of one value. See kernel.h.
#pragma once

#include "operators/formats/json/split.h"

#define KERNEL_INLINE KERNEL_TARGET __attribute__((always_inline)) static inline
#define KERNEL_APART KERNEL_TARGET __attribute__((noinline)) static
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

// The rest of a string that is long, escaped or not ASCII. Returns its closing quote.
KERNEL_APART const char *finish_string(const char *start, const char *at, const char *end, json_t *slot) {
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

// Looks at 128 bytes, with no branch on the half in which it ends.
KERNEL_INLINE const char *read_long_string(const char *at, const char *end, json_t *slot) {
    uint64_t first = mark_specials(at), second = mark_string(end - at < 64 ? at : at + 64);
    const char *half = at + 64 * (size_t)!first;
    const char *stop = half + __builtin_ctzll(first | (second & -(uint64_t)!first));
    if (!LIKELY(stop < end && *stop == '"'))
        return finish_string(at, stop, end, slot);
    *slot = (json_t){at, (uint32_t)(stop - at), JSON_STRING};
    return stop;
}

// `size` is that of the digits that it starts with.
KERNEL_APART const char *read_other_value(const char *at, uint32_t size, const char *end, json_t *slot) {
    if (at[size] == '.' && size && (*at != '0' || size == 1) && at + size < end) {
        uint32_t places = (uint32_t)__builtin_ctz(mark_non_digits(at + size + 1) | UINT32_C(1) << 31);
        const char *after = at + size + 1 + places;
        if (places && (*after == ',' || *after == '}')) {
            *slot = (json_t){at, (uint32_t)(after - at), JSON_REAL};
            return after;
        }
    }
    json_scanner_t scanner = {.end = end, .is_one_line = true};
    return json_scan(&scanner, at, 1, slot);
}

// Returns its end, which may lie in the padding.
KERNEL_INLINE const char *read_value(const char *at, const char *end, json_t *slot) {
    uint32_t size = (uint32_t)__builtin_ctz(mark_non_digits(at) | UINT32_C(1) << 31);
    bool is_whole = at[size] == ',' || at[size] == '}';
    if (LIKELY(is_whole && size && (*at != '0' || size == 1))) {
        *slot = (json_t){at, size, JSON_INTEGER};
        return at + size;
    }
    return read_other_value(at, size, end, slot);
}
