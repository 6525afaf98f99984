// Steps for small hand-written parsers. Each takes from the front of `*rest`, and leaves it alone if nothing matches.
#pragma once

#include "runtime/text.h"

static inline bool scan_is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static inline bool scan_is_letter(char byte) {
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline bool scan_is_space(char byte) {
    return (unsigned char)byte <= ' ';
}

static inline text_t scan_take(text_t *rest, size_t size) {
    text_t taken = {rest->data, size};
    if (size)
        *rest = text_after(*rest, size);
    return taken;
}

static inline text_t scan_while(text_t *rest, bool (*belongs)(char)) {
    size_t size = 0;
    while (size < rest->size && belongs(rest->data[size]))
        size++;
    return scan_take(rest, size);
}

static inline bool scan_char(text_t *rest, char wanted) {
    return rest->size && rest->data[0] == wanted && scan_take(rest, 1).size;
}

// Ignores the case of ASCII letters.
static inline bool scan_prefix(text_t *rest, text_t prefix) {
    if (prefix.size > rest->size || (prefix.size && strncasecmp(rest->data, prefix.data, prefix.size) != 0))
        return false;
    scan_take(rest, prefix.size);
    return true;
}

// Takes a sign if there is one, and says whether it was a minus.
static inline bool scan_minus(text_t *rest) {
    return !scan_char(rest, '+') && scan_char(rest, '-');
}

// As many digits as there are, from `fewest` to `most`, which is at most nine.
static inline bool scan_digits(text_t *rest, size_t fewest, size_t most, int *number_p) {
    size_t size = 0;
    int number = 0;
    for (; size < most && size < rest->size && scan_is_digit(rest->data[size]); size++)
        number = 10 * number + (rest->data[size] - '0');
    if (size < fewest)
        return false;
    scan_take(rest, size);
    *number_p = number;
    return true;
}

// The digits after a decimal point, as whole millionths.
static inline int scan_millionths(text_t digits) {
    int millionths = 0;
    for (size_t i = 0; i < 6; i++)
        millionths = 10 * millionths + (i < digits.size ? digits.data[i] - '0' : 0);
    return millionths;
}
