// Seeded numbers for round-trip tests, and a check of what a buffer holds.
#pragma once

#include "runtime/buffer.h"
#include "tests/support/suite.h"

#include <stdint.h>
#include <xxhash.h>

static inline uint64_t draw(uint64_t *seed_p) {
    ++*seed_p;
    return XXH3_64bits(seed_p, sizeof *seed_p);
}

// Every magnitude is as likely as any other.
static inline int64_t draw_integer(uint64_t *seed_p) {
    int64_t integer = (int64_t)draw(seed_p);
    return integer >> draw(seed_p) % 64;
}

// A passing cr_assert sends a message to the runner, which is too slow for a long loop.
#define REQUIRE(condition, ...)                                                                                        \
    do {                                                                                                               \
        if (!(condition))                                                                                              \
            cr_assert_fail(__VA_ARGS__);                                                                               \
    } while (0)

// Also frees the buffer.
static inline void expect_written(buffer_t *out, const char *expected) {
    cr_expect_str_eq(buffer_string(out), expected, "wrote %s, not %s", out->data, expected);
    buffer_free(out);
}
