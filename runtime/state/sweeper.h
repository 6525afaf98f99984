// Private to runtime/state. LevelDB gives back the room of deleted keys only as later writes push them down, so a
// database that has emptied would stay large. This compacts one that has had about as much deleted as it holds.
#pragma once

#include <leveldb/c.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

// Zeroed is ready. Calls are serialised.
typedef struct {
    leveldb_t *database;
    uint64_t deletes; // Since it last began.
    pthread_t thread;
    bool has_thread;
    atomic_bool is_busy;
} sweeper_t;

// After each write. It does not wait.
void sweeper_note(sweeper_t *self, leveldb_t *database, size_t deletes);
// Before the database is closed.
void sweeper_join(sweeper_t *self);
