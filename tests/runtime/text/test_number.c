#include "runtime/memory.h"
#include "runtime/text/number.h"
#include "tests/runtime/draw.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

SUITE(number_text);

Test(number_text, integers_read_back_and_overflow_is_refused) {
    uint64_t seed = 1;
    buffer_t out = {0};
    int64_t read = 0;
    for (int i = 0; i < 20000; i++, out.size = 0) {
        int64_t integer = i == 0 ? INT64_MIN : i == 1 ? INT64_MAX : draw_integer(&seed);
        integer_write(integer, &out);
        REQUIRE(strtoll(buffer_string(&out), NULL, 10) == integer, "wrote %s", out.data);
        REQUIRE(integer_parse(buffer_text(&out), &read) && read == integer, "read %s", out.data);
    }
    buffer_free(&out);
    const char *bad[] = {
        "", "-", "+-1", " 1", "1.0", "9223372036854775808", "-9223372036854775809", "18446744073709551617"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_not(integer_parse(text_of(bad[i]), &read), "%s", bad[i]);
}

Test(number_text, reals_are_laid_out_as_in_java) {
    const struct {
        double real;
        const char *text;
    } cases[] = {{0, "0.0"},
                 {-0.0, "-0.0"},
                 {100, "100.0"},
                 {9999999, "9999999.0"},
                 {1e7, "1.0E7"},
                 {0.001, "0.001"},
                 {1e-4, "1.0E-4"},
                 {-93.5, "-93.5"},
                 {0.1 + 0.2, "0.30000000000000004"},
                 {1e23, "1.0E23"},
                 {0x1p-44, "5.684341886080802E-14"},
                 {0x1p89, "6.189700196426902E26"},
                 {DBL_MAX, "1.7976931348623157E308"},
                 {DBL_TRUE_MIN, "4.9E-324"},
                 {-NAN, "NaN"},
                 {-INFINITY, "-Infinity"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_t out = {0};
        real_write(cases[i].real, &out);
        expect_written(&out, cases[i].text);
    }
}

static void check_against_libc(double real, buffer_t *out) {
    out->size = 0;
    real_write(real, out);
    double read = 0;
    REQUIRE(real_parse(buffer_text(out), &read) && read == real && strtod(buffer_string(out), NULL) == real, "%a",
            real);
    char digits[18], rounded[64];
    int exponent = 0, count = real_digits(real, digits, &exponent);
    snprintf(rounded, sizeof rounded, "%.*e", count > 1 ? count - 2 : 0, real);
    REQUIRE(count == 1 || strtod(rounded, NULL) != real, "%s is shorter than %s", rounded, digits);
    snprintf(rounded, sizeof rounded, "%.*e", count - 1, real);
    REQUIRE(count == 1 || strtod(rounded, NULL) != real || rounded[count] == digits[count - 1], "%s is nearer",
            rounded);
}

Test(number_text, reals_get_the_shortest_nearest_digits_that_read_back) {
    uint64_t seed = 2;
    buffer_t out = {0};
    for (int power = -1022; power < 1024; power++)
        check_against_libc(ldexp(1, power), &out);
    for (int i = 0; i < 20000; i++) {
        double mantissa = (double)(draw(&seed) >> 11 | 1);
        check_against_libc(ldexp(mantissa, i % 10 ? i % 131 - 115 : i % 1901 - 1000), &out);
        check_against_libc((double)(1 + draw(&seed) % 1000000) / pow(10, i % 12), &out);
    }
    buffer_free(&out);
}

Test(number_text, only_decimal_notation_is_a_real) {
    double real = 0;
    const char *bad[] = {"", ".", "e5", "1e", "1e+", "0x10", "NaN", "inf", "1 ", "1,5", "1.2.3"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_not(real_parse(text_of(bad[i]), &real), "%s", bad[i]);
    const char *good[] = {".5", "5.", "+1E+2", "1e-400", "1e99999999999999999999", "0e999", "123456789012345678901234"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_expect(real_parse(text_of(good[i]), &real) && real == strtod(good[i], NULL), "%s", good[i]);
}

Test(number_text, a_digit_far_past_a_tie_still_decides_the_rounding) {
    buffer_t text = {0};
    double real = 0;
    buffer_printf(&text, "9007199254740993.%02000d", 0);
    cr_expect(real_parse(buffer_text(&text), &real) && real == 9007199254740992.0);
    buffer_append_char(&text, '1');
    cr_expect(real_parse(buffer_text(&text), &real) && real == 9007199254740994.0);
    buffer_free(&text);
}
