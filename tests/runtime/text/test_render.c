#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "tests/runtime/draw.h"

#include <math.h>

SUITE(render_text);

Test(render_text, a_row_has_a_json_form_and_a_sql_form) {
    const type_t reals = {.kind = TYPE_ARRAY, .element = &type_double};
    const type_t map = {.kind = TYPE_MAP, .key = &type_int, .element = &type_boolean};
    const field_t fields[] = {{"_file", &type_int, true}, {"t\"s", &type_timestamp, false}, {"a", &reals, false},
                              {"m", &map, false},         {"b", &type_binary, false},       {"d", &type_date, false}};
    const schema_t schema = {.kind = TYPE_STRUCT, .fields = fields, .field_count = COUNT_OF(fields)};
    const value_t row[] = {
        value_integer(1),
        value_integer(1500000),
        value_items((value_t[]){value_real(1), value_real(NAN), VALUE_NULL}, 3),
        value_items((value_t[]){value_integer(7), value_integer(1), value_integer(8), VALUE_NULL}, 4),
        value_text(TEXT("four")),
        value_integer(-1)};
    buffer_t out = {0};
    render_json_row(&schema, row, &out);
    expect_written(&out, "{\"t\\\"s\":\"1970-01-01T00:00:01.500Z\",\"a\":[1.0,\"NaN\",null],"
                         "\"m\":{\"7\":true,\"8\":null},\"b\":\"Zm91cg==\",\"d\":\"1969-12-31\"}");
    render_sql(&schema, value_items(row, COUNT_OF(row)), &out);
    expect_written(&out, "{1, 1970-01-01 00:00:01.5, [1.0, NaN, null], {7 -> true, 8 -> null}, four, 1969-12-31}");
    render_plain(&map, row[3], &out);
    expect_written(&out, "{\"7\":true,\"8\":null}");
}

Test(render_text, a_json_string_escapes_controls_and_repairs_bytes) {
    buffer_t out = {0};
    render_json_string(TEXT("a\"\\\n\0\x7f\xc2\x85é\xff"), &out);
    expect_written(&out, "\"a\\\"\\\\\\n\\u0000\\u007f\\u0085é\ufffd\"");
}

Test(render_text, a_byte_is_escaped_alike_at_every_place_in_a_word) {
    buffer_t alone = {0}, among = {0};
    for (int byte = 0; byte < 256; byte++) {
        for (size_t at = 0; at < 17; at++, alone.size = among.size = 0) {
            char text[] = "seventeen letters";
            text[at] = (char)byte;
            render_json_string((text_t){text + at, 1}, &alone);
            render_json_string((text_t){text, 17}, &among);
            REQUIRE(among.size == alone.size + 16 && memcmp(among.data + 1 + at, alone.data + 1, alone.size - 2) == 0,
                    "byte %d at %zu", byte, at);
        }
    }
    buffer_free(&alone);
    buffer_free(&among);
}

Test(render_text, a_quote_is_escaped_at_every_place_in_a_string_of_any_size) {
    buffer_t out = {0}, expected = {0};
    char text[70];
    for (int size = 0; size <= (int)sizeof text; size++) {
        for (int at = 0; at <= size; at++) {
            for (int i = 0; i < size; i++)
                text[i] = (char)(i == at ? '"' : 'a' + i % 26);
            out.size = expected.size = 0;
            render_json_string((text_t){text, (size_t)size}, &out);
            buffer_printf(&expected, "\"%.*s%s%.*s\"", at, text, at < size ? "\\" : "", size - at, text + at);
            cr_assert_str_eq(buffer_string(&out), buffer_string(&expected));
        }
    }
    buffer_free(&out);
    buffer_free(&expected);
}
