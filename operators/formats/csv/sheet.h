// What people put in a spreadsheet besides data: marks for no value, a second header row, units, totals.
#pragma once

#include "operators/formats/csv/row.h"

// n/a, #N/A, NA or a dash.
bool sheet_is_missing(text_t cell);
// Whether every cell is a unit, such as ms or [req/s], or says nothing.
bool sheet_is_units(const csv_row_t *row);
// The cell that says Total, if it is the first that is not empty, and only numbers follow it. Otherwise SIZE_MAX.
size_t sheet_total_label(const csv_row_t *row);
// Whether a cell of the row spans those after it, which are left empty or repeat it.
bool sheet_has_span(const csv_row_t *row);

// A column's name in a header of two rows.
typedef struct {
    text_t own;  // The lower cell, or the upper one if that is empty.
    text_t full; // After the cell that spans it: "CPU max".
} sheet_name_t;

// A name for each cell of the longer row.
sheet_name_t *sheet_names(const csv_row_t *upper, const csv_row_t *lower, size_t *count_p, arena_t *arena);
// Whether a header's cell is the name in other words: "CPU load" for cpu_load.
bool sheet_spells(text_t cell, const char *name);
