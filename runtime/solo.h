// A whole finished plan as one chain on the caller's thread: for reference tables, `tocsin test` and unit tests.
#pragma once

#include "runtime/chain.h"

typedef struct {
    host_t host; // The caller may set the store, clock and quietness before solo_open.
    chain_t *chain;
    struct pollfd *watches;
} solo_t;

// With every node added. The caller adds its outlets to `chain`.
solo_t *solo_new(const plan_t *plan);
void solo_destroy(solo_t **self_p);
bool solo_open(solo_t *self, tocsin_error_t *err);
// One turn, which waits up to `patience` on the real clock for something to do. False once every operator has
// ended and drained, or one has failed.
bool solo_step(solo_t *self, int64_t patience);
// Takes a snapshot and writes it to the host's store, waiting for operators that hold the epoch.
bool solo_checkpoint(solo_t *self, uint64_t epoch, tocsin_error_t *err);
