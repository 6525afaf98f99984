#include "operators/kafka/source/unwrap.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>
#include <stdio.h>

// 9999-12-31, in milliseconds.
#define LAST_TIMESTAMP INT64_C(253402300799999)
// Bounds the search for a repeated name. The last ones are kept.
enum { HEADER_LIMIT = 1024 };

void unwrapper_define(connector_facts_t *facts) {
    static const hidden_t columns[] = {HIDDEN_TOPIC,     HIDDEN_PARTITION, HIDDEN_OFFSET,   HIDDEN_KEY,
                                       HIDDEN_TIMESTAMP, HIDDEN_HEADERS,   HIDDEN_TOMBSTONE};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        facts->hidden[columns[i]] = true;
}

void unwrapper_init(unwrapper_t *self, source_t *source, bool keeps_tombstones) {
    *self = (unwrapper_t){.source = source, .keeps_tombstones = keeps_tombstones};
    bundle_reader_init(&self->reader, source);
}

void unwrapper_free(unwrapper_t *self) {
    bundle_reader_free(&self->reader);
    buffer_free(&self->padded);
    buffer_free(&self->repaired);
    arena_free(&self->scratch);
}

value_t unwrapper_string(unwrapper_t *self, const void *data, size_t size) {
    text_t text = {data, size};
    if (!data || utf8_is_valid(text))
        return data ? value_text(text) : VALUE_NULL;
    self->repaired.size = 0;
    utf8_write_repaired(text, &self->repaired);
    return value_text((text_t){arena_string(&self->scratch, buffer_text(&self->repaired)), self->repaired.size});
}

// Of headers with one name, the last counts.
static value_t read_headers(unwrapper_t *self, const rd_kafka_message_t *message) {
    rd_kafka_headers_t *headers = NULL;
    size_t count = rd_kafka_message_headers(message, &headers) ? 0 : rd_kafka_header_cnt(headers);
    size_t first = count > HEADER_LIMIT ? count - HEADER_LIMIT : 0, used = 0;
    value_t *items = ARENA_NEW(&self->scratch, value_t, 2 * (count - first) + 1);
    for (size_t i = first; i < count; i++) {
        const char *name = NULL;
        const void *value = NULL;
        size_t size = 0, slot = 0;
        rd_kafka_header_get_all(headers, i, &name, &value, &size);
        value_t key = unwrapper_string(self, name, strlen(name));
        while (slot < used && !text_equal(value_as_text(items[slot]), value_as_text(key)))
            slot += 2;
        used += slot == used ? 2 : 0;
        items[slot] = key;
        items[slot + 1] = unwrapper_string(self, value, size);
    }
    return value_items(items, used);
}

static value_t read_timestamp(const rd_kafka_message_t *message) {
    int64_t time = rd_kafka_message_timestamp(message, NULL);
    return time < 0 || time > LAST_TIMESTAMP ? VALUE_NULL : value_integer(time * MILLISECOND);
}

// The slot of a hidden column that the job or a tap may read, or NULL.
static value_t *wanted_slot(const unwrapper_t *self, hidden_t hidden) {
    int column = self->source->config->columns[hidden];
    bool is_wanted = column >= 0 && (self->source->wanted[column] || self->source->tap_count);
    return is_wanted ? &self->reader.decoding.row[column] : NULL;
}

static void set_hidden_columns(unwrapper_t *self, const partition_t *partition, const rd_kafka_message_t *message) {
    value_t *row = self->reader.decoding.row, *slot = NULL;
    source_set_hidden(self->source, row, HIDDEN_PARTITION, value_integer(partition->id));
    source_set_hidden(self->source, row, HIDDEN_OFFSET, value_integer(message->offset));
    source_set_hidden(self->source, row, HIDDEN_TOMBSTONE, value_integer(!message->payload));
    arena_reset(&self->scratch);
    if ((slot = wanted_slot(self, HIDDEN_TOPIC)))
        *slot = value_text(text_of(partition->topic->name));
    if ((slot = wanted_slot(self, HIDDEN_KEY)))
        *slot = unwrapper_string(self, message->key, message->key_len);
    if ((slot = wanted_slot(self, HIDDEN_TIMESTAMP)))
        *slot = read_timestamp(message);
    if ((slot = wanted_slot(self, HIDDEN_HEADERS)))
        *slot = read_headers(self, message);
}

static void reject(const unwrapper_t *self, const fetched_t *fetched, reject_reason_t reason, const char *error) {
    char position[sizeof fetched->partition->label + 32];
    snprintf(position, sizeof position, "%s, offset %" PRId64, fetched->partition->label, fetched->message->offset);
    source_reject(self->source, reason, error, position, TEXT(""));
}

// It has no value to take a time from, so the message's own stands in.
static void admit_tombstone(unwrapper_t *self, const fetched_t *fetched) {
    source_t *source = self->source;
    value_t *row = self->reader.decoding.row;
    for (size_t column = 0; column < source->config->reading->schema->field_count; column++)
        row[column] = (int)column == source->spec->event_time ? read_timestamp(fetched->message) : VALUE_NULL;
    source->origin.decoder = NULL;
    refusal_t refusal;
    if (!source_admit(source, &fetched->partition->track, row, source->now, &refusal))
        reject(self, fetched, refusal.reason, refusal.error);
}

void unwrapper_decode(unwrapper_t *self, text_t value, text_t partition, int64_t offset, track_t *track) {
    self->padded.size = 0;
    buffer_append(&self->padded, value.data, value.size);
    memset(buffer_reserve(&self->padded, FORMAT_PADDING), 0, FORMAT_PADDING);
    bundle_t bundle = {
        .kind = BUNDLE_MESSAGE, .arrival = self->source->now, .peer = partition, .bytes = buffer_text(&self->padded)};
    self->reader.offset = offset;
    bundle_read(&self->reader, &bundle, track);
    vitals_add(self->source->vitals, VITAL_BYTES_READ, (int64_t)value.size);
}

void unwrapper_take(unwrapper_t *self, const fetched_t *fetched) {
    const rd_kafka_message_t *message = fetched->message;
    partition_t *partition = fetched->partition;
    if (fetched->error) {
        reject(self, fetched, REJECT_DECODE, fetched->error);
        return;
    }
    set_hidden_columns(self, partition, message);
    if (message->payload)
        unwrapper_decode(self, (text_t){message->payload, message->len},
                         (text_t){partition->label, partition->label_size}, message->offset, &partition->track);
    else if (self->keeps_tombstones)
        admit_tombstone(self, fetched);
    else
        vitals_add(self->source->vitals, VITAL_IN, 1);
}
