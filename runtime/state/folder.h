// Private to runtime/state. A checkpoint folder: the files that are ours in it, and its lock.
#pragma once

#include "runtime/arena.h"

#include <stdint.h>

typedef struct {
    arena_t arena;
    const char *path;
    const char *database;
    const char *unfinished; // Where a database is made, so that one under its real name is always whole.
    const char *tally;      // Counts the commits, outside the database: LevelDB cannot tell that its log is gone.
    int lock_descriptor;
    int tally_descriptor;
} state_folder_t;

// What the tally is when its file is missing or empty.
#define NO_TALLY (-1)

// Creates the folder if need be, and locks it. Close it after a failure too.
bool state_folder_open(state_folder_t *self, const char *path, const char *job, tocsin_error_t *err);
void state_folder_close(state_folder_t *self);
bool state_folder_has_database(const state_folder_t *self, bool *exists_p, tocsin_error_t *err);
// Writes a tally of zero and gives the unfinished database its real name, both durably.
bool state_folder_publish(state_folder_t *self, tocsin_error_t *err);
bool state_folder_read_tally(const state_folder_t *self, int64_t *commits_p, tocsin_error_t *err);
// Not synced: a tally that is behind the database does no harm.
bool state_folder_write_tally(state_folder_t *self, int64_t commits, tocsin_error_t *err);
