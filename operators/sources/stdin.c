// Standard input. Its flags are shared with the shell, so it is never made non-blocking: it is read only when ready.
#include "operators/sources/stream.h"
#include "runtime/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    source_t *source;
    track_t track;
    content_t content;
    stream_t *stream;
} input_t;

// Two readers would each get some of the bytes.
static atomic_bool is_taken;

static bool define_input(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    (void)config, (void)arena, (void)problems;
    facts->hidden[HIDDEN_OFFSET] = true;
    facts->detail = "standard input";
    return true;
}

static void *open_input(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)config, (void)restored;
    if (atomic_exchange(&is_taken, true)) {
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "another source reads standard input already");
        return NULL;
    }
    input_t *self = memory_zalloc(1, sizeof *self);
    self->source = source;
    self->content = content_of_stdin();
    self->stream = stream_new(source, &self->track, "stdin");
    timeline_join(&source->timeline, &self->track, TIME_MIN);
    context_watch(source->ctx, STDIN_FILENO, POLLIN);
    return self;
}

static void close_input(void *state) {
    input_t *self = state;
    stream_destroy(&self->stream);
    content_free(&self->content);
    free(self);
    atomic_store(&is_taken, false);
}

static stream_status_t feed(input_t *self) {
    content_status_t status = stream_read_content(self->stream, &self->content);
    if (status == CONTENT_FAILED)
        context_fail(self->source->ctx, "cannot read standard input: %s", strerror(errno));
    if (status != CONTENT_MORE)
        return STREAM_HUNGRY;
    // What has been read may give more text, with nothing further on the descriptor.
    if (content_is_encoded(&self->content) || content_has_ended(&self->content))
        source_wake_at(self->source, TIME_MIN);
    return stream_drain(self->stream);
}

static bool poll_input(void *state) {
    input_t *self = state;
    stream_status_t status = stream_drain(self->stream);
    if (status == STREAM_HUNGRY)
        status = feed(self);
    if (status == STREAM_UNUSABLE)
        context_fail(self->source->ctx, "standard input: %s", self->stream->decoding.error);
    if (status == STREAM_ENDED)
        source_end(self->source);
    return false;
}

static const option_t options[] = {{0}};

static const connector_t connector = {
    .define = define_input,
    .open = open_input,
    .close = close_input,
    .poll = poll_input,
};

const source_type_t stdin_source = {
    .name = "stdin",
    .help = "Reads standard input to its end.",
    .options = options,
    .connector = &connector,
};
