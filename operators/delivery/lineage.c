#include "operators/delivery/lineage.h"

#include "runtime/memory.h"
#include "runtime/pack.h"
#include "runtime/state/stored.h"

#include <stdlib.h>

static bool read_mark(store_t *store, const plan_node_t *node, uint64_t *mark_p, batch_t *batch, tocsin_error_t *err) {
    buffer_t key = {0};
    buffer_t value = {0};
    bool found = false;
    stored_key(&key, node->name, STORED_OWN);
    buffer_append_string(&key, "/lineage");
    bool ok = store->get(store, buffer_text(&key), &value, &found, err);
    if (ok && found) {
        *mark_p = (uint64_t)unpack_integer(&(unpacker_t){.rest = buffer_text(&value)});
    } else if (ok) {
        value.size = 0;
        pack_integer(&value, (int64_t)*mark_p);
        batch_put(batch, buffer_text(&key), buffer_text(&value));
    }
    buffer_free(&key);
    buffer_free(&value);
    return ok;
}

bool lineage_open(lineage_t *self, const host_t *host, const plan_node_t *sink, uint64_t random, tocsin_error_t *err) {
    const plan_t *plan = host->plan;
    *self = (lineage_t){.plan = plan,
                        .marks = memory_zalloc(plan->node_count, sizeof *self->marks),
                        .is_reset = memory_zalloc(plan->node_count, sizeof(bool))};
    for (size_t i = 0; i < plan->node_count; i++)
        for (size_t j = 0; j < host->reset.count; j++)
            self->is_reset[i] |= strcmp(host->reset.items[j], plan->nodes[i]->owner) == 0;
    for (size_t i = sink->index + 1; i-- > 0;) {
        const plan_node_t *node = plan->nodes[i];
        for (size_t port = 0; (node == sink || self->marks[i]) && port < node->input_count; port++)
            if (!node->inputs[port].rejects)
                self->marks[node->inputs[port].from->index] = host->store ? random | 1 : 1;
    }
    batch_t batch = {0};
    bool ok = true;
    for (size_t i = 0; ok && host->store && i < plan->node_count; i++)
        ok = !self->marks[i] || read_mark(host->store, plan->nodes[i], &self->marks[i], &batch, err);
    ok = ok && (!batch.count || host->store->write(host->store, &batch, err));
    batch_free(&batch);
    return ok;
}

void lineage_free(lineage_t *self) {
    free(self->marks);
    free(self->is_reset);
    *self = (lineage_t){0};
}

// The last of an alert's nodes has its phases. Those before it are its query, which an edit may replace.
uint64_t lineage_mark(const lineage_t *self, text_t alert) {
    for (size_t i = self->plan->node_count; i-- > 0;)
        if (self->marks[i] && text_equal(alert, text_of(self->plan->nodes[i]->owner)))
            return self->marks[i];
    return 0;
}

bool lineage_disowns(const lineage_t *self, text_t alert, uint64_t mark) {
    for (size_t i = 0; i < self->plan->node_count; i++)
        if (self->is_reset[i] && text_equal(alert, text_of(self->plan->nodes[i]->owner)))
            return true;
    return !mark || mark != lineage_mark(self, alert);
}
