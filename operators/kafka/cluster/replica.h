// This machine's copy of one partition of the changelog. It is only a cache: if in doubt, it is emptied.
#pragma once

#include "operators/kafka/cluster/seal.h"
#include "runtime/state/store.h"

#include <stdatomic.h>

typedef struct {
    const char *folder;
    const char *job;
    store_t *store;
    seal_t seal;        // It has every record up to this one, and maybe some later.
    int64_t current_at; // By the wall clock: it has every deletion from before then.
    atomic_bool is_damaged;
} replica_t;

// One that is damaged or has no seal opens empty. `folder` and `job` are set. Close it after a failure too.
bool replica_open(replica_t *self, tocsin_error_t *err);
bool replica_empty(replica_t *self, tocsin_error_t *err);
// Removes its files if it was found damaged.
void replica_close(replica_t *self);

// Adds `seal` and `current_at` to the batch, writes it and empties it. With no seal, the next open finds it empty.
bool replica_write(replica_t *self, batch_t *batch, const seal_t *seal, tocsin_error_t *err);
bool replica_get(replica_t *self, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err);
bool replica_scan(replica_t *self, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                  tocsin_error_t *err);
