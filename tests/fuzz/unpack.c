// The MessagePack reader of stored state and messages. What it accepts is whole, and survives being packed again.
#include "tests/fuzz/target.h"

#include "runtime/pack.h"

static text_t packed(const type_t *type, value_t value, arena_t *arena) {
    buffer_t out = {0};
    pack_value(&out, type, value);
    text_t bytes = target_isolate(buffer_text(&out), arena);
    buffer_free(&out);
    return bytes;
}

// `item` is what unpack_skip finds, and is empty if that fails.
static void read_as(const type_t *type, text_t input, text_t item, arena_t *arena) {
    unpacker_t reader = {.rest = input};
    value_t value = unpack_value(&reader, type, arena);
    if (reader.failed) {
        TARGET_REQUIRE(value.null, "a failed read gives a value");
        TARGET_REQUIRE(unpack_integer(&reader) == 0 && reader.failed, "a fault does not stick");
        return;
    }
    TARGET_REQUIRE(item.size + reader.rest.size == input.size, "reading and skipping disagree on an item's end");
    unpacker_t again = {.rest = packed(type, value, arena)};
    TARGET_REQUIRE(value_compare(type, value, unpack_value(&again, type, arena)) == 0 && !again.failed &&
                       !again.rest.size,
                   "a value of %s changes when it is packed again", type_name(type, arena));
}

void fuzz_unpack(text_t input, arena_t *arena) {
    unpacker_t skipper = {.rest = input};
    text_t item = unpack_skip(&skipper);
    if (!skipper.failed) {
        TARGET_REQUIRE(item.size && item.data == input.data && item.size + skipper.rest.size == input.size,
                       "an item and the rest do not make up the input");
        uint64_t dice = dice_of(input);
        unpacker_t cut = {.rest = target_isolate((text_t){item.data, dice_roll(&dice, item.size)}, arena)};
        unpack_skip(&cut);
        TARGET_REQUIRE(cut.failed, "a part of an item passes for a whole one");
    }
    const schema_t *types =
        target_schema("a STRUCT<s: STRING, n: INT, x: DOUBLE, ok: BOOLEAN, ts: TIMESTAMP, raw: BINARY>, "
                      "b MAP<STRING, ARRAY<BIGINT>>, c ARRAY<DOUBLE>, d STRING, e BIGINT",
                      arena);
    for (size_t i = 0; i < types->field_count; i++)
        read_as(types->fields[i].type, input, item, arena);
}
