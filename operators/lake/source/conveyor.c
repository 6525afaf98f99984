#include "operators/lake/source/conveyor.h"

#include "runtime/memory.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool conveyor_open(conveyor_t *self, tocsin_error_t *err) {
    *self = (conveyor_t){.bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                         .stop_bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .moved = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < CONVEYOR_CRATES; i++)
        self->crates[i].parcels = memory_alloc(CRATE_PARCELS * sizeof(parcel_t));
    return (self->bell >= 0 && self->stop_bell >= 0) || tocsin_error_system(err, "cannot make an eventfd");
}

void conveyor_close(conveyor_t *self) {
    for (size_t i = 0; i < CONVEYOR_CRATES; i++) {
        free(self->crates[i].parcels);
        arena_free(&self->crates[i].arena);
    }
    if (self->bell >= 0)
        close(self->bell);
    if (self->stop_bell >= 0)
        close(self->stop_bell);
    pthread_cond_destroy(&self->moved);
    pthread_mutex_destroy(&self->lock);
}

bool conveyor_flush(conveyor_t *self) {
    if (self->is_stopped || !conveyor_crate(self)->count)
        return !self->is_stopped;
    pthread_mutex_lock(&self->lock);
    self->sent++;
    eventfd_write(self->bell, 1);
    pthread_cond_broadcast(&self->moved);
    while (self->sent - self->taken == CONVEYOR_CRATES && !self->is_stopped)
        pthread_cond_wait(&self->moved, &self->lock);
    pthread_mutex_unlock(&self->lock);
    crate_t *crate = conveyor_crate(self);
    crate->count = crate->bytes = 0;
    arena_reset(&crate->arena);
    return !self->is_stopped;
}

bool conveyor_put(conveyor_t *self, const parcel_t *parcel, size_t bytes) {
    if (self->is_stopped)
        return false;
    crate_t *crate = conveyor_crate(self);
    crate->parcels[crate->count++] = *parcel;
    crate->bytes += bytes;
    return (crate->count < CRATE_PARCELS && crate->bytes < CRATE_BYTES) || conveyor_flush(self);
}

void conveyor_set_state(conveyor_t *self, conveyor_state_t state) {
    conveyor_flush(self);
    pthread_mutex_lock(&self->lock);
    self->state = state;
    pthread_cond_broadcast(&self->moved);
    pthread_mutex_unlock(&self->lock);
    if (state != CONVEYOR_BUSY)
        eventfd_write(self->bell, 1);
}

void conveyor_hush(conveyor_t *self) {
    eventfd_t rings;
    eventfd_read(self->bell, &rings);
}

const crate_t *conveyor_peek(conveyor_t *self, conveyor_state_t *state_p) {
    pthread_mutex_lock(&self->lock);
    const crate_t *crate = self->taken < self->sent ? &self->crates[self->taken % CONVEYOR_CRATES] : NULL;
    *state_p = crate ? CONVEYOR_BUSY : self->state;
    pthread_mutex_unlock(&self->lock);
    return crate;
}

void conveyor_release(conveyor_t *self) {
    pthread_mutex_lock(&self->lock);
    self->taken++;
    pthread_cond_broadcast(&self->moved);
    pthread_mutex_unlock(&self->lock);
}

void conveyor_await_news(conveyor_t *self) {
    pthread_mutex_lock(&self->lock);
    while (!self->sent && self->state == CONVEYOR_BUSY)
        pthread_cond_wait(&self->moved, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

void conveyor_stop(conveyor_t *self) {
    pthread_mutex_lock(&self->lock);
    self->is_stopped = true;
    pthread_cond_broadcast(&self->moved);
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->stop_bell, 1);
}
