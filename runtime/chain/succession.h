// What a reload does to operator instances, one at a time. No thread may be running their chains.
#pragma once

#include "runtime/chain.h"

// In a chain that has been wired: opens the operator, and restores its state.
bool context_open(context_t *self, tocsin_error_t *err);
// Does nothing if it is not open.
void context_close(context_t *self);
// Opens it again where it was closed. If it cannot, its chain fails.
void context_reopen(context_t *self);

bool context_has_ended(const context_t *self);

// For a job with no store: adds all that a checkpoint would hold of it. False if that has failed its chain.
bool context_stash(context_t *self, batch_t *batch);
// Another instance has its state now, so closing it loses nothing.
void context_hand_on(context_t *self);
// Puts a running instance in the place of `vacancy`, which is wired but not open, and shares its vitals. The vacancy
// takes its place in the old chain, which can then only be destroyed.
void context_graft(context_t *self, context_t *vacancy);
