// Numbers as decimal digits, to be rounded and laid out as Java does.
#pragma once

#include "runtime/value.h"

// The magnitude 0.DIGITS times ten to the `exponent`. Zero has no digits.
typedef struct {
    char digits[24];
    int count, exponent;
    bool negative;
} decimal_t;

typedef struct {
    int integer_digits; // At least so many.
    int decimals;
    int group_size; // Digits between commas, or 0.
} decimal_layout_t;

// Of an integer or a finite DOUBLE, whose shortest digits are taken.
decimal_t decimal_of(const type_t *type, value_t number);
// To that many digits, half up.
void decimal_round(decimal_t *self, int digits);
// Without a sign.
void decimal_write(const decimal_t *self, decimal_layout_t layout, buffer_t *out);
