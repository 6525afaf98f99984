// What an epoch of a partition sends to Kafka beside its state, in the same transaction. Operators put it in the
// epoch's batch under keys of its own, and the changelog takes it out again: it is never stored.
#pragma once

#include "runtime/context.h"

typedef enum {
    POSTING_MESSAGE,  // For a repartition topic.
    POSTING_OFFSET,   // The next to read of a source's topic, for tools that show lag.
    POSTING_CONSUMED, // The same of a repartition topic, which may then be deleted up to there.
} posting_kind_t;

typedef struct {
    posting_kind_t kind;
    const char *topic;
    int32_t partition;
    int64_t offset; // Of a message: its place among this epoch's for that partition.
    text_t message;
} posting_t;

// Only in `snapshot`.
void posting_add(context_t *ctx, const posting_t *posting);
// False if the change is state. Messages for one partition are in order among a batch's net changes.
bool posting_read(const batch_change_t *change, posting_t *posting);
