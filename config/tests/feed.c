#include "config/tests/feed.h"

#include "config/kinds/table.h"
#include "operators/registry.h"
#include "operators/sources/file.h"
#include "operators/sources/stream.h"
#include "runtime/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct feed_connection {
    feed_t *feed;
    source_t *source;
    track_t track;
    bool is_pinned, is_ending;

    // Bytes in the source's format pass through a file in memory.
    stream_t *stream;
    int descriptor;
    off_t written, read;
    bool has_bytes;

    void *decoder;
    buffer_t json; // The row that is waiting, if any.
    decoding_t decoding;
    arena_t scratch;
} connection_t;

static void pad(buffer_t *bytes) {
    memset(buffer_reserve(bytes, FORMAT_PADDING), 0, FORMAT_PADDING);
}

static void close_feed(void *state) {
    connection_t *self = state;
    if (self->stream)
        stream_tell(self->stream, &self->feed->learnt);
    stream_destroy(&self->stream);
    self->feed->rows->format->decoder_destroy(self->decoder);
    self->feed->connection = NULL;
    close(self->descriptor);
    buffer_free(&self->json);
    arena_free(&self->scratch);
    free(self->decoding.row);
    free(self);
}

static void *open_feed(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)restored;
    feed_t *feed = (feed_t *)config;
    int descriptor = memfd_create("test input", MFD_CLOEXEC);
    if (descriptor < 0) {
        tocsin_error_system(err, "cannot hold the test's input");
        return NULL;
    }
    connection_t *self = feed->connection = memory_alloc(sizeof *self);
    *self = (connection_t){.feed = feed, .source = source, .descriptor = descriptor};
    self->decoder = feed->rows->format->decoder_new(feed->rows, source->wanted);
    self->decoding = (decoding_t){.row = source_new_row(source), .scratch = &self->scratch};
    if (source->config->reading && !source->config->reading->format->is_columnar) {
        self->stream = stream_new(source, &self->track, "test");
        stream_resume(self->stream, (stream_position_t){.offset = feed->learnt.size > 0}, buffer_text(&feed->learnt));
    }
    timeline_join(&source->timeline, &self->track, source->timeline.watermark);
    timeline_set_connected(&source->timeline, !feed->is_disconnected);
    return self;
}

static bool waits_for_its_time(connection_t *self, const value_t *row) {
    int column = self->source->spec->event_time;
    if (self->is_pinned || column < 0 || row[column].null || row[column].integer <= self->source->now)
        return false;
    source_wake_at(self->source, row[column].integer);
    return true;
}

static void take_row(connection_t *self) {
    source_t *source = self->source;
    decoding_t *decoding = &self->decoding;
    text_t json = buffer_text(&self->json);
    refusal_t refusal;
    arena_reset(&self->scratch);
    decoding->now = source->now;
    if (self->feed->rows->format->decode(self->decoder, json, decoding) != DECODE_ROW)
        source_reject(source, REJECT_DECODE, decoding->error, "test", json);
    else if (waits_for_its_time(self, decoding->row))
        return;
    else if (!source_admit(source, &self->track, decoding->row, source->now, &refusal))
        source_reject(source, refusal.reason, refusal.error, "test", json);
    self->json.size = 0;
}

// False when there is no more to read for now.
static bool read_more(connection_t *self) {
    if (self->read == self->written && !self->is_ending)
        return false;
    ssize_t got = stream_read(self->stream, self->descriptor);
    if (got < 0)
        context_fail(self->source->ctx, "cannot read the test's input: %s", strerror(errno));
    self->read += got;
    return got >= 0;
}

static void take_bytes(connection_t *self) {
    stream_t *stream = self->stream;
    while (self->has_bytes && !context_must_yield(self->source->ctx)) {
        stream_status_t status = stream_next(stream);
        if (status == STREAM_ROW) {
            if (waits_for_its_time(self, stream->decoding.row))
                return;
            stream->arrival = self->source->now;
            stream_admit(stream);
        } else if (status == STREAM_UNUSABLE) {
            context_fail(self->source->ctx, "%s", stream->decoding.error);
        } else if (status != STREAM_PASSED) {
            self->has_bytes = status == STREAM_HUNGRY && read_more(self);
        }
    }
}

static bool poll_feed(void *state) {
    connection_t *self = state;
    timeline_set_connected(&self->source->timeline, !self->feed->is_disconnected);
    if (self->json.size)
        take_row(self);
    take_bytes(self);
    if (self->is_ending && !self->has_bytes)
        source_end(self->source);
    return true;
}

static const connector_t connector = {.open = open_feed, .close = close_feed, .poll = poll_feed};
static const source_type_t feed_type = {.name = "test", .connector = &connector};

static void release_feed(void *feed) {
    feed_reset(feed);
}

// Hidden columns can be given too.
static feed_t *feed_new(node_t *node, const source_spec_t *real, format_keys_t keys) {
    arena_t *arena = node->plan->arena;
    size_t count = real->schema->field_count;
    field_t *fields = arena_copy(arena, real->schema->fields, count * sizeof *fields);
    for (size_t i = 0; i < count; i++)
        fields[i].hidden = false;
    keys = (format_keys_t){.timezone = keys.timezone, .time_unit = keys.time_unit, .year = OPTION_UNSET};
    feed_t *self = ARENA_NEW(arena, feed_t, 1);
    *self = (feed_t){.node = node, .real = real->config};
    self->rows =
        reading_new(arena, format_find("json"), &keys, type_struct(arena, fields, count), &node->section.problems);
    arena_defer(arena, release_feed, self);
    return self->rows ? self : NULL;
}

feed_t *feed_define_source(node_t *node) {
    source_settings_t settings;
    const source_spec_t *real = stand_in_read_source(node, &settings);
    feed_t *self = real ? feed_new(node, real, settings.format_keys) : NULL;
    if (!self)
        return NULL;
    source_config_t config = *real->config;
    config.type = &feed_type;
    config.connector_config = self;
    self->spec = stand_in_plan_source(node, real, &config);
    return self;
}

feed_t *feed_define_table(node_t *node, const char *folder) {
    arena_t *arena = node->plan->arena;
    stand_in_unplug_table(node);
    feed_t *self = table_node_read(node) ? feed_new(node, node->relation->table, (format_keys_t){0}) : NULL;
    if (!self)
        return NULL;
    relation_t *relation = arena_copy(arena, node->relation, sizeof *relation);
    relation->table = self->spec = arena_copy(arena, relation->table, sizeof *self->spec);
    self->path = folder ? arena_printf(arena, "%s/%s", folder, node->name) : NULL;
    // A test reaches no broker, so such a table is empty until it is given rows.
    if (relation->mirror) {
        static const file_source_keys_t nothing = {.path = "/dev/null"};
        source_config_t *config = arena_copy(arena, self->real, sizeof *config);
        config->type = &file_source;
        config->connector_config = &nothing;
        self->spec->config = self->real = config;
        relation->mirror = NULL;
        relation->watched_path = nothing.path;
    }
    if (relation->watched_path && self->path)
        relation->watched_path = self->path;
    node->relation = relation;
    return self;
}

void feed_reset(feed_t *self) {
    buffer_free(&self->learnt);
    self->is_disconnected = false;
    if (self->path) {
        self->spec->config = self->real;
        unlink(self->path);
    }
}

bool feed_peek_time(const feed_t *self, text_t bytes, bool is_row, int64_t now, int64_t *time_p) {
    int column = self->spec->event_time;
    if (column < 0)
        return false;
    const reading_t *reading = is_row ? self->rows : self->real->reading;
    arena_t arena = {0};
    size_t count = self->spec->schema->field_count;
    bool *wanted = ARENA_NEW(&arena, bool, count);
    wanted[column] = true;
    char *padded = memcpy(arena_zalloc(&arena, bytes.size + FORMAT_PADDING, 1), bytes.data, bytes.size);
    decoding_t decoding = {.row = ARENA_NEW(&arena, value_t, count), .scratch = &arena, .now = now};
    void *decoder = reading->format->decoder_new(reading, wanted);
    decode_status_t status = DECODE_NOTHING;
    for (size_t at = 0; at < bytes.size && (status == DECODE_NOTHING || status == DECODE_BAD); at += decoding.taken)
        status = reading->format->take(decoder, (text_t){padded + at, bytes.size - at}, true, &decoding);
    bool has_time = status == DECODE_ROW && !decoding.row[column].null;
    if (has_time)
        *time_p = decoding.row[column].integer;
    reading->format->decoder_destroy(decoder);
    arena_free(&arena);
    return has_time;
}

bool feed_offer(feed_t *self, text_t bytes, bool is_row, bool is_pinned, tocsin_error_t *err) {
    connection_t *connection = self->connection;
    connection->is_pinned = is_pinned;
    feed_wake(self);
    if (is_row) {
        buffer_append_text(&connection->json, bytes);
        pad(&connection->json);
        return true;
    }
    if (pwrite(connection->descriptor, bytes.data, bytes.size, connection->written) != (ssize_t)bytes.size)
        return tocsin_error_system(err, "cannot hold the test's input");
    connection->written += (off_t)bytes.size;
    connection->has_bytes = true;
    return true;
}

bool feed_is_busy(const feed_t *self) {
    return self->connection->json.size || self->connection->has_bytes;
}

void feed_wake(feed_t *self) {
    if (self->connection)
        context_wake_at(self->connection->source->ctx, TIME_MIN);
}

void feed_end(feed_t *self) {
    if (!self->connection)
        return;
    self->connection->is_ending = true;
    self->connection->has_bytes = self->connection->written > 0;
    feed_wake(self);
}

bool feed_replace(feed_t *self, text_t bytes, bool are_rows, tocsin_error_t *err) {
    arena_t *arena = self->node->plan->arena;
    source_config_t *config = arena_copy(arena, self->real, sizeof *config);
    config->type = &file_source;
    config->connector_config = arena_copy(arena, &(file_source_keys_t){.path = self->path}, sizeof(file_source_keys_t));
    config->reading = are_rows ? self->rows : self->real->reading;
    self->spec->config = config;
    FILE *file = fopen(self->path, "wbe");
    bool ok = file && fwrite(bytes.data, 1, bytes.size, file) == bytes.size;
    ok = (!file || fclose(file) == 0) && ok;
    return ok || tocsin_error_system(err, "cannot write %s", self->path);
}
