// What people put in a spreadsheet besides data: marks for no value, a row of units, a row of totals.
#pragma once

#include "operators/formats/csv/row.h"

// n/a, #N/A, NA or a dash.
bool sheet_is_missing(text_t cell);
// Whether every cell is a unit, such as ms or [req/s], or says nothing.
bool sheet_is_units(const csv_row_t *row);
// The cell that says Total, if it is the first that is not empty, and only numbers follow it. Otherwise SIZE_MAX.
size_t sheet_total_label(const csv_row_t *row);
// Whether a header's cell is the name in other words: "CPU load" for cpu_load.
bool sheet_spells(text_t cell, const char *name);
