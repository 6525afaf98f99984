// The job's side of `savepoint`: a checkpoint, and then the file's bytes as items. The client writes the file, so it
// lands where the user is and with the user's rights.
#include "actors/archive.h"
#include "tools/lib/requests.h"

// Between looks, while the copy flows and while the client is behind.
#define BRIEF_WAIT (MILLISECOND / 2)
#define LONG_WAIT (5 * MILLISECOND)

typedef struct {
    archive_copy_t *copy;
    buffer_t bytes;
} transfer_t;

static void end_transfer(void *transfer) {
    transfer_t *self = transfer;
    archive_copy_destroy(&self->copy);
    buffer_free(&self->bytes);
}

static void pass_on(request_t *request, void *transfer) {
    transfer_t *self = transfer;
    if (!request_has_room(request)) {
        request_after(request, LONG_WAIT, pass_on, self);
        return;
    }
    tocsin_error_t err = {0};
    bool has_more = archive_copy_take(self->copy, &self->bytes, &err);
    if (self->bytes.size)
        request_send(request, buffer_text(&self->bytes));
    if (has_more)
        request_after(request, BRIEF_WAIT, pass_on, self);
    else if (err.code != TOCSIN_OK)
        request_fail(request, err.code, "%s", err.message);
}

static void begin_transfer(request_t *request, void *unused) {
    (void)unused;
    transfer_t *self = ARENA_NEW(request_arena(request), transfer_t, 1);
    arena_defer(request_arena(request), end_transfer, self);
    tocsin_error_t err;
    self->copy = archive_copy_new(job_archive(request_job(request, 0)), &err);
    if (self->copy)
        pass_on(request, self);
    else
        request_fail(request, err.code, "%s", err.message);
}

void savepoint_serve(request_t *request, unpacker_t *arguments) {
    bool takes_checkpoint = unpack_bool(arguments);
    if (request_plan(request)->cluster) {
        request_fail(request, TOCSIN_ERROR_USAGE, SAVEPOINT_REFUSED_IN_CLUSTER);
        return;
    }
    if (!job_archive(request_job(request, 0))) {
        request_fail(request, TOCSIN_ERROR_RUN, "job '%s' keeps its state in memory only: set `dir` under [checkpoint]",
                     request_plan(request)->name);
        return;
    }
    if (takes_checkpoint)
        request_order(request, ORDER_CHECKPOINT);
    request_then(request, begin_transfer, NULL);
}
