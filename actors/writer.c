#include "actors/writer.h"

#include "runtime/crash_point.h"
#include "runtime/state/stored.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static bool sync_output(const worker_t *worker, tocsin_error_t *err) {
    for (size_t i = 0; i < worker->snapshot.descriptor_count; i++)
        // EINVAL is a pipe or a terminal, which has nothing to sync.
        if (fdatasync(worker->snapshot.descriptors[i]) != 0 && errno != EINVAL)
            return tocsin_error_system(err, "cannot sync the output of a sink in actor %s", worker->actor.name);
    return true;
}

static bool commit(writer_t *self, uint64_t epoch, tocsin_error_t *err) {
    for (size_t i = 0; i < self->worker_count; i++)
        if (!sync_output(&self->workers[i], err))
            return false;
    batch_t batch = {0};
    for (size_t i = 0; i < self->worker_count; i++)
        batch_absorb(&batch, &self->workers[i].snapshot.batch);
    bool ok = true;
    if (batch.count > 0) {
        stored_seal(&batch, epoch);
        atomic_store(&self->bytes, (int64_t)batch.changes.size);
        crash_point("before-checkpoint");
        ok = self->store->write(self->store, &batch, err);
        crash_point("after-checkpoint");
    }
    batch_free(&batch);
    return ok;
}

static void run(void *owner) {
    writer_t *self = owner;
    for (message_t message; (message = actor_await_command(&self->actor)).kind != MESSAGE_QUIT;) {
        tocsin_error_t err;
        stopwatch_set(&self->writing, true);
        bool ok = !self->store || commit(self, message.epoch, &err);
        stopwatch_set(&self->writing, false);
        if (!ok) {
            tocsin_error_wrap(&err, "checkpoint %" PRIu64 " failed", message.epoch);
            actor_fail(&self->actor, &err);
            return;
        }
        for (size_t i = 0; i < self->worker_count; i++)
            snapshot_free(&self->workers[i].snapshot);
        actor_report(&self->actor, (message_t){.kind = MESSAGE_COMMITTED, .epoch = message.epoch});
    }
}

void writer_start(writer_t *self) {
    actor_start(&self->actor, run, self);
}
