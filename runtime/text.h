// Borrowed bytes with no terminator.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *data;
    size_t size;
} text_t;

#define TEXT(literal) ((text_t){"" literal, sizeof(literal) - 1})
// The arguments of a "%.*s".
#define TEXT_ARGS(text) (int)(text).size, (text).data

static inline text_t text_of(const char *string) {
    return (text_t){string, strlen(string)};
}

static inline text_t text_after(text_t self, size_t skipped) {
    return (text_t){self.data + skipped, self.size - skipped};
}

static inline bool text_equal(text_t left, text_t right) {
    return left.size == right.size && (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

// Ignores the case of ASCII letters.
static inline bool text_is(text_t self, const char *word) {
    if (self.size != strlen(word))
        return false;
    // Not strncasecmp, since this runs on an embedding program's threads too, whose locale may pair letters otherwise.
    for (size_t i = 0; i < self.size; i++) {
        int folded = word[i] | 0x20;
        if (self.data[i] != word[i] && (folded < 'a' || folded > 'z' || (self.data[i] | 0x20) != folded))
            return false;
    }
    return true;
}

// Bytewise, which for UTF-8 is code point order.
static inline int text_compare(text_t left, text_t right) {
    size_t shared = left.size < right.size ? left.size : right.size;
    int order = shared ? memcmp(left.data, right.data, shared) : 0;
    return order ? order : (left.size > right.size) - (left.size < right.size);
}

// Without leading and trailing spaces and ASCII control characters.
static inline text_t text_trim(text_t self) {
    while (self.size && (unsigned char)self.data[0] <= ' ')
        self = text_after(self, 1);
    while (self.size && (unsigned char)self.data[self.size - 1] <= ' ')
        self.size--;
    return self;
}
