#include "operators/sources/stream.h"

#include "operators/net/lines.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SMALLEST_READ = 4 << 10,
    LARGEST_READ = 128 << 10,
    FRAMING_ALLOWANCE = 32, // What a format may put around a record of the largest size.
    EXCERPT_SIZE = 1024,    // Of a record that is too large, for its dead letter.
};

// A row that was waiting is decoded again.
static void refit_stream(fitting_t *fitting, const source_config_t *former) {
    stream_t *self = (stream_t *)fitting;
    const reading_t *reading = self->source->config->reading;
    buffer_t learnt = {0};
    if (self->format == reading->format && self->format->decoder_save && stream_offset(self) > 0)
        self->format->decoder_save(self->decoder, &learnt);
    self->format->decoder_destroy(self->decoder);
    self->format = reading->format;
    self->decoder = self->format->decoder_new(reading, self->source->wanted);
    // A header that does not suit the new columns is forgotten, and the records that needed it are then refused.
    if (learnt.size && !self->format->decoder_load(self->decoder, buffer_text(&learnt))) {
        self->format->decoder_destroy(self->decoder);
        self->decoder = self->format->decoder_new(reading, self->source->wanted);
    }
    buffer_free(&learnt);
    source_refit_row(self->source, &self->decoding.row, former);
    self->has_row = false;
}

stream_t *stream_new(source_t *source, track_t *track, const char *label) {
    const reading_t *reading = source->config->reading;
    stream_t *self = memory_zalloc(1, sizeof *self);
    self->fitting.refit = refit_stream;
    LIST_INSERT_HEAD(&source->fittings, &self->fitting, link);
    self->source = source;
    self->track = track;
    self->label = label;
    self->format = reading->format;
    self->decoder = reading->format->decoder_new(reading, source->wanted);
    self->appetite = self->capacity = SMALLEST_READ;
    self->data = memory_alloc(self->capacity + FORMAT_PADDING);
    self->decoding.row = source_new_row(source);
    self->decoding.scratch = &self->scratch;
    return self;
}

void stream_destroy(stream_t **self_p) {
    stream_t *self = *self_p;
    if (!self)
        return;
    LIST_REMOVE(&self->fitting, link);
    self->format->decoder_destroy(self->decoder);
    arena_free(&self->scratch);
    buffer_free(&self->excerpt);
    free(self->decoding.row);
    free(self->data);
    free(self);
    *self_p = NULL;
}

bool stream_resume(stream_t *self, stream_position_t position, text_t saved) {
    self->offset = position.offset;
    self->lines = position.lines;
    self->is_mid_line = position.is_mid_line;
    return !position.offset || !saved.size || !self->format->decoder_load ||
           self->format->decoder_load(self->decoder, saved);
}

// Lines are counted in bulk, and only when a number is needed or the bytes are about to go.
static stream_position_t position_of(stream_t *self) {
    self->lines += (int64_t)lines_count((text_t){self->data + self->counted, self->start - self->counted});
    self->counted = self->start;
    bool ended_mid_line = self->at_end && self->start == self->end && self->end && self->data[self->end - 1] != '\n';
    return (stream_position_t){self->offset + (int64_t)self->start, self->lines, self->is_mid_line || ended_mid_line};
}

stream_position_t stream_tell(stream_t *self, buffer_t *saved) {
    saved->size = 0;
    if (self->format->decoder_save)
        self->format->decoder_save(self->decoder, saved);
    return self->is_skipping ? self->skipped_from : position_of(self);
}

void stream_jump(stream_t *self, size_t size, int64_t lines) {
    stream_position_t position = position_of(self);
    size_t held = self->end - self->start;
    self->lines += lines;
    if (size <= held) {
        self->counted = self->start += size;
        return;
    }
    vitals_add(self->source->vitals, VITAL_BYTES_READ, (int64_t)(size - held));
    self->offset = position.offset + (int64_t)size;
    self->start = self->counted = self->end = 0;
    self->appetite = SMALLEST_READ;
    self->must_seek = true;
}

static size_t size_limit(const stream_t *self) {
    return (size_t)self->source->config->keys.max_record;
}

// Returns the size to read. A long record doubles it, so that its start is not scanned again for every few bytes.
static size_t make_room(stream_t *self) {
    size_t kept = self->end - self->start;
    if (self->start) {
        self->offset = position_of(self).offset;
        memmove(self->data, self->data + self->start, kept);
        self->start = self->counted = 0;
        self->end = kept;
    }
    size_t allowed = size_limit(self) + FRAMING_ALLOWANCE + 1 - kept;
    size_t wanted = kept < allowed ? kept : allowed;
    if (wanted < self->appetite)
        wanted = self->appetite;
    if (kept + wanted > self->capacity || self->capacity > 4 * (kept + wanted)) {
        self->capacity = kept + wanted;
        self->data = memory_resize(self->data, self->capacity + FORMAT_PADDING, 1);
    }
    return wanted;
}

char *stream_room(stream_t *self, size_t *size_p) {
    *size_p = make_room(self);
    return self->data + self->end;
}

void stream_filled(stream_t *self, size_t got, size_t room) {
    self->at_end = got == 0;
    self->end += got;
    memset(self->data + self->end, 0, FORMAT_PADDING);
    if (!got)
        return;
    if (got == room && self->appetite < LARGEST_READ)
        self->appetite *= 2;
    self->arrival = self->decoding.now = self->source->now;
    vitals_add(self->source->vitals, VITAL_BYTES_READ, (int64_t)got);
}

ssize_t stream_read(stream_t *self, int descriptor) {
    size_t wanted = make_room(self);
    ssize_t got = 0;
    do
        got = read(descriptor, self->data + self->end, wanted);
    while (got < 0 && errno == EINTR);
    if (got >= 0)
        stream_filled(self, (size_t)got, wanted);
    return got;
}

content_status_t stream_read_content(stream_t *self, content_t *content) {
    size_t wanted = make_room(self);
    size_t got = content_read(content, self->data + self->end, wanted);
    if (!got)
        return stream_await_content(self, content);
    stream_filled(self, got, wanted);
    return CONTENT_MORE;
}

content_status_t stream_await_content(stream_t *self, const content_t *content) {
    if (!content_has_ended(content))
        return content->status;
    if (content->status == CONTENT_DAMAGED)
        stream_abandon(self, content->damage);
    stream_filled(self, 0, 0);
    return CONTENT_MORE;
}

static text_t unread(const stream_t *self) {
    return (text_t){self->data + self->start, self->end - self->start};
}

// The bytes of framing before the record that is at the front.
static size_t lead_of(const stream_t *self, text_t record) {
    uintptr_t lead = (uintptr_t)record.data - (uintptr_t)(self->data + self->start);
    return lead <= self->end - self->start ? lead : 0;
}

// Its line, or its first byte in a format that has no lines.
static int64_t place_of(stream_t *self, text_t record) {
    if (self->format->is_binary)
        return stream_offset(self) + (int64_t)lead_of(self, record);
    size_t lines_before = lines_count((text_t){self->data + self->start, lead_of(self, record)});
    return position_of(self).lines + (int64_t)lines_before + 1;
}

typedef struct {
    char text[512];
} position_label_t;

static position_label_t position_label(const stream_t *self, int64_t place) {
    position_label_t label;
    snprintf(label.text, sizeof label.text, "%.480s:%s%" PRId64, self->label, self->format->is_binary ? "byte " : "",
             place);
    return label;
}

static void reject_at(const stream_t *self, int64_t place, reject_reason_t reason, const char *error, text_t record) {
    source_reject(self->source, reason, error, position_label(self, place).text, record);
}

static void reject(stream_t *self, reject_reason_t reason, const char *error, text_t record) {
    reject_at(self, place_of(self, record), reason, error, record);
}

static void owe_too_large(stream_t *self, text_t record) {
    size_t shown = size_limit(self) < EXCERPT_SIZE ? size_limit(self) : EXCERPT_SIZE;
    self->excerpt_place = place_of(self, record);
    buffer_append(&self->excerpt, record.data, record.size < shown ? record.size : shown);
}

static void reject_owed(stream_t *self) {
    if (!self->excerpt.size)
        return;
    char error[128];
    snprintf(error, sizeof error, "the record is longer than max_record (%s)",
             size_label((int64_t)size_limit(self)).text);
    reject_at(self, self->excerpt_place, REJECT_TOO_LARGE, error, buffer_text(&self->excerpt));
    self->excerpt.size = 0;
}

static stream_status_t skip(stream_t *self) {
    size_t taken = 0;
    self->is_skipping = !self->format->skip(self->decoder, unread(self), &taken);
    self->start = self->is_skipping ? self->end : self->start + taken;
    // A checkpoint taken meanwhile stands before the record, so an input that replays would report it twice.
    if (!self->is_skipping || !self->source->spec->replays)
        reject_owed(self);
    return STREAM_PASSED;
}

static stream_status_t await_rest(stream_t *self) {
    if (self->end - self->start > size_limit(self) + FRAMING_ALLOWANCE) {
        self->skipped_from = position_of(self);
        owe_too_large(self, unread(self));
        return skip(self);
    }
    if (!self->at_end)
        return STREAM_HUNGRY;
    reject(self, REJECT_DECODE, "the input ends in the middle of a record", unread(self));
    self->start = self->end;
    return STREAM_PASSED;
}

static stream_status_t finish_line(stream_t *self) {
    text_t rest = unread(self);
    size_t carriage = rest.size > 1 && rest.data[0] == '\r';
    if (rest.data[carriage] == '\n')
        self->start += carriage + 1;
    self->is_mid_line = false;
    return STREAM_PASSED;
}

static stream_status_t give_up(stream_t *self) {
    char *error = self->decoding.error;
    size_t size = strlen(error);
    if (self->format->is_binary)
        snprintf(error + size, sizeof self->decoding.error - size, ", at byte %" PRId64, stream_offset(self));
    return STREAM_UNUSABLE;
}

stream_status_t stream_next(stream_t *self) {
    if (self->has_row)
        return STREAM_ROW;
    if (self->start == self->end) {
        if (!self->at_end)
            return STREAM_HUNGRY;
        self->is_skipping = false;
        reject_owed(self);
        return STREAM_ENDED;
    }
    if (self->is_skipping)
        return skip(self);
    if (self->is_mid_line)
        return finish_line(self);
    decoding_t *decoding = &self->decoding;
    arena_reset(&self->scratch);
    decode_status_t status = self->format->take(self->decoder, unread(self), self->at_end, decoding);
    if (status == DECODE_ROW && decoding->record.size <= size_limit(self)) {
        self->has_row = true;
        return STREAM_ROW;
    }
    if (status == DECODE_MORE)
        return await_rest(self);
    if (status == DECODE_UNUSABLE)
        return give_up(self);
    if (status != DECODE_NOTHING && decoding->record.size > size_limit(self))
        owe_too_large(self, decoding->record);
    else if (status == DECODE_BAD)
        reject(self, REJECT_DECODE, decoding->error, decoding->record);
    else if (decoding->presumed)
        source_pass_over(self->source, decoding, position_label(self, place_of(self, decoding->record)).text);
    reject_owed(self);
    self->start += decoding->taken;
    return STREAM_PASSED;
}

void stream_admit(stream_t *self) {
    decoding_t *decoding = &self->decoding;
    int64_t offset = self->offset + (int64_t)(self->start + lead_of(self, decoding->record));
    source_set_hidden(self->source, decoding->row, HIDDEN_OFFSET, value_integer(offset));
    self->source->origin.decoder = self->decoder;
    self->source->origin.record = decoding->record;
    refusal_t refusal;
    if (!source_admit(self->source, self->track, decoding->row, self->arrival, &refusal))
        reject(self, refusal.reason, refusal.error, decoding->record);
    self->start += decoding->taken;
    self->has_row = false;
}

stream_status_t stream_drain(stream_t *self) {
    for (;;) {
        if (context_must_yield(self->source->ctx)) {
            source_wake_at(self->source, TIME_MIN);
            return STREAM_YIELDED;
        }
        stream_status_t status = stream_next(self);
        if (status == STREAM_ROW)
            stream_admit(self);
        else if (status != STREAM_PASSED)
            return status;
    }
}

void stream_break_off(stream_t *self, const char *why) {
    if (unread(self).size)
        stream_abandon(self, why);
}

void stream_abandon(stream_t *self, const char *why) {
    text_t rest = unread(self);
    char error[sizeof self->decoding.error + 32];
    snprintf(error, sizeof error, "the input was cut off: %s", why);
    reject(self, REJECT_DECODE, error, (text_t){rest.data, rest.size < EXCERPT_SIZE ? rest.size : EXCERPT_SIZE});
    self->start = self->end;
}
