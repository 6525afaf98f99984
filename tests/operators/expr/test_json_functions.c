#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_json);

Test(expr_json, paths_find_what_sparks_do) {
    static const example_t examples[] = {
        {"get_json_object('{\"a\": {\"b\": \"x\\u00e9\"}}', '$.a.b')", "STRING 'xé'"},
        {"get_json_object('{\"a\": [1.50, {\"b\" : \"\\u00e9\"}]}', '$')", "STRING '{\"a\":[1.5,{\"b\":\"é\"}]}'"},
        {"get_json_object('{\"a.b\": 1}', concat('$[', chr(39), 'a.b', chr(39), ']'))", "STRING '1'"},
        {"get_json_object('{\"a\": null}', '$.a')", "STRING NULL"},
        {"get_json_object('[1, 2]', '$[2]')", "STRING NULL"},
        {"get_json_object('[{\"a\": \"x\"}, {}, {\"a\": 2}]', '$[*].a')", "STRING '[\"x\",2]'"},
        {"get_json_object('[{}, {\"a\": \"x\"}]', '$[*].a')", "STRING '\"x\"'"},
        {"get_json_object('[{}]', '$[*].a')", "STRING NULL"},
        {"get_json_object('[[1], [], [2, [3]]]', '$[*][*]')", "STRING '[1,2,3]'"},
        {"get_json_object('{\"a\": 1}', 'a')", "STRING NULL"},
        {"get_json_object('{\"a\": 1}', '$.')", "STRING NULL"},
        {"get_json_object('{\"a\": 1', '$.a')", "STRING NULL"},
        {"json_array_length('[1, [2, 3]]')", "INT 2"},
        {"json_array_length('{}')", "INT NULL"},
        {"array_join(json_object_keys('{\"a\": {\"c\": 1}, \"\\u0062\": 2}'), ',')", "STRING 'a,b'"},
        {0},
    };
    examples_check(examples);
}

Test(expr_json, from_json_gives_null_for_what_does_not_fit) {
    static const example_t examples[] = {
        {"to_json(from_json('{\"a\": 1, \"b\": \"2\"}', #'a INT, b INT'))", "STRING '{\"a\":1}'"},
        {"to_json(from_json('{\"map\": 1}', #'map INT'))", "STRING '{\"map\":1}'"},
        {"to_json(from_json('{\"date\": 1}', #'date INT'))", "STRING '{\"date\":1}'"},
        {"to_json(from_json('oops', #'STRUCT<a: INT>'))", "STRING '{}'"},
        {"to_json(from_json(' ', #'a INT'))", "STRING NULL"},
        {"to_json(from_json('{\"a\": 1}', #'ARRAY<STRUCT<a: INT>>'))", "STRING '[{\"a\":1}]'"},
        {"to_json(from_json('[1]', #'MAP<STRING, INT>'))", "STRING NULL"},
        {"from_json('{}', $'a INT')", "refused: must be a literal"},
        {"from_json('{}', #'ARRAY<NOPE>')", "refused: NOPE"},
        {"from_json('{}', #'MAP<INT, INT>')", "refused: STRING keys"},
        {0},
    };
    examples_check(examples);
}

Test(expr_json, to_json_writes_as_spark_does) {
    static const example_t examples[] = {
        {"to_json(map(1, array(timestamp_micros(1500L), null)))",
         "STRING '{\"1\":[\"1970-01-01T00:00:00.001Z\",null]}'"},
        {"to_json(named_struct(#'a', null, #'b', sqrt(-1)))", "STRING '{\"b\":\"NaN\"}'"},
        {"to_json(1)", "refused: takes a struct"},
        {0},
    };
    examples_check(examples);
}
