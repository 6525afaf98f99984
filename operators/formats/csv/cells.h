// Turns the rows under a header into values, and passes over those that are not data.
#pragma once

#include "operators/formats/convert.h"
#include "operators/formats/csv/numeral.h"
#include "operators/formats/csv/row.h"

typedef struct {
    const schema_t *schema;
    bool *wanted;
    size_t *places; // Each column's cell.
    converter_t converter;
    numerals_t numerals;
    bool counts_seconds; // A time was too small to be a spreadsheet's number for a day.
    bool has_header;
    uint32_t rows; // Since the header, as far as sums are kept.
    double *sums;  // Of each column.
} csv_cells_t;

void csv_cells_init(csv_cells_t *self, const schema_t *schema, const bool *wanted, const stamp_rules_t *rules);
void csv_cells_free(csv_cells_t *self);
// A header has just been passed.
void csv_cells_start_table(csv_cells_t *self);
// DECODE_ROW, DECODE_BAD, or DECODE_NOTHING for units and totals.
decode_status_t csv_cells_read(csv_cells_t *self, const csv_row_t *row, decoding_t *decoding);

void csv_cells_save(const csv_cells_t *self, buffer_t *out);
// Takes what csv_cells_save wrote from the front of `*saved_p`.
bool csv_cells_load(csv_cells_t *self, text_t *saved_p);
