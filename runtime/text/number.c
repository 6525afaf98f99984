#include "runtime/text/number.h"

#include "runtime/memory.h"
#include "runtime/text/scan.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_INTEGER_DIGITS = 20,
    // Beyond this many digits, only whether one of the rest is not zero can change the rounding.
    DECISIVE_DIGITS = 780,
};

// The powers that a double holds exactly.
static const double exact_tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

bool integer_parse(text_t text, int64_t *integer_p) {
    bool negative = scan_minus(&text);
    uint64_t magnitude = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!scan_is_digit(text.data[i]) || magnitude > INT64_MAX / 10)
            return false;
        magnitude = 10 * magnitude + (uint64_t)(text.data[i] - '0');
    }
    if (!text.size || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *integer_p = (int64_t)(negative ? -magnitude : magnitude);
    return true;
}

static inline text_t accumulate_digits(text_t *rest, uint64_t *sum_p) {
    size_t size = 0;
    for (; size < rest->size && scan_is_digit(rest->data[size]); size++)
        *sum_p = 10 * *sum_p + (uint64_t)(rest->data[size] - '0');
    return scan_take(rest, size);
}

static bool scan_exponent(text_t *rest, int64_t *exponent_p) {
    bool negative = scan_minus(rest);
    text_t digits = scan_while(rest, scan_is_digit);
    int64_t exponent = 0;
    for (size_t i = 0; i < digits.size && exponent < INT64_MAX / 100; i++)
        exponent = 10 * exponent + (digits.data[i] - '0');
    *exponent_p = negative ? -exponent : exponent;
    return digits.size > 0;
}

// The digits of both parts as one integer, times ten to the `exponent`. With no point, the locale has no say.
static double convert_with_libc(text_t whole, text_t fraction, int64_t exponent) {
    char text[DECISIVE_DIGITS + 32] = "0";
    size_t size = 1;
    bool inexact = false;
    for (size_t i = 0; i < whole.size + fraction.size; i++) {
        const char *digit = i < whole.size ? &whole.data[i] : &fraction.data[i - whole.size];
        if (size == DECISIVE_DIGITS) {
            inexact |= *digit != '0';
            exponent++;
        } else if (size > 1 || *digit != '0') {
            text[size++] = *digit;
        }
    }
    if (inexact)
        text[size++] = '1';
    snprintf(text + size, sizeof text - size, "e%" PRId64, exponent - inexact);
    return strtod(text, NULL);
}

bool real_parse(text_t text, double *real_p) {
    bool negative = scan_minus(&text);
    uint64_t significand = 0;
    int64_t exponent = 0;
    text_t whole = accumulate_digits(&text, &significand);
    text_t fraction = scan_char(&text, '.') ? accumulate_digits(&text, &significand) : TEXT("");
    if ((scan_char(&text, 'e') || scan_char(&text, 'E')) && !scan_exponent(&text, &exponent))
        return false;
    size_t count = whole.size + fraction.size;
    if (text.size || !count)
        return false;
    exponent -= (int64_t)fraction.size;
    uint64_t power = integer_magnitude(exponent);
    double real = 0;
    // One operation on two exact doubles is correctly rounded.
    if (count < MAX_INTEGER_DIGITS && significand <= UINT64_C(1) << DBL_MANT_DIG && power < COUNT_OF(exact_tens))
        real = exponent < 0 ? (double)significand / exact_tens[power] : (double)significand * exact_tens[power];
    else
        real = convert_with_libc(whole, fraction, exponent);
    *real_p = negative ? -real : real;
    return true;
}

static size_t count_digits(uint64_t integer) {
    size_t count = 1;
    for (; integer >= 10000; integer /= 10000)
        count += 4;
    return count + (integer >= 10) + (integer >= 100) + (integer >= 1000);
}

static void put_digits(uint64_t integer, char *digits, size_t count) {
    for (; count >= 2; count -= 2, integer /= 100) {
        unsigned pair = (unsigned)(integer % 100);
        digits[count - 2] = (char)('0' + pair / 10);
        digits[count - 1] = (char)('0' + pair % 10);
    }
    if (count)
        digits[0] = (char)('0' + integer);
}

void integer_write_padded(uint64_t integer, size_t width, buffer_t *out) {
    size_t count = count_digits(integer);
    if (count < width)
        count = width;
    put_digits(integer, buffer_reserve(out, count), count);
    out->size += count;
}

void integer_write(int64_t integer, buffer_t *out) {
    if (integer < 0)
        buffer_append_char(out, '-');
    integer_write_padded(integer_magnitude(integer), 1, out);
}

// `significand` times ten to the `exponent`.
typedef struct {
    uint64_t significand;
    int exponent;
} decimal_t;

// The integers from `low` to `high`, in units of `unit`, all read back as one double.
typedef struct {
    uint64_t low, high, unit;
    int exponent;
} candidates_t;

static inline void drop_digits(candidates_t *self, int count, uint64_t power) {
    uint64_t low = (self->low + power - 1) / power, high = self->high / power;
    if (low <= high)
        *self = (candidates_t){low, high, self->unit * power, self->exponent + count};
}

// From about 1e-15 to 1e15, a double and the midpoints to its neighbours can be scaled to 17 digits in 128 bits with
// no rounding. The answer is then the integer between the midpoints that ends in the most zeros.
static bool shortest_by_integers(double real, decimal_t *decimal_p) {
    const uint64_t implied_bit = UINT64_C(1) << (DBL_MANT_DIG - 1);
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    uint64_t mantissa = bits % implied_bit + implied_bit;
    int log2 = (int)(bits / implied_bit) - (DBL_MAX_EXP - 1);
    int scale = 16 - ((log2 * 78913) >> 18); // 78913 / 2^18 is log10(2).
    int shift = DBL_MANT_DIG + 1 - log2 - scale;
    if (scale < 0 || scale > 31 || shift < 1)
        return false;
    // A quarter of the distance to the next double.
    unsigned __int128 quarter = 1;
    for (uint64_t square = 5, left = (uint64_t)scale; left; left /= 2, square *= square)
        quarter *= left % 2 ? square : 1;
    unsigned __int128 exact = 4 * quarter * mantissa;
    unsigned __int128 below = exact - (mantissa == implied_bit ? quarter : 2 * quarter), above = exact + 2 * quarter;
    unsigned odd = mantissa % 2; // A midpoint reads back as its even neighbour.
    candidates_t found = {(uint64_t)((below - !odd) >> shift) + 1, (uint64_t)((above - odd) >> shift), 1, -scale};
    drop_digits(&found, 16, UINT64_C(10000000000000000));
    drop_digits(&found, 8, 100000000);
    drop_digits(&found, 4, 10000);
    drop_digits(&found, 2, 100);
    drop_digits(&found, 1, 10);
    uint64_t nearest = found.low;
    for (; nearest < found.high; nearest++) {
        unsigned __int128 halfway = (unsigned __int128)((2 * nearest + 1) * found.unit) << (shift - 1);
        if (exact < halfway || (exact == halfway && nearest % 2 == 0))
            break;
    }
    *decimal_p = (decimal_t){nearest, found.exponent};
    return true;
}

static decimal_t round_with_libc(double real, int count) {
    char text[48];
    snprintf(text, sizeof text, "%.*e", count - 1, real);
    decimal_t decimal = {0};
    const char *at = text;
    for (; *at && *at != 'e'; at++)
        if (scan_is_digit(*at))
            decimal.significand = 10 * decimal.significand + (uint64_t)(*at - '0');
    decimal.exponent = *at ? (int)strtol(at + 1, NULL, 10) - (count - 1) : 0;
    return decimal;
}

static bool reads_back(decimal_t decimal, double real) {
    char text[48];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.significand, decimal.exponent);
    return strtod(text, NULL) == real;
}

static decimal_t shortest_by_trial(double real) {
    // Java never tries fewer than two digits, which shows only in the smallest subnormals: 4.9E-324.
    for (int count = real < DBL_MIN ? 2 : DBL_DIG; count < DBL_DECIMAL_DIG; count++) {
        decimal_t decimal = round_with_libc(real, count);
        if (reads_back(decimal, real))
            return decimal;
        // A power of two has more room above it than below.
        decimal.significand++;
        if (reads_back(decimal, real))
            return decimal;
    }
    return round_with_libc(real, DBL_DECIMAL_DIG);
}

int real_digits(double real, char digits[static 18], int *exponent_p) {
    decimal_t decimal = {0};
    if (real != 0 && !shortest_by_integers(fabs(real), &decimal))
        decimal = shortest_by_trial(fabs(real));
    for (; decimal.significand && decimal.significand % 10 == 0; decimal.exponent++)
        decimal.significand /= 10;
    size_t count = count_digits(decimal.significand);
    put_digits(decimal.significand, digits, count);
    digits[count] = '\0';
    *exponent_p = decimal.exponent + (int)count;
    return (int)count;
}

// The digits with a point after the first `point` of them, and at least one digit on each side of it.
static void write_with_point(const char *digits, int count, int point, buffer_t *out) {
    char *start = buffer_reserve(out, 32), *at = start;
    int end = count > point ? count : point + 1;
    for (int i = point > 0 ? 0 : point - 1; i < end; i++) {
        if (i == point)
            *at++ = '.';
        *at++ = i >= 0 && i < count ? digits[i] : '0';
    }
    out->size += (size_t)(at - start);
}

void real_write(double real, buffer_t *out) {
    if (!isnan(real) && signbit(real))
        buffer_append_char(out, '-');
    if (!isfinite(real)) {
        buffer_append_string(out, isnan(real) ? "NaN" : "Infinity");
        return;
    }
    char digits[18];
    int exponent = 0;
    int count = real_digits(real, digits, &exponent);
    bool scientific = exponent < -2 || exponent > 7;
    write_with_point(digits, count, scientific ? 1 : exponent, out);
    if (scientific) {
        buffer_append_char(out, 'E');
        integer_write(exponent - 1, out);
    }
}
