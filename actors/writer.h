// The checkpoint writer: the one actor that waits for the disk. On MESSAGE_WRITE_EPOCH it takes every worker's
// snapshot, syncs the sinks' files, and then writes all of the state as one batch.
#pragma once

#include "actors/worker.h"

#define WRITER_NAME "checkpoint-writer"

typedef struct {
    actor_t actor;
    store_t *store; // NULL: snapshots are dropped.
    worker_t *workers;
    size_t worker_count;
    stopwatch_t writing;
    _Atomic int64_t bytes; // Of the last batch that had changes.
} writer_t;

void writer_start(writer_t *self);
