// A request from a caller's thread, which the keeper serves as the control actor does one from a socket.
#pragma once

#include "actors/control/request.h"

#include <stdatomic.h>

typedef struct errand errand_t;

struct errand {
    const char *name; // NULL for the stats, as JSON.
    buffer_t arguments;
    void (*take)(errand_t *self, text_t item); // On the keeper, for each item of the answer.
    buffer_t result;
    tocsin_error_t failure;

    request_t *request;
    errand_t *next;
    bool is_done, is_abandoned; // Under the job's lock. Whoever sets the second of them frees it.
};

// Takes the wish's arguments, and waits. On success the caller owns `result`, which is otherwise left alone.
bool errand_run(tocsin_job_t *job, errand_t wish, int64_t deadline, buffer_t *result, tocsin_error_t *err);

// The keeper's side. `*list` holds those that are under way.

// Starts those that have come, and moves each along. Returns when to call again, by the monotonic clock.
int64_t errands_serve(errand_t **list, tocsin_job_t *job, job_t *running);
// After a reload. Those that it has cut short start again.
void errands_move(errand_t *list, job_t *running);
// Once the job's actors are gone: fails those that are left.
void errands_end(errand_t **list, tocsin_job_t *job);
void errand_write_stats(const job_t *running, buffer_t *out);
