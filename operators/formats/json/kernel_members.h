// A kernel's reading of an object that fits no layout. See kernel.h.
#pragma once

#include "operators/formats/json/kernel_values.h"

// The cache's entry for a key of that size, which a quote and a colon follow at once. NULL if there is none.
KERNEL_INLINE const json_key_t *find_key(const json_splitter_t *self, const char *name, uint32_t size) {
    if (!LIKELY(size - 1 < JSON_LONGEST_KEY))
        return NULL;
    for (uint32_t place = json_key_hash(name, size); LIKELY(self->key_index[place]);
         place = json_key_next_place(place)) {
        const json_key_t *entry = &self->keys[self->key_index[place]];
        // `size` may end at an escape or a long character within a longer key, whose entry has all the same bytes.
        if (LIKELY(entry->mask >> size == 3 && !(mark_differences(name, entry->name) & entry->mask)))
            return entry;
    }
    return NULL;
}

KERNEL_INLINE const char *skip_blanks(const char *at, const char *end) {
    while (!LIKELY((unsigned char)*at > ' ') && at < end && json_is_space(*at) && *at != '\n')
        at++;
    return at;
}

// A member with spaces or a new key. `at` follows its first quote.
KERNEL_APART const char *read_any_member(json_splitter_t *self, const char *at, const char *end, json_t *slots) {
    json_t key;
    at = read_string(at, end, mark_string(at), &key);
    if (!at || at >= end)
        return NULL;
    at = skip_blanks(at + 1, end);
    if (at == end || *at != ':')
        return NULL;
    json_t *slot = &slots[json_splitter_admit(self, key)];
    at = skip_blanks(at + 1, end);
    if (at == end || *at != '"')
        return read_value(at, end, slot);
    at = read_string(at + 1, end, mark_string(at + 1), slot);
    return at ? at + 1 : NULL;
}

// Returns its closing quote, or NULL. The index ends with a newline, which is a stop.
KERNEL_INLINE const char *read_indexed_string(const json_index_t *index, const char *start, json_t *slot) {
    const uint64_t reach = (UINT64_C(1) << JSON_INDEX_REACH) - 1;
    const char *at = start;
    uint64_t stops, backslashes = 0;
    for (; !(stops = json_index_bits(index, index->stops, at) & reach); at += JSON_INDEX_REACH)
        backslashes |= json_index_bits(index, index->backslashes, at) & reach;
    backslashes |= json_index_bits(index, index->backslashes, at) & (stops ^ (stops - 1));
    at += __builtin_ctzll(stops);
    *slot = (json_t){start, (uint32_t)(at - start), backslashes ? JSON_ESCAPED : JSON_STRING};
    return *at == '"' ? at : NULL;
}

// One word of marks usually holds the ends of both the key and its value.
KERNEL_INLINE const char *read_member(json_splitter_t *self, const char *at, const char *end, json_t *slots,
                                      const json_index_t *index) {
    uint64_t specials =
        index ? json_index_bits(index, index->stops, at) | UINT64_C(1) << JSON_INDEX_REACH : mark_string(at);
    uint32_t key_size = (uint32_t)__builtin_ctzll(specials);
    const char *value = at + key_size + 2;
    const json_key_t *key = find_key(self, at, key_size);
    if (!LIKELY(key && value + 1 < end))
        return read_any_member(self, at, end, slots);
    json_t *slot = &slots[key->slot];
    if (!LIKELY(*value == '"')) {
        if (memcmp(value, " \"", 2) != 0)
            return read_value(skip_blanks(value, end), end, slot);
        value++;
    }
    // The first two marks are the key's closing quote and the value's opening one.
    specials &= specials - 1;
    specials &= specials - 1;
    uint32_t size = (uint32_t)__builtin_ctzll(specials);
    const char *close = at + size;
    if (LIKELY(*close == '"' && (!index || size < JSON_INDEX_REACH))) {
        bool is_escaped = index && json_index_bits(index, index->backslashes, at) & (specials ^ (specials - 1));
        *slot = (json_t){value + 1, (uint32_t)(close - value - 1), is_escaped ? JSON_ESCAPED : JSON_STRING};
        return close + 1;
    }
    close = index ? read_indexed_string(index, value + 1, slot) : finish_string(value + 1, close, end, slot);
    return close ? close + 1 : NULL;
}

// `index` is NULL, or covers the text up to `end`.
KERNEL_INLINE const char *read_members(json_splitter_t *self, const char *at, const char *end, json_t *slots,
                                       const json_index_t *index) {
    for (;;) {
        at = skip_blanks(at + 1, end);
        if (!LIKELY(at < end && *at == '"'))
            return NULL;
        for (at++;; at += 2) {
            at = read_member(self, at, end, slots, index);
            if (!LIKELY(at && at < end))
                return NULL;
            if (!LIKELY(memcmp(at, ",\"", 2) == 0 && at + 1 < end))
                break;
        }
        at = skip_blanks(at, end);
        if (at == end || *at != ',')
            return at < end && *at == '}' ? at + 1 : NULL;
    }
}
