#include "operators/kafka/source/survey.h"

#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <stdio.h>
#include <stdlib.h>

static PRINTF_LIKE(2) void note_gap(survey_t *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!self->has_gaps)
        vsnprintf(self->trouble, sizeof self->trouble, format, arguments);
    va_end(arguments);
    self->has_gaps = true;
}

static void list_topic(survey_t *self, const rd_kafka_metadata_topic_t *topic, int entry) {
    if (topic->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return;
    bool fits = self->listed + (size_t)topic->partition_cnt <= SURVEY_PARTITION_LIMIT;
    if (topic->err || !fits) {
        self->is_partial = true;
        if (fits)
            note_gap(self, "cannot list the topic %s: %s", topic->topic, rd_kafka_err2str(topic->err));
        else
            note_gap(self, "cannot read the topic %s: a source takes at most %d partitions", topic->topic,
                     SURVEY_PARTITION_LIMIT);
        return;
    }
    self->sightings =
        memory_resize(self->sightings, self->listed + (size_t)topic->partition_cnt + 1, sizeof *self->sightings);
    for (int i = 0; i < topic->partition_cnt; i++) {
        sighting_t *sighting = &self->sightings[self->listed++];
        *sighting = (sighting_t){.partition = topic->partitions[i].id, .leader = topic->partitions[i].leader};
        sighting->entry = entry;
        snprintf(sighting->topic, sizeof sighting->topic, "%s", topic->topic);
    }
}

static int compare_leaders(const void *left, const void *right) {
    int32_t first = ((const sighting_t *)left)->leader, second = ((const sighting_t *)right)->leader;
    return (first > second) - (first < second);
}

static void put_share_first(survey_t *self, lane_t share) {
    for (size_t i = 0; i < self->listed; i++) {
        sighting_t sighting = self->sightings[i];
        if (share.count && (size_t)sighting.partition % share.count != share.index)
            continue;
        self->sightings[i] = self->sightings[self->count];
        self->sightings[self->count++] = sighting;
    }
}

void survey_list(survey_t *self, kafka_client_t *client, const topics_t *topics, lane_t share, int timeout_ms) {
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client->handle, topics->has_patterns, NULL, &metadata, timeout_ms);
    self->count = self->listed = 0;
    self->is_partial = self->has_gaps = false;
    self->is_listed = !code;
    if (code) {
        arena_t arena = {0};
        note_gap(self, "cannot reach Kafka at %s", kafka_keys_brokers(client->keys, &arena));
        arena_free(&arena);
        return;
    }
    for (int i = 0; i < metadata->topic_cnt; i++) {
        int entry = topics_find(topics, metadata->topics[i].topic);
        if (entry >= 0)
            list_topic(self, &metadata->topics[i], entry);
    }
    rd_kafka_metadata_destroy(metadata);
    put_share_first(self, share);
    if (self->count)
        qsort(self->sightings, self->count, sizeof *self->sightings, compare_leaders);
}

// `time` is in milliseconds, or is RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END.
static rd_kafka_topic_partition_list_t *make_question(const sighting_t *sightings, size_t count, int64_t time) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++)
        rd_kafka_topic_partition_list_add(list, sightings[i].topic, sightings[i].partition)->offset = time;
    return list;
}

// Sets the member at `field` of each sighting. librdkafka answers for all or for none.
static rd_kafka_resp_err_t ask(kafka_client_t *client, sighting_t *sightings, size_t count, int64_t time, size_t field,
                               int timeout_ms) {
    rd_kafka_topic_partition_list_t *list = make_question(sightings, count, time);
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client->handle, list, timeout_ms);
    for (size_t i = 0; i < count && !code; i++) {
        const rd_kafka_topic_partition_t *answer =
            rd_kafka_topic_partition_list_find(list, sightings[i].topic, sightings[i].partition);
        code = answer->err || (time < 0 && answer->offset < 0) ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : code;
        memcpy((char *)&sightings[i] + field, &answer->offset, sizeof answer->offset);
    }
    rd_kafka_topic_partition_list_destroy(list);
    return code;
}

// The end comes first: if nothing is as late as the time, whatever is written meanwhile is still read.
static void measure_leader(survey_t *self, kafka_client_t *client, sighting_t *run, size_t count, int64_t start_time,
                           int timeout_ms) {
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    if (run->leader >= 0)
        code = ask(client, run, count, RD_KAFKA_OFFSET_END, offsetof(sighting_t, end), timeout_ms);
    if (!code)
        code = ask(client, run, count, RD_KAFKA_OFFSET_BEGINNING, offsetof(sighting_t, low), timeout_ms);
    if (!code && start_time != TIME_NEVER)
        code = ask(client, run, count, time_max(start_time, 0) / MILLISECOND, offsetof(sighting_t, start), timeout_ms);
    for (size_t i = 0; i < count; i++) {
        if (code)
            run[i].low = run[i].end = -1;
        if (start_time == TIME_NEVER || run[i].start < 0)
            run[i].start = run[i].end;
    }
    if (code)
        note_gap(self, "cannot reach the leader of %s[%d]: %s", run->topic, run->partition, rd_kafka_err2str(code));
}

// One leader at a time, so that one that is down does not hide the others.
void survey_measure(survey_t *self, kafka_client_t *client, int64_t start_time, int timeout_ms) {
    for (size_t first = 0, next = 0; first < self->count; first = next) {
        while (next < self->count && self->sightings[next].leader == self->sightings[first].leader)
            next++;
        measure_leader(self, client, &self->sightings[first], next - first, start_time, timeout_ms);
    }
}

void survey_prod(const survey_t *self, kafka_client_t *client) {
    for (size_t i = 0; i < self->count; i++) {
        sighting_t sighting = self->sightings[i];
        if (sighting_is_whole(&sighting) && (i == 0 || sighting.leader != self->sightings[i - 1].leader))
            ask(client, &sighting, 1, RD_KAFKA_OFFSET_END, offsetof(sighting_t, end), 2);
    }
}

survey_t survey_copy(const survey_t *self) {
    survey_t copy = *self;
    copy.sightings = memory_zalloc(self->listed + 1, sizeof *copy.sightings);
    if (self->listed)
        memcpy(copy.sightings, self->sightings, self->listed * sizeof *copy.sightings);
    return copy;
}

void survey_free(survey_t *self) {
    free(self->sightings);
    *self = (survey_t){0};
}
