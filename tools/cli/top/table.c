#include "tools/cli/top/table.h"

#include "runtime/time/clock.h"

enum { MARGIN = 2, AMPLE_NOTES = 28 };

typedef struct {
    int names;
    int *columns; // 0 for one that is left out.
} widths_t;

void table_select(table_cursor_t *cursor, const char *name) {
    cursor->name.size = 0;
    buffer_append_string(&cursor->name, name);
}

const table_row_t *table_find_cursor(const table_t *self, table_cursor_t *cursor) {
    if (!self->row_count)
        return NULL;
    cursor->row = 0;
    for (size_t i = 0; i < self->row_count; i++)
        if (text_equal(buffer_text(&cursor->name), text_of(self->rows[i].name)))
            cursor->row = i;
    table_select(cursor, self->rows[cursor->row].name);
    return &self->rows[cursor->row];
}

void table_move_cursor(const table_t *self, table_cursor_t *cursor, int64_t distance) {
    if (!table_find_cursor(self, cursor))
        return;
    cursor->row = (size_t)time_max(0, time_min((int64_t)cursor->row + distance, (int64_t)self->row_count - 1));
    table_select(cursor, self->rows[cursor->row].name);
}

static int width_of_names(const table_t *self) {
    int64_t widest = (int64_t)strlen(self->names_title);
    for (const table_row_t *row = self->rows; row < self->rows + self->row_count; row++)
        widest = time_max(widest, pen_measure(text_of(row->branch)) + pen_measure(text_of(row->name)) +
                                      pen_measure(text_of(row->suffix)));
    return (int)time_min(widest, terminal_columns() / 3);
}

static widths_t fit(const table_t *self, arena_t *arena) {
    widths_t widths = {width_of_names(self), ARENA_NEW(arena, int, self->column_count)};
    int least_notes = (int)time_min(terminal_columns() / 6, AMPLE_NOTES);
    int room = terminal_columns() - MARGIN - widths.names - MARGIN - least_notes, pictures = 0;
    for (int rank = 0; rank < (int)self->column_count; rank++)
        for (size_t i = 0; i < self->column_count; i++) {
            const table_column_t *column = &self->columns[i];
            if (column->rank != rank || (room -= 1 + column->width) < 0)
                continue;
            widths.columns[i] = column->width;
            pictures += column->growth > 0;
        }
    int spare = room - (AMPLE_NOTES - least_notes);
    for (size_t i = 0; spare > 0 && pictures && i < self->column_count; i++)
        if (widths.columns[i])
            widths.columns[i] += (int)time_min(self->columns[i].growth, spare / pictures);
    return widths;
}

static void draw_cell(pen_t *pen, const table_column_t *column, int width, table_cell_t cell) {
    pen_split(pen, 1);
    pen_t part = pen_split(pen, width);
    (column->growth ? pen_write : pen_write_right)(&part, cell.tone, cell.text);
}

static void draw_titles(const table_t *self, const table_cursor_t *cursor, widths_t widths, pen_t pen, arena_t *arena) {
    if (cursor->page < self->row_count)
        pen_write_right(&pen, TONE_ACCENT, arena_printf(arena, " %zu/%zu", cursor->row + 1, self->row_count));
    pen_split(&pen, MARGIN);
    pen_t names = pen_split(&pen, widths.names);
    pen_write(&names, TONE_STRONG, self->names_title);
    for (size_t i = 0; i < self->column_count; i++)
        if (widths.columns[i])
            draw_cell(&pen, &self->columns[i], widths.columns[i], (table_cell_t){self->columns[i].title, TONE_STRONG});
    pen_split(&pen, MARGIN);
    pen_write(&pen, TONE_STRONG, self->notes_title);
}

static void draw_row(const table_t *self, const table_row_t *row, bool is_selected, widths_t widths, pen_t pen) {
    pen_write(&pen, TONE_STRONG, is_selected ? ">" : " ");
    pen_write(&pen, TONE_BAD, row->is_blamed ? "!" : " ");
    pen_t names = pen_split(&pen, widths.names);
    pen_write(&names, TONE_FAINT, row->branch);
    pen_write(&names, row->is_blamed ? TONE_BAD : TONE_PLAIN, row->name);
    pen_write(&names, TONE_FAINT, row->suffix);
    for (size_t i = 0; i < self->column_count; i++)
        if (widths.columns[i])
            draw_cell(&pen, &self->columns[i], widths.columns[i],
                      self->cell(self->context, row->item, i, widths.columns[i]));
    pen_split(&pen, MARGIN);
    table_cell_t notes = self->cell(self->context, row->item, self->column_count, pen.end - pen.column);
    pen_write(&pen, notes.tone, notes.text);
    if (is_selected)
        terminal_highlight(pen.row, MARGIN + widths.names);
}

static void scroll_to_cursor(const table_t *self, table_cursor_t *cursor) {
    int64_t row = (int64_t)cursor->row, page = (int64_t)cursor->page;
    int64_t first = time_max(time_min((int64_t)cursor->first_shown, row), row - page + 1);
    cursor->first_shown = (size_t)time_max(0, time_min(first, (int64_t)self->row_count - page));
}

void table_draw(const table_t *self, table_cursor_t *cursor, bool has_focus, area_t area, arena_t *arena) {
    if (area.height < 2)
        return;
    table_find_cursor(self, cursor);
    cursor->page = (size_t)area.height - 1;
    scroll_to_cursor(self, cursor);
    widths_t widths = fit(self, arena);
    draw_titles(self, cursor, widths, pen_next(&area), arena);
    for (size_t i = cursor->first_shown; i < self->row_count && area.height > 0; i++)
        draw_row(self, &self->rows[i], has_focus && i == cursor->row, widths, pen_next(&area));
}
