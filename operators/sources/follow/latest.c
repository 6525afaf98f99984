// Where `start = "latest"` begins in a file.
#include "operators/net/lines.h"
#include "operators/sources/follow/tail.h"

#include <stdlib.h>
#include <unistd.h>

enum { HEADER_ALLOWANCE = 1 << 20, BLOCK = 16 << 10 };

static size_t read_block(content_t *content, char *out) {
    size_t got = 0;
    do
        got = content_read(content, out, BLOCK);
    while (!got && content->status == CONTENT_MORE);
    return got;
}

// Keeps what a decoder has learnt just before the first record. False if the file has no record that can be used yet.
static bool learn_header(tail_t *self, source_t *source, content_t *content) {
    const reading_t *reading = source->config->reading;
    const format_t *format = reading->format;
    void *decoder = format->decoder_new(reading, source->wanted);
    arena_t scratch = {0};
    decoding_t decoding = {.row = source_new_row(source), .scratch = &scratch, .now = source->now};
    buffer_t sample = {0};
    decode_status_t status = DECODE_MORE;
    for (size_t start = 0, got = 1; status == DECODE_NOTHING || (status == DECODE_MORE && got);) {
        if (status == DECODE_MORE) {
            got = sample.size < HEADER_ALLOWANCE ? read_block(content, buffer_reserve(&sample, BLOCK)) : 0;
            sample.size += got;
            memset(buffer_reserve(&sample, FORMAT_PADDING), 0, FORMAT_PADDING);
        }
        self->decoder.size = 0;
        if (format->decoder_save)
            format->decoder_save(decoder, &self->decoder);
        text_t rest = text_after(buffer_text(&sample), start);
        status = rest.size ? format->take(decoder, rest, false, &decoding) : DECODE_MORE;
        start += status == DECODE_NOTHING ? decoding.taken : 0;
    }
    bool has_record =
        status == DECODE_ROW || status == DECODE_BAD || (status == DECODE_MORE && sample.size >= HEADER_ALLOWANCE);
    buffer_free(&sample);
    free(decoding.row);
    arena_free(&scratch);
    format->decoder_destroy(decoder);
    return has_record;
}

// A last line that is longer than any record may be counts as whole.
static int64_t find_end_of_plain(const raw_t *raw, int64_t size, int64_t max_record) {
    char block[BLOCK];
    for (int64_t end = size; end > raw->origin && size - end <= max_record; end -= BLOCK) {
        int64_t start = end - BLOCK > raw->origin ? end - BLOCK : raw->origin;
        ssize_t got = pread(raw->descriptor, block, (size_t)(end - start), start);
        size_t whole = got > 0 ? lines_whole_size((text_t){block, (size_t)got}) : 0;
        if (whole)
            return start + (int64_t)whole - raw->origin;
    }
    return size - raw->origin;
}

static void pass_wide(tail_t *self, content_t *content) {
    char block[BLOCK];
    for (size_t got; (got = read_block(content, block));) {
        text_t whole = {block, lines_whole_size((text_t){block, got})};
        trail_extend(&self->trail, whole);
        if (whole.size)
            self->print = trail_fingerprint(&self->trail);
        self->position.lines += (int64_t)lines_count(whole);
        trail_extend(&self->trail, text_after((text_t){block, got}, whole.size));
    }
}

void tail_skip_to_end(tail_t *self, source_t *source, int descriptor) {
    const content_t unread = {.raw = {.descriptor = descriptor, .is_followed = true, .limit = self->facts.size}};
    content_t content = unread;
    bool has_record = learn_header(self, source, &content);
    if (content.inflater) {
        self->is_settled = self->is_finished = true;
    } else if (has_record && content_is_plain(&content)) {
        int64_t end = find_end_of_plain(&content.raw, self->facts.size, source->config->keys.max_record);
        if (content_seek(&content, end, &self->trail))
            self->print = trail_fingerprint(&self->trail);
        self->lines_from = self->print.length;
    } else if (has_record) {
        content_free(&content);
        content = unread;
        pass_wide(self, &content);
    }
    self->position.offset = self->print.length;
    content_free(&content);
}
