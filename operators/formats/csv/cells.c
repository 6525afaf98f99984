#include "operators/formats/csv/cells.h"

#include "operators/formats/csv/sheet.h"
#include "operators/formats/input.h"
#include "operators/formats/words.h"
#include "runtime/memory.h"
#include "runtime/text/number.h"

#include <math.h>
#include <stdlib.h>

// Summing reads each number twice, so it stops at more rows than a sheet that someone totals is likely to have.
enum { SUMMED_ROWS = 10000 };
// The days from 1982 to 2064, as spreadsheets number them.
enum { FIRST_SERIAL_DAY = 30000, LAST_SERIAL_DAY = 60000 };

void csv_cells_init(csv_cells_t *self, const schema_t *schema, const bool *wanted, const stamp_rules_t *rules) {
    size_t count = schema->field_count;
    *self = (csv_cells_t){.schema = schema,
                          .wanted = memory_zalloc(count + 1, sizeof *self->wanted),
                          .places = memory_zalloc(count + 1, sizeof *self->places),
                          .sums = memory_zalloc(count + 1, sizeof *self->sums),
                          .converter.stamps.rules = rules,
                          .rows = SUMMED_ROWS};
    memcpy(self->wanted, wanted, count * sizeof *wanted);
}

void csv_cells_free(csv_cells_t *self) {
    free(self->wanted);
    free(self->places);
    free(self->sums);
}

void csv_cells_start_table(csv_cells_t *self) {
    self->has_header = true;
    self->rows = 0;
    memset(self->sums, 0, self->schema->field_count * sizeof *self->sums);
}

static const csv_cell_t *cell_of(const csv_cells_t *self, const csv_row_t *row, size_t column) {
    static const csv_cell_t absent = {.text.data = ""};
    return self->places[column] < row->count ? &row->cells[self->places[column]] : &absent;
}

// The cell of a numeric column; empty for any other.
static text_t figure_of(const csv_cells_t *self, const csv_row_t *row, size_t column) {
    if (!type_is_numeric(self->schema->fields[column].type))
        return TEXT("");
    return text_trim(csv_cell_text(cell_of(self, row, column), self->converter.scratch));
}

static bool amount_of(const csv_cells_t *self, const csv_row_t *row, size_t column, double *amount_p) {
    text_t text = figure_of(self, row, column);
    numerals_t numerals = self->numerals;
    return text.size && !numerals_plain(&numerals, &text, self->converter.scratch) && real_parse(text, amount_p);
}

static bool is_units(const csv_cells_t *self, const csv_row_t *row) {
    if (self->rows || !sheet_is_units(row))
        return false;
    // A name may look like a unit, so there has to be one in place of a number, or else no name.
    bool has_figure = false, has_unit = false, has_name = false;
    for (size_t i = 0; i < self->schema->field_count; i++) {
        text_t text = cell_of(self, row, i)->text;
        bool is_numeric = type_is_numeric(self->schema->fields[i].type);
        if (!is_numeric && text.size && text.size < 3 && !sheet_is_missing(text))
            return false;
        has_figure |= is_numeric && text.size;
        if (text.size && !sheet_is_missing(text))
            *(is_numeric ? &has_unit : &has_name) = true;
    }
    return has_unit || (has_figure && !has_name);
}

// Where Total could be a value, the numbers have to bear it out.
static bool is_total(const csv_cells_t *self, const csv_row_t *row) {
    size_t label = self->has_header ? sheet_total_label(row) : SIZE_MAX;
    bool adds_up = false;
    for (size_t i = 0; label != SIZE_MAX && i < self->schema->field_count; i++) {
        const type_t *type = self->schema->fields[i].type;
        double amount = 0;
        if (self->places[i] == label && type->kind != TYPE_STRING)
            return true;
        if (self->places[i] != label && !type_is_numeric(type) && cell_of(self, row, i)->text.size)
            return false;
        adds_up |=
            amount_of(self, row, i, &amount) && amount != 0 && fabs(amount - self->sums[i]) <= fabs(amount) / 1e4;
    }
    return adds_up && self->rows >= 2 && self->rows < SUMMED_ROWS;
}

static void add_to_sums(csv_cells_t *self, const csv_row_t *row) {
    double amount = 0;
    self->rows++;
    for (size_t i = 0; i < self->schema->field_count; i++)
        if (amount_of(self, row, i, &amount))
            self->sums[i] += amount;
}

static bool read_number(csv_cells_t *self, const type_t *type, text_t written, value_t *value_p) {
    bool may_be_plain = self->numerals.mark == '.' || !numerals_has_mark(written);
    if (may_be_plain && convert_text(&self->converter, type, written, value_p))
        return true;
    text_t plain = text_trim(written);
    const char *fault = numerals_plain(&self->numerals, &plain, self->converter.scratch);
    if (!fault && convert_text(&self->converter, type, plain, value_p))
        return true;
    return convert_refuse(&self->converter, type, written, fault ? fault : self->converter.refused.hint);
}

// Such a number would pass for seconds on the first day of 1970.
static bool check_time(csv_cells_t *self, const type_t *type, text_t text, value_t value) {
    double number = 0;
    if (value.null || value.integer >= LAST_SERIAL_DAY * SECOND || self->counts_seconds ||
        self->converter.stamps.rules->unit_ns || !real_parse(text, &number) || number >= LAST_SERIAL_DAY)
        return true;
    self->counts_seconds = number < FIRST_SERIAL_DAY;
    return self->counts_seconds || convert_refuse(&self->converter, type, text, CONVERT_SERIAL_DAY_HINT);
}

static bool read_cell(csv_cells_t *self, const type_t *type, const csv_cell_t *cell, bool is_ascii, value_t *value_p) {
    text_t text = is_ascii && !cell->has_doubled_quotes ? cell->text : csv_cell_text(cell, self->converter.scratch);
    if (type_is_numeric(type) ? read_number(self, type, text, value_p)
                              : convert_text(&self->converter, type, text, value_p))
        return type->kind != TYPE_TIMESTAMP || check_time(self, type, text, *value_p);
    *value_p = VALUE_NULL;
    return sheet_is_missing(text_trim(text));
}

decode_status_t csv_cells_read(csv_cells_t *self, const csv_row_t *row, decoding_t *decoding) {
    self->converter.scratch = decoding->scratch;
    self->converter.now = decoding->now;
    // From unwanted columns too, so that a value does not depend on which others a job uses.
    for (size_t i = 0; self->numerals.footing == MARK_PRESUMED && i < self->schema->field_count; i++)
        if (type_is_numeric(self->schema->fields[i].type))
            numerals_learn(&self->numerals, cell_of(self, row, i)->text);
    const char *presumed = is_units(self, row) ? "a row of units" : is_total(self, row) ? "a row of totals" : NULL;
    if (presumed) {
        decoding->presumed = presumed;
        return DECODE_NOTHING;
    }
    if (self->rows < SUMMED_ROWS)
        add_to_sums(self, row);
    bool is_ascii = input_is_ascii(row->text);
    for (size_t i = 0; i < self->schema->field_count; i++) {
        if (!self->wanted[i])
            continue;
        const field_t *field = &self->schema->fields[i];
        const csv_cell_t *cell = cell_of(self, row, i);
        if (!cell->text.size && !cell->is_quoted)
            decoding->row[i] = VALUE_NULL;
        else if (!read_cell(self, field->type, cell, is_ascii, &decoding->row[i]))
            return convert_explain(&self->converter, field->name, decoding);
    }
    return DECODE_ROW;
}

static void save_word(uint64_t word, buffer_t *out) {
    word = htole64(word);
    buffer_append(out, &word, sizeof word);
}

enum { SAVED_FLAGS = 3, WORD_SIZE = 8, SAVED_HEAD = SAVED_FLAGS + 2 * WORD_SIZE };

void csv_cells_save(const csv_cells_t *self, buffer_t *out) {
    size_t count = self->rows < SUMMED_ROWS ? self->schema->field_count : 0;
    stamp_reader_save(&self->converter.stamps, out);
    buffer_append(out, (char[]){self->numerals.mark, (char)self->numerals.footing, self->counts_seconds}, SAVED_FLAGS);
    save_word(self->rows, out);
    save_word(count, out);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &self->sums[i], sizeof bits);
        save_word(bits, out);
    }
}

bool csv_cells_load(csv_cells_t *self, text_t *saved_p) {
    if (!stamp_reader_load(&self->converter.stamps, saved_p) || saved_p->size < SAVED_HEAD)
        return false;
    const char *head = saved_p->data;
    uint64_t rows = word_load(head + SAVED_FLAGS), count = word_load(head + SAVED_FLAGS + WORD_SIZE);
    if (count > (saved_p->size - SAVED_HEAD) / WORD_SIZE)
        return false;
    self->numerals = (numerals_t){head[0], (mark_footing_t)head[1]};
    self->counts_seconds = head[2];
    // Sums are of no use to another schema.
    self->rows = count == self->schema->field_count && rows < SUMMED_ROWS ? (uint32_t)rows : SUMMED_ROWS;
    for (size_t i = 0; i < count && self->rows < SUMMED_ROWS; i++) {
        uint64_t bits = word_load(head + SAVED_HEAD + i * WORD_SIZE);
        memcpy(&self->sums[i], &bits, sizeof bits);
    }
    *saved_p = text_after(*saved_p, SAVED_HEAD + count * WORD_SIZE);
    return true;
}
