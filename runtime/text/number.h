// Numbers as text, whatever the locale. A parser takes the whole text, with no spaces.
#pragma once

#include "runtime/buffer.h"

#include <stdint.h>

// An optional sign and decimal digits. False on overflow.
bool integer_parse(text_t text, int64_t *integer_p);
// Decimal, with an optional fraction and exponent; correctly rounded. No NaN, Infinity or hexadecimal.
// As in Java, a number too large for a double rounds to an infinity.
bool real_parse(text_t text, double *real_p);

void integer_write(int64_t integer, buffer_t *out);
// The shortest digits that read back exactly, laid out as Java does: 100.0, 1.0E7, 1.0E-4, NaN, -Infinity.
void real_write(double real, buffer_t *out);
// Those digits alone, for a finite number: it is 0.DIGITS times ten to the `*exponent_p`. Returns their count.
int real_digits(double real, char digits[static 18], int *exponent_p);
// With zeros in front, up to `width` digits.
void integer_write_padded(uint64_t integer, size_t width, buffer_t *out);

static inline uint64_t integer_magnitude(int64_t integer) {
    return integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
}
