#include "tools/lib/listing.h"

#include "runtime/text/utf8.h"

void listing_add(listing_t *self, const char *format, ...) {
    buffer_t cell = {0};
    buffer_t printable = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&cell, format, arguments);
    va_end(arguments);
    utf8_write_printable(buffer_text(&cell), &printable);
    buffer_free(&cell);
    self->cells = arena_grow(self->arena, self->cells, self->count, sizeof(*self->cells));
    self->cells[self->count++] = arena_take_string(self->arena, &printable);
}

void listing_add_header(listing_t *self, const char *words) {
    while (*words) {
        size_t size = strcspn(words, " ");
        listing_add(self, "%.*s", (int)size, words);
        words += size + (words[size] == ' ');
    }
}

void listing_write(const listing_t *self, buffer_t *out) {
    size_t columns = strlen(self->alignments);
    size_t *widths = ARENA_NEW(self->arena, size_t, columns);
    for (size_t i = 0; i < self->count; i++) {
        size_t width = utf8_width(text_of(self->cells[i]));
        if (width > widths[i % columns])
            widths[i % columns] = width;
    }
    for (size_t i = 0; i < self->count; i++) {
        size_t column = i % columns;
        int padding = (int)(widths[column] - utf8_width(text_of(self->cells[i])));
        bool is_right = self->alignments[column] == 'r';
        buffer_printf(out, "%*s%s%*s  ", is_right ? padding : 0, "", self->cells[i], is_right ? 0 : padding, "");
        if (column + 1 < columns)
            continue;
        while (out->size && out->data[out->size - 1] == ' ')
            out->size--;
        buffer_append_char(out, '\n');
    }
}
