// Carries parcels from a side thread to its source's actor, in a ring of crates. Only the side thread waits for room.
#pragma once

#include "operators/lake/source/logbook.h"

#include <pthread.h>

enum { CONVEYOR_CRATES = 8, CRATE_PARCELS = 1024, CRATE_BYTES = 256 << 10 };

typedef struct {
    parcel_t *parcels;
    size_t count, bytes;
    arena_t arena;
} crate_t;

typedef enum { CONVEYOR_BUSY, CONVEYOR_CAUGHT_UP, CONVEYOR_ENDED, CONVEYOR_FAILED } conveyor_state_t;

typedef struct {
    int bell;      // Ready when there is news for the actor.
    int stop_bell; // Ready once the actor has stopped it.
    pthread_mutex_t lock;
    pthread_cond_t moved;
    crate_t crates[CONVEYOR_CRATES];
    uint64_t sent, taken;
    conveyor_state_t state;
    _Atomic bool is_stopped;
} conveyor_t;

// Close it after a failure too.
bool conveyor_open(conveyor_t *self, tocsin_error_t *err);
void conveyor_close(conveyor_t *self);

// For the side thread.

// The crate that is being filled, whose arena is for what the next parcel borrows.
static inline crate_t *conveyor_crate(conveyor_t *self) {
    return &self->crates[self->sent % CONVEYOR_CRATES];
}

// These wait for room, and return false once it has been stopped.
bool conveyor_put(conveyor_t *self, const parcel_t *parcel, size_t bytes);
bool conveyor_flush(conveyor_t *self);
// The actor sees the state once it has taken all that was put before.
void conveyor_set_state(conveyor_t *self, conveyor_state_t state);

// For the actor.

void conveyor_hush(conveyor_t *self);
// Lends the oldest crate until it is released. With none, the state is set.
const crate_t *conveyor_peek(conveyor_t *self, conveyor_state_t *state_p);
void conveyor_release(conveyor_t *self);
// Waits for the first crate or change of state.
void conveyor_await_news(conveyor_t *self);
void conveyor_stop(conveyor_t *self);
