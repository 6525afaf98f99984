#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_logic);

Test(expr_logic, logic_has_three_values) {
    static const example_t examples[] = {
        {"and(true, null)", "BOOLEAN NULL"},
        {"and(null, true)", "BOOLEAN NULL"},
        {"and(null, false)", "BOOLEAN false"},
        {"and(true, true)", "BOOLEAN true"},
        {"or(null, true)", "BOOLEAN true"},
        {"or(null, false)", "BOOLEAN NULL"},
        {"or(false, null)", "BOOLEAN NULL"},
        {"or(false, false)", "BOOLEAN false"},
        {"not(null)", "BOOLEAN NULL"},
        {"not(false)", "BOOLEAN true"},
        {"isnull(null)", "BOOLEAN true"},
        {"isnotnull('')", "BOOLEAN true"},
        {"and(1, true)", "refused: and cannot take (INT, BOOLEAN); it takes (a BOOLEAN, b BOOLEAN)"},
        {0},
    };
    examples_check(examples);
}

Test(expr_logic, a_branch_that_is_not_taken_cannot_fail) {
    static const example_t examples[] = {
        {"and(false, >(/(1, 0), 1))", "BOOLEAN false"},
        {"or(true, >(/(1, 0), 1))", "BOOLEAN true"},
        {"if(false, /(1, 0), 2)", "DOUBLE 2.0"},
        {"case([BOOLEAN], /(1, 0), true, 2, /(1, 0))", "DOUBLE 2.0"},
        {"coalesce(null, 3, div(1, 0))", "BIGINT 3"},
        {"nvl2(null, div(1, 0), 1)", "BIGINT 1"},
        {"nanvl(1.0, /(1, 0))", "DOUBLE 1.0"},
        {"if(true, /(1, 0), 2)", "fails: division by zero"},
        {0},
    };
    examples_check(examples);
}

Test(expr_logic, conditionals_widen_their_branches) {
    static const example_t examples[] = {
        {"case(false, 1)", "INT NULL"},
        {"if(true, 1, '2')", "BIGINT 1"},
        {"if(true, 1, true)", "refused: cannot mix INT and BOOLEAN"},
        {"if(1, 1, 2)", "refused: a condition must be BOOLEAN, not INT"},
        {"if(true, named_struct(#'a', 1), named_struct(#'b', 1))", "refused: cannot mix"},
        {"ifnull(null, 'x')", "STRING 'x'"},
        {"nullif(1, 1.0)", "INT NULL"},
        {"nullif('01', 2)", "STRING '01'"},
        {"nullif(1, null)", "INT 1"},
        {"nullifzero(0.0)", "DOUBLE NULL"},
        {"zeroifnull([DOUBLE])", "DOUBLE 0.0"},
        {"nanvl(sqrt(-1), 2)", "DOUBLE 2.0"},
        {0},
    };
    examples_check(examples);
}

Test(expr_logic, comparisons_follow_spark) {
    static const example_t examples[] = {
        {"<(1, 2)", "BOOLEAN true"},
        {"<=(2, 2L)", "BOOLEAN true"},
        {">(1, 1.5)", "BOOLEAN false"},
        {">=(1, null)", "BOOLEAN NULL"},
        {"=([INT], 1)", "BOOLEAN NULL"},
        {"!=('abc', 'axc')", "BOOLEAN true"},
        {"=('', '')", "BOOLEAN true"},
        {"=('ab', 'abc')", "BOOLEAN false"},
        {"<('Z', 'a')", "BOOLEAN true"},
        {">('é', 'z')", "BOOLEAN true"},
        {"=(-0.0, 0.0)", "BOOLEAN true"},
        {"=(sqrt(-1), sqrt(-2))", "BOOLEAN true"},
        {">(sqrt(-1), double('inf'))", "BOOLEAN true"},
        {"=(9007199254740993L, 9007199254740992L)", "BOOLEAN false"},
        {"<(array(1, 2), array(1, 2, 0))", "BOOLEAN true"},
        {"=(named_struct(#'a', 1), named_struct(#'b', 1L))", "BOOLEAN true"},
        {"<=>(null, null)", "BOOLEAN true"},
        {"<=>(0, [INT])", "BOOLEAN false"},
        {"<=>('a', 'a')", "BOOLEAN true"},
        {"greatest(1, null, 2.5)", "DOUBLE 2.5"},
        {"least('b', 'a', null)", "STRING 'a'"},
        {"=(1, true)", "refused: cannot mix INT and BOOLEAN"},
        {"=(map(1, 2), map(1, 2))", "refused: maps have no order"},
        {0},
    };
    examples_check(examples);
}

Test(expr_logic, a_string_is_read_as_the_type_it_is_compared_with) {
    static const example_t examples[] = {
        {"=('3000000000', 1)", "BOOLEAN false"},
        {">('10', 9)", "BOOLEAN true"},
        {"=('1.5', 1)", "fails: cannot cast '1.5' to BIGINT"},
        {"=('1.5', 1.5)", "BOOLEAN true"},
        {"=(true, 'yes')", "BOOLEAN true"},
        {"<(date('2025-03-10'), timestamp('2025-03-10 00:00:01'))", "BOOLEAN true"},
        {0},
    };
    examples_check(examples);
}

Test(expr_logic, in_is_null_unless_it_can_decide) {
    static const example_t examples[] = {
        {"in(3, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, -1)", "BOOLEAN true"},
        {"in(3, 9, 1)", "BOOLEAN false"},
        {"in(3, null, 1)", "BOOLEAN NULL"},
        {"in(3, null, 3)", "BOOLEAN true"},
        {"in(null, 1)", "BOOLEAN NULL"},
        {"in('b', 'aa', '', 'c', 'b')", "BOOLEAN true"},
        {"in('', 'aa', '', 'c', 'b')", "BOOLEAN true"},
        {"in('ab', 'aa', '', 'c')", "BOOLEAN false"},
        {"in(-0.0, 1, 0)", "BOOLEAN true"},
        {"in(array(1), array(2), array(1))", "BOOLEAN true"},
        {0},
    };
    examples_check(examples);
}
