// Cuts CSV into rows and cells.
#pragma once

#include "runtime/arena.h"

#include <stdint.h>

// What is tried where no `delimiter` is given.
#define CSV_DELIMITERS ",;\t|"

enum {
    CSV_MAX_CELLS = 16384,  // A spreadsheet's own limit.
    CSV_MAX_PREAMBLE = 20,  // Rows in which to find the header.
    CSV_ROWS_IN_QUOTES = 8, // This many lines like rows inside one cell show that its quote was left open.
};

typedef struct {
    text_t text; // Without the quotes or the spaces around it.
    bool is_quoted;
    bool has_doubled_quotes;
} csv_cell_t;

// A zeroed row with a delimiter is ready, and serves for one row after another.
typedef struct {
    char delimiter;
    size_t width; // The header's cells, or 0 if that is not known yet.
    csv_cell_t *cells;
    size_t count, capacity;
    text_t text;       // Without its terminator.
    size_t taken;      // With it.
    const char *fault; // Or NULL. A faulty row is one line, so that the lines after it are read again.
} csv_row_t;

// Cuts the first row. False if it is not whole yet.
bool csv_row_cut(csv_row_t *self, text_t input, bool at_end);
void csv_row_free(csv_row_t *self);
// The cells that are not empty.
size_t csv_row_filled(const csv_row_t *self);
// Whether the input starts with a whole line of as many cells as the header, taking no notice of quotes.
bool csv_row_is_likely(const csv_row_t *self, text_t input, size_t *taken_p);
// A cell's contents as valid UTF-8.
text_t csv_cell_text(const csv_cell_t *cell, arena_t *scratch);

static inline bool csv_is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

// The line that closes a block of Markdown, which is often copied along with a table.
static inline bool csv_row_is_fence(const csv_row_t *self) {
    return text_equal(self->text, TEXT("```"));
}

// The size of the LF, CR or CRLF at `at`, or 0 at the end.
static inline size_t csv_terminator_size(const char *at, const char *end) {
    return (at < end) + (end - at >= 2 && at[0] == '\r' && at[1] == '\n');
}
