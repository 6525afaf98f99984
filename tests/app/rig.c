#include "tests/app/rig.h"

#include "runtime/memory.h"
#include "tests/support/scratch.h"

#include <inttypes.h>

static void write_value(tocsin_value_t value, buffer_t *out) {
    if (value.type == TOCSIN_NULL) {
        buffer_append_string(out, "null");
    } else if (value.type == TOCSIN_DOUBLE) {
        buffer_printf(out, "%g", value.as.real);
    } else if (value.type == TOCSIN_STRING || value.type == TOCSIN_BINARY) {
        buffer_append(out, value.as.text, value.size);
    } else if (value.type < TOCSIN_ARRAY) {
        buffer_printf(out, "%" PRId64, value.as.integer);
    } else {
        buffer_append_char(out, '[');
        for (size_t i = 0; i < value.size; i++) {
            buffer_append_string(out, i ? " " : "");
            write_value(value.as.items[i], out);
        }
        buffer_append_char(out, ']');
    }
}

static const char *note_row(void *context, const tocsin_row_t *row, int64_t epoch) {
    rig_t *self = context;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < row->count; i++) {
        write_value(row->values[i], &self->rows);
        buffer_append_char(&self->rows, i + 1 < row->count ? ',' : ';');
    }
    buffer_printf(&self->events, "row %" PRId64 ";", epoch);
    pthread_cond_broadcast(&self->changed);
    while (self->is_holding)
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
    return self->on_row ? self->on_row(self, row) : NULL;
}

static const char *note_epoch(void *context, tocsin_epoch_event_t event, int64_t epoch) {
    static const char *const names[] = {"resumed", "sealed", "durable"};
    rig_t *self = context;
    pthread_mutex_lock(&self->lock);
    buffer_printf(&self->events, "%s %" PRId64 ";", names[event], epoch);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return self->on_epoch ? self->on_epoch(event) : NULL;
}

static void note_log(void *context, tocsin_log_level_t level, const char *node, const char *message) {
    (void)level;
    rig_t *self = context;
    pthread_mutex_lock(&self->lock);
    buffer_printf(&self->log, "%s: %s\n", node ? node : "", message);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

rig_t *rig_new(void) {
    rig_t *self = memory_alloc(sizeof *self);
    *self = (rig_t){tocsin_setup_new(), .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    MUST(tocsin_setup_log(self->setup, TOCSIN_LOG_INFO, note_log, self));
    MUST(tocsin_setup_sink(self->setup, "out", note_row, note_epoch, self));
    return self;
}

void rig_destroy(rig_t *self) {
    MUST(tocsin_destroy(self->job));
    tocsin_setup_destroy(self->setup);
    buffer_free(&self->rows);
    buffer_free(&self->events);
    buffer_free(&self->log);
    free(self);
}

tocsin_code_t rig_load(rig_t *self, const char *topology) {
    MUST(tocsin_destroy(self->job));
    self->rows.size = self->events.size = 0;
    return tocsin_load_string(self->setup, "job", topology, scratch_path("."), &self->job);
}

void rig_start(rig_t *self, const char *topology) {
    MUST(rig_load(self, topology));
    MUST(tocsin_start(self->job));
    MUST(tocsin_input(self->job, "in", &self->input));
}

void rig_stop(rig_t *self) {
    MUST(tocsin_stop(self->job));
    MUST(tocsin_wait(self->job, TOCSIN_FOREVER));
}

void rig_finish(rig_t *self) {
    MUST(tocsin_input_end(self->input));
    MUST(tocsin_wait(self->job, TOCSIN_FOREVER));
}

void rig_hold(rig_t *self, bool is_holding) {
    pthread_mutex_lock(&self->lock);
    self->is_holding = is_holding;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void rig_await(rig_t *self, buffer_t *buffer, const char *text) {
    pthread_mutex_lock(&self->lock);
    while (!strstr(buffer_string(buffer), text))
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

void rig_expect(buffer_t *buffer, const char *text) {
    cr_assert_str_eq(buffer_string(buffer), text);
}

tocsin_code_t rig_push_number(rig_t *self, int64_t number, int timeout_ms) {
    tocsin_value_t value = tocsin_bigint(number);
    return tocsin_push(self->input, &value, 1, timeout_ms, NULL);
}

void rig_push_text(rig_t *self, const char *text) {
    MUST(tocsin_push_text(self->input, text, strlen(text), TOCSIN_FOREVER, NULL));
}
