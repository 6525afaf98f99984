// A table that fits itself to the screen's width, scrolls, and has a selected row.
#pragma once

#include "runtime/arena.h"
#include "tools/cli/top/pen.h"

// Between a column of names and one of notes, which take what room there is.
typedef struct {
    const char *title;
    int width;
    int rank;   // On a narrow screen the highest ranks are left out.
    int growth; // How much wider it may be on a wide one. Such a column is a picture, and its title is on the left.
} table_column_t;

typedef struct {
    const char *text;
    tone_t tone;
} table_cell_t;

typedef struct {
    const char *name;
    const char *branch; // Goes before the name.
    size_t item;
    bool is_blamed;
    const char *suffix; // Goes after the name.
} table_row_t;

typedef struct {
    const char *names_title;
    const char *notes_title;
    const table_column_t *columns;
    size_t column_count;
    table_row_t *rows;
    size_t row_count;
    // The column after the last is that of the notes.
    table_cell_t (*cell)(const void *context, size_t item, size_t column, int width);
    const void *context;
} table_t;

// It stays with its row by name, through sorting and restarts. A zeroed one is at the first row.
typedef struct {
    buffer_t name;
    size_t row;
    size_t first_shown;
    size_t page; // How many rows were shown.
} table_cursor_t;

// The selected row, or NULL if there are none.
const table_row_t *table_find_cursor(const table_t *self, table_cursor_t *cursor);
// Stops at either end.
void table_move_cursor(const table_t *self, table_cursor_t *cursor, int64_t distance);
void table_select(table_cursor_t *cursor, const char *name);
// The titles take the area's first row.
void table_draw(const table_t *self, table_cursor_t *cursor, bool has_focus, area_t area, arena_t *arena);
