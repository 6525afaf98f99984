#include "tools/cli/sql_output.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WRITE_SIZE = 64 << 10,
    HELD_ROWS = 1000,
    HELD_BYTES = 1 << 20,
    WIDEST_COLUMN = 100, // A wider cell overflows, so that one long value does not pad every row.
};
#define HOLD_TIME (200 * MILLISECOND)

struct sql_output {
    bool as_table;
    int failure;
    buffer_t out;
    const schema_t *schema;

    size_t *widths;
    buffer_t cells; // Printable, and each terminated. Those of the header come first while it is unwritten.
    buffer_t value;
    size_t held_rows;
    int64_t held_until;
    bool has_header, has_any_row;
};

sql_output_t *sql_output_new(bool as_table) {
    sql_output_t *self = memory_zalloc(1, sizeof *self);
    self->as_table = as_table;
    return self;
}

void sql_output_destroy(sql_output_t **self_p) {
    sql_output_t *self = *self_p;
    if (!self)
        return;
    buffer_free(&self->out);
    buffer_free(&self->cells);
    buffer_free(&self->value);
    free(self->widths);
    free(self);
    *self_p = NULL;
}

int sql_output_failure(const sql_output_t *self) {
    return self->failure;
}

static void write_out(sql_output_t *self) {
    for (size_t done = 0; done < self->out.size && !self->failure;) {
        ssize_t written = write(STDOUT_FILENO, self->out.data + done, self->out.size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            self->failure = errno;
    }
    self->out.size = 0;
}

static void add_cell(sql_output_t *self, size_t column, text_t text) {
    size_t start = self->cells.size;
    utf8_write_printable(text, &self->cells);
    size_t width = utf8_width(text_after(buffer_text(&self->cells), start));
    buffer_append_char(&self->cells, '\0');
    if (width > self->widths[column])
        self->widths[column] = width < WIDEST_COLUMN ? width : WIDEST_COLUMN;
}

static void repeat(buffer_t *out, char byte, size_t count) {
    memset(buffer_reserve(out, count), byte, count);
    out->size += count;
}

// Returns the cell after the row's last.
static const char *lay_out_row(sql_output_t *self, const char *cell) {
    size_t count = self->schema->field_count;
    for (size_t column = 0; column < count; column++, cell += strlen(cell) + 1) {
        size_t width = utf8_width(text_of(cell));
        size_t padding = width < self->widths[column] ? self->widths[column] - width : 0;
        bool is_number = type_is_numeric(self->schema->fields[column].type);
        repeat(&self->out, ' ', (column ? 2 : 0) + (is_number ? padding : 0));
        buffer_append_string(&self->out, cell);
        repeat(&self->out, ' ', is_number || column + 1 == count ? 0 : padding);
    }
    buffer_append_char(&self->out, '\n');
    return cell;
}

static void lay_out(sql_output_t *self) {
    const char *cell = self->cells.data;
    if (!self->has_header) {
        cell = lay_out_row(self, cell);
        for (size_t column = 0; column < self->schema->field_count; column++) {
            repeat(&self->out, ' ', column ? 2 : 0);
            repeat(&self->out, '-', self->widths[column]);
        }
        buffer_append_char(&self->out, '\n');
        self->has_header = true;
    }
    for (; self->held_rows; self->held_rows--)
        cell = lay_out_row(self, cell);
    self->cells.size = 0;
}

static void hold_row(sql_output_t *self, const value_t *row) {
    for (size_t column = 0; column < self->schema->field_count; column++) {
        self->value.size = 0;
        render_plain(self->schema->fields[column].type, row[column], &self->value);
        add_cell(self, column, row[column].null ? TEXT("NULL") : buffer_text(&self->value));
    }
    if (!self->held_rows++ && !self->has_header)
        self->held_until = clock_read(CLOCK_MONOTONIC) + HOLD_TIME;
    self->has_any_row = true;
    if (self->held_rows == HELD_ROWS || self->cells.size >= HELD_BYTES)
        lay_out(self);
}

static void take_record(void *object, const record_t *record) {
    sql_output_t *self = object;
    if (self->failure)
        return;
    if (self->as_table) {
        hold_row(self, record->values);
    } else {
        render_json_row(self->schema, record->values, &self->out);
        buffer_append_char(&self->out, '\n');
    }
    if (self->out.size >= WRITE_SIZE)
        write_out(self);
}

receiver_t sql_output_start(sql_output_t *self, const schema_t *schema) {
    free(self->widths);
    self->widths = memory_zalloc(schema->field_count, sizeof *self->widths);
    self->schema = schema;
    self->has_header = false;
    self->cells.size = 0;
    for (size_t column = 0; column < schema->field_count; column++)
        add_cell(self, column, text_of(schema->fields[column].name));
    return (receiver_t){self, .record = take_record};
}

int64_t sql_output_flush(sql_output_t *self) {
    int64_t wait = self->held_rows && !self->has_header ? self->held_until - clock_read(CLOCK_MONOTONIC) : 0;
    if (self->held_rows && wait <= 0)
        lay_out(self);
    write_out(self);
    return wait > 0 ? wait : HOUR;
}

void sql_output_finish(sql_output_t *self, bool is_last) {
    if (self->held_rows || (self->as_table && is_last && !self->has_any_row))
        lay_out(self);
    write_out(self);
}
