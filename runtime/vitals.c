#include "runtime/vitals.h"

#include "runtime/memory.h"

#include <assert.h>
#include <stdlib.h>

struct board {
    const plan_t *plan;
    inventory_t *inventory;
    vitals_t *vitals; // Within `block`, each on cache lines of its own.
    char block[];
};

static void raise_by(_Atomic int64_t *counter, int64_t amount) {
    int64_t raised = time_add(atomic_load_explicit(counter, memory_order_relaxed), amount);
    atomic_store_explicit(counter, raised, memory_order_relaxed);
}

void vitals_add_latency(vitals_t *self, int64_t duration, int64_t rows) {
    int64_t total = 0;
    if (duration > atomic_load_explicit(&self->latency_max, memory_order_relaxed))
        atomic_store_explicit(&self->latency_max, duration, memory_order_relaxed);
    raise_by(&self->latency_sum, __builtin_mul_overflow(duration, rows, &total) ? TIME_NEVER : total);
    raise_by(&self->latency_counts[latency_bucket(duration)], rows);
}

void vitals_merge_latency(const vitals_t *self, latency_t *total) {
    latency_t own;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        own.counts[i] = atomic_load_explicit(&self->latency_counts[i], memory_order_relaxed);
    own.sum = atomic_load(&self->latency_sum);
    own.max = atomic_load(&self->latency_max);
    latency_merge(total, &own);
}

board_t *board_new(const plan_t *plan) {
    size_t count = plan->node_count * plan->parallelism;
    board_t *self = memory_zalloc(1, sizeof *self + (count + 1) * sizeof(vitals_t));
    self->plan = plan;
    self->inventory = inventory_new();
    self->vitals = (vitals_t *)(self->block + -(uintptr_t)self->block % _Alignof(vitals_t));
    for (size_t i = 0; i < count; i++) {
        for (vital_t vital = VITAL_SUMMED; vital < VITAL_COUNT; vital++)
            vitals_set(&self->vitals[i], vital, TIME_MIN);
        atomic_store(&self->vitals[i].awaited, TIME_NEVER);
    }
    return self;
}

void board_destroy(board_t **self_p) {
    if (*self_p)
        inventory_destroy(&(*self_p)->inventory);
    free(*self_p);
    *self_p = NULL;
}

vitals_t *board_vitals(const board_t *self, const plan_node_t *node, size_t lane) {
    assert(lane < self->plan->parallelism);
    return &self->vitals[node->index * self->plan->parallelism + lane];
}

inventory_t *board_inventory(const board_t *self) {
    return self->inventory;
}

static int64_t nothing(vital_t vital) {
    return vital < VITAL_SUMMED ? 0 : TIME_MIN;
}

static int64_t combine(vital_t vital, int64_t total, int64_t value) {
    if (vital < VITAL_SUMMED)
        return total + value;
    return total == TIME_MIN || value == TIME_MIN ? time_max(total, value) : time_min(total, value);
}

int64_t board_read_node(const board_t *self, const plan_node_t *node, vital_t vital) {
    int64_t total = nothing(vital);
    for (size_t lane = 0; lane < self->plan->parallelism; lane++)
        total = combine(vital, total, vitals_get(board_vitals(self, node, lane), vital));
    return total;
}

static int64_t watermark_of(const board_t *self, const plan_node_t *node) {
    while (node->input_count == 1 && !plan_node_keeps_time(node))
        node = node->inputs[0].from;
    return board_read_node(self, node, VITAL_WATERMARK);
}

int64_t board_read_owner(const board_t *self, const char *owner, vital_t vital) {
    if (vital == VITAL_OUT || vital == VITAL_WATERMARK) {
        const plan_node_t *result = plan_find_result(self->plan, owner);
        if (!result)
            return nothing(vital);
        return vital == VITAL_OUT ? board_read_node(self, result, vital) : watermark_of(self, result);
    }
    int64_t total = nothing(vital);
    for (size_t i = 0; i < self->plan->node_count; i++)
        if (strcmp(self->plan->nodes[i]->owner, owner) == 0)
            total = combine(vital, total, board_read_node(self, self->plan->nodes[i], vital));
    return total;
}

int64_t board_total(const board_t *self, unsigned traits, vital_t vital) {
    int64_t total = nothing(vital);
    for (size_t i = 0; i < self->plan->node_count; i++)
        if ((self->plan->nodes[i]->traits & traits) == traits)
            total = combine(vital, total, board_read_node(self, self->plan->nodes[i], vital));
    return total;
}
