// Tells one operator instance when the Kafka tables that it reads have changed, and reports their troubles as its own.
#pragma once

#include "runtime/context.h"

typedef struct {
    struct mirror **items;
    size_t count;
} mirrors_t;

typedef struct mirror_watch mirror_watch_t;

// Waits until each is loaded.
mirror_watch_t *mirror_watch_new(mirrors_t mirrors, context_t *ctx, tocsin_error_t *err);
// Does nothing if *self_p is NULL.
void mirror_watch_destroy(mirror_watch_t **self_p);
int mirror_watch_descriptor(const mirror_watch_t *self);
// Whether any has changed since the last call.
bool mirror_watch_take_change(mirror_watch_t *self);
