#include "runtime/vitals.h"

#include "runtime/memory.h"

#include <assert.h>
#include <stdlib.h>

// Vitals on cache lines of their own, which the boards before and after a reload may share.
typedef struct {
    vitals_t vitals;
    size_t holders;
    void *block;
} cell_t;

struct board {
    const plan_t *plan;
    inventory_t *inventory;
    cell_t **cells;   // For each node and lane.
    cell_t **carried; // For each node, or NULL.
    // Of the nodes that reloads have removed, for the job's totals: the sources, and the others.
    int64_t removed[2][VITAL_SUMMED];
};

static const vital_t counters[] = {VITAL_IN,     VITAL_OUT,   VITAL_LATE,       VITAL_ERRORS, VITAL_DROPPED,
                                   VITAL_RAISED, VITAL_MUTED, VITAL_BYTES_READ, VITAL_EVICTED};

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

static cell_t *cell_new(void) {
    char *block = memory_zalloc(1, sizeof(cell_t) + _Alignof(cell_t));
    cell_t *self = (cell_t *)(block + -(uintptr_t)block % _Alignof(cell_t));
    self->block = block;
    self->holders = 1;
    for (vital_t vital = VITAL_SUMMED; vital < VITAL_COUNT; vital++)
        vitals_set(&self->vitals, vital, TIME_MIN);
    atomic_store(&self->vitals.awaited, TIME_NEVER);
    return self;
}

static void cell_release(cell_t *self) {
    if (self && --self->holders == 0)
        free(self->block);
}

static cell_t **cell_at(const board_t *self, const plan_node_t *node, size_t lane) {
    assert(lane < self->plan->parallelism);
    return &self->cells[node->index * self->plan->parallelism + lane];
}

board_t *board_new(const plan_t *plan) {
    size_t count = plan->node_count * plan->parallelism;
    board_t *self = memory_alloc(sizeof *self);
    *self = (board_t){.plan = plan,
                      .inventory = inventory_new(),
                      .cells = memory_zalloc(count + 1, sizeof(cell_t *)),
                      .carried = memory_zalloc(plan->node_count + 1, sizeof(cell_t *))};
    for (size_t i = 0; i < count; i++)
        self->cells[i] = cell_new();
    return self;
}

void board_destroy(board_t **self_p) {
    board_t *self = *self_p;
    if (!self)
        return;
    for (size_t i = 0; i < self->plan->node_count * self->plan->parallelism; i++)
        cell_release(self->cells[i]);
    for (size_t i = 0; i < self->plan->node_count; i++)
        cell_release(self->carried[i]);
    inventory_destroy(&self->inventory);
    free(self->cells);
    free(self->carried);
    free(self);
    *self_p = NULL;
}

vitals_t *board_vitals(const board_t *self, const plan_node_t *node, size_t lane) {
    return &(*cell_at(self, node, lane))->vitals;
}

const vitals_t *board_carried(const board_t *self, const plan_node_t *node) {
    return self->carried[node->index] ? &self->carried[node->index]->vitals : NULL;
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

// Since the job began, over any reloads.
static int64_t read_in_all(const board_t *self, const plan_node_t *node, vital_t vital) {
    const vitals_t *carried = board_carried(self, node);
    int64_t total = board_read_node(self, node, vital);
    return carried ? combine(vital, total, vitals_get(carried, vital)) : total;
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
        return vital == VITAL_OUT ? read_in_all(self, result, vital) : watermark_of(self, result);
    }
    int64_t total = nothing(vital);
    plan_parts_t parts = plan_parts_of(self->plan, owner);
    // A repartition topic's lag is not that of the source which it may be named after.
    for (size_t i = 0; i < parts.count; i++)
        if (vital != VITAL_LAG_MAX || !(parts.items[i]->traits & OPERATOR_RELAYS))
            total = combine(vital, total, read_in_all(self, parts.items[i], vital));
    return total;
}

int64_t board_total(const board_t *self, unsigned traits, vital_t vital) {
    int64_t total = nothing(vital);
    if (vital < VITAL_SUMMED && (traits == 0 || traits == OPERATOR_SOURCE))
        total = self->removed[0][vital] + (traits ? 0 : self->removed[1][vital]);
    for (size_t i = 0; i < self->plan->node_count; i++)
        if ((self->plan->nodes[i]->traits & traits) == traits)
            total = combine(vital, total, read_in_all(self, self->plan->nodes[i], vital));
    return total;
}

// Reloads

void board_share(board_t *self, const plan_node_t *node, const board_t *former, const plan_node_t *former_node) {
    for (size_t lane = 0; lane < self->plan->parallelism && lane < former->plan->parallelism; lane++) {
        cell_t **cell_p = cell_at(self, node, lane);
        cell_release(*cell_p);
        *cell_p = *cell_at(former, former_node, lane);
        (*cell_p)->holders++;
    }
}

static void carry(board_t *self, const plan_node_t *heir, const cell_t *from, bool is_result) {
    if (!from || from->holders > 1)
        return;
    if (!self->carried[heir->index])
        self->carried[heir->index] = cell_new();
    vitals_t *to = &self->carried[heir->index]->vitals;
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        if (is_result || counters[i] != VITAL_OUT)
            vitals_add(to, counters[i], vitals_get(&from->vitals, counters[i]));
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        raise_by(&to->latency_counts[i], atomic_load(&from->vitals.latency_counts[i]));
    raise_by(&to->latency_sum, atomic_load(&from->vitals.latency_sum));
    atomic_store(&to->latency_max, time_max(atomic_load(&to->latency_max), atomic_load(&from->vitals.latency_max)));
}

static void note_removed(board_t *self, const board_t *former, const plan_node_t *node) {
    for (size_t i = 0; i < COUNT_OF(counters) && !(node->traits & OPERATOR_ATTENDANT); i++)
        self->removed[!(node->traits & OPERATOR_SOURCE)][counters[i]] += read_in_all(former, node, counters[i]);
}

void board_carry(board_t *self, const board_t *former, int64_t now) {
    memcpy(self->removed, former->removed, sizeof self->removed);
    for (size_t i = 0; i < former->plan->node_count; i++) {
        const plan_node_t *node = former->plan->nodes[i];
        const plan_node_t *heir = plan_find_result(self->plan, node->owner);
        if (!heir) {
            note_removed(self, former, node);
            continue;
        }
        bool is_result = plan_find_result(former->plan, node->owner) == node;
        carry(self, heir, former->carried[i], true);
        for (size_t lane = 0; lane < former->plan->parallelism; lane++)
            carry(self, heir, *cell_at(former, node, lane), is_result);
    }
    for (size_t i = 0; i < self->plan->node_count * self->plan->parallelism; i++)
        if (self->cells[i]->holders == 1)
            self->cells[i]->vitals.joined_at = now;
}
