#include "tools/cli/sql_stdin.h"

#include "operators/formats/input.h"
#include "operators/net/lines.h"
#include "runtime/memory.h"
#include "runtime/text/ddl.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { READ_SIZE = 128 << 10, PAUSE_MS = 100 };
#define PROMPT_LIMIT SECOND

static content_t *content_of(sql_stdin_t *self) {
    if (!self->content.raw.may_block)
        self->content = content_of_stdin();
    return &self->content;
}

static bool wait_for_input(const sql_stdin_t *self, int milliseconds) {
    return self->content.status != CONTENT_WAIT ||
           poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, milliseconds) != 0;
}

static bool read_more(sql_stdin_t *self, size_t limit, tocsin_error_t *err) {
    size_t wanted = limit - self->held.size < READ_SIZE ? limit - self->held.size : READ_SIZE;
    content_t *content = content_of(self);
    wait_for_input(self, -1);
    size_t got = content_read(content, buffer_reserve(&self->held, wanted), wanted);
    self->held.size += got;
    self->has_ended = !got && content_has_ended(content);
    if (self->has_ended && !self->held.size && *content->damage)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "standard input: %s", content->damage);
    return got || content->status != CONTENT_FAILED || tocsin_error_system(err, "cannot read standard input");
}

bool sql_stdin_hold(sql_stdin_t *self, size_t limit, tocsin_error_t *err) {
    while (!self->has_ended && self->held.size < limit)
        if (!read_more(self, limit, err))
            return false;
    return true;
}

static bool is_json(const sql_stdin_t *self) {
    return strcmp(self->input->format->name, "json") == 0;
}

static bool is_sample_full(const sql_stdin_t *self) {
    return self->has_ended || self->held.size >= self->input->sample_limit;
}

static bool read_burst(sql_stdin_t *self, tocsin_error_t *err) {
    size_t limit = self->input->sample_limit;
    bool ok = read_more(self, limit, err);
    int64_t until = clock_read(CLOCK_MONOTONIC) + PROMPT_LIMIT;
    while (ok && !is_sample_full(self) && clock_read(CLOCK_MONOTONIC) < until && wait_for_input(self, PAUSE_MS))
        ok = read_more(self, limit, err);
    return ok;
}

bool sql_stdin_sample_promptly(sql_stdin_t *self, tocsin_error_t *err) {
    for (bool has_warned = false; read_burst(self, err);) {
        bool is_inferred = sql_input_infer(self->input, &self->held, self->has_ended, err);
        size_t lines = lines_count(buffer_text(&self->held));
        // A header alone says nothing of the types.
        bool is_header = strcmp(self->input->format->name, "csv") == 0 && lines < 2;
        if (is_sample_full(self) || (is_inferred && !is_header))
            return is_inferred;
        if (!is_inferred && lines && !has_warned) {
            log_write(LOG_LEVEL_WARNING, NULL, "%s; waiting for more", err->message);
            has_warned = true;
        }
    }
    return false;
}

void sql_stdin_free(sql_stdin_t *self) {
    content_free(&self->content);
    buffer_free(&self->held);
    buffer_free(&self->decoder);
    buffer_free(&self->known);
    drift_free(&self->drift);
}

typedef struct {
    sql_stdin_t *shared;
    source_t *source;
    track_t track;
    stream_t *stream;
    FILE *replay; // A copy of what was held, since a stream reads descriptors.
    size_t replay_left;
} reader_t;

static bool define_reader(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    (void)config, (void)arena, (void)problems;
    facts->hidden[HIDDEN_OFFSET] = true;
    facts->detail = "standard input";
    return true;
}

static void close_reader(void *state) {
    reader_t *self = state;
    stream_destroy(&self->stream);
    if (self->replay)
        fclose(self->replay);
    free(self);
}

static bool open_replay(reader_t *self, tocsin_error_t *err) {
    text_t held = buffer_text(&self->shared->held);
    int descriptor = memfd_create("stdin", MFD_CLOEXEC);
    self->replay = descriptor < 0 ? NULL : fdopen(descriptor, "w+b");
    self->replay_left = held.size;
    return (self->replay && fwrite(held.data, 1, held.size, self->replay) == held.size && fflush(self->replay) == 0 &&
            lseek(descriptor, 0, SEEK_SET) == 0) ||
           tocsin_error_system(err, "cannot hold standard input");
}

static bool follows_schema(const sql_stdin_t *self) {
    return self->input->is_partial && is_json(self);
}

static void start_following(sql_stdin_t *self) {
    memset(buffer_reserve(&self->held, FORMAT_PADDING), 0, FORMAT_PADDING);
    size_t mark = self->held.size - input_without_bom(buffer_text(&self->held)).size;
    self->drift.offset = (int64_t)mark;
    schema_write(drift_observe(&self->drift, &self->input->keys, buffer_text(&self->held), 0, false), &self->known);
}

static void *open_reader(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)restored;
    sql_stdin_t *shared = *(sql_stdin_t *const *)config;
    reader_t *self = memory_zalloc(1, sizeof *self);
    *self = (reader_t){.shared = shared, .source = source};
    self->stream = stream_new(source, &self->track, "stdin");
    bool ok = stream_resume(self->stream, shared->position, buffer_text(&shared->decoder)) ||
              tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot read on in standard input with its new schema");
    if (!ok || !open_replay(self, err)) {
        close_reader(self);
        return NULL;
    }
    if (follows_schema(shared) && !shared->known.size)
        start_following(shared);
    timeline_join(&source->timeline, &self->track, TIME_MIN);
    return self;
}

// Whether the schema that `ddl` describes was adopted.
static bool adopt_schema(reader_t *self, text_t ddl, text_t unread) {
    sql_stdin_t *shared = self->shared;
    tocsin_error_t ignored;
    size_t at = 0;
    bool may_replan = shared->may_replan && !self->stream->is_skipping;
    const schema_t *schema = may_replan ? ddl_parse_schema(ddl, &at, shared->input->arena, &ignored) : NULL;
    if (!schema)
        return false;
    shared->input->schema = schema;
    shared->position = stream_tell(self->stream, &shared->decoder);
    shared->held.size = 0;
    buffer_append_text(&shared->held, unread);
    shared->has_ended = self->stream->at_end;
    return true;
}

// Looks at what was just read, before any of it is decoded.
static void check_drift(reader_t *self) {
    sql_stdin_t *shared = self->shared;
    stream_t *stream = self->stream;
    text_t unread = {stream->data + stream->start, stream->end - stream->start};
    buffer_t ddl = {0};
    schema_write(drift_observe(&shared->drift, &shared->input->keys, unread, stream_offset(stream), stream->at_end),
                 &ddl);
    if (!text_equal(buffer_text(&ddl), buffer_text(&shared->known))) {
        shared->has_drifted = adopt_schema(self, buffer_text(&ddl), unread);
        if (!shared->has_drifted)
            log_limited(&shared->warnings, LOG_LEVEL_WARNING, NULL,
                        "standard input has outgrown its inferred schema, so new columns are left out and values that "
                        "do not fit are bad records; give --schema \"%s\"",
                        buffer_string(&ddl));
        shared->known.size = 0;
        buffer_append_text(&shared->known, buffer_text(&ddl));
    }
    buffer_free(&ddl);
}

static void read_input(reader_t *self) {
    content_status_t status = stream_read_content(self->stream, content_of(self->shared));
    if (status == CONTENT_FAILED)
        context_fail(self->source->ctx, "cannot read standard input: %s", strerror(errno));
    if (status != CONTENT_MORE)
        return;
    if (follows_schema(self->shared))
        check_drift(self);
    source_wake_at(self->source, TIME_MIN);
}

static void feed(reader_t *self) {
    context_t *ctx = self->source->ctx;
    if (self->replay_left) {
        ssize_t got = stream_read(self->stream, fileno(self->replay));
        if (got < 0)
            context_fail(ctx, "cannot read standard input again: %s", strerror(errno));
        else
            self->replay_left -= (size_t)got;
        source_wake_at(self->source, TIME_MIN);
        return;
    }
    if (self->shared->has_ended) {
        stream_await_content(self->stream, &self->shared->content);
        source_wake_at(self->source, TIME_MIN);
        return;
    }
    context_watch(ctx, STDIN_FILENO, POLLIN);
    read_input(self);
}

static bool poll_reader(void *state) {
    reader_t *self = state;
    int64_t before = vitals_get(self->source->vitals, VITAL_IN);
    stream_status_t status = self->shared->is_sated ? STREAM_ENDED : stream_drain(self->stream);
    // The caller looks at its limits between polls, so rows are always followed by another.
    if (vitals_get(self->source->vitals, VITAL_IN) != before)
        source_wake_at(self->source, TIME_MIN);
    if (status == STREAM_HUNGRY)
        feed(self);
    if (status == STREAM_UNUSABLE)
        context_fail(self->source->ctx, "standard input: %s", self->stream->decoding.error);
    if (status == STREAM_ENDED || self->shared->has_drifted)
        source_end(self->source);
    return false;
}

static const connector_t connector = {
    .define = define_reader,
    .open = open_reader,
    .close = close_reader,
    .poll = poll_reader,
};

const source_type_t sql_stdin_source = {.name = "stdin", .config_size = sizeof(sql_stdin_t *), .connector = &connector};
