#include "operators/formats/csv/csv.h"

#include "operators/formats/csv/numeral.h"
#include "operators/formats/csv/sheet.h"
#include "operators/formats/guess.h"
#include "operators/formats/input.h"
#include "runtime/log.h"
#include "runtime/text/number.h"
#include "runtime/text/scan.h"
#include "runtime/text/utf8.h"

enum { SURVEYED_ROWS = 2 * CSV_MAX_PREAMBLE, MOST_ODD_CELLS = 100 };

typedef struct {
    csv_row_t row;
    text_t rest;
    bool is_whole;
} reader_t;

// The next row that is sound and not blank.
static bool next_row(reader_t *self) {
    while (self->rest.size && csv_row_cut(&self->row, self->rest, self->is_whole)) {
        self->rest = text_after(self->rest, self->row.taken);
        if (csv_row_filled(&self->row) && !csv_row_is_fence(&self->row))
            return true;
    }
    return false;
}

// The commonest number of cells under a delimiter, and how many rows have it.
typedef struct {
    char delimiter;
    size_t width, rows;
} survey_t;

static bool is_better(survey_t left, survey_t right) {
    return left.rows != right.rows ? left.rows > right.rows : left.width > right.width;
}

static survey_t survey(reader_t reader, char delimiter) {
    size_t widths[SURVEYED_ROWS], count = 0;
    survey_t best = {.delimiter = delimiter};
    reader.row.delimiter = delimiter;
    while (count < SURVEYED_ROWS && next_row(&reader)) {
        survey_t candidate = {delimiter, reader.row.count, 0};
        widths[count++] = candidate.width;
        for (size_t i = 0; i < count; i++)
            candidate.rows += widths[i] == candidate.width;
        best = is_better(candidate, best) ? candidate : best;
    }
    csv_row_free(&reader.row);
    return best;
}

static survey_t choose_delimiter(reader_t reader, const char *delimiters) {
    survey_t best = survey(reader, *delimiters);
    while (*++delimiters) {
        survey_t candidate = survey(reader, *delimiters);
        if (candidate.width > 1 && (best.width <= 1 || is_better(candidate, best)))
            best = candidate;
    }
    return best;
}

// A spreadsheet pads a title to the table's width.
static bool is_title(const csv_row_t *row, size_t width) {
    return row->count < width || (width > 1 && csv_row_filled(row) == 1 && row->cells[0].text.size);
}

static bool starts_like_number(text_t cell) {
    size_t sign = cell.size && cell.data[0] == '-';
    return cell.size > sign && scan_is_digit(cell.data[sign]);
}

static bool has_number(const csv_row_t *row) {
    for (size_t i = 0; i < row->count; i++)
        if (starts_like_number(row->cells[i].text))
            return true;
    return false;
}

// Whether the lower row names a column that the upper one only spans.
static bool completes(const csv_row_t *upper, const csv_row_t *lower) {
    bool is_needed = false;
    for (size_t i = 1; i < upper->count && i < lower->count; i++)
        is_needed |= lower->cells[i].text.size &&
                     (!upper->cells[i].text.size || text_equal(upper->cells[i].text, upper->cells[i - 1].text));
    return is_needed;
}

static reader_t read_on(const reader_t *reader) {
    return (reader_t){.row.delimiter = reader->row.delimiter, .rest = reader->rest, .is_whole = reader->is_whole};
}

// Whether the row groups the columns, and the next names them. Names are words that stand over numbers.
static bool is_over_header(const reader_t *reader) {
    reader_t below = read_on(reader);
    bool is_over = sheet_has_span(&reader->row) && next_row(&below) && below.row.text.data == reader->rest.data &&
                   completes(&reader->row, &below.row) && !has_number(&below.row) && !sheet_is_units(&below.row) &&
                   next_row(&below) && (has_number(&below.row) || sheet_is_units(&below.row));
    csv_row_free(&below.row);
    return is_over;
}

static bool find_header(reader_t *reader, size_t width) {
    for (int i = 0; i < CSV_MAX_PREAMBLE && next_row(reader); i++)
        if (!is_title(&reader->row, width))
            return true;
    return false;
}

typedef struct {
    int field; // Or -1 for a cell with no name, or with that of an earlier one.
    size_t typed_cells, odd_cells;
    text_t first_odd;
} column_t;

static bool is_repeated(const sheet_name_t *names, size_t count, size_t index) {
    for (size_t i = 0; i < count && i < GUESS_MAX_FIELDS; i++)
        if (i != index && text_equal(names[i].own, names[index].own))
            return true;
    return false;
}

// Takes the header's second row, if it has one, and sets the width.
static const sheet_name_t *read_names(reader_t *reader, arena_t *arena) {
    csv_row_t upper = {0};
    if (is_over_header(reader)) {
        upper = reader->row;
        *reader = read_on(reader);
        next_row(reader);
    }
    const sheet_name_t *names = sheet_names(&upper, &reader->row, &reader->row.width, arena);
    csv_row_free(&upper);
    return names;
}

static column_t *name_columns(const sheet_name_t *names, size_t count, guess_t *table, arena_t *arena) {
    column_t *columns = ARENA_NEW(arena, column_t, count);
    for (size_t i = 0; i < count; i++) {
        text_t name = is_repeated(names, count, i) ? names[i].full : names[i].own;
        size_t before = table->child_count;
        if (name.size && !memchr(name.data, '\0', name.size) && !guess_field(table, name, arena))
            return NULL;
        columns[i].field = table->child_count > before ? (int)before : -1;
        if (name.size && columns[i].field < 0)
            log_write(LOG_LEVEL_WARNING, NULL, "the CSV header repeats '%.*s', so column %zu is left out",
                      TEXT_ARGS(utf8_prefix(name, 60)), i + 1);
    }
    return columns;
}

// An IP address or a telephone number can look like a number in groups.
static bool may_be_numeral(text_t cell) {
    size_t dots = 0;
    for (size_t i = 0; i < cell.size; i++)
        dots += cell.data[i] == '.';
    return cell.size && cell.data[0] != '+' && !memchr(cell.data, ' ', cell.size) &&
           (dots != 3 || memchr(cell.data, ',', cell.size));
}

static type_kind_t kind_of(text_t cell, numerals_t *numerals, converter_t *converter) {
    if (sheet_is_missing(cell))
        return TYPE_NULL;
    type_kind_t kind = guess_kind_of_cell(cell, converter);
    bool is_settled = kind == TYPE_DOUBLE ? numerals->mark == '.' : kind != TYPE_STRING;
    text_t plain = cell;
    if (is_settled || !may_be_numeral(cell))
        return kind;
    // One that is in doubt is left for the decoder, which says what settles it.
    if (numerals_plain(numerals, &plain, converter->scratch))
        return numerals->footing == MARK_FIXED ? kind : TYPE_DOUBLE;
    return text_equal(plain, cell) ? kind : guess_kind_of_cell(plain, converter);
}

static void guess_row(const csv_row_t *row, column_t *columns, guess_t *table, numerals_t *numerals,
                      converter_t *converter) {
    size_t count = row->count < row->width ? row->count : row->width, label = sheet_total_label(row);
    for (size_t i = 0; i < count && numerals->footing == MARK_PRESUMED; i++)
        if (may_be_numeral(row->cells[i].text))
            numerals_learn(numerals, row->cells[i].text);
    for (size_t i = 0; i < count; i++) {
        column_t *column = &columns[i];
        if (column->field < 0 || i == label || column->odd_cells == MOST_ODD_CELLS)
            continue;
        text_t cell = text_trim(csv_cell_text(&row->cells[i], converter->scratch));
        type_kind_t kind = kind_of(cell, numerals, converter);
        guess_widen(&table->children[column->field], kind);
        column->typed_cells += kind != TYPE_NULL && kind != TYPE_STRING;
        if (kind == TYPE_STRING && !column->odd_cells++)
            column->first_odd = cell;
    }
}

// As text, numbers sort wrongly, so one stray cell must not change a column's type unseen.
static void warn_of_odd_cell(const column_t *column, const guess_t *table) {
    double number = 0;
    if (column->odd_cells && column->odd_cells < MOST_ODD_CELLS && column->typed_cells > column->odd_cells &&
        !real_parse(column->first_odd, &number))
        log_write(LOG_LEVEL_WARNING, NULL,
                  "the column '%s' is taken for a STRING because of '%.*s'; if that is wrong, give a schema",
                  table->children[column->field].name, TEXT_ARGS(utf8_prefix(column->first_odd, 60)));
}

static bool guess_table(reader_t *reader, const format_keys_t *keys, guess_t *table, converter_t *converter,
                        tocsin_error_t *err) {
    csv_row_t *row = &reader->row;
    survey_t chosen = choose_delimiter(*reader, csv_delimiters(keys));
    row->delimiter = chosen.delimiter;
    numerals_t numerals = numerals_begin(chosen.delimiter, csv_decimal_mark(keys));
    if (!find_header(reader, chosen.width))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "found no CSV header");
    const sheet_name_t *names = read_names(reader, converter->scratch);
    column_t *columns = name_columns(names, row->width, table, converter->scratch);
    if (!columns || !table->child_count)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a CSV header needs 1 to %d names; give a schema",
                                GUESS_MAX_FIELDS);
    text_t header = row->text;
    for (bool is_under_header = true; next_row(reader);) {
        bool is_header = text_equal(row->text, header);
        if (!is_header && !(is_under_header && sheet_is_units(row)))
            guess_row(row, columns, table, &numerals, converter);
        is_under_header = is_header;
    }
    for (size_t i = 0; i < row->width; i++)
        warn_of_odd_cell(&columns[i], table);
    return true;
}

const schema_t *csv_infer(text_t sample, bool is_whole, const format_keys_t *keys, arena_t *arena,
                          tocsin_error_t *err) {
    const char *delimiters = csv_delimiters(keys), *refusal = delimiters ? input_refusal(sample) : CSV_DELIMITER_RULE;
    if (refusal) {
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s", refusal);
        return NULL;
    }
    arena_t work = {0};
    converter_t converter;
    guess_t table = {.kind = TYPE_STRUCT};
    reader_t reader = {.rest = input_without_bom(sample), .is_whole = is_whole};
    bool ok = guess_begin(&converter, keys, &work, err) && guess_table(&reader, keys, &table, &converter, err);
    const schema_t *schema = ok ? guess_type(&table, arena) : NULL;
    csv_row_free(&reader.row);
    arena_free(&work);
    return schema;
}
