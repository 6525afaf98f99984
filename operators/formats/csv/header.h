// Finds a CSV input's header, and with it the delimiter and where each column is.
#pragma once

#include "operators/formats/csv/row.h"
#include "operators/formats/format.h"

// Whether one row, or two, name every column of the schema. Cuts them with `row`, and sets its text and width to the
// header's. Fills `places` with each column's cell, or SIZE_MAX.
bool csv_header_match(csv_row_t *row, text_t header, const schema_t *schema, size_t *places);
// Looks past any title. DECODE_NOTHING leaves the header cut in `row`, and takes everything up to its end.
// An input that is all blank leaves no cells there. Otherwise DECODE_MORE or DECODE_UNUSABLE.
decode_status_t csv_header_find(csv_row_t *row, const char *delimiters, const schema_t *schema, size_t *places,
                                text_t input, bool at_end, decoding_t *decoding);
