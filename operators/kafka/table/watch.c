#include "operators/kafka/table/watch.h"

#include "operators/kafka/table/mirror.h"
#include "runtime/memory.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { FAULTS_PER_CALL = 64 };

struct mirror_watch {
    context_t *ctx;
    int descriptor;
    size_t count;
    mirror_user_t users[];
};

static bool is_joined(const mirror_watch_t *self, const mirror_t *mirror) {
    for (size_t i = 0; i < self->count; i++)
        if (self->users[i].mirror == mirror)
            return true;
    return false;
}

mirror_watch_t *mirror_watch_new(mirrors_t mirrors, context_t *ctx, tocsin_error_t *err) {
    mirror_watch_t *self = memory_zalloc(1, sizeof *self + mirrors.count * sizeof *self->users);
    self->ctx = ctx;
    self->descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    bool ok = self->descriptor >= 0 || tocsin_error_system(err, "cannot make an eventfd");
    for (size_t i = 0; ok && i < mirrors.count; i++)
        if (!is_joined(self, mirrors.items[i]))
            ok = mirror_join(mirrors.items[i], &self->users[self->count++], self->descriptor, context_host(ctx)->shard,
                             err);
    if (!ok)
        mirror_watch_destroy(&self);
    return self;
}

void mirror_watch_destroy(mirror_watch_t **self_p) {
    mirror_watch_t *self = *self_p;
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++)
        mirror_leave(&self->users[i]);
    if (self->descriptor >= 0)
        close(self->descriptor);
    free(self);
    *self_p = NULL;
}

int mirror_watch_descriptor(const mirror_watch_t *self) {
    return self->descriptor;
}

static void report_faults(const mirror_watch_t *self, mirror_user_t *user) {
    mirror_fault_t fault;
    int64_t missed = 0;
    for (int count = 0; count < FAULTS_PER_CALL && mirror_take_fault(user, &fault, &missed); count++) {
        vitals_add(context_vitals(self->ctx), VITAL_ERRORS, missed);
        context_reject(self->ctx, fault.is_too_large ? REJECT_TOO_LARGE : REJECT_DECODE, fault.error, fault.position,
                       text_of(fault.raw));
    }
}

bool mirror_watch_take_change(mirror_watch_t *self) {
    eventfd_t count;
    eventfd_read(self->descriptor, &count);
    bool has_changed = false, is_connected = true, speaks = context_lane(self->ctx).index == 0;
    // Every partition of a cluster sees the same bad messages.
    const shard_t *shard = context_host(self->ctx)->shard;
    for (size_t i = 0; i < self->count; i++) {
        mirror_news_t news = mirror_take_news(&self->users[i]);
        has_changed |= news.has_changed;
        is_connected &= news.is_connected;
        if (speaks && (!shard || shard->index == 0))
            report_faults(self, &self->users[i]);
    }
    vitals_set(context_vitals(self->ctx), VITAL_DISCONNECTED, speaks && !is_connected);
    return has_changed;
}
