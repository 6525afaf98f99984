// Savepoints of a running job. Each is read from the store on a thread of its own, so no actor waits for it.
#pragma once

#include "runtime/plan.h"
#include "runtime/state/store.h"

typedef struct archive archive_t;
typedef struct archive_copy archive_copy_t;

// Starts the periodic savepoints, if the plan has them. NULL if `store` is.
archive_t *archive_new(const plan_t *plan, store_t *store);
// Returns once nothing reads the store. Copies under way fail. If the job `has_finished` its input, a periodic
// savepoint that is due is written first. Does nothing if *self_p is NULL.
void archive_destroy(archive_t **self_p, bool has_finished);

// Starts on the bytes of a savepoint of the last epoch. It may outlive the archive.
archive_copy_t *archive_copy_new(archive_t *archive, tocsin_error_t *err);
void archive_copy_destroy(archive_copy_t **self_p);
// Replaces `bytes` with those that are ready, which may be none, and never waits. False if these are the last, and
// `err` then has TOCSIN_OK or the failure.
bool archive_copy_take(archive_copy_t *self, buffer_t *bytes, tocsin_error_t *err);
