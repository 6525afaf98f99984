#include "operators/formats/csv/csv.h"

#include "operators/formats/csv/row.h"
#include "operators/formats/guess.h"
#include "operators/formats/input.h"

enum { SURVEYED_ROWS = 2 * CSV_MAX_PREAMBLE };

typedef struct {
    csv_row_t row;
    text_t rest;
    bool is_whole;
} reader_t;

// The next row that is sound and not blank.
static bool next_row(reader_t *self) {
    while (self->rest.size && csv_row_cut(&self->row, self->rest, self->is_whole)) {
        self->rest = text_after(self->rest, self->row.taken);
        if (csv_row_filled(&self->row))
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

static bool find_header(reader_t *reader, size_t width) {
    for (int i = 0; i < CSV_MAX_PREAMBLE && next_row(reader); i++)
        if (!is_title(&reader->row, width))
            return true;
    return false;
}

// Each cell's place among the table's fields. A cell with no name, or with that of an earlier one, has -1.
static int *name_columns(const csv_row_t *header, guess_t *table, arena_t *arena) {
    int *places = ARENA_NEW(arena, int, header->count);
    for (size_t i = 0; i < header->count; i++) {
        text_t name = text_trim(csv_cell_text(&header->cells[i], arena));
        size_t before = table->child_count;
        if (name.size && !memchr(name.data, '\0', name.size) && !guess_field(table, name, arena))
            return NULL;
        places[i] = table->child_count > before ? (int)before : -1;
    }
    return places;
}

static bool guess_table(reader_t *reader, const char *delimiters, guess_t *table, converter_t *converter,
                        tocsin_error_t *err) {
    csv_row_t *row = &reader->row;
    survey_t chosen = choose_delimiter(*reader, delimiters);
    row->delimiter = chosen.delimiter;
    converter->has_decimal_comma = chosen.delimiter == ';';
    if (!find_header(reader, chosen.width))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "found no CSV header");
    const int *places = name_columns(row, table, converter->scratch);
    if (!places || !table->child_count)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a CSV header needs 1 to %d names; give a schema",
                                GUESS_MAX_FIELDS);
    text_t header = row->text;
    row->width = row->count;
    while (next_row(reader))
        for (size_t i = 0; i < row->count && i < row->width && !text_equal(row->text, header); i++)
            if (places[i] >= 0)
                guess_cell(&table->children[places[i]], csv_cell_text(&row->cells[i], converter->scratch), converter);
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
    bool ok = guess_begin(&converter, keys, &work, err) && guess_table(&reader, delimiters, &table, &converter, err);
    const schema_t *schema = ok ? guess_type(&table, arena) : NULL;
    csv_row_free(&reader.row);
    arena_free(&work);
    return schema;
}
