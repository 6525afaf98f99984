#include "runtime/text/suggest.h"

#include <ctype.h>

enum { LONGEST_NAME = 96, SHORTEST_STEM = 3 };

static size_t least(size_t left, size_t right) {
    return left < right ? left : right;
}

static bool same(char left, char right) {
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

// Insertions, deletions, replacements and swaps of neighbours, without regard to case.
static size_t edit_distance(text_t left, text_t right) {
    size_t rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t j = 0; j <= right.size; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= left.size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= right.size; j++) {
            row[j] = least(least(above[j], row[j - 1]) + 1, above[j - 1] + !same(left.data[i - 1], right.data[j - 1]));
            if (i > 1 && j > 1 && same(left.data[i - 1], right.data[j - 2]) &&
                same(left.data[i - 2], right.data[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[left.size % 3][right.size];
}

void suggestion_offer(suggestion_t *self, const char *candidate) {
    text_t name = text_of(candidate);
    size_t shorter = least(name.size, self->typed.size), longer = name.size + self->typed.size - shorter;
    if (!shorter || longer > LONGEST_NAME)
        return;
    size_t distance = edit_distance(self->typed, name);
    bool misspelt = distance <= (longer + 1) / 3;
    // "host" for "hostname", or the reverse.
    bool shares_stem = shorter >= SHORTEST_STEM && strncasecmp(self->typed.data, candidate, shorter) == 0;
    if ((misspelt || shares_stem) && (!self->nearest || distance < self->distance)) {
        self->nearest = candidate;
        self->distance = distance;
    }
}
