// What an actor sleeps on. Ringing it costs a system call only if the actor is asleep, and no ring is lost: one that
// comes after bell_wait has returned makes the next return at once.
#pragma once

#include "runtime/error.h"

#include <poll.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

// A zeroed bell is closed.
typedef struct {
    atomic_int state;
    _Atomic int64_t woke_at; // By the coarse monotonic clock, or 0 while it waits.
    int descriptor;          // An eventfd.
    bool is_open;
    bool is_sounding; // The eventfd is readable.
} bell_t;

bool bell_open(bell_t *self, tocsin_error_t *err);
void bell_close(bell_t *self);
// From any thread, once the news has been stored.
void bell_ring(bell_t *self);
// Waits for a ring, one of `count` watches or the timeout, which may be 0 or TIME_NEVER, and sets the watches'
// `revents`. The array has room for one more, which the bell uses.
bool bell_wait(bell_t *self, struct pollfd *watches, size_t count, int64_t timeout, tocsin_error_t *err);
// Like bell_wait, but stays on the processor, so a ring costs no system call. False if nothing came in `duration`.
bool bell_spin(bell_t *self, struct pollfd *watches, size_t count, int64_t duration);
// For an actor that has work before its first wait, or will not wait again.
void bell_mark_turn(bell_t *self, bool is_in_turn);

// From any thread: whether it sleeps or spins and has not been rung, and how long it has been since it last waited.
bool bell_is_asleep(const bell_t *self);
int64_t bell_time_awake(const bell_t *self);
