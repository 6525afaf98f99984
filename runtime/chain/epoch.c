// A chain's part in a checkpoint, and what it reads back from one.
#include "runtime/chain/fan.h"
#include "runtime/chain/stirring.h"

#include "runtime/memory.h"
#include "runtime/state/stored.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

text_t context_restored(const context_t *self) {
    return buffer_text(&self->saved);
}

// Lanes stop at the same marker, but idleness can leave one ahead. The highest reopens no closed window.
static bool take_watermark(void *object, text_t key, text_t value, tocsin_error_t *err) {
    (void)key;
    context_t *self = object;
    unpacker_t in = {.rest = value};
    self->watermark = self->saved_watermark = time_max(self->watermark, unpack_integer(&in));
    return !in.failed || tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored watermark is damaged");
}

bool context_restore_own(context_t *self, store_t *store, tocsin_error_t *err) {
    buffer_t key = {0};
    bool found = false;
    stored_key(&key, self->node->name, STORED_OWN);
    bool ok = !self->node->op->snapshot || store->get(store, buffer_text(&key), &self->saved, &found, err);
    if (!found)
        self->saved.size = 0;
    stored_key(&key, self->node->name, STORED_WATERMARK);
    ok = ok && (!context_is(self, OPERATOR_KEYED) || store->scan(store, buffer_text(&key), take_watermark, self, err));
    buffer_free(&key);
    return ok;
}

batch_t *context_epoch_batch(context_t *self) {
    return &self->chain->snapshot.batch;
}

void context_sync(context_t *self, int descriptor) {
    if (!self->chain->host->store)
        return;
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        context_fail(self, "cannot keep its output open for the checkpoint: %s", strerror(errno));
        return;
    }
    snapshot_t *snapshot = &self->chain->snapshot;
    snapshot->descriptors = memory_resize(snapshot->descriptors, snapshot->descriptor_count + 1, sizeof copy);
    snapshot->descriptors[snapshot->descriptor_count++] = copy;
}

void context_set_epoch_held(context_t *self, bool held) {
    self->holds_epoch = held;
}

void context_set_staging(context_t *self, unsigned staging) {
    if (staging == self->staging)
        return;
    self->staging = staging;
    chain_t *chain = self->chain;
    chain->staging = 0;
    for (size_t i = 0; i < chain->context_count; i++)
        chain->staging |= chain->contexts[i]->staging;
}

unsigned chain_staging(const chain_t *self) {
    return self->staging;
}

static void save_own(context_t *self, batch_t *batch, buffer_t *key, buffer_t *value) {
    value->size = 0;
    self->node->op->snapshot(self->instance, value);
    if (!batch || self->lane.index != 0 || text_equal(buffer_text(value), buffer_text(&self->saved)))
        return;
    stored_key(key, self->node->name, STORED_OWN);
    batch_put(batch, buffer_text(key), buffer_text(value));
    self->saved.size = 0;
    buffer_append_text(&self->saved, buffer_text(value));
}

// The end of input moves a watermark further than the data did, so one that has ended is not stored.
static void save_watermark(context_t *self, batch_t *batch, buffer_t *key, buffer_t *value) {
    if (!batch || self->has_ended || self->watermark == self->saved_watermark)
        return;
    stored_key(key, self->node->name, STORED_WATERMARK);
    buffer_printf(key, "%zu", self->lane.index);
    value->size = 0;
    pack_integer(value, self->watermark);
    batch_put(batch, buffer_text(key), buffer_text(value));
    self->saved_watermark = self->watermark;
}

void context_save_own(context_t *self, batch_t *batch) {
    buffer_t key = {0};
    buffer_t value = {0};
    if (self->cap)
        key_cap_catch_up(self->cap);
    if (self->node->op->snapshot)
        save_own(self, batch, &key, &value);
    if (context_is(self, OPERATOR_KEYED))
        save_watermark(self, batch, &key, &value);
    buffer_free(&key);
    buffer_free(&value);
}

void chain_expect_marker(chain_t *self) {
    self->expects_marker = true;
}

bool context_expects_marker(const context_t *self) {
    return self->chain->expects_marker;
}

void chain_begin_snapshot(chain_t *self) {
    for (size_t i = 0; i < self->fan_count; i++) {
        fan_level(self->fans[i]);
        fan_catch_up(self->fans[i], CATCH_UP_ALL);
    }
    chain_stir_all(self);
    self->expects_marker = false;
    self->is_snapshotting = true;
    batch_absorb(&self->snapshot.batch, &self->delivered_bequests);
    self->saved_count = 0;
    for (size_t i = 0; i < self->context_count; i++) {
        context_t *context = self->contexts[i];
        context_save_own(context, self->host->store ? &self->snapshot.batch : NULL);
    }
    for (size_t i = 0; i < self->state_count; i++)
        state_begin_snapshot(self->states[i], &self->snapshot.batch);
}

bool chain_continue_snapshot(chain_t *self, size_t bytes) {
    size_t limit = self->snapshot.batch.changes.size + bytes;
    for (; self->is_snapshotting && self->saved_count < self->state_count; self->saved_count++) {
        if (!state_continue_snapshot(self->states[self->saved_count], bytes))
            return true;
        if (limit >= bytes && self->snapshot.batch.changes.size > limit) {
            self->saved_count++;
            return true;
        }
    }
    return false;
}

bool chain_take_snapshot(chain_t *self, snapshot_t *snapshot) {
    if (!self->is_snapshotting || self->saved_count < self->state_count || chain_failure(self))
        return false;
    // With no store a reload's epoch promises nothing, and a sink that it keeps need not be waited for.
    bool heeds_holds = self->host->store || !(self->brakes & CHAIN_FROZEN);
    for (size_t i = 0; heeds_holds && i < self->context_count; i++)
        if (self->contexts[i]->holds_epoch)
            return false;
    *snapshot = self->snapshot;
    self->snapshot = (snapshot_t){0};
    self->is_snapshotting = false;
    return true;
}

void chain_committed(chain_t *self) {
    chain_stir_all(self);
    for (size_t i = 0; i < self->state_count; i++)
        state_committed(self->states[i]);
    for (size_t i = 0; i < self->context_count; i++)
        if (self->contexts[i]->node->op->committed)
            self->contexts[i]->node->op->committed(self->contexts[i]->instance);
}

void snapshot_free(snapshot_t *self) {
    for (size_t i = 0; i < self->descriptor_count; i++)
        close(self->descriptors[i]);
    free(self->descriptors);
    batch_free(&self->batch);
    *self = (snapshot_t){0};
}
