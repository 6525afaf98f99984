#include "runtime/solo.h"

#include "runtime/memory.h"
#include "runtime/state/stored.h"

#include <stdlib.h>

solo_t *solo_new(const plan_t *plan) {
    solo_t *self = memory_zalloc(1, sizeof *self);
    self->host = (host_t){.plan = plan, .board = board_new(plan), .budget = budget_new(plan->state_memory)};
    self->chain = chain_new(&self->host);
    for (size_t i = 0; i < plan->node_count; i++)
        chain_add(self->chain, plan->nodes[i], (lane_t){.index = 0, .count = 1});
    self->watches = memory_zalloc(chain_watch_limit(self->chain), sizeof *self->watches);
    return self;
}

void solo_destroy(solo_t **self_p) {
    solo_t *self = *self_p;
    if (!self)
        return;
    chain_destroy(&self->chain);
    budget_destroy(&self->host.budget);
    board_destroy(&self->host.board);
    free(self->watches);
    free(self);
    *self_p = NULL;
}

bool solo_open(solo_t *self, tocsin_error_t *err) {
    return chain_open(self->chain, err);
}

static int64_t time_to_sleep(const solo_t *self, int64_t patience) {
    int64_t wake = chain_next_wake(self->chain);
    int64_t now = self->host.virtual_time ? *self->host.virtual_time : clock_read(CLOCK_REALTIME);
    if (wake <= now)
        return 0;
    return self->host.virtual_time ? patience : time_min(patience, wake - now);
}

bool solo_step(solo_t *self, int64_t patience) {
    size_t count = chain_watches(self->chain, self->watches);
    int64_t sleep = time_to_sleep(self, patience);
    struct timespec timeout = {.tv_sec = sleep / SECOND, .tv_nsec = sleep % SECOND * 1000};
    bool is_ready = (count || sleep) && ppoll(self->watches, count, &timeout, NULL) > 0;
    chain_dispatch(self->chain, is_ready ? self->watches : NULL);
    if (chain_sources_have_ended(self->chain))
        chain_end_attendants(self->chain);
    chain_flush(self->chain);
    chain_tend(self->chain);
    return !chain_failure(self->chain) && (!chain_has_ended(self->chain) || chain_is_draining(self->chain));
}

bool solo_checkpoint(solo_t *self, uint64_t epoch, tocsin_error_t *err) {
    snapshot_t snapshot;
    chain_begin_snapshot(self->chain);
    while (chain_continue_snapshot(self->chain, SIZE_MAX))
        continue;
    while (!chain_take_snapshot(self->chain, &snapshot)) {
        if (chain_failure(self->chain)) {
            *err = *chain_failure(self->chain);
            return false;
        }
        solo_step(self, 10 * MILLISECOND);
    }
    stored_seal(&snapshot.batch, epoch);
    bool ok = self->host.store->write(self->host.store, &snapshot.batch, err);
    snapshot_free(&snapshot);
    if (ok)
        chain_committed(self->chain);
    return ok;
}
