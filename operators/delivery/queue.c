#include "operators/delivery/queue.h"

#include "runtime/memory.h"

#include <endian.h>
#include <stdlib.h>

// What a parcel costs in memory beyond its bytes, so that the bound holds for small rows too.
enum { PARCEL_OVERHEAD = 128 };

// No byte is routed, so that the store keeps a queue together and in order.
static state_key_t key_of(int64_t number, uint64_t *space) {
    *space = htobe64((uint64_t)number);
    return (state_key_t){{(const char *)space, sizeof *space}, 0};
}

static void count(queue_t *self, const parcel_t *parcel, int64_t sign) {
    self->bytes += sign * ((int64_t)parcel->size + PARCEL_OVERHEAD);
    self->undelivered += sign * !parcel->is_delivered;
}

static void load(void *owner, void *entry, unpacker_t *in) {
    queue_t *self = owner;
    parcel_t *parcel = entry;
    parcel_load(NULL, parcel, in);
    in->failed |= parcel->number < 0 || parcel->number >= self->tail;
    self->head = time_min(self->head, parcel->number);
    count(self, parcel, 1);
}

void queue_open(queue_t *self, context_t *ctx, int64_t tail) {
    static const state_class_t kind = {.save = parcel_save, .load = load, .release = parcel_release};
    *self = (queue_t){.table = context_table(ctx, &kind, sizeof(parcel_t), self), .head = tail, .tail = tail};
}

parcel_t *queue_add(queue_t *self, text_t bytes) {
    uint64_t space = 0;
    parcel_t *parcel = state_touch(self->table, key_of(self->tail, &space), NULL);
    parcel->number = self->tail++;
    parcel_set_bytes(parcel, bytes);
    count(self, parcel, 1);
    return parcel;
}

const parcel_t *queue_find(const queue_t *self, int64_t number) {
    uint64_t space = 0;
    return state_find(self->table, key_of(number, &space));
}

void queue_mark_delivered(queue_t *self, const parcel_t *parcel) {
    self->undelivered -= !parcel->is_delivered;
    ((parcel_t *)state_change(self->table, parcel))->is_delivered = true;
}

void queue_remove(queue_t *self, const parcel_t *parcel) {
    count(self, parcel, -1);
    state_remove(self->table, parcel);
    while (self->head < self->tail && !queue_find(self, self->head))
        self->head++;
}

void numbers_add(numbers_t *self, int64_t number) {
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 16;
        self->items = memory_resize(self->items, self->capacity, sizeof number);
    }
    self->items[self->count++] = number;
}

void numbers_free(numbers_t *self) {
    free(self->items);
    *self = (numbers_t){0};
}
