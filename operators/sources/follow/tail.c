#include "operators/sources/follow/tail.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static char *take_string(buffer_t *buffer) {
    char *string = memory_strdup(buffer_string(buffer));
    buffer_free(buffer);
    return string;
}

void tail_set_string(char **string_p, const char *value) {
    if (*string_p && strcmp(*string_p, value) == 0)
        return;
    free(*string_p);
    *string_p = memory_strdup(value);
}

tail_t *tail_new(const char *name, const char *label) {
    tail_t *self = memory_zalloc(1, sizeof *self);
    self->name = memory_strdup(name);
    self->path = memory_strdup(name);
    self->label = memory_strdup(label);
    self->track.watermark = TIME_MIN;
    self->finish_at = TIME_NEVER;
    return self;
}

static void release(tail_t *self) {
    if (!self->stream)
        return;
    stream_destroy(&self->stream);
    close(self->content.raw.descriptor);
    content_free(&self->content);
    free(self->place);
    self->place = NULL;
}

void tail_destroy(tail_t **self_p) {
    tail_t *self = *self_p;
    release(self);
    buffer_free(&self->decoder);
    free(self->name);
    free(self->path);
    free(self->label);
    free(self);
    *self_p = NULL;
}

// One string holds what positions call it, and after that its label as UTF-8.
static text_t spell_names(tail_t *self) {
    buffer_t names = {0};
    const char *slash = strrchr(self->label, '/');
    utf8_write_repaired(text_of(slash ? slash + 1 : self->label), &names);
    if (self->lines_from)
        buffer_printf(&names, "@%" PRId64, self->lines_from);
    buffer_append_char(&names, '\0');
    size_t start = names.size;
    utf8_write_repaired(text_of(self->label), &names);
    self->place = names.data;
    return text_after(buffer_text(&names), start);
}

bool tail_open(tail_t *self, source_t *source, int descriptor) {
    text_t label = spell_names(self);
    self->content = (content_t){.raw = {.descriptor = descriptor, .is_followed = true, .limit = RAW_UNLIMITED}};
    self->stream = stream_new(source, &self->track, self->place);
    source_set_hidden(source, self->stream->decoding.row, HIDDEN_FILE, value_text(label));
    self->trail.length = 0;
    self->is_seeking = true;
    if (stream_resume(self->stream, self->position, buffer_text(&self->decoder)))
        return true;
    context_fail(source->ctx, "the stored position in %s does not fit its format and schema", self->path);
    release(self);
    return false;
}

static void extend_trail(tail_t *self, int64_t length) {
    const stream_t *stream = self->stream;
    int64_t from = self->trail.length;
    if (length > from)
        trail_extend(&self->trail, (text_t){stream->data + (from - stream->offset), (size_t)(length - from)});
}

// The fingerprint is made from the bytes that were read, as the file may have been truncated since. While a huge record
// is passed over, the position stays before it.
static void follow_stream(tail_t *self) {
    const stream_t *stream = self->stream;
    int64_t position = stream->is_skipping ? stream->skipped_from.offset : stream_offset(stream);
    if (position >= self->trail.length && position != self->print.length) {
        extend_trail(self, position);
        self->print = trail_fingerprint(&self->trail);
    }
    extend_trail(self, stream_offset(stream));
}

void tail_note(tail_t *self) {
    if (!self->stream || self->is_seeking)
        return;
    follow_stream(self);
    self->position = stream_tell(self->stream, &self->decoder);
    if (self->is_settled || self->has_news || self->is_lost || tail_holds_bytes(self))
        return;
    const raw_t *raw = &self->content.raw;
    file_facts_t facts;
    if (file_facts_read(&facts, raw->descriptor, "") && facts.size == raw->origin + raw->trail.length) {
        self->facts = facts;
        self->is_settled = true;
    }
}

void tail_close(tail_t *self) {
    tail_note(self);
    release(self);
}

void tail_rewind(tail_t *self) {
    self->position = (stream_position_t){0};
    self->print = (fingerprint_t){0};
    self->decoder.size = 0;
    self->trail.length = self->lines_from = 0;
    self->is_settled = self->is_finished = self->is_in_copy = false;
}

static turn_t explain_stop(tail_t *self) {
    switch (self->content.status) {
    case CONTENT_DRY:
        return TURN_DRY;
    case CONTENT_CHANGED:
        return TURN_CHANGED;
    case CONTENT_DAMAGED:
        stream_abandon(self->stream, self->content.damage);
        return TURN_DAMAGED;
    case CONTENT_FAILED:
        return TURN_FAILED;
    default:
        return TURN_BUSY;
    }
}

static turn_t seek_position(tail_t *self) {
    content_t *content = &self->content;
    bool has_arrived = content_seek(content, self->print.length, &self->trail);
    if (!has_arrived && (content->status != CONTENT_DRY || content_is_cut_short(content)))
        return explain_stop(self);
    if (has_arrived ? !trail_matches(&self->trail, self->print) : !self->is_in_copy)
        return content->inflater || content->is_wide ? TURN_DIFFERS : TURN_CHANGED;
    self->stream->offset = self->trail.length;
    self->print = trail_fingerprint(&self->trail);
    self->is_seeking = self->is_in_copy = false;
    return TURN_BUSY;
}

static turn_t drain(tail_t *self) {
    stream_status_t status = stream_drain(self->stream);
    self->has_yielded = status == STREAM_YIELDED;
    return status == STREAM_HUNGRY ? TURN_BUSY : self->has_yielded ? TURN_YIELDED : TURN_UNUSABLE;
}

turn_t tail_take_turn(tail_t *self) {
    if (self->is_seeking)
        return seek_position(self);
    stream_t *stream = self->stream;
    if (self->has_yielded)
        return drain(self);
    follow_stream(self);
    size_t size = 0;
    char *room = stream_room(stream, &size);
    size_t got = content_read(&self->content, room, size);
    if (!got)
        return explain_stop(self);
    stream_filled(stream, got, size);
    self->is_settled = self->is_finished = false;
    if (self->is_rotated || self->content.inflater)
        self->finish_at = time_add(stream->source->now, TAIL_QUIET);
    return drain(self);
}

void tail_flush(tail_t *self) {
    stream_t *stream = self->stream;
    if (!stream || self->is_seeking)
        return;
    stream_filled(stream, 0, 0);
    for (stream_status_t status; (status = stream_next(stream)) != STREAM_ENDED;) {
        if (status == STREAM_ROW)
            stream_admit(stream);
        else if (status == STREAM_UNUSABLE)
            stream_break_off(stream, stream->decoding.error);
    }
}

void tail_save(tail_t *self, buffer_t *out) {
    tail_note(self);
    const char *strings[] = {self->name, self->label};
    for (size_t index = 0; index < COUNT_OF(strings); index++)
        pack_bytes(out, text_of(strings[index]));
    const int64_t numbers[] = {(int64_t)self->facts.inode, self->facts.born_at,  self->facts.size,
                               self->facts.modified_at,    self->print.length,   (int64_t)self->print.head,
                               (int64_t)self->print.tail,  self->position.lines, self->lines_from,
                               self->track.watermark};
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        pack_integer(out, numbers[index]);
    pack_bool(out, self->position.is_mid_line);
    pack_bool(out, self->is_settled);
    pack_bool(out, self->is_finished);
    pack_bool(out, self->state == TAIL_GONE);
    pack_bytes(out, buffer_text(&self->decoder));
}

static char *load_string(unpacker_t *in) {
    buffer_t string = {0};
    buffer_append_text(&string, unpack_bytes(in));
    return take_string(&string);
}

tail_t *tail_load(unpacker_t *in) {
    char *name = load_string(in);
    char *label = load_string(in);
    tail_t *self = tail_new(name, label);
    free(name);
    free(label);
    self->facts.inode = (uint64_t)unpack_integer(in);
    self->facts.born_at = unpack_integer(in);
    self->facts.size = unpack_integer(in);
    self->facts.modified_at = unpack_integer(in);
    self->position.offset = self->print.length = unpack_integer(in);
    self->print.head = (uint64_t)unpack_integer(in);
    self->print.tail = (uint64_t)unpack_integer(in);
    self->position.lines = unpack_integer(in);
    self->lines_from = unpack_integer(in);
    self->track.watermark = unpack_integer(in);
    self->position.is_mid_line = unpack_bool(in);
    self->is_settled = unpack_bool(in);
    self->is_finished = unpack_bool(in);
    self->state = unpack_bool(in) ? TAIL_GONE : TAIL_FOLLOWED;
    buffer_append_text(&self->decoder, unpack_bytes(in));
    in->failed |= self->print.length < 0 || self->name[0] != '/';
    return self;
}
