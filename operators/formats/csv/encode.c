#include "operators/formats/csv/csv.h"

#include "runtime/text/number.h"
#include "runtime/text/render.h"

// A number with a sign is harmless, and so is the dash that logs write for nothing.
static bool is_formula(text_t cell) {
    text_t trimmed = text_trim(cell);
    double number = 0;
    if (cell.size && (cell.data[0] == '\t' || cell.data[0] == '\r'))
        return true;
    if (!trimmed.size || !strchr("=+-@", trimmed.data[0]))
        return false;
    return !text_equal(trimmed, TEXT("-")) && !real_parse(trimmed, &number);
}

// Quotes also tell an empty string from NULL, and keep spaces at either end.
static bool needs_quotes(text_t cell) {
    for (size_t i = 0; i < cell.size; i++)
        if (cell.data[i] == ',' || cell.data[i] == ';' || cell.data[i] == '"' || (unsigned char)cell.data[i] < ' ')
            return true;
    return !cell.size || cell.data[0] == ' ' || cell.data[cell.size - 1] == ' ';
}

// Makes what follows `start` in the buffer a safe cell, in place.
static void finish_cell(buffer_t *out, size_t start) {
    text_t cell = text_after(buffer_text(out), start);
    bool is_quoted = needs_quotes(cell), is_marked = is_formula(cell);
    size_t extra = 2 * is_quoted + is_marked;
    if (!extra)
        return;
    for (size_t i = 0; i < cell.size; i++)
        extra += cell.data[i] == '"';
    char *from = buffer_reserve(out, extra), *to = from + extra;
    out->size += extra;
    if (is_quoted)
        *--to = '"';
    while (from > out->data + start)
        if ((*--to = *--from) == '"')
            *--to = '"';
    if (is_marked)
        *--to = '\'';
    if (is_quoted)
        *--to = '"';
}

// The names, where there is no row.
static void write_line(const schema_t *schema, const value_t *row, buffer_t *out) {
    size_t line_start = out->size;
    bool is_first = true;
    for (size_t i = 0; i < schema->field_count; i++) {
        const field_t *field = &schema->fields[i];
        if (field->hidden)
            continue;
        if (!is_first)
            buffer_append_char(out, ',');
        is_first = false;
        if (row && row[i].null)
            continue;
        size_t start = out->size;
        if (row)
            render_plain(field->type, row[i], out);
        else
            buffer_append_string(out, field->name);
        finish_cell(out, start);
    }
    // Readers pass over an empty line.
    buffer_append_string(out, out->size == line_start ? "\"\"\n" : "\n");
}

void csv_encode(const schema_t *schema, const value_t *row, buffer_t *out) {
    write_line(schema, row, out);
}

void csv_encode_header(const schema_t *schema, buffer_t *out) {
    write_line(schema, NULL, out);
}
