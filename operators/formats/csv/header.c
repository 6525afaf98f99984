#include "operators/formats/csv/header.h"

#include "operators/formats/convert.h"
#include "operators/formats/csv/sheet.h"
#include "operators/formats/input.h"
#include "runtime/text/utf8.h"

typedef enum { LIKE_NONE, LIKE_IN_WORDS, LIKE_BUT_FOR_CASE, LIKE_EXACTLY } likeness_t;

static likeness_t find_column(const schema_t *schema, text_t name, size_t *column_p) {
    bool is_exact = false;
    int found = convert_find_field(schema, name, &is_exact);
    *column_p = (size_t)found;
    if (found >= 0)
        return is_exact ? LIKE_EXACTLY : LIKE_BUT_FOR_CASE;
    for (*column_p = 0; *column_p < schema->field_count; ++*column_p)
        if (sheet_spells(name, schema->fields[*column_p].name))
            return LIKE_IN_WORDS;
    return LIKE_NONE;
}

typedef struct {
    const schema_t *schema;
    size_t *places;
    likeness_t *best;
    size_t found;
} placing_t;

static placing_t begin_placing(const schema_t *schema, size_t *places, arena_t *scratch) {
    for (size_t i = 0; i < schema->field_count; i++)
        places[i] = SIZE_MAX;
    return (placing_t){schema, places, ARENA_NEW(scratch, likeness_t, schema->field_count), 0};
}

static void offer(placing_t *self, text_t name, size_t cell) {
    size_t column = 0;
    likeness_t likeness = find_column(self->schema, name, &column);
    if (likeness == LIKE_NONE || likeness <= self->best[column])
        return;
    self->found += self->places[column] == SIZE_MAX;
    self->places[column] = cell;
    self->best[column] = likeness;
}

// Returns how many columns the row names.
static size_t place_columns(const csv_row_t *row, const schema_t *schema, size_t *places) {
    arena_t scratch = {0};
    placing_t placing = begin_placing(schema, places, &scratch);
    for (size_t i = 0; i < row->count; i++)
        offer(&placing, text_trim(csv_cell_text(&row->cells[i], &scratch)), i);
    arena_free(&scratch);
    return placing.found;
}

// `row` is the upper of the two rows in `header`. It is left as wide as both, with the text of both.
static bool match_two_rows(csv_row_t *row, text_t header, const schema_t *schema, size_t *places) {
    arena_t scratch = {0};
    csv_row_t lower = {.delimiter = row->delimiter};
    csv_row_cut(&lower, text_after(header, row->taken), true);
    placing_t placing = begin_placing(schema, places, &scratch);
    const sheet_name_t *names = sheet_names(row, &lower, &row->width, &scratch);
    for (size_t i = 0; i < row->width; i++) {
        offer(&placing, names[i].own, i);
        offer(&placing, names[i].full, i);
    }
    row->text = header;
    csv_row_free(&lower);
    arena_free(&scratch);
    return placing.found == schema->field_count;
}

bool csv_header_match(csv_row_t *row, text_t header, const schema_t *schema, size_t *places) {
    row->width = 0;
    csv_row_cut(row, header, true);
    if (row->taken < header.size)
        return sheet_has_span(row) && match_two_rows(row, header, schema, places);
    row->width = row->count;
    return place_columns(row, schema, places) == schema->field_count;
}

// A row, read with one delimiter, as a header.
typedef struct {
    text_t input; // From the row on.
    char delimiter;
    size_t named, cells, filled, taken;
} candidate_t;

static bool is_better(candidate_t left, candidate_t right) {
    return left.named != right.named ? left.named > right.named : left.cells > right.cells;
}

// The best reading of the first row. It takes nothing if the row is not whole.
static candidate_t read_candidate(csv_row_t *row, const char *delimiters, const schema_t *schema, size_t *places,
                                  text_t input, bool at_end) {
    candidate_t best = {0};
    bool is_whole = true;
    for (; *delimiters; delimiters++) {
        row->delimiter = *delimiters;
        if (!csv_row_cut(row, input, at_end)) {
            is_whole = false;
            continue;
        }
        candidate_t candidate = {input,      *delimiters,         place_columns(row, schema, places),
                                 row->count, csv_row_filled(row), row->taken};
        best = !best.taken || is_better(candidate, best) ? candidate : best;
    }
    // A reading that still has a quote open may yet be the best.
    return is_whole || best.named == schema->field_count ? best : (candidate_t){0};
}

static decode_status_t refuse(const csv_row_t *row, const schema_t *schema, const size_t *places,
                              decoding_t *decoding) {
    buffer_t missing = {0};
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        if (places[i] == SIZE_MAX && ++count <= 3)
            buffer_printf(&missing, "%s'%s'", count > 1 ? ", " : "", schema->fields[i].name);
    text_t shown = utf8_prefix(input_as_utf8(row->text, decoding->scratch), 120);
    decoding_fail(decoding, DECODE_UNUSABLE, "the CSV header lacks the column%s %s%s; the header is: %.*s",
                  count > 1 ? "s" : "", buffer_string(&missing), count > 3 ? " and more" : "", TEXT_ARGS(shown));
    buffer_free(&missing);
    return DECODE_UNUSABLE;
}

static bool match_together(csv_row_t *row, candidate_t upper, candidate_t lower, const schema_t *schema,
                           size_t *places) {
    row->delimiter = upper.delimiter;
    text_t both = {upper.input.data, upper.taken + lower.taken};
    bool matches = upper.filled && lower.filled && lower.named < schema->field_count &&
                   csv_header_match(row, input_without_terminator(both), schema, places);
    row->width = matches ? row->width : 0;
    return matches;
}

decode_status_t csv_header_find(csv_row_t *row, const char *delimiters, const schema_t *schema, size_t *places,
                                text_t input, bool at_end, decoding_t *decoding) {
    candidate_t best = {0}, previous = {0};
    text_t rest = input;
    size_t rows = 0, fullest_above = 0;
    while (rest.size && rows < CSV_MAX_PREAMBLE && best.named < schema->field_count) {
        candidate_t candidate = read_candidate(row, delimiters, schema, places, rest, at_end);
        if (!candidate.taken)
            break;
        rest = text_after(rest, candidate.taken);
        if (match_together(row, previous, candidate, schema, places))
            return decoding_pass(decoding, input, input.size - rest.size);
        fullest_above = previous.filled > fullest_above ? previous.filled : fullest_above;
        previous = candidate;
        if (candidate.cells && !candidate.filled)
            continue;
        best = !rows++ || is_better(candidate, best) ? candidate : best;
    }
    // A row that names most of the columns is the header, so a live input need not wait to be refused.
    if (!at_end && rows < CSV_MAX_PREAMBLE && 2 * best.named <= schema->field_count)
        return DECODE_MORE;
    decoding_pass(decoding, input, input.size - rest.size);
    row->count = 0;
    if (!rows)
        return DECODE_NOTHING;
    row->delimiter = best.delimiter;
    text_t header = input_without_terminator((text_t){best.input.data, best.taken});
    if (!csv_header_match(row, header, schema, places))
        return refuse(row, schema, places, decoding);
    // A title is narrower than the table.
    if (fullest_above >= best.filled)
        decoding->presumed = "a title above the header";
    return DECODE_NOTHING;
}
