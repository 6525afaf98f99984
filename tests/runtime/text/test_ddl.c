#include "runtime/text/ddl.h"
#include "tests/runtime/draw.h"

SUITE(ddl_text);

// Expects the schema as it is written back, or "offset: message".
static void expect_schema(const char *ddl, const char *expected) {
    arena_t arena = {0};
    buffer_t out = {0};
    tocsin_error_t err;
    size_t at = 0;
    const schema_t *schema = ddl_parse_schema(text_of(ddl), &at, &arena, &err);
    if (schema)
        schema_write(schema, &out);
    else
        buffer_printf(&out, "%zu: %s", at, err.message);
    expect_written(&out, expected);
    arena_free(&arena);
}

Test(ddl_text, aliases_and_annotations_are_accepted) {
    expect_schema("a: long NOT NULL, `b ``c` decimal(10, 2) COMMENT 'it\\'s, ok', -- why\n d varchar(9)",
                  "a BIGINT, `b ``c` DOUBLE, d STRING");
    expect_schema("m map<string,array<struct<x int, y:struct<>>>>",
                  "m MAP<STRING, ARRAY<STRUCT<x: INT, y: STRUCT<>>>>");
    expect_schema("struct<a:interval day to second,b:interval year>", "a INTERVAL, b INTERVAL YEAR TO MONTH");
    expect_schema("struct int", "struct INT");
    expect_schema("\u00a0café\u00a0INT,\u00a0 b STRING\u00a0", "`café` INT, b STRING");
}

Test(ddl_text, a_fault_has_a_place_and_a_cause) {
    expect_schema("ts TIMESTMAP", "3: unknown type 'TIMESTMAP'; did you mean 'TIMESTAMP'?");
    expect_schema("a INT, A INT", "7: duplicate field 'A': it is named twice");
    expect_schema("a INT b INT", "6: expected ',' or the end of the schema, found 'b'");
    expect_schema("a MAP<INT>", "9: expected ',', found '>'");
    expect_schema("a INT,", "6: expected a field's name, but the text ends");
    expect_schema("`a INT", "0: this ` is never closed");
}

Test(ddl_text, a_type_stops_where_it_ends_and_its_depth_is_bounded) {
    arena_t arena = {0};
    tocsin_error_t err;
    size_t at = 3;
    cr_expect_eq(ddl_parse_type(TEXT("AS int )"), &at, &arena, &err), &type_int);
    cr_expect_eq(at, 6);
    const char *ddl = "INT";
    for (size_t depth = 1; depth <= TYPE_MAX_DEPTH + 1; depth++) {
        ddl = arena_printf(&arena, "ARRAY<%s>", ddl);
        at = 0;
        cr_expect_eq(ddl_parse_type(text_of(ddl), &at, &arena, &err) != NULL, depth <= TYPE_MAX_DEPTH);
    }
    arena_free(&arena);
}
