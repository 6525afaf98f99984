// Numbers as spreadsheets and people write them: 1.234,5 and 1,234.5 and 1 234, (12) and 12-.
//
// In 1.200 the mark may start decimals or thousands. The `decimal` key settles it, or else the input's other numbers.
#pragma once

#include "runtime/arena.h"

typedef enum {
    MARK_PRESUMED, // From the delimiter alone.
    MARK_SHOWN,    // By a number that can be read only one way.
    MARK_MIXED,    // A later number had the other one.
    MARK_FIXED,
} mark_footing_t;

// What is known of one input's decimal mark.
typedef struct {
    char mark;
    mark_footing_t footing;
} numerals_t;

static inline bool numerals_has_mark(text_t cell) {
    for (size_t i = 0; i < cell.size; i++)
        if (cell.data[i] == '.' || cell.data[i] == ',')
            return true;
    return false;
}

// `given` is the `decimal` key's mark, or 0.
numerals_t numerals_begin(char delimiter, char given);
// Takes note of a cell, while the mark is only presumed.
void numerals_learn(numerals_t *self, text_t cell);
// Rewrites a number as a program would write it, and leaves any other text alone. NULL, or why it cannot be trusted.
const char *numerals_plain(numerals_t *self, text_t *cell_p, arena_t *scratch);
