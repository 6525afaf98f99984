// A fuzz target takes any bytes, and aborts if a property does not hold. It depends on nothing but those bytes, so a
// saved input repeats its fault. Each format in the registry is a target, under its own name.
#pragma once

#include "operators/formats/format.h"

#include <xxhash.h>

// The name of the target at `index`, or NULL after the last.
const char *target_name(size_t index);
// Exits with the list of targets if there is none of that name.
void target_choose(const char *name);
void target_run(text_t input);

#define TARGET_REQUIRE(condition, ...) ((condition) ? (void)0 : target_fail(__VA_ARGS__))
PRINTF_LIKE(1) _Noreturn void target_fail(const char *format, ...);
// The value is one that its type can hold, at every depth.
void target_check_value(const type_t *type, value_t value);
const schema_t *target_schema(const char *ddl, arena_t *arena);
// A block of exactly the text's size, so that ASan sees a read past its end. It lasts as long as the arena.
text_t target_isolate(text_t text, arena_t *arena);
// Takes what precedes the first separator, and the separator, from the front of `*rest_p`.
text_t target_cut(text_t *rest_p, char separator);

// Targets draw their settings from a hash of the input, which leaves a seed an ordinary file of its format.
static inline uint64_t dice_of(text_t input) {
    return XXH3_64bits(input.data, input.size);
}

// Below `bound`.
static inline size_t dice_roll(uint64_t *dice_p, size_t bound) {
    ++*dice_p;
    return (size_t)(XXH3_64bits(dice_p, sizeof *dice_p) % bound);
}

// 2025-06-01, for stamps with no year.
#define TARGET_NOW (1748736000 * SECOND)

void fuzz_format(const format_t *format, text_t input, arena_t *arena);
// JSON outside the decoder, as SQL's functions read it.
void fuzz_json_value(text_t input, arena_t *arena);
void fuzz_sql(text_t input, arena_t *arena);
void fuzz_timestamp(text_t input, arena_t *arena);
void fuzz_unpack(text_t input, arena_t *arena);
