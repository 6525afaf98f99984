// A valid value can be walked to its leaves, written without spaces and read again, and taken as any type.
#include "tests/fuzz/target.h"

#include "operators/formats/json.h"
#include "runtime/text/utf8.h"

// Returns the number of values in it.
static size_t walk(json_t value, text_t whole, size_t depth, arena_t *arena) {
    TARGET_REQUIRE(value.data >= whole.data && value.data + value.size <= whole.data + whole.size,
                   "a value lies outside its container");
    TARGET_REQUIRE(utf8_is_valid(json_text(value, arena)), "a value's text is not UTF-8");
    if (value.kind != JSON_ARRAY && value.kind != JSON_OBJECT)
        return 1;
    TARGET_REQUIRE(depth < TYPE_MAX_DEPTH, "a value nests too deep");
    size_t count = 1;
    json_cursor_t cursor = json_enter(value);
    json_t key, item;
    while (value.kind == JSON_ARRAY && json_next_element(&cursor, &item))
        count += walk(item, json_source(value), depth + 1, arena);
    while (value.kind == JSON_OBJECT && json_next_member(&cursor, &key, &item)) {
        TARGET_REQUIRE(json_is_string(key), "a key is not a string");
        count += walk(key, json_source(value), depth + 1, arena) + walk(item, json_source(value), depth + 1, arena);
    }
    return count;
}

void fuzz_json_value(text_t input, arena_t *arena) {
    json_t value, again;
    if (!json_parse(input, &value))
        return;
    size_t count = walk(value, input, 0, arena);
    if (!json_is_string(value)) {
        text_t compact = target_isolate(json_text(value, arena), arena);
        TARGET_REQUIRE(json_parse(compact, &again) && walk(again, compact, 0, arena) == count,
                       "without its spaces it is another value: %.*s", TEXT_ARGS(compact));
    }
    const schema_t *types =
        target_schema("a STRUCT<s: STRING, n: INT, x: DOUBLE, ok: BOOLEAN, ts: TIMESTAMP, day: DATE, "
                      "raw: BINARY, list: ARRAY<BIGINT>>, b MAP<STRING, STRING>, "
                      "c ARRAY<MAP<STRING, ARRAY<DOUBLE>>>",
                      arena);
    for (size_t i = 0; i < types->field_count; i++)
        target_check_value(types->fields[i].type, json_to_value(value, types->fields[i].type, arena));
}
