#include "operators/formats/csv/csv.h"

#include "operators/formats/csv/cells.h"
#include "operators/formats/csv/header.h"
#include "operators/formats/input.h"
#include "operators/formats/words.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    const stamp_rules_t *rules;
    const char *delimiters;
    char decimal_mark;
} csv_config_t;

// Where `skip` is in a row.
typedef enum { AT_CELL_START, IN_CELL, IN_QUOTES, AFTER_QUOTE } skip_state_t;

typedef struct {
    const csv_config_t *config;
    buffer_t header; // Empty until it has been found.
    csv_row_t row;
    csv_cells_t cells;
    skip_state_t skip_state;
    bool is_open;
} csv_decoder_t;

const char *csv_delimiters(const format_keys_t *keys) {
    const char *given = keys ? keys->delimiter : NULL;
    if (!given)
        return CSV_DELIMITERS;
    if (strcmp(given, "tab") == 0 || strcmp(given, "\\t") == 0)
        return "\t";
    return strlen(given) == 1 && (unsigned char)*given < 0x80 && !strchr("\"\r\n", *given) ? given : NULL;
}

char csv_decimal_mark(const format_keys_t *keys) {
    return keys && keys->decimal > 0 ? ".,"[keys->decimal - 1] : '\0';
}

static bool prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                    problems_t *problems) {
    csv_config_t config = {stamp_rules_new(keys, NULL, arena, problems), csv_delimiters(keys), csv_decimal_mark(keys)};
    reading->schema = declared;
    reading->config = arena_copy(arena, &config, sizeof config);
    if (!config.delimiters)
        problems_error(problems, "delimiter", PROBLEM_WHOLE, CSV_DELIMITER_RULE);
    if (!declared)
        problems_error(problems, NULL, PROBLEM_WHOLE, "the csv format needs a schema" INPUT_SCHEMA_ADVICE);
    return config.rules && config.delimiters && declared;
}

static void *decoder_new(const reading_t *reading, const bool *wanted) {
    const csv_config_t *config = reading->config;
    csv_decoder_t *self = memory_alloc(sizeof *self);
    *self = (csv_decoder_t){.config = config, .row.delimiter = config->delimiters[0]};
    csv_cells_init(&self->cells, reading->schema, wanted, config->rules);
    return self;
}

static void decoder_destroy(void *decoder) {
    csv_decoder_t *self = decoder;
    if (!self)
        return;
    csv_cells_free(&self->cells);
    buffer_free(&self->header);
    csv_row_free(&self->row);
    free(self);
}

static void adopt_header(csv_decoder_t *self) {
    self->header.size = 0;
    buffer_append_text(&self->header, self->row.text);
    self->cells.has_header = true;
}

static void forget_numerals(csv_decoder_t *self) {
    self->cells.numerals = numerals_begin(self->row.delimiter, self->config->decimal_mark);
}

static bool is_blank(const csv_row_t *row) {
    for (size_t i = 0; i < row->count; i++)
        if (row->cells[i].text.size || row->cells[i].is_quoted)
            return false;
    return true;
}

static decode_status_t read_row(csv_decoder_t *self, decoding_t *decoding) {
    const csv_row_t *row = &self->row;
    if (row->fault)
        return decoding_fail(decoding, DECODE_BAD, "invalid CSV: %s", row->fault);
    if (is_blank(row) || csv_row_is_fence(row))
        return DECODE_NOTHING;
    // Files that were joined end to end repeat the header.
    if (row->width > 1 && text_equal(input_without_bom(row->text), buffer_text(&self->header))) {
        csv_cells_start_table(&self->cells);
        return DECODE_NOTHING;
    }
    for (size_t i = row->width; i < row->count; i++)
        if (row->cells[i].text.size)
            return decoding_fail(decoding, DECODE_BAD,
                                 "invalid CSV: the row has %zu cells, not %zu; does a cell need quotes?", row->count,
                                 row->width);
    return csv_cells_read(&self->cells, row, decoding);
}

static decode_status_t take(void *decoder, text_t input, bool at_end, decoding_t *decoding) {
    csv_decoder_t *self = decoder;
    decode_status_t status = self->is_open ? DECODE_ROW : input_open(&self->is_open, input, at_end, decoding);
    if (status != DECODE_ROW)
        return status;
    if (!self->header.size) {
        status = csv_header_find(&self->row, self->config->delimiters, self->cells.schema, self->cells.places, input,
                                 at_end, decoding);
        if (status == DECODE_NOTHING && self->row.count) {
            adopt_header(self);
            forget_numerals(self);
            csv_cells_start_table(&self->cells);
        }
        return status;
    }
    if (!csv_row_cut(&self->row, input, at_end))
        return DECODE_MORE;
    decoding->record = self->row.text;
    decoding->taken = self->row.taken;
    return read_row(self, decoding);
}

// Messages have no header, so their cells are in the schema's order. A delimiter that gives that many is the one.
static void cut_message(csv_decoder_t *self, text_t record) {
    self->row.width = self->cells.schema->field_count;
    for (size_t i = 0; i < self->row.width; i++)
        self->cells.places[i] = i;
    for (const char *delimiter = self->config->delimiters; *delimiter; delimiter++) {
        self->row.delimiter = *delimiter;
        csv_row_cut(&self->row, record, true);
        if (self->row.count == self->row.width)
            return;
    }
    self->row.delimiter = self->config->delimiters[0];
    csv_row_cut(&self->row, record, true);
}

static decode_status_t decode(void *decoder, text_t record, decoding_t *decoding) {
    csv_decoder_t *self = decoder;
    record = input_without_bom(record);
    if (!record.size)
        return DECODE_NOTHING;
    if (self->header.size) {
        csv_row_cut(&self->row, record, true);
    } else {
        cut_message(self, record);
        // Each message may be from another sender.
        forget_numerals(self);
    }
    if (!self->row.fault && text_trim(text_after(record, self->row.taken)).size)
        return decoding_fail(decoding, DECODE_BAD, "invalid CSV: a message holds more than one row");
    return read_row(self, decoding);
}

static skip_state_t next_skip_state(skip_state_t state, char byte, char delimiter) {
    if (state == IN_QUOTES)
        return byte == '"' ? AFTER_QUOTE : IN_QUOTES;
    if (byte == '"' && state != IN_CELL)
        return IN_QUOTES;
    return byte == delimiter || (byte == ' ' && state == AT_CELL_START) ? AT_CELL_START : IN_CELL;
}

// Passes whole words with no line end and no `stop`, but never the last byte.
static const char *pass_ordinary(const char *at, const char *end, char stop) {
    while (end - at > 8 && !word_has_any(word_load(at), stop, '\n', '\r'))
        at += 8;
    return at;
}

// A quote that was left open looks like a huge cell, so the skipping also stops before a line that looks like a row.
static bool skip(void *decoder, text_t piece, size_t *taken_p) {
    csv_decoder_t *self = decoder;
    for (const char *at = piece.data, *end = at + piece.size; at < end; at++) {
        size_t next_size = 0;
        if (self->skip_state == IN_CELL || self->skip_state == IN_QUOTES)
            at = pass_ordinary(at, end, self->skip_state == IN_CELL ? self->row.delimiter : '"');
        if (csv_is_line_end(*at)) {
            *taken_p = (size_t)(at - piece.data) + csv_terminator_size(at, end);
            if (self->skip_state != IN_QUOTES ||
                csv_row_is_likely(&self->row, text_after(piece, *taken_p), &next_size)) {
                self->skip_state = AT_CELL_START;
                return true;
            }
        }
        self->skip_state = next_skip_state(self->skip_state, *at, self->row.delimiter);
    }
    *taken_p = piece.size;
    return false;
}

static void decoder_save(const void *decoder, buffer_t *out) {
    const csv_decoder_t *self = decoder;
    csv_cells_save(&self->cells, out);
    buffer_append_char(out, self->row.delimiter);
    buffer_append_text(out, buffer_text(&self->header));
}

// The header is matched again, since the schema may have changed.
static bool decoder_load(void *decoder, text_t saved) {
    csv_decoder_t *self = decoder;
    self->is_open = true;
    if (!csv_cells_load(&self->cells, &saved) || !saved.size)
        return false;
    if (saved.size == 1)
        return true;
    self->row.delimiter = saved.data[0];
    if (!csv_header_match(&self->row, text_after(saved, 1), self->cells.schema, self->cells.places))
        return false;
    adopt_header(self);
    if (self->config->decimal_mark || self->cells.numerals.footing == MARK_FIXED)
        forget_numerals(self);
    return true;
}

const format_t csv_format = {
    .name = "csv",
    .help = "Cells between commas, semicolons or tabs, under a header that names them.",
    .extensions = ".csv .tsv",
    .prepare = prepare,
    .decoder_new = decoder_new,
    .decoder_destroy = decoder_destroy,
    .take = take,
    .decode = decode,
    .skip = skip,
    .decoder_save = decoder_save,
    .decoder_load = decoder_load,
    .infer = csv_infer,
    .encode = csv_encode,
    .encode_header = csv_encode_header,
};
