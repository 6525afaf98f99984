// A sink's parcels, numbered in order of arrival, as entries of a state table. Any of them may leave first.
#pragma once

#include "operators/delivery/parcel.h"
#include "runtime/context.h"

typedef struct {
    state_table_t *table;
    int64_t head; // The oldest parcel's number, or `tail`.
    int64_t tail; // The next number to be given.
    int64_t bytes;
    int64_t undelivered; // Parcels that no address has taken.
} queue_t;

// In `open`, with the tail as of the checkpoint.
void queue_open(queue_t *self, context_t *ctx, int64_t tail);
parcel_t *queue_add(queue_t *self, text_t bytes);
// NULL if it has left.
const parcel_t *queue_find(const queue_t *self, int64_t number);
void queue_mark_delivered(queue_t *self, const parcel_t *parcel);
void queue_remove(queue_t *self, const parcel_t *parcel);

// A list of parcels' numbers. Zeroed is empty.
typedef struct {
    int64_t *items;
    size_t count, capacity;
} numbers_t;

void numbers_add(numbers_t *self, int64_t number);
void numbers_free(numbers_t *self);
