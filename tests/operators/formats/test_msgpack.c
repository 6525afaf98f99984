#include "tests/operators/formats/transcript.h"

#include "operators/formats/msgpack/msgpack.h"
#include "runtime/pack.h"

SUITE(format_msgpack);

// A record with the one key v, whose value follows.
#define V "\x81\xa1v"

static setup_t packed(const char *schema) {
    return (setup_t){.format = &msgpack_format, .schema = schema};
}

static text_t keep_bytes(buffer_t *buffer) {
    size_t size = buffer->size;
    return (text_t){arena_take_string(transcript_arena(), buffer), size};
}

#define EVERY_TYPE                                                                                                     \
    "ts ARRAY<TIMESTAMP>, d DATE, i INTERVAL DAY TO SECOND, b BINARY, m MAP<INT, STRUCT<x: DOUBLE, y: BOOLEAN>>, "     \
    "s STRING, n BIGINT"
#define EVERY_VALUE                                                                                                    \
    "{\"ts\":[\"2025-01-01T00:00:00Z\",\"2025-01-01T00:00:00.000001Z\",\"1969-12-31T23:59:59.500Z\",null],"            \
    "\"d\":\"2025-03-04\",\"i\":\"90 seconds\",\"b\":\"/wo=\",\"m\":{\"-7\":{\"x\":\"NaN\",\"y\":true}},"              \
    "\"s\":\"é\\n\",\"n\":-5000000000}"

static text_t encode_example(void) {
    const schema_t *schema = transcript_reading(packed(EVERY_TYPE))->schema;
    json_t json;
    cr_assert(json_parse(TEXT(EVERY_VALUE), &json));
    buffer_t out = {0};
    msgpack_encode(schema, json_to_value(json, schema, transcript_arena()).items, &out);
    return keep_bytes(&out);
}

Test(format_msgpack, every_type_reads_back_as_it_was_written) {
    const char *expected = transcript_of((setup_t){.format = &json_format, .schema = EVERY_TYPE}, TEXT(EVERY_VALUE));
    cr_assert_eq(expected[0], '{', "%s", expected);
    transcript_check(packed(EVERY_TYPE), encode_example(), expected);
    cr_expect_str_eq(transcript_of_message(packed(EVERY_TYPE), encode_example()), expected);
}

Test(format_msgpack, output_has_the_timestamp_extension_and_embeds_json) {
    const field_t fields[] = {{"t", &type_timestamp, false}, {"j", &type_json, false}, {"_h", &type_int, true}};
    const value_t row[] = {value_integer(2 * SECOND), value_text(TEXT("{\"a\":[1,true,null,\"\\n\"]}")), VALUE_NULL};
    buffer_t out = {0};
    msgpack_encode(type_struct(transcript_arena(), fields, 3), row, &out);
    cr_expect(text_equal(keep_bytes(&out), TEXT("\x82\xa1t\xd6\xff\0\0\0\x02\xa1j\x81\xa1\x61\x94\x01\xc3\xc0\xa1\n")));
}

Test(format_msgpack, values_convert_as_those_of_json_do) {
    CHECK(packed("v INT"),
          V "\xa2"
            "12" V "\xca\x40\0\0\0" V "\xca\x3f\0\0\0" V "\xce\xff\xff\xff\xff" V "\xc3\x81\xa1V\x01\x80",
          "{\"v\":12}\n{\"v\":2}\nbad: *fraction\nbad: *range\nbad: *'true' as INT\n{\"v\":1}\n{\"v\":null}\n");
    CHECK(packed("v TIMESTAMP"), V "\x3c" V "\xd7\xff\xff\xff\xff\xff\0\0\0\0" V "\xd4\xff\0",
          "{\"v\":\"1970-01-01T00:01:00Z\"}\nbad: *malformed*\nbad: *malformed*\n");
    CHECK(packed("v STRING"), V "\x81\x01\x92\xc0\xa1x" V "\xc4\x01x" V "\xc4\x01\xff",
          "{\"v\":\"{\\\"1\\\":[null,\\\"x\\\"]}\"}\n{\"v\":\"x\"}\nbad: *UTF-8\n");
}

Test(format_msgpack, an_unfit_record_is_a_dead_letter_and_its_neighbours_pass) {
    CHECK(packed("v INT"), "\x81\xa1w\xa1\xff" V "\x01\xc0" V "\x02\x81\x01\x01" V "\x03\x92" V "\x04" V "\x05" V,
          "bad: *UTF-8\n{\"v\":1}\nbad: *must be a map\n{\"v\":2}\nbad: *keys*\n{\"v\":3}\n{\"v\":4}\n{\"v\":5}\n"
          "bad: *middle of a record\n");
}

Test(format_msgpack, damage_stops_the_input_before_an_inner_map_passes_for_a_record) {
    CHECK(packed("v INT"), V "\x01\xa1w" V "\x02", "{\"v\":1}\nunusable: *a string*\n");
    CHECK(packed("v INT"), V "\xc1" V "\x02", "unusable: *0xc1*\n");
    CHECK(packed("v INT"), "\x01\x91" V "\x02", "bad: *\nunusable: *two values*\n");
    CHECK(packed("v INT"), "{\"v\":1}\n", "bad: *\nunusable: *not MessagePack*\n");
}

Test(format_msgpack, a_message_is_exactly_one_map) {
    cr_expect(strstr(transcript_of_message(packed("v INT"), TEXT(V "\x01\x01")), "more than one"));
    cr_expect(strstr(transcript_of_message(packed("v INT"), TEXT(V "\xdd\xff\xff\xff\xff")), "in the middle"));
}

static text_t nested(size_t depth) {
    buffer_t out = {0};
    buffer_append_string(&out, "\x81\xa1w");
    for (size_t i = 1; i < depth; i++)
        pack_array(&out, 1);
    buffer_append_string(&out, "\x01" V "\x02");
    return keep_bytes(&out);
}

Test(format_msgpack, nesting_stops_at_32) {
    transcript_check(packed("v INT"), nested(32), "{\"v\":null}\n{\"v\":2}\n");
    transcript_check(packed("v INT"), nested(33), "bad: *32 deep\n{\"v\":2}\n");
    cr_expect(strstr(transcript_of(packed("v INT"), nested(200000)), "32 deep\n{\"v\":2}\n"));
}

Test(format_msgpack, skipping_ends_with_the_record_and_remembers_damage) {
    void *decoder = transcript_decoder(transcript_reading(packed("v INT")));
    text_t record = encode_example();
    buffer_t input = {0};
    buffer_append_text(&input, record);
    buffer_append_text(&input, record);
    text_t two = keep_bytes(&input);
    for (size_t step = 1; step < 20; step++)
        cr_expect_eq(transcript_skipped(&msgpack_format, decoder, two, step), record.size);
    cr_expect_eq(transcript_skipped(&msgpack_format, decoder, TEXT(V "\x92\xc1\x01"), 2), 5);
    cr_expect(strstr(transcript_feed(packed("v INT"), decoder, TEXT(V "\x01"), 9), "unusable"));
}

Test(format_msgpack, a_schema_is_inferred) {
    cr_expect_str_eq(transcript_infer(&msgpack_format, encode_example(), true),
                     "ts ARRAY<TIMESTAMP>, d DATE, i STRING, b BINARY, m MAP<STRING, STRING>, s STRING, n BIGINT");
    cr_expect_str_eq(transcript_infer(&msgpack_format, TEXT(V "\x01" V "\xca\0\0\0\0" V), false), "v DOUBLE");
}

Test(format_msgpack, damaged_bytes_read_alike_in_any_pieces_and_end_where_the_stored_form_says) {
    const text_t record = encode_example();
    const setup_t setup = packed(EVERY_TYPE);
    const reading_t *reading = transcript_reading(setup);
    for (int round = 0; round < 1000; round++) {
        text_t bytes =
            transcript_mutate(record, "\x01\x81\x92\xa3\xc0\xc1\xc4\xc7\xcb\xcf\xd3\xd6\xd9\xdb\xdd\xdf\xff");
        cr_assert_str_eq(transcript_feed(setup, transcript_decoder(reading), bytes, 1 + transcript_random(16)),
                         transcript_of(setup, bytes));
        transcript_infer(&msgpack_format, bytes, true);
        size_t size = 0;
        unpacker_t other = {.rest = bytes};
        text_t value = unpack_skip(&other);
        wire_end_t end = wire_walk(&(wire_walk_t){0}, bytes, &size);
        cr_assert(other.failed || (end == WIRE_WHOLE && size == value.size));
    }
}
