#include "runtime/key.h"
#include "runtime/pack.h"
#include "runtime/text/ddl.h"
#include "tests/runtime/draw.h"

#include <math.h>

static arena_t arena;
static buffer_t out;

static void release(void) {
    arena_free(&arena);
    buffer_free(&out);
}

SUITE(packing);

static const schema_t *every_type(void) {
    size_t at = 0;
    tocsin_error_t err;
    return ddl_parse_schema(TEXT("a BOOLEAN, b INT, c BIGINT, d DOUBLE, e STRING, f BINARY, g TIMESTAMP, "
                                 "h ARRAY<STRUCT<x: DATE, y: MAP<STRING, DOUBLE>>>"),
                            &at, &arena, &err);
}

static value_t draw_value(const type_t *type, uint64_t *seed_p, bool may_be_null) {
    static const char letters[300] = "text";
    if (may_be_null && draw(seed_p) % 8 == 0)
        return VALUE_NULL;
    if (type_is_text(type))
        return value_text((text_t){letters, draw(seed_p) % sizeof letters});
    if (type->kind == TYPE_BOOLEAN)
        return value_integer((int64_t)(draw(seed_p) % 2));
    if (type->kind == TYPE_INT || type->kind == TYPE_DATE)
        return value_integer((int32_t)draw_integer(seed_p));
    if (!type_is_nested(type))
        return value_integer(draw_integer(seed_p));
    size_t count = type->kind == TYPE_STRUCT ? type->field_count : 2 * (draw(seed_p) % 10);
    value_t *items = ARENA_NEW(&arena, value_t, count);
    for (size_t i = 0; i < count; i++)
        items[i] = draw_value(type_of_item(type, i), seed_p, true);
    return value_items(items, count);
}

Test(packing, rows_and_keys_read_back, .fini = release) {
    uint64_t seed = 1;
    const schema_t *schema = every_type();
    for (int round = 0; round < 200; round++) {
        value_t row = draw_value(schema, &seed, false);
        out.size = 0;
        pack_row(&out, schema, row.items);
        size_t row_size = out.size;
        key_append(&out, schema, row);
        unpacker_t in = {.rest = buffer_text(&out)}, skipper = in;
        value_t read = value_items(unpack_row(&in, schema, &arena), schema->field_count);
        REQUIRE(value_compare(schema, read, row) == 0, "row %d", round);
        REQUIRE(value_compare(schema, unpack_value(&in, schema, &arena), row) == 0, "key %d", round);
        REQUIRE(!in.failed && !in.rest.size && unpack_skip(&skipper).size == row_size, "size %d", round);
    }
}

Test(packing, a_row_cut_anywhere_fails_and_gives_nulls, .fini = release) {
    uint64_t seed = 2;
    const schema_t *schema = every_type();
    pack_row(&out, schema, draw_value(schema, &seed, false).items);
    for (size_t size = 0; size < out.size; size += 1 + size / 200) {
        unpacker_t in = {.rest = {out.data, size}}, skipper = in;
        const value_t *row = unpack_row(&in, schema, &arena);
        REQUIRE(in.failed && row[0].null && row[7].null, "cut at %zu", size);
        REQUIRE(!unpack_skip(&skipper).size && skipper.failed, "skipped a cut at %zu", size);
    }
}

Test(packing, a_count_beyond_the_input_fails_and_failure_is_sticky) {
    unpacker_t in = {.rest = TEXT("\xdd\xff\xff\xff\xff\x07")};
    cr_assert_eq(unpack_array(&in), 0);
    cr_assert(in.failed);
    cr_assert_eq(unpack_integer(&in), 0);
    in = (unpacker_t){.rest = TEXT("\xcf\x80\0\0\0\0\0\0\0")};
    cr_assert(unpack_integer(&in) == 0 && in.failed);
}

Test(packing, skip_passes_over_forms_that_only_others_write) {
    unpacker_t in = {.rest = TEXT("\x94\xd6\xff\0\0\0\1\xc7\2\5xy\xca\0\0\0\0\xcf\xff\0\0\0\0\0\0\0\x2a")};
    unpack_skip(&in);
    cr_assert_eq(unpack_integer(&in), 42);
}

Test(packing, values_that_group_together_have_one_key, .fini = release) {
    const type_t *type = type_array(&arena, &type_double);
    key_append(&out, type, value_items((value_t[]){value_real(-0.0), value_real(-nan("7"))}, 2));
    cr_assert(text_equal(buffer_text(&out), TEXT("\x92\xcb\0\0\0\0\0\0\0\0\xcb\x7f\xf8\0\0\0\0\0\0")));
}

Test(packing, a_key_replaces_the_buffer_with_the_chosen_columns, .fini = release) {
    value_t row[8] = {value_integer(1), VALUE_NULL, value_integer(300), [4] = value_text(TEXT("db"))};
    buffer_append_string(&out, "old");
    key_of_row(&out, every_type(), row, (columns_t){(int[]){4, 2, 1, 0}, 4});
    expect_written(&out, "\242db\xcd\x01\x2c\xc0\xc3");
}

// Stored state is filed under these numbers.
Test(packing, key_groups_never_change) {
    cr_expect_eq(key_group(TEXT("")), 194);
    cr_expect_eq(key_group(TEXT("\x2a")), 269);
    cr_expect_eq(key_group(TEXT("\246web-01")), 175);
    cr_expect_eq(key_group(TEXT("\264checkout.example.org")), 385);
}
