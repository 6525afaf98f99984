#include "operators/formats/csv/row.h"

#include "operators/formats/input.h"
#include "operators/formats/stops.h"
#include "runtime/memory.h"

#include <stdlib.h>

#define UNCLOSED "a quote is not closed"

// The first delimiter or line end, or the end.
static inline const char *find_stop(const char *at, const char *end, char delimiter) {
    return stops_find_unpadded(at, end, delimiter, '\n', '\r');
}

static const char *skip_blanks(const char *at, const char *end, char delimiter) {
    while (at < end && (*at == ' ' || *at == '\t') && *at != delimiter)
        at++;
    return at;
}

bool csv_row_is_likely(const csv_row_t *self, text_t input, size_t *taken_p) {
    const char *end = input.data + input.size, *at = find_stop(input.data, end, self->delimiter);
    size_t cells = 1;
    for (; at < end && *at == self->delimiter; cells++)
        at = find_stop(at + 1, end, self->delimiter);
    *taken_p = (size_t)(at - input.data) + csv_terminator_size(at, end);
    return at < end && cells == self->width;
}

// Whether the lines after a quoted cell's first are the file's own rows.
static bool holds_rows(const csv_row_t *self, text_t contents) {
    size_t taken = 0;
    if (self->width < 2)
        return false;
    csv_row_is_likely(self, contents, &taken);
    for (int i = 0; i < CSV_ROWS_IN_QUOTES; i++) {
        contents = text_after(contents, taken);
        if (!csv_row_is_likely(self, contents, &taken))
            return false;
    }
    return true;
}

// `at` follows the opening quote. Returns the end of the cell; NULL for a fault, or if more input is needed.
static const char *cut_quoted(csv_row_t *self, const char *at, const char *end, bool at_end, csv_cell_t *cell) {
    *cell = (csv_cell_t){.text.data = at, .is_quoted = true};
    while ((at = memchr(at, '"', (size_t)(end - at))) && end - at >= 2 && at[1] == '"') {
        cell->has_doubled_quotes = true;
        at += 2;
    }
    cell->text.size = (size_t)((at ? at : end) - cell->text.data);
    if ((!at && at_end) || holds_rows(self, cell->text))
        self->fault = UNCLOSED;
    if (!at || self->fault)
        return NULL;
    const char *after = skip_blanks(at + 1, end, self->delimiter);
    if (after == end || *after == self->delimiter || csv_is_line_end(*after))
        return after;
    self->fault = find_stop(cell->text.data, at, '\n') < at ? UNCLOSED : "text follows a closing quote";
    return NULL;
}

static csv_cell_t *add_cell(csv_row_t *self) {
    if (self->count == self->capacity) {
        self->capacity = self->capacity ? 2 * self->capacity : 16;
        self->cells = memory_resize(self->cells, self->capacity, sizeof *self->cells);
    }
    return &self->cells[self->count++];
}

static const char *cut_cells(csv_row_t *self, const char *at, const char *end, bool at_end) {
    for (; self->count < CSV_MAX_CELLS; at++) {
        csv_cell_t *cell = add_cell(self);
        const char *start = skip_blanks(at, end, self->delimiter);
        if (start < end && *start == '"') {
            at = cut_quoted(self, start + 1, end, at_end, cell);
        } else {
            at = find_stop(start, end, self->delimiter);
            *cell = (csv_cell_t){.text = text_trim((text_t){start, (size_t)(at - start)})};
        }
        if (!at || at == end || *at != self->delimiter)
            return at;
    }
    self->fault = "the row has more than 16,384 cells";
    return NULL;
}

bool csv_row_cut(csv_row_t *self, text_t input, bool at_end) {
    const char *end = input.data + input.size;
    self->count = 0;
    self->fault = NULL;
    const char *stop = cut_cells(self, input.data, end, at_end);
    if (!self->fault && (!stop || (stop == end && !at_end)))
        return false;
    // A quote that was left open may seem closed by one in a later row, but then the cells seldom add up.
    if (!self->fault && self->width && self->count != self->width && find_stop(input.data, stop, '\n') < stop)
        self->fault = "a row over several lines has the wrong number of cells; is a quote not closed?";
    if (self->fault) {
        self->count = 0;
        stop = find_stop(input.data, end, '\n');
    }
    self->text = (text_t){input.data, (size_t)(stop - input.data)};
    self->taken = self->text.size + csv_terminator_size(stop, end);
    return stop < end || at_end;
}

void csv_row_free(csv_row_t *self) {
    free(self->cells);
    *self = (csv_row_t){0};
}

size_t csv_row_filled(const csv_row_t *self) {
    size_t filled = 0;
    for (size_t i = 0; i < self->count; i++)
        filled += self->cells[i].text.size > 0;
    return filled;
}

text_t csv_cell_text(const csv_cell_t *cell, arena_t *scratch) {
    if (!cell->has_doubled_quotes)
        return input_as_utf8(cell->text, scratch);
    char *copy = arena_alloc(scratch, cell->text.size);
    size_t size = 0;
    for (size_t i = 0; i < cell->text.size; i += 1 + (cell->text.data[i] == '"'))
        copy[size++] = cell->text.data[i];
    return input_as_utf8((text_t){copy, size}, scratch);
}
