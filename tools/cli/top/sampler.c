#include "tools/cli/top/sampler.h"

#include "runtime/text/utf8.h"
#include "tools/cli/tapping.h"

#define SHORTEST_ROUND SECOND
#define GLANCE (100 * MILLISECOND)

enum { ROW_BYTES = 4096, ROW_LINES = 4, INDENT = 2 };

void sampler_stop(sampler_t *self) {
    client_destroy(&self->client);
    buffer_free(&self->node);
    buffer_free(&self->filter);
    for (size_t i = 0; i < SAMPLER_ROWS; i++)
        buffer_free(&self->rows[i]);
    *self = (sampler_t){0};
}

void sampler_start(sampler_t *self, const char *node, const char *filter) {
    sampler_stop(self);
    buffer_append_string(&self->node, node);
    buffer_append_text(&self->filter, text_trim(text_of(filter)));
}

bool sampler_is_on(const sampler_t *self) {
    return self->node.size > 0;
}

static void begin_round(sampler_t *self, int64_t now) {
    const char *filter = self->filter.size ? buffer_string(&self->filter) : NULL;
    tapping_start(self->client, buffer_string(&self->node), filter, SAMPLER_ROWS);
    self->began_at = now;
    self->in_round = 0;
}

// What the job has refused, or has finished, is asked for again only of its next run.
static bool should_connect(const sampler_t *self, const watch_t *watch) {
    if (watch_staleness(watch))
        return false;
    return self->pid != watch->now->pid ||
           (self->trouble.code != TOCSIN_ERROR_USAGE && watch->heard_at > self->began_at + SHORTEST_ROUND);
}

static void connect_to_job(sampler_t *self, int64_t pid, int64_t now) {
    self->pid = pid;
    self->began_at = now;
    self->trouble.message[0] = '\0';
    self->client = watch_connect(pid, &self->trouble);
    if (self->client)
        begin_round(self, now);
}

// True if any came, or the tap is over.
static bool take_rows(sampler_t *self, int64_t now) {
    size_t before = self->count;
    client_status_t status = CLIENT_ITEM;
    text_t line;
    while (self->in_round < SAMPLER_ROWS &&
           (status = tapping_next(self->client, 0, &line, &self->trouble)) == CLIENT_ITEM) {
        buffer_t *row = &self->rows[self->count++ % SAMPLER_ROWS];
        row->size = 0;
        buffer_append_text(row, utf8_prefix(line, ROW_BYTES));
        self->in_round++;
    }
    self->has_skipped |=
        client_missed(self->client) > 0 || (self->in_round == SAMPLER_ROWS && now - self->began_at < SHORTEST_ROUND);
    if (status == CLIENT_DONE)
        tocsin_error_set(&self->trouble, TOCSIN_ERROR_USAGE, "this node has ended");
    if (status == CLIENT_DONE || status == CLIENT_FAILED)
        client_destroy(&self->client);
    return self->count != before || !self->client;
}

bool sampler_poll(sampler_t *self, const watch_t *watch) {
    if (!sampler_is_on(self) || watch->is_frozen)
        return false;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    if (!self->client) {
        if (!should_connect(self, watch))
            return false;
        connect_to_job(self, watch->now->pid, now);
        return true;
    }
    if (self->in_round == SAMPLER_ROWS && now - self->began_at >= SHORTEST_ROUND)
        begin_round(self, now);
    return take_rows(self, now);
}

int64_t sampler_patience(const sampler_t *self) {
    return self->client ? GLANCE : TIME_NEVER;
}

static int lines_for(text_t text) {
    int room = (int)time_max(terminal_columns() - INDENT, 1);
    return (int)time_max(1, time_min((pen_measure(text) - INDENT + room - 1) / room, ROW_LINES));
}

static void draw_wrapped(area_t *area, tone_t tone, text_t text, arena_t *arena) {
    int lines = lines_for(text);
    for (int i = 0; i < lines; i++) {
        pen_t pen = pen_next(area);
        pen_split(&pen, i ? INDENT : 0);
        if (i + 1 < lines && area->height > 0)
            text = text_after(text, pen_write_part(&pen, tone, text));
        else
            pen_write(&pen, tone, arena_string(arena, text));
    }
}

static text_t row_at(const sampler_t *self, size_t number) {
    return buffer_text(&self->rows[number % SAMPLER_ROWS]);
}

// The newest is shown even if only its start fits.
static size_t first_that_fits(const sampler_t *self, int height) {
    size_t first = self->count;
    while (first > 0 && self->count - first < SAMPLER_ROWS) {
        height -= lines_for(row_at(self, first - 1));
        if (height < 0 && first < self->count)
            break;
        first--;
    }
    return first;
}

void sampler_draw(sampler_t *self, area_t area, arena_t *arena) {
    pen_t pen = pen_next(&area);
    pen_rule(&pen, arena_printf(arena, "tap %s", buffer_string(&self->node)),
             arena_printf(arena, "%s%s%s", self->filter.size ? " where " : "", buffer_string(&self->filter),
                          self->has_skipped ? ": a sample" : ""));
    if (self->trouble.message[0])
        draw_wrapped(&area, TONE_BAD, text_of(self->trouble.message), arena);
    else if (!self->count)
        draw_wrapped(&area, TONE_FAINT, TEXT("waiting for a row"), arena);
    for (size_t number = first_that_fits(self, area.height); number < self->count; number++)
        draw_wrapped(&area, TONE_PLAIN, row_at(self, number), arena);
}
