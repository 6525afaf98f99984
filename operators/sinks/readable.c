#include "operators/sinks/readable.h"

#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

#define DIM "2"
#define BOLD "1"
#define RED "1;31"
#define GREEN "1;32"
#define YELLOW "1;33"

typedef struct {
    buffer_t *out;
    bool in_colour;
    buffer_t cell;
} pen_t;

// `style` may be NULL.
static void write_text(pen_t *pen, const char *style, text_t text) {
    bool is_styled = style && pen->in_colour;
    if (is_styled)
        buffer_printf(pen->out, "\x1b[%sm", style);
    utf8_write_printable(text, pen->out);
    if (is_styled)
        buffer_append_string(pen->out, "\x1b[0m");
}

static text_t render(pen_t *pen, const type_t *type, value_t value) {
    pen->cell.size = 0;
    render_plain(type, value, &pen->cell);
    return buffer_text(&pen->cell);
}

static void write_pair(pen_t *pen, text_t name, const type_t *type, value_t value) {
    write_text(pen, DIM, name);
    buffer_append_char(pen->out, '=');
    write_text(pen, NULL, render(pen, type, value));
}

static void end_line(pen_t *pen) {
    buffer_append_char(pen->out, '\n');
    buffer_free(&pen->cell);
}

void readable_row(const schema_t *schema, const value_t *row, bool in_colour, buffer_t *out) {
    pen_t pen = {.out = out, .in_colour = in_colour};
    const char *gap = "";
    for (size_t column = 0; column < schema->field_count; column++) {
        const field_t *field = &schema->fields[column];
        if (field->hidden)
            continue;
        buffer_append_string(out, gap);
        write_pair(&pen, text_of(field->name), field->type, row[column]);
        gap = "  ";
    }
    end_line(&pen);
}

// Empty if it is absent or NULL. It lasts until the pen's next value.
static text_t cell(pen_t *pen, const schema_t *schema, const value_t *row, const char *name) {
    int column = type_find_field(schema, text_of(name));
    return column < 0 || row[column].null ? TEXT("") : render(pen, schema->fields[column].type, row[column]);
}

static void write_labels(pen_t *pen, const schema_t *schema, const value_t *row) {
    int column = type_find_field(schema, TEXT("labels"));
    if (column < 0 || row[column].null || schema->fields[column].type->kind != TYPE_MAP)
        return;
    value_t labels = row[column];
    for (size_t item = 0; item < labels.size; item += 2) {
        buffer_append_string(pen->out, "  ");
        write_pair(pen, value_as_text(labels.items[item]), schema->fields[column].type->element,
                   labels.items[item + 1]);
    }
}

void readable_alert(const schema_t *schema, const value_t *row, bool in_colour, buffer_t *out) {
    pen_t pen = {.out = out, .in_colour = in_colour};
    bool is_firing = text_is(cell(&pen, schema, row, "status"), "firing");
    bool is_mild =
        text_is(cell(&pen, schema, row, "severity"), "warning") || text_is(cell(&pen, schema, row, "severity"), "info");
    write_text(&pen, DIM, cell(&pen, schema, row, is_firing ? "starts_at" : "ends_at"));
    buffer_append_string(out, "  ");
    write_text(&pen, !is_firing ? GREEN : is_mild ? YELLOW : RED, is_firing ? TEXT("FIRING  ") : TEXT("RESOLVED"));
    buffer_append_string(out, "  ");
    write_text(&pen, NULL, cell(&pen, schema, row, "severity"));
    buffer_append_string(out, "  ");
    write_text(&pen, BOLD, cell(&pen, schema, row, "alert"));
    text_t summary = cell(&pen, schema, row, "summary");
    if (summary.size) {
        buffer_append_string(out, "  ");
        write_text(&pen, NULL, summary);
    }
    write_labels(&pen, schema, row);
    end_line(&pen);
}
