// `stutter run FILE` runs a bounded topology as `tocsin run` does, but takes a checkpoint after every input record,
// closes every operator, and restores them. It ends by printing how often it did.
#include "config/topology.h"
#include "runtime/solo.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    solo_t *solo;
    bool has_read;
} life_span_t;

static void pause_sources(void *object, const record_t *record) {
    (void)record;
    life_span_t *self = object;
    self->has_read = true;
    chain_set_brake(self->solo->chain, CHAIN_PAUSED, true);
}

// Runs from the store until one record has been read, or the input has ended.
static bool run_once(const plan_t *plan, store_t *store, uint64_t epoch, bool *has_ended_p, tocsin_error_t *err) {
    static const int64_t still_clock = 0;
    life_span_t span = {.solo = solo_new(plan)};
    span.solo->host.store = store;
    span.solo->host.virtual_time = &still_clock;
    for (size_t i = 0; i < plan->node_count; i++)
        if (plan->nodes[i]->traits & OPERATOR_SOURCE)
            chain_outlet(span.solo->chain, plan->nodes[i], false, (receiver_t){&span, .record = pause_sources});
    bool ok = solo_open(span.solo, err);
    while (ok && !span.has_read && !*has_ended_p)
        *has_ended_p = !solo_step(span.solo, MILLISECOND);
    ok = ok && solo_checkpoint(span.solo, epoch, err);
    solo_destroy(&span.solo);
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    topology_t *topology = topology_load(argv[2], NULL);
    store_t *store = store_memory_new();
    tocsin_error_t err = {.message = "the topology has errors"};
    uint64_t epoch = 0;
    bool ok = topology->plan != NULL;
    for (bool has_ended = false; ok && !has_ended;)
        ok = run_once(topology->plan, store, ++epoch, &has_ended, &err);
    if (ok)
        fprintf(stderr, "%" PRIu64 " checkpoints\n", epoch);
    else
        fprintf(stderr, "%s\n", err.message);
    store_destroy(&store);
    topology_destroy(&topology);
    return ok ? 0 : 1;
}
