// A command's side of a job's control socket. Errors are ready for command_fail_with. No call hangs: a job that dies
// is noticed at once, and one that is frozen within a few seconds.
#pragma once

#include "actors/control/registry.h"
#include "actors/control/stats.h"

typedef struct client client_t;

// JOB is a running job's name or pid. NULL if there is none, or several have that name.
client_t *client_open(const char *job, tocsin_error_t *err);
// For a job that has been listed. The entry's strings outlive the client.
client_t *client_open_entry(const registry_entry_t *entry, tocsin_error_t *err);
// Does nothing if *self_p is NULL. It ends a request that is under way.
void client_destroy(client_t **self_p);
const char *client_job(const client_t *self);
int64_t client_pid(const client_t *self);

// Starts a request, and abandons any earlier one. `arguments` is what its handler unpacks, and may be empty.
void client_send(client_t *self, const char *name, text_t arguments);

typedef enum {
    CLIENT_ITEM,
    CLIENT_WAITING, // The timeout passed, or a signal came.
    CLIENT_DONE,
    CLIENT_FAILED, // The error is set.
} client_status_t;

// Lends the answer's next item until the next call. `timeout` may be 0 or TIME_NEVER.
client_status_t client_next(client_t *self, int64_t timeout, text_t *item, tocsin_error_t *err);
// The rows that this request's listeners have had no room for, up to the last item or wait.
int64_t client_missed(const client_t *self);
// Whether the request failed only because the job has ended, in good order. For a stream that is its natural end.
bool client_saw_job_end(const client_t *self);
// Whether it failed only because a reload cut it short. The same client can ask again.
bool client_saw_reload(const client_t *self);

// Appends the items to `answer`, which may be NULL, until the request ends or the timeout passes.
client_status_t client_gather(client_t *self, int64_t timeout, buffer_t *answer, tocsin_error_t *err);
// A whole request, gathered with no timeout.
bool client_call(client_t *self, const char *name, text_t arguments, buffer_t *answer, tocsin_error_t *err);
// NULL with the error set.
stats_t *client_stats(client_t *self, arena_t *arena, tocsin_error_t *err);
// For the answer to a request that gives a snapshot.
stats_t *client_read_stats(const client_t *self, text_t answer, arena_t *arena, tocsin_error_t *err);
