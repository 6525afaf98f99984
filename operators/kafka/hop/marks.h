// How far a direct hop has come in each of its sources' partitions. A sender numbers its rows by them, and a receiver
// knows by them the rows that a replay sends again.
#pragma once

#include "operators/kafka/hop/envelope.h"
#include "runtime/shard.h"

// Zeroed is empty.
typedef struct {
    provenance_t *items; // In the order of their inputs.
    size_t count;
    provenance_t *latest;
    const char *topic; // That a sender's `latest` is of, with the next.
    int32_t partition;
} marks_t;

// For a sender: the provenance of its next row, lent until the next call.
const provenance_t *marks_number(marks_t *self, const shard_feed_t *feed);
// For a receiver: whether the row is new.
bool marks_admit(marks_t *self, const provenance_t *from);

void marks_save(const marks_t *self, buffer_t *out);
void marks_restore(marks_t *self, unpacker_t *in);
void marks_free(marks_t *self);
