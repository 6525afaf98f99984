// Syncs a journal's files on a thread of its own, so that no record waits for the disk. One sync covers all that was
// written while the one before it ran.
#pragma once

#include "runtime/error.h"

#include <stdint.h>

typedef struct syncer syncer_t;

// Borrows the descriptor of the folder that holds the files.
syncer_t *syncer_new(int folder, tocsin_error_t *err);
void syncer_destroy(syncer_t **self_p);

// Takes a file that has just been created. The caller may write to it until it adds the next.
void syncer_add_file(syncer_t *self, int descriptor);
// Everything before that position has been written.
void syncer_request(syncer_t *self, int64_t position);
// Blocks until every request is met, or a sync has failed.
void syncer_wait(syncer_t *self);

// An eventfd that counts the syncs, failed ones too.
int syncer_descriptor(const syncer_t *self);
// Everything before this position is on the disk.
int64_t syncer_position(const syncer_t *self);
// The errno of a sync that failed, or zero. After one the position never moves: a retry could falsely succeed.
int syncer_error(const syncer_t *self);
