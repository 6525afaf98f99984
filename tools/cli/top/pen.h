// Writes along one row of the screen. All text goes through a pen, which escapes whatever the terminal could take for
// a command or cannot show, and cuts what does not fit.
#pragma once

#include "tools/cli/top/terminal.h"

typedef struct {
    int row;
    int column;
    int end; // The first column that it may not use.
} pen_t;

// Rows of the screen, which are used up from the top.
typedef struct {
    int top;
    int height;
} area_t;

// For a whole row.
pen_t pen_at(int row);
// Takes the area's next row. Once there is none, the pen writes nothing.
pen_t pen_next(area_t *area);
// Takes the next `width` columns, for a pen of their own.
pen_t pen_split(pen_t *self, int width);

// Returns the bytes that were shown. It writes no mark where it cuts.
size_t pen_write_part(pen_t *self, tone_t tone, text_t text);
void pen_write(pen_t *self, tone_t tone, const char *string);
PRINTF_LIKE(3) void pen_printf(pen_t *self, tone_t tone, const char *format, ...);
// Against the right end, which then moves to the left of it.
void pen_write_right(pen_t *self, tone_t tone, const char *string);
// A row with a title, ruled to its end.
void pen_rule(pen_t *self, const char *title, const char *subtitle);
// The columns that a pen would need.
int pen_measure(text_t text);
