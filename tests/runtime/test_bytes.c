#include "runtime/bytes.h"
#include "tests/runtime/draw.h"

#include <stdlib.h>

SUITE(short_bytes);

enum { LONGEST = 2 * BYTES_SHORT + 2 };

// Of exactly that size, so that a sanitizer sees any step outside it.
static char *draw_bytes(uint64_t *seed_p, size_t size) {
    char *bytes = malloc(size ? size : 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)draw(seed_p);
    return bytes;
}

Test(short_bytes, a_copy_of_any_size_writes_what_memcpy_does) {
    uint64_t seed = 1;
    for (size_t size = 0; size <= LONGEST; size++) {
        char *from = draw_bytes(&seed, size);
        char got[LONGEST + 2] = {0}, wanted[LONGEST + 2] = {0};
        memcpy(wanted + 1, from, size);
        REQUIRE(bytes_copy(got + 1, (text_t){from, size}) == got + 1 + size, "the end of %zu bytes", size);
        REQUIRE(memcmp(got, wanted, sizeof got) == 0, "%zu bytes", size);
        free(from);
    }
}

Test(short_bytes, a_difference_in_any_byte_or_in_size_is_seen) {
    uint64_t seed = 2;
    for (size_t size = 0; size <= LONGEST; size++) {
        char *left = draw_bytes(&seed, size), *right = draw_bytes(&seed, size);
        memcpy(right, left, size);
        REQUIRE(bytes_equal((text_t){left, size}, (text_t){right, size}), "%zu bytes", size);
        for (size_t at = 0; at < size; at++) {
            REQUIRE(!bytes_equal((text_t){left, size}, (text_t){right, at}), "%zu and %zu bytes", size, at);
            right[at] = (char)(left[at] ^ 1 << at % 8);
            REQUIRE(!bytes_equal((text_t){left, size}, (text_t){right, size}), "byte %zu of %zu", at, size);
            right[at] = left[at];
        }
        free(left);
        free(right);
    }
}
