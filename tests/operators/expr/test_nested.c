#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_nested);

Test(expr_nested, a_missing_key_is_null_and_a_missing_index_fails) {
    static const example_t examples[] = {
        {"[](array(1, 2), 1)", "INT 2"},
        {"[](array(1, 2), 2)", "fails: index 2 is outside an array of 2 elements"},
        {"[](array(1, 2), -1)", "fails: index -1"},
        {"get(array(1, 2), -1)", "INT NULL"},
        {"element_at(array(1, 2), -2)", "INT 1"},
        {"element_at(array(1, 2), 3)", "fails: try_element_at gives NULL"},
        {"try_element_at(array(1, 2), -3)", "INT NULL"},
        {"try_element_at(array(1, 2), 0)", "fails: 0 is no index"},
        {"[](map('a', 1), 'A')", "INT NULL"},
        {"element_at(map(1, 'x'), 1L)", "STRING 'x'"},
        {"element_at(map(1, 'x'), 4294967297L)", "STRING NULL"},
        {"[](1, 1)", "refused: cannot take (INT, INT)"},
        {0},
    };
    examples_check(examples);
}

Test(expr_nested, fields_are_found_in_any_case) {
    static const example_t examples[] = {
        {".(named_struct(#'ip', 'a', #'port', 22), #'PORT')", "INT 22"},
        {"[](named_struct(#'ip', 'a'), #'ip')", "STRING 'a'"},
        {".([STRUCT<a: INT>], #'a')", "INT NULL"},
        {".(array(named_struct(#'a', 1), null), #'a')", "ARRAY<INT> array(1, NULL)"},
        {".(map('env', 'prod'), #'env')", "STRING 'prod'"},
        {".(named_struct(#'port', 22), #'prot')", "refused: no field 'prot'"},
        {".(named_struct(#'a', 1, #'A', 2), #'a')", "refused: ambiguous"},
        {".(1, #'a')", "refused: no field 'a' in INT"},
        {"named_struct($'a', 1)", "refused: must be a STRING literal"},
        {0},
    };
    examples_check(examples);
}

Test(expr_nested, arrays_are_searched_with_null_as_unknown) {
    static const example_t examples[] = {
        {"size(array())", "INT 0"},
        {"size(null)", "INT NULL"},
        {"array_contains(array(1, null), 1.0)", "BOOLEAN true"},
        {"array_contains(array(1, null), 2)", "BOOLEAN NULL"},
        {"array_contains(array(1), 2)", "BOOLEAN false"},
        {"array_contains(array(1), '1')", "refused: cannot mix"},
        {"array_position(array(null, 5), 5)", "BIGINT 2"},
        {"array_max(array(1, null, 3))", "INT 3"},
        {"array_min(array(2, null, 3))", "INT 2"},
        {"arrays_overlap(array(1, null), array(null, 2))", "BOOLEAN NULL"},
        {"arrays_overlap(array(null), array())", "BOOLEAN false"},
        {"arrays_overlap(array(1, 2), array(3, 2))", "BOOLEAN true"},
        {0},
    };
    examples_check(examples);
}

Test(expr_nested, arrays_keep_their_order) {
    static const example_t examples[] = {
        {"array_distinct(array(3, null, 1, 3, null))", "ARRAY<INT> array(3, NULL, 1)"},
        {"array_union(array(2, 1), array(3L, 1L))", "ARRAY<BIGINT> array(2, 1, 3)"},
        {"array_intersect(array(2, null, 1, 2), array(2, null))", "ARRAY<INT> array(2, NULL)"},
        {"array_except(array(3, 2, 1, 3), array(2))", "ARRAY<INT> array(3, 1)"},
        {"array_remove(array(1, null, 2, 1), 1)", "ARRAY<INT> array(NULL, 2)"},
        {"array_compact(array(1, null))", "ARRAY<INT> array(1)"},
        {"sort_array(array(2, null, 3), false)", "ARRAY<INT> array(3, 2, NULL)"},
        {"array_sort(array(2, null, 1))", "ARRAY<INT> array(1, 2, NULL)"},
        {"=(sort_array(shuffle(sequence(1, 100))), sequence(1, 100))", "BOOLEAN true"},
        {"slice(array(1, 2, 3), -2, 5)", "ARRAY<INT> array(2, 3)"},
        {"slice(array(1, 2, 3), -4, 2)", "ARRAY<INT> array()"},
        {"slice(array(1), 0, 1)", "fails: cannot start at 0"},
        {"array_join(array('', null, 'b'), ',')", "STRING ',b'"},
        {"array_join(array(1, null), '-', '?')", "STRING '1-?'"},
        {0},
    };
    examples_check(examples);
}

Test(expr_nested, arrays_are_built_within_a_limit) {
    static const example_t examples[] = {
        {"array_append(array(1), null)", "ARRAY<INT> array(1, NULL)"},
        {"array_prepend(array(1), 0.5)", "ARRAY<DOUBLE> array(0.5, 1.0)"},
        {"array_insert(array(1, 2), -1, 9)", "ARRAY<INT> array(1, 2, 9)"},
        {"array_insert(array(1, 2), 4, 9)", "ARRAY<INT> array(1, 2, NULL, 9)"},
        {"array_insert(array(1, 2), -4, 9)", "ARRAY<INT> array(9, NULL, 1, 2)"},
        {"array_repeat('a', -1)", "ARRAY<STRING> array()"},
        {"array_repeat(null, 2)", "ARRAY<VOID> array(NULL, NULL)"},
        {"flatten(array(array(1), array(2, 3)))", "ARRAY<INT> array(1, 2, 3)"},
        {"flatten(array(array(1), null))", "ARRAY<INT> NULL"},
        {"string(arrays_zip(array(1, 2), array('a')))", "STRING '[{1, a}, {2, null}]'"},
        {"sequence(3, 1)", "ARRAY<INT> array(3, 2, 1)"},
        {"sequence(1, 6L, 2)", "ARRAY<BIGINT> array(1, 3, 5)"},
        {"sequence(1, 1, 0)", "ARRAY<INT> array(1)"},
        {"sequence(1, 5, -1)", "fails: cannot get from 1 to 5 by -1"},
        {"string(sequence(date('2024-02-28'), date('2024-03-01')))", "STRING '[2024-02-28, 2024-02-29, 2024-03-01]'"},
        {"string(sequence(date('2024-01-31'), date('2024-04-29'), cast(1, [INTERVAL YEAR TO MONTH])))",
         "STRING '[2024-01-31, 2024-02-29, 2024-03-31]'"},
        {"sequence(-9223372036854775808L, 9223372036854775807L)", "fails: over the limit"},
        {"array_repeat(1, 2147483647)", "fails: over the limit"},
        {"array_repeat(sequence(1, 5000), 5000)", "fails: over the limit"},
        {"array_insert(array(1), -2147483648, 1)", "fails: over the limit"},
        {0},
    };
    examples_check(examples);
}

Test(expr_nested, a_maps_keys_are_distinct_and_not_null) {
    static const example_t examples[] = {
        {"map('a', 1, 'b', 2.5)", "MAP<STRING, DOUBLE> map('a', 1.0, 'b', 2.5)"},
        {"map('a', 1, 'a', 2)", "fails: the key 'a' twice"},
        {"map(null, 1)", "fails: cannot be NULL"},
        {"map('a')", "refused: in pairs"},
        {"map_from_arrays(array(1, 2), array('a', null))", "MAP<INT, STRING> map(1, 'a', 2, NULL)"},
        {"map_from_arrays(array(1, 2), array('a'))", "fails: 2 keys and 1 values"},
        {"map_from_entries(map_entries(map(1, 2, 3, 4)))", "MAP<INT, INT> map(1, 2, 3, 4)"},
        {"map_concat(map(1, 2), map(3L, 4))", "MAP<BIGINT, INT> map(1, 2, 3, 4)"},
        {"map_concat(map(1, 2), map(1, 4))", "fails: twice"},
        {"map_keys(map('b', 1, 'a', 2))", "ARRAY<STRING> array('b', 'a')"},
        {"map_values(map('b', 1, 'a', 2))", "ARRAY<INT> array(1, 2)"},
        {"map_contains_key(map('a', null), 'a')", "BOOLEAN true"},
        {"cardinality(map(1, 2))", "INT 1"},
        {0},
    };
    examples_check(examples);
}

Test(expr_nested, lambdas_see_their_parameters_and_outer_ones) {
    static const example_t examples[] = {
        {"transform(array(5, 6), {xi +(x, i)})", "ARRAY<INT> array(5, 7)"},
        {"transform(array(1, 2), {x transform(array(10), {y +(x, y)})})",
         "ARRAY<ARRAY<INT>> array(array(11), array(12))"},
        {"transform([ARRAY<INT>], {x 1})", "ARRAY<INT> NULL"},
        {"filter(array(1, null, 3), {x >(x, 1)})", "ARRAY<INT> array(3)"},
        {"exists(array(1, null), {x >(x, 1)})", "BOOLEAN NULL"},
        {"exists(array(null, 2), {x >(x, 1)})", "BOOLEAN true"},
        {"forall(array(null, 1), {x >(x, 1)})", "BOOLEAN false"},
        {"forall(array(), {x false})", "BOOLEAN true"},
        {"reduce(array(1, 2, 3), 0, {ax +(a, x)}, {a /(a, 4)})", "DOUBLE 1.5"},
        {"zip_with(array(1, 2), array(10), {xy +(x, y)})", "ARRAY<INT> array(11, NULL)"},
        {"array_sort(array(1, 3, 2), {xy -(y, x)})", "ARRAY<INT> array(3, 2, 1)"},
        {"size(array_sort(sequence(1, 50), {xy -1}))", "INT 50"},
        {"map_filter(map(1, 2, 3, 1), {kv <(k, v)})", "MAP<INT, INT> map(1, 2)"},
        {"transform_keys(map(1, 2), {kv string(v)})", "MAP<STRING, INT> map('2', 2)"},
        {"transform_values(map(1, 2), {kv *(k, 0.5)})", "MAP<INT, DOUBLE> map(1, 0.5)"},
        {"map_zip_with(map(1, 2, 3, 4), map(3L, 1, 5L, 6), {kxy coalesce(+(x, y), k)})",
         "MAP<BIGINT, BIGINT> map(1, 1, 3, 5, 5, 5)"},
        {0},
    };
    examples_check(examples);
}

Test(expr_nested, a_wrong_lambda_is_explained) {
    static const example_t examples[] = {
        {"filter(array(1), {x x})", "refused: must give BOOLEAN, not INT"},
        {"exists(array(1), {xy true})", "refused: must have 1 parameter, not 2"},
        {"filter(1, {x true})", "refused: cannot take INT as argument 1"},
        {"filter(array(1), true)", "refused: it takes (array ARRAY, f LAMBDA)"},
        {"abs({x x})", "refused: abs takes no lambda"},
        {"aggregate(array(1L), 0, {ax +(a, x)})", "refused: starts with INT but its lambda gives BIGINT"},
        {"array_sort(array(1, 2), {xy null})", "fails: gave NULL"},
        {"transform_keys(map(1, 2, 3, 4), {kv 0})", "fails: twice"},
        {"transform(array(1, 0), {x div(1, x)})", "fails: division by zero"},
        {0},
    };
    examples_check(examples);
}
