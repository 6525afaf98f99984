#include "tools/cli/top/pen.h"

#include "runtime/text/utf8.h"

pen_t pen_at(int row) {
    return (pen_t){.row = row, .end = terminal_columns()};
}

pen_t pen_next(area_t *area) {
    if (area->height <= 0)
        return (pen_t){0};
    area->height--;
    return pen_at(area->top++);
}

pen_t pen_split(pen_t *self, int width) {
    pen_t part = *self;
    part.end = self->column = width < self->end - self->column ? self->column + width : self->end;
    return part;
}

// Appends what stands for the next character, and returns its width.
static int spell(text_t text, size_t *at_p, buffer_t *out) {
    size_t start = *at_p, before = out->size;
    uint32_t character = utf8_next(text, at_p);
    text_t bytes = {text.data + start, *at_p - start};
    utf8_write_printable(bytes, out);
    if (!text_equal(text_after(buffer_text(out), before), bytes))
        return (int)(out->size - before);
    int width = terminal_width_of(character);
    if (width)
        return width;
    out->size = before;
    buffer_printf(out, character > UINT16_MAX ? "\\U%08x" : "\\u%04x", character);
    return (int)(out->size - before);
}

int pen_measure(text_t text) {
    buffer_t spelled = {0};
    int width = 0;
    for (size_t at = 0; at < text.size; spelled.size = 0)
        width += spell(text, &at, &spelled);
    buffer_free(&spelled);
    return width;
}

size_t pen_write_part(pen_t *self, tone_t tone, text_t text) {
    buffer_t spelled = {0};
    size_t shown = 0, fitting = 0;
    int column = self->column;
    for (size_t at = 0; at < text.size; shown = at, fitting = spelled.size) {
        int width = spell(text, &at, &spelled);
        if (column + width > self->end)
            break;
        column += width;
    }
    terminal_put(self->row, self->column, tone, (text_t){spelled.data, fitting});
    self->column = column;
    buffer_free(&spelled);
    return shown;
}

void pen_write(pen_t *self, tone_t tone, const char *string) {
    text_t text = text_of(string);
    int room = self->end - self->column;
    if (pen_measure(text) <= room) {
        pen_write_part(self, tone, text);
    } else if (room > 0) {
        pen_write_part(&(pen_t){self->row, self->column, self->end - 1}, tone, text);
        terminal_put(self->row, self->end - 1, tone, text_of(terminal_glyph("…", "~")));
        self->column = self->end;
    }
}

void pen_printf(pen_t *self, tone_t tone, const char *format, ...) {
    buffer_t line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    pen_write(self, tone, buffer_string(&line));
    buffer_free(&line);
}

void pen_write_right(pen_t *self, tone_t tone, const char *string) {
    int start = self->end - pen_measure(text_of(string));
    start = start > self->column ? start : self->column;
    pen_write(&(pen_t){self->row, start, self->end}, tone, string);
    self->end = start;
}

void pen_rule(pen_t *self, const char *title, const char *subtitle) {
    const char *line = terminal_glyph("─", "-");
    pen_printf(self, TONE_FAINT, "%s ", line);
    pen_write(self, TONE_STRONG, title);
    pen_write(self, TONE_PLAIN, subtitle);
    pen_write_part(self, TONE_PLAIN, TEXT(" "));
    while (self->column < self->end)
        pen_write(self, TONE_FAINT, line);
}
