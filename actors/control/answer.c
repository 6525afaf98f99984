#include "actors/control/answer.h"

#include "runtime/pack.h"

void answer_init(answer_t *self) {
    *self = (answer_t){0};
    pthread_mutex_init(&self->lock, NULL);
}

void answer_close(answer_t *self) {
    pthread_mutex_destroy(&self->lock);
    buffer_free(&self->items);
}

void answer_add(answer_t *self, text_t item) {
    pthread_mutex_lock(&self->lock);
    if (!atomic_load(&self->has_failed))
        pack_bytes(&self->items, item);
    atomic_store(&self->size, self->items.size);
    pthread_mutex_unlock(&self->lock);
}

void answer_fail(answer_t *self, tocsin_code_t code, const char *format, va_list arguments) {
    pthread_mutex_lock(&self->lock);
    if (!atomic_load(&self->has_failed))
        tocsin_error_vset(&self->failure, code, format, arguments);
    atomic_store(&self->has_failed, true);
    pthread_mutex_unlock(&self->lock);
}

void answer_take(answer_t *self, buffer_t *items) {
    buffer_t emptied = *items;
    emptied.size = 0;
    pthread_mutex_lock(&self->lock);
    *items = self->items;
    self->items = emptied;
    atomic_store(&self->size, 0);
    pthread_mutex_unlock(&self->lock);
}
