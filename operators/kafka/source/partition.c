#include "operators/kafka/source/partition.h"

#include "runtime/memory.h"

#include <stdio.h>
#include <stdlib.h>

static topic_t *find_topic(const partitions_t *self, const char *name) {
    for (size_t i = 0; i < self->topic_count; i++)
        if (strcmp(self->topics[i]->name, name) == 0)
            return self->topics[i];
    return NULL;
}

static partition_t *find_in(const topic_t *topic, int32_t id) {
    return topic && id >= 0 && (size_t)id < topic->count ? topic->partitions[id] : NULL;
}

partition_t *partitions_find(const partitions_t *self, const char *topic, int32_t id) {
    return find_in(find_topic(self, topic), id);
}

static topic_t *add_topic(partitions_t *self, const char *name) {
    topic_t *topic = memory_zalloc(1, sizeof *topic);
    snprintf(topic->name, sizeof topic->name, "%s", name);
    self->topics = memory_resize(self->topics, self->topic_count + 1, sizeof(topic_t *));
    return self->topics[self->topic_count++] = topic;
}

partition_t *partitions_add(partitions_t *self, const char *name, int32_t id, int64_t next) {
    topic_t *topic = find_topic(self, name);
    topic = topic ? topic : add_topic(self, name);
    if ((size_t)id >= topic->count)
        topic->partitions = memory_resize(topic->partitions, (size_t)id + 1, sizeof(partition_t *));
    while (topic->count <= (size_t)id)
        topic->partitions[topic->count++] = NULL;

    partition_t *partition = memory_alloc(sizeof *partition);
    *partition = (partition_t){.topic = topic, .id = id, .next = next, .track.watermark = TIME_MIN};
    partition->low = partition->end = partition->goal = partition->given_up_at = -1;
    partition->trial_ends = partition->stalled_since = TIME_NEVER;
    partition->label_size = (size_t)snprintf(partition->label, sizeof partition->label, "%s[%d]", topic->name, id);
    self->items = memory_resize(self->items, self->count + 1, sizeof(partition_t *));
    return self->items[self->count++] = topic->partitions[id] = partition;
}

partition_t *partitions_of_message(partitions_t *self, const rd_kafka_message_t *message) {
    if (!message->rkt)
        return NULL;
    if (!self->latest || self->latest->handle != message->rkt)
        self->latest = find_topic(self, rd_kafka_topic_name(message->rkt));
    return find_in(self->latest, message->partition);
}

void partitions_free(partitions_t *self) {
    for (size_t i = 0; i < self->count; i++) {
        partition_stop(self->items[i]);
        free(self->items[i]->backlog.messages);
        free(self->items[i]);
    }
    for (size_t i = 0; i < self->topic_count; i++) {
        if (self->topics[i]->handle)
            rd_kafka_topic_destroy(self->topics[i]->handle);
        free(self->topics[i]->partitions);
        free(self->topics[i]);
    }
    free(self->items);
    free(self->topics);
    *self = (partitions_t){0};
}

// librdkafka's simple consumer needs no group, so it needs no coordinator and no permission on one.
bool partition_start(partition_t *self, kafka_client_t *client) {
    topic_t *topic = self->topic;
    if (!topic->handle)
        topic->handle = rd_kafka_topic_new(client->handle, topic->name, NULL);
    self->fetched = self->next;
    self->stalled_since = TIME_NEVER;
    self->is_fetching =
        topic->handle && rd_kafka_consume_start_queue(topic->handle, self->id, self->next, client->queue) == 0;
    return self->is_fetching;
}

void partition_stop(partition_t *self) {
    if (self->is_fetching)
        rd_kafka_consume_stop(self->topic->handle, self->id);
    self->is_fetching = false;
}
