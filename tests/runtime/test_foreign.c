#include "runtime/foreign.h"
#include "runtime/text/ddl.h"

#include <criterion/criterion.h>

static arena_t arena;

static void free_arena(void) {
    arena_free(&arena);
}

TestSuite(foreign, .fini = free_arena);

static const type_t *type_of(const char *ddl) {
    return ddl_parse_type(text_of(ddl), &(size_t){0}, &arena, &(tocsin_error_t){0});
}

static void expect_verdict(const char *ddl, tocsin_value_t given, const char *message) {
    tocsin_error_t err = {0};
    cr_expect_eq(foreign_take(type_of(ddl), &given, &arena, &(value_t){0}, &err), !*message, "%s", ddl);
    cr_expect_str_eq(err.message, message);
}

Test(foreign, numbers_must_fit_their_type) {
    expect_verdict("INT", tocsin_bigint(INT32_MIN), "");
    expect_verdict("INT", tocsin_bigint(INT64_C(1) << 31), "2147483648 is out of range for INT");
    expect_verdict("DATE", tocsin_integral(TOCSIN_DATE, -(INT64_C(1) << 32)), "-4294967296 is out of range for DATE");
    expect_verdict("BOOLEAN", tocsin_integral(TOCSIN_BOOLEAN, 2), "2 is out of range for BOOLEAN");
    expect_verdict("TIMESTAMP", tocsin_bigint(1), "expected TIMESTAMP, but got BIGINT");
    expect_verdict("DOUBLE", (tocsin_value_t){.type = 14}, "expected DOUBLE, but got the unknown type 14");
}

Test(foreign, a_map_has_whole_entries_and_distinct_keys) {
    const char *ddl = "MAP<DOUBLE, INT>";
    tocsin_value_t items[] = {tocsin_double(0.0),  tocsin_null(), tocsin_double(1), tocsin_null(),
                              tocsin_double(-0.0), tocsin_null(), tocsin_null(),    tocsin_null()};
    expect_verdict(ddl, tocsin_nested(TOCSIN_MAP, items, 4), "");
    expect_verdict(ddl, tocsin_nested(TOCSIN_MAP, NULL, 0), "");
    expect_verdict(ddl, tocsin_nested(TOCSIN_MAP, items, 3), "a MAP has a key with no value");
    expect_verdict(ddl, tocsin_nested(TOCSIN_MAP, items, 6), "a MAP has the same key twice");
    expect_verdict(ddl, tocsin_nested(TOCSIN_MAP, items + 2, 6), "a MAP has a NULL key");
}

Test(foreign, a_value_that_holds_itself_or_is_vast_is_refused_unread) {
    tocsin_value_t loop = {TOCSIN_ARRAY, 1, {.items = &loop}};
    expect_verdict("ARRAY<ARRAY<INT>>", loop, "item 0: item 0: expected INT, but got ARRAY");
    expect_verdict("ARRAY<INT>", tocsin_nested(TOCSIN_ARRAY, &loop, SIZE_MAX), "it holds over 64 MiB");
    expect_verdict("STRING", tocsin_text("", SIZE_MAX), "it holds over 64 MiB");
    expect_verdict("STRUCT<a: INT, b: INT>", tocsin_nested(TOCSIN_STRUCT, &loop, 1),
                   "expected a STRUCT of 2 fields, but got 1");
}

Test(foreign, nested_columns_are_described) {
    size_t count = 0;
    const tocsin_column_t *columns = foreign_columns(type_of("STRUCT<m: MAP<STRING, ARRAY<DATE>>>"), &arena, &count);
    cr_assert_eq(count, 1);
    cr_assert_eq(columns->part_count, 2);
    cr_expect_str_eq(columns->parts[0].name, "key");
    cr_expect_eq(columns->parts[1].parts->type, TOCSIN_DATE);
}
