#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_casts);

Test(expr_casts, numbers_truncate_and_never_wrap) {
    static const example_t examples[] = {
        {"int(-2.9)", "INT -2"},
        {"int(2147483647.9)", "INT 2147483647"},
        {"int(2147483648L)", "fails: cannot cast 2147483648 to INT: it is out of range"},
        {"bigint(1.0e19)", "fails: out of range"},
        {"bigint(sqrt(-1))", "fails: out of range"},
        {"try_cast(2147483648.0, [INT])", "INT NULL"},
        {"boolean(-3)", "BOOLEAN true"},
        {"boolean(0.0)", "BOOLEAN false"},
        {"double(true)", "DOUBLE 1.0"},
        {0},
    };
    examples_check(examples);
}

Test(expr_casts, strings_are_trimmed_and_must_parse_whole) {
    static const example_t examples[] = {
        {"int(' -17 ')", "INT -17"},
        {"int('3.5')", "fails: cannot cast '3.5' to INT: it is malformed"},
        {"try_cast('', [BIGINT])", "BIGINT NULL"},
        {"double('1e3d')", "DOUBLE 1000.0"},
        {"double('-Infinity')", "DOUBLE DOUBLE '-Infinity'"},
        {"double('nan')", "DOUBLE DOUBLE 'NaN'"},
        {"try_cast('1,5', [DOUBLE])", "DOUBLE NULL"},
        {"boolean(' N')", "BOOLEAN false"},
        {"boolean('on')", "fails: malformed"},
        {"string(1.0e7)", "STRING '1.0E7'"},
        {"binary('hi')", "BINARY X'6869'"},
        {"string(binary('é'))", "STRING 'é'"},
        {"try_cast(/(1, 0), [INT])", "fails: division by zero"},
        {0},
    };
    examples_check(examples);
}

Test(expr_casts, times_count_in_seconds) {
    static const example_t examples[] = {
        {"timestamp(200)", "TIMESTAMP TIMESTAMP '1970-01-01 00:03:20'"},
        {"bigint(timestamp(-1.5))", "BIGINT -2"},
        {"double(timestamp('1970-01-01T01:00:01.5+01:00'))", "DOUBLE 1.5"},
        {"date(timestamp(-1))", "DATE DATE '1969-12-31'"},
        {"timestamp(9223372036854775807L)", "fails: out of range"},
        {"bigint(cast('-1 02:03:04.5', [INTERVAL]))", "BIGINT -93784"},
        {"bigint(cast('90 minutes', [INTERVAL]))", "BIGINT 5400"},
        {"bigint(cast(string(cast(93784, [INTERVAL])), [INTERVAL]))", "BIGINT 93784"},
        {"cast('1 month', [INTERVAL])", "fails: malformed"},
        {"int(cast('1-2', [INTERVAL YEAR TO MONTH]))", "INT 14"},
        {"int(date('2025-01-01'))", "refused: cannot cast DATE to INT"},
        {0},
    };
    examples_check(examples);
}

Test(expr_casts, nested_values_are_cast_item_by_item) {
    static const example_t examples[] = {
        {"cast(array('1', null), [ARRAY<INT>])", "ARRAY<INT> array(1, NULL)"},
        {"cast(array('1', 'x'), [ARRAY<INT>])", "fails: cannot cast 'x' to INT"},
        {"try_cast(array('1', 'x'), [ARRAY<INT>])", "ARRAY<INT> array(1, NULL)"},
        {"cast(map('1', 2), [MAP<INT, STRING>])", "MAP<INT, STRING> map(1, '2')"},
        {"try_cast(map('x', 2), [MAP<INT, INT>])", "MAP<INT, INT> NULL"},
        {"cast(named_struct(#'a', 1, #'b', '2'), [STRUCT<x: DOUBLE, y: INT>])",
         "STRUCT<x: DOUBLE, y: INT> named_struct('x', 1.0, 'y', 2)"},
        {"cast(named_struct(#'a', 1), [STRUCT<x: INT, y: INT>])", "refused: cannot cast"},
        {"string(array(1, null))", "STRING '[1, null]'"},
        {"cast('[1]', [ARRAY<INT>])", "refused: cannot cast STRING to ARRAY<INT>"},
        {"typeof(map('a', array(named_struct(#'B', 1L))))", "STRING 'map<string,array<struct<B:bigint>>>'"},
        {0},
    };
    examples_check(examples);
}
