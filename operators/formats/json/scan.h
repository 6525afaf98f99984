// The validating JSON scanner. It never reads past `end`, and explains what it refuses.
#pragma once

#include "operators/formats/json.h"

typedef struct {
    const char *end;
    bool is_one_line; // A newline is not a space.
    // Set on failure. A fault at `end` means that more input may complete the value.
    const char *fault_at;
    const char *fault;
} json_scanner_t;

// Reads the value that starts at `at`, inside `depth` containers. Returns its end, or NULL.
const char *json_scan(json_scanner_t *self, const char *at, int depth, json_t *value_p);

static inline bool json_is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

// What interrupts a plain string: a quote, a backslash, a control character or a byte of a longer character.
static inline bool json_is_special(char byte) {
    return (signed char)byte < ' ' || byte == '"' || byte == '\\';
}

static inline int json_hex_digit(char byte) {
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'f' ? (byte | 0x20) - 'a' + 10 : -1;
}

// The size of the escape at `at`, or 0 if it is invalid. Six bytes are readable.
static inline size_t json_escape_size(const char *at) {
    static const bool is_short[256] = {['"'] = true, ['\\'] = true, ['/'] = true, ['b'] = true,
                                       ['f'] = true, ['n'] = true,  ['r'] = true, ['t'] = true};
    static const bool is_hex[256] = {['0' ... '9'] = true, ['A' ... 'F'] = true, ['a' ... 'f'] = true};
    // With no branch, since which it is cannot be predicted.
    const unsigned char *bytes = (const unsigned char *)at;
    size_t is_long =
        (unsigned)(bytes[1] == 'u') & is_hex[bytes[2]] & is_hex[bytes[3]] & is_hex[bytes[4]] & is_hex[bytes[5]];
    return 2 * (size_t)is_short[bytes[1]] + 6 * is_long;
}
