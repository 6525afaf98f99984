#include "operators/kafka/source/merger.h"

#include "runtime/memory.h"

#include <stdlib.h>

// Past these, or after this long with nothing fetched, the earliest that is held goes out without further waiting.
enum { HELD_LIMIT = 200000, HELD_BYTES_LIMIT = 64 << 20 };
#define PATIENCE (2 * SECOND)
// One call takes no more from the client than this, so that a poll stays short.
enum { FETCHES_PER_CALL = 4096 };

static bool is_awaited(const partition_t *partition) {
    return partition->backlog.count == 0 && partition->fetched < partition->horizon;
}

static void set_horizon(merger_t *self, partition_t *partition, int64_t horizon) {
    self->awaited -= is_awaited(partition);
    partition->horizon = horizon;
    self->awaited += is_awaited(partition);
}

void merger_await(merger_t *self, partition_t *partition) {
    if (partition->fetched != partition->given_up_at)
        set_horizon(self, partition, partition->end);
}

void merger_excuse(merger_t *self, partition_t *partition) {
    set_horizon(self, partition, INT64_MIN);
}

static void note_fetched(merger_t *self, partition_t *partition, const rd_kafka_message_t *message) {
    self->awaited -= is_awaited(partition);
    if (!message->err || message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        partition->fetched = message->offset + !message->err;
    if (message->err)
        partition->horizon = INT64_MIN;
    self->awaited += is_awaited(partition);
}

static void note_first(backlog_t *backlog) {
    const rd_kafka_message_t *message = backlog->messages[backlog->first];
    backlog->time = message->err ? TIME_MIN : rd_kafka_message_timestamp(message, NULL);
}

static bool is_earlier(const partition_t *left, const partition_t *right) {
    return left->backlog.time < right->backlog.time;
}

static void sift(merger_t *self, size_t slot, partition_t *partition) {
    for (; slot && is_earlier(partition, self->heap[(slot - 1) / 2]); slot = (slot - 1) / 2)
        self->heap[slot] = self->heap[(slot - 1) / 2];
    for (size_t child; (child = 2 * slot + 1) < self->count; slot = child) {
        child += child + 1 < self->count && is_earlier(self->heap[child + 1], self->heap[child]);
        if (!is_earlier(self->heap[child], partition))
            break;
        self->heap[slot] = self->heap[child];
    }
    self->heap[slot] = partition;
}

static void make_room(backlog_t *backlog) {
    if (backlog->first > backlog->count) {
        memmove(backlog->messages, backlog->messages + backlog->first, backlog->count * sizeof(rd_kafka_message_t *));
        backlog->first = 0;
    } else {
        backlog->capacity = 2 * backlog->capacity + 64;
        backlog->messages = memory_resize(backlog->messages, backlog->capacity, sizeof(rd_kafka_message_t *));
    }
}

static void hold(merger_t *self, partition_t *partition, rd_kafka_message_t *message) {
    backlog_t *backlog = &partition->backlog;
    self->awaited -= is_awaited(partition);
    if (backlog->first + backlog->count == backlog->capacity)
        make_room(backlog);
    backlog->messages[backlog->first + backlog->count++] = message;
    self->held++;
    self->held_bytes += message->len + message->key_len;
    if (backlog->count > 1)
        return;
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 8;
        self->heap = memory_resize(self->heap, self->capacity, sizeof(partition_t *));
    }
    note_first(backlog);
    sift(self, self->count++, partition);
}

static rd_kafka_message_t *release(merger_t *self, partition_t **partition_p) {
    partition_t *partition = *partition_p = self->heap[0];
    backlog_t *backlog = &partition->backlog;
    rd_kafka_message_t *message = backlog->messages[backlog->first++];
    self->held--;
    self->held_bytes -= message->len + message->key_len;
    if (--backlog->count) {
        note_first(backlog);
        sift(self, 0, partition);
    } else {
        backlog->first = 0;
        self->awaited += is_awaited(partition);
        if (--self->count)
            sift(self, 0, self->heap[self->count]);
    }
    return message;
}

static bool keeps_waiting(merger_t *self) {
    int64_t now = clock_read(CLOCK_MONOTONIC);
    self->waiting_until = self->waiting_until ? self->waiting_until : now + PATIENCE;
    if (now < self->waiting_until)
        return true;
    for (size_t i = 0; i < self->partitions->count; i++) {
        partition_t *partition = self->partitions->items[i];
        if (is_awaited(partition)) {
            partition->given_up_at = partition->fetched;
            merger_excuse(self, partition);
        }
    }
    return false;
}

rd_kafka_message_t *merger_next(merger_t *self, partition_t **partition_p) {
    for (int fetches = 0; fetches < FETCHES_PER_CALL; fetches++) {
        if (self->held && (!self->awaited || self->held >= HELD_LIMIT || self->held_bytes >= HELD_BYTES_LIMIT)) {
            self->waiting_until = 0;
            return release(self, partition_p);
        }
        rd_kafka_message_t *message = rd_kafka_consume_queue(self->client->queue, 0);
        if (!message && (!self->held || keeps_waiting(self)))
            return NULL;
        if (!message)
            continue;
        partition_t *partition = *partition_p = partitions_of_message(self->partitions, message);
        if (!partition)
            return message;
        note_fetched(self, partition, message);
        if (!self->held && self->awaited == is_awaited(partition))
            return message;
        hold(self, partition, message);
    }
    kafka_client_wake(self->client);
    return NULL;
}

void merger_free(merger_t *self) {
    partition_t *partition = NULL;
    while (self->held)
        rd_kafka_message_destroy(release(self, &partition));
    free(self->heap);
}
