#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_numbers);

Test(expr_numbers, operands_widen_to_one_type) {
    static const example_t examples[] = {
        {"+(1, 2)", "INT 3"},
        {"-(1, 2L)", "BIGINT -1"},
        {"*(2, 1.5)", "DOUBLE 3.0"},
        {"+('1', 2)", "BIGINT 3"},
        {"+(1, null)", "INT NULL"},
        {"+(null, null)", "DOUBLE NULL"},
        {"/(7, 2)", "DOUBLE 3.5"},
        {"div(-7, 2)", "BIGINT -3"},
        {"%(-7, 3)", "INT -1"},
        {"mod(5.5, 2)", "DOUBLE 1.5"},
        {"pmod(-7, 3)", "INT 2"},
        {"pmod(-0.5, 2)", "DOUBLE 1.5"},
        {"%(-9223372036854775808L, -1)", "BIGINT 0"},
        {"+(1.0, true)", "refused: '+' cannot take DOUBLE and BOOLEAN; it takes numbers"},
        {"div(1.5, 2)", "refused: it takes integers"},
        {0},
    };
    examples_check(examples);
}

Test(expr_numbers, overflow_and_division_by_zero_quote_the_operands) {
    static const example_t examples[] = {
        {"+(2147483647, 1)", "fails: INT overflow in 2147483647 + 1; try_add gives NULL instead"},
        {"-(-9223372036854775808L, 1)", "fails: BIGINT overflow in -9223372036854775808 - 1"},
        {"*(65536, 32768)", "fails: INT overflow in 65536 * 32768"},
        {"/(1, -0.0)", "fails: division by zero in 1.0 / -0.0"},
        {"%(5, 0)", "fails: division by zero in 5 % 0"},
        {"pmod(5, 0)", "fails: division by zero"},
        {"div(-9223372036854775808L, -1)", "fails: BIGINT overflow"},
        {"negative(-2147483648)", "fails: INT overflow in negative(-2147483648)"},
        {"abs(-9223372036854775808L)", "fails: BIGINT overflow"},
        {"/(null, 0)", "DOUBLE NULL"},
        {"try_add(2147483647, 1)", "INT NULL"},
        {"try_subtract(-2147483648, 1)", "INT NULL"},
        {"try_multiply(4294967296L, 4294967296L)", "BIGINT NULL"},
        {"try_divide(1, 0)", "DOUBLE NULL"},
        {"try_mod(1, 0)", "INT NULL"},
        {0},
    };
    examples_check(examples);
}

Test(expr_numbers, times_move_by_intervals) {
    static const example_t examples[] = {
        {"+(timestamp(0), cast(90, [INTERVAL]))", "TIMESTAMP TIMESTAMP '1970-01-01 00:01:30'"},
        {"bigint(-(timestamp(100), timestamp(40)))", "BIGINT 60"},
        {"bigint(-(timestamp(100), '1970-01-01 00:00:40'))", "BIGINT 60"},
        {"bigint(-(date('2024-03-01'), date('2024-02-28')))", "BIGINT 172800"},
        {"+(1, date('2024-02-28'))", "DATE DATE '2024-02-29'"},
        {"-(date('2024-03-01'), cast(#'1 day', [INTERVAL]))", "DATE DATE '2024-02-29'"},
        {"+(date('2024-03-01'), cast('1 hour', [INTERVAL]))", "TIMESTAMP TIMESTAMP '2024-03-01 01:00:00'"},
        {"+(date('2024-01-31'), cast(1, [INTERVAL YEAR TO MONTH]))", "DATE DATE '2024-02-29'"},
        {"-(timestamp('2024-03-31 10:00'), cast(1, [INTERVAL YEAR TO MONTH]))",
         "TIMESTAMP TIMESTAMP '2024-02-29 10:00:00'"},
        {"double(*(1.5, cast(3, [INTERVAL])))", "DOUBLE 4.5"},
        {"double(/(cast(-2, [INTERVAL]), 3))", "DOUBLE -0.666667"},
        {"div(cast(7, [INTERVAL]), cast(2, [INTERVAL]))", "BIGINT 3"},
        {"bigint(abs(negative(cast(7, [INTERVAL]))))", "BIGINT 7"},
        {"/(cast(1, [INTERVAL]), 0)", "fails: division by zero"},
        {"+(timestamp(9223372036854L), cast(1, [INTERVAL]))", "fails: TIMESTAMP overflow"},
        {"+(timestamp(0), 1)", "refused: cannot take TIMESTAMP and INT"},
        {0},
    };
    examples_check(examples);
}

Test(expr_numbers, shifts_keep_the_width_of_their_operand) {
    static const example_t examples[] = {
        {"&(12, 10L)", "BIGINT 8"},
        {"|(12, 10)", "INT 14"},
        {"^(12, 10)", "INT 6"},
        {"~(0)", "INT -1"},
        {"shiftleft(1, 31)", "INT -2147483648"},
        {"shiftleft(1, 32)", "INT 1"},
        {"shiftleft(1L, 32)", "BIGINT 4294967296"},
        {"shiftright(-4, 1)", "INT -2"},
        {"shiftrightunsigned(-1, 28)", "INT 15"},
        {"shiftrightunsigned(-1L, 60)", "BIGINT 15"},
        {"bit_count(7)", "INT 3"},
        {"getbit(4, 2)", "INT 1"},
        {"bit_get(4, 32)", "fails: position 32"},
        {"&(1.5, 1)", "refused: takes INT or BIGINT, not DOUBLE"},
        {0},
    };
    examples_check(examples);
}

Test(expr_numbers, rounding_is_of_the_decimal_digits) {
    static const example_t examples[] = {
        {"round(2.675, 2)", "DOUBLE 2.68"},
        {"round(-2.5)", "DOUBLE -3.0"},
        {"round(-0.4)", "DOUBLE 0.0"},
        {"round(0.49999999999999994)", "DOUBLE 0.0"},
        {"round(9.995, 2)", "DOUBLE 10.0"},
        {"round(0.05, 1)", "DOUBLE 0.1"},
        {"round(1.0e-30, 2)", "DOUBLE 0.0"},
        {"round(1250.0, -2)", "DOUBLE 1300.0"},
        {"round(1.5, 2147483647)", "DOUBLE 1.5"},
        {"round(1.5, -2147483648)", "DOUBLE 0.0"},
        {"round('1.25', 1)", "DOUBLE 1.3"},
        {"bround(2.665, 2)", "DOUBLE 2.66"},
        {"bround(2.5)", "DOUBLE 2.0"},
        {"bround(250, -2)", "INT 200"},
        {"round(-250, -2)", "INT -300"},
        {"round(7L, -30)", "BIGINT 0"},
        {"round(2147483647, -1)", "fails: INT overflow"},
        {"round(9223372036854775807L, -19)", "fails: BIGINT overflow"},
        {"floor(-2.5)", "BIGINT -3"},
        {"ceil(1.0e300)", "BIGINT 9223372036854775807"},
        {"floor(9007199254740993L)", "BIGINT 9007199254740993"},
        {"floor(-1.21, 1)", "DOUBLE -1.3"},
        {"ceil(1.21, 1)", "DOUBLE 1.3"},
        {"ceil(11, -1)", "BIGINT 20"},
        {0},
    };
    examples_check(examples);
}

Test(expr_numbers, maths_gives_null_outside_a_logarithms_domain) {
    static const example_t examples[] = {
        {"ln(0)", "DOUBLE NULL"},
        {"log(2, 8)", "DOUBLE 3.0"},
        {"log(-2, 8)", "DOUBLE NULL"},
        {"log10(1000)", "DOUBLE 3.0"},
        {"log1p(-1)", "DOUBLE NULL"},
        {"pow(2, 10)", "DOUBLE 1024.0"},
        {"isnan(pow(1, sqrt(-1)))", "BOOLEAN true"},
        {"isnan(null)", "BOOLEAN false"},
        {"sign(-3)", "DOUBLE -1.0"},
        {"abs('-1.5')", "DOUBLE 1.5"},
        {"positive(3)", "INT 3"},
        {"degrees(pi())", "DOUBLE 180.0"},
        {"atan2(-0.0, -0.0)", "DOUBLE 0.0"},
        {"factorial(20)", "BIGINT 2432902008176640000"},
        {"factorial(21)", "BIGINT NULL"},
        {"width_bucket(5.3, 0.2, 10.6, 5)", "BIGINT 3"},
        {"width_bucket(-0.9, 5.2, 0.5, 2)", "BIGINT 3"},
        {0},
    };
    examples_check(examples);
}

Test(expr_numbers, distance_is_along_a_great_circle) {
    static const example_t examples[] = {
        {"round(distance_km(51.5074, -0.1278, 48.8566, 2.3522))", "DOUBLE 344.0"},
        {"round(distance_km(0, 179.5, 0, -179.5))", "DOUBLE 111.0"},
        {"round(distance_km(90, 0, -90, 0))", "DOUBLE 20015.0"},
        {"distance_km(1, 2, 1, 2)", "DOUBLE 0.0"},
        {"distance_km(1, 2, null, 2)", "DOUBLE NULL"},
        {"distance_km(139.7, 35.7, 0, 0)", "fails: latitude 139.7"},
        {0},
    };
    examples_check(examples);
}
