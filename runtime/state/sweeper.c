#include "runtime/state/sweeper.h"

#include "runtime/thread.h"

enum { FEWEST_DELETES = 50000, BYTES_PER_DELETE = 32 };
// A stop waits for a sweep. A database larger than this is left to LevelDB, which keeps it in proportion as it is used.
enum { LARGEST_SWEPT = 256 << 20 };

static uint64_t size_of(leveldb_t *database) {
    uint64_t size = 0;
    leveldb_approximate_sizes(database, 1, (const char *[]){""}, (size_t[]){0}, (const char *[]){"\xff"}, (size_t[]){1},
                              &size);
    return size;
}

// A failure here is kept by LevelDB, and fails the next write.
static void *sweep(void *object) {
    sweeper_t *self = object;
    leveldb_compact_range(self->database, NULL, 0, NULL, 0);
    atomic_store(&self->is_busy, false);
    return NULL;
}

void sweeper_note(sweeper_t *self, leveldb_t *database, size_t deletes) {
    self->deletes += deletes;
    if (self->deletes < FEWEST_DELETES || atomic_load(&self->is_busy))
        return;
    uint64_t size = size_of(database);
    if (size > LARGEST_SWEPT || size > self->deletes * BYTES_PER_DELETE)
        return;
    sweeper_join(self);
    self->database = database;
    self->deletes = 0;
    atomic_store(&self->is_busy, true);
    self->has_thread = thread_start(&self->thread, sweep, self);
    if (!self->has_thread)
        atomic_store(&self->is_busy, false);
}

void sweeper_join(sweeper_t *self) {
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    self->has_thread = false;
}
