// Ordered keys and values that change one whole batch at a time: LevelDB for a job, memory for tests.
#pragma once

#include "runtime/buffer.h"

// Puts and deletes, in order. A zeroed batch is empty and ready. One thread has it at a time.
typedef struct {
    buffer_t changes;
    size_t count;
} batch_t;

void batch_put(batch_t *self, text_t key, text_t value);
void batch_delete(batch_t *self, text_t key);
// Adds the other's changes after its own, and empties the other.
void batch_absorb(batch_t *self, batch_t *other);
void batch_free(batch_t *self);

// Borrowed from its batch.
typedef struct {
    text_t key;
    text_t value;
    bool deletes;
} batch_change_t;

// What the batch comes to: the last change of each key, in key order. The caller frees the array.
batch_change_t *batch_net_changes(const batch_t *self, size_t *count_p);

typedef struct store store_t;

// Returns false, with the error set, to end a scan. The key and value are lent for the call. It does not
// write to the store.
typedef bool store_visitor_t(void *self, text_t key, text_t value, tocsin_error_t *err);

// Any thread may read or write.
struct store {
    // Replaces the contents of `value`.
    bool (*get)(store_t *self, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err);
    bool (*scan)(store_t *self, text_t prefix, store_visitor_t *visit, void *visitor, tocsin_error_t *err);
    // The same, from the first key that is not before `from`, which has the prefix.
    bool (*scan_from)(store_t *self, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                      tocsin_error_t *err);
    // All or nothing, and synced. After one failure every later write fails.
    bool (*write)(store_t *self, const batch_t *batch, tocsin_error_t *err);
    void (*close)(store_t *self);
};

store_t *store_memory_new(void);
// Creates the folder if need be, and locks it. If another process has it, the error names the folder, and that
// process's job and pid.
store_t *store_open(const char *folder, const char *job, tocsin_error_t *err);
// Removes the store from a folder where none is open, and leaves its other files.
bool store_remove(const char *folder, tocsin_error_t *err);
// One that lasts as long as the process, in a private folder under $TMPDIR or /var/tmp. Its writes are not synced.
store_t *store_open_scratch(tocsin_error_t *err);
// Does nothing if *self_p is NULL.
void store_destroy(store_t **self_p);

static inline bool store_key_has_prefix(text_t key, text_t prefix) {
    return key.size >= prefix.size && text_equal((text_t){key.data, prefix.size}, prefix);
}
