#include "operators/sources/content/content.h"

#include "runtime/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum { QUEUE_SIZE = 32 << 10, SAMPLE_STEP = 1 << 20, MARK_SIZE = 2, GZIP_WINDOW = 16 + MAX_WBITS };

#define GZIP_MARK "\x1f\x8b"
#define LITTLE_ENDIAN_MARK "\xff\xfe"
#define BIG_ENDIAN_MARK "\xfe\xff"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

typedef size_t step_t(content_t *self, char *out, size_t size);

static text_t waiting(const content_queue_t *queue) {
    return text_after(buffer_text(&queue->bytes), queue->taken);
}

static bool starts_with(const content_queue_t *queue, const char *mark) {
    return waiting(queue).size >= MARK_SIZE && memcmp(waiting(queue).data, mark, MARK_SIZE) == 0;
}

static bool refill(content_t *self, content_queue_t *queue, step_t *before, size_t size) {
    if (queue->taken)
        buffer_consume(&queue->bytes, queue->taken);
    queue->taken = 0;
    size_t got = before(self, buffer_reserve(&queue->bytes, size), size);
    queue->bytes.size += got;
    return got > 0;
}

static size_t take(content_queue_t *queue, char *out, size_t size) {
    text_t held = waiting(queue);
    size_t count = held.size < size ? held.size : size;
    memcpy(out, held.data, count);
    queue->taken += count;
    return count;
}

static size_t pass_on(content_t *self, content_queue_t *queue, step_t *before, char *out, size_t size) {
    size_t count = take(queue, out, size);
    return count < size ? count + before(self, out + count, size - count) : count;
}

// True once there is enough to tell whether it starts with a mark.
static bool peek(content_t *self, content_queue_t *queue, step_t *before) {
    while (queue->bytes.size < MARK_SIZE)
        if (!refill(self, queue, before, MARK_SIZE - queue->bytes.size))
            return self->status == CONTENT_DRY && queue->bytes.size &&
                   (!self->raw.is_followed || !strchr("\x1f\xfe\xff", queue->bytes.data[0]));
    return true;
}

static void note_damage(content_t *self, const char *cause) {
    snprintf(self->damage, sizeof self->damage, "the gzip data is damaged (%s)", cause);
}

static size_t read_raw(content_t *self, char *out, size_t size) {
    return raw_read(&self->raw, out, size, &self->status);
}

// Zeros may pad a member, as tar and tapes leave them.
static bool begin_member(content_t *self) {
    while (waiting(&self->packed).size && !waiting(&self->packed).data[0])
        self->packed.taken++;
    self->is_between_members = !waiting(&self->packed).size;
    return !self->is_between_members && inflateReset(self->inflater) == Z_OK;
}

static size_t inflate_waiting(content_t *self, char *out, size_t size) {
    if (*self->damage || (self->is_between_members && !begin_member(self)))
        return 0;
    z_stream *inflater = self->inflater;
    text_t input = waiting(&self->packed);
    inflater->next_in = (const Bytef *)input.data;
    inflater->avail_in = (uInt)input.size;
    inflater->next_out = (Bytef *)out;
    inflater->avail_out = (uInt)size;
    int result = inflate(inflater, Z_NO_FLUSH);
    self->packed.taken += input.size - inflater->avail_in;
    self->is_between_members = result == Z_STREAM_END;
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        note_damage(self, inflater->msg ? inflater->msg : zError(result));
    return size - inflater->avail_out;
}

static size_t read_inflated(content_t *self, char *out, size_t size) {
    size_t made = inflate_waiting(self, out, size);
    if (made)
        return made;
    if (!*self->damage && (waiting(&self->packed).size || refill(self, &self->packed, read_raw, QUEUE_SIZE)))
        return inflate_waiting(self, out, size);
    if (self->status == CONTENT_DRY && !self->raw.is_followed && content_is_cut_short(self))
        strcpy(self->damage, CONTENT_CUT_SHORT);
    if (*self->damage)
        self->status = CONTENT_DAMAGED;
    return 0;
}

static size_t read_unpacked(content_t *self, char *out, size_t size) {
    if (!self->knows_packing) {
        if (!peek(self, &self->packed, read_raw))
            return 0;
        self->knows_packing = true;
        if (starts_with(&self->packed, GZIP_MARK)) {
            self->inflater = memory_zalloc(1, sizeof *self->inflater);
            if (inflateInit2(self->inflater, GZIP_WINDOW) != Z_OK)
                note_damage(self, "zlib cannot start");
        }
    }
    return self->inflater ? read_inflated(self, out, size) : pass_on(self, &self->packed, read_raw, out, size);
}

// Half of a surrogate pair, or of a code unit at the very end, becomes U+FFFD.
static void convert_waiting(content_t *self, bool at_end) {
    text_t input = waiting(&self->unpacked);
    buffer_t *out = &self->converted.bytes;
    out->size = self->converted.taken = 0;
    char *from = self->unpacked.bytes.data + self->unpacked.taken;
    size_t left = input.size;
    while (left) {
        size_t room = 2 * left;
        char *to = buffer_reserve(out, room);
        bool has_stopped = iconv(self->converter, &from, &left, &to, &room) == (size_t)-1;
        out->size = (size_t)(to - out->data);
        if (!has_stopped || (errno != EILSEQ && !at_end))
            break;
        size_t unit = left < 2 ? left : 2;
        buffer_append_string(out, REPLACEMENT_CHARACTER);
        from += unit;
        left -= unit;
    }
    self->unpacked.taken += input.size - left;
}

static size_t read_converted(content_t *self, char *out, size_t size) {
    if (!waiting(&self->converted).size) {
        refill(self, &self->unpacked, read_unpacked, QUEUE_SIZE);
        if (self->status != CONTENT_FAILED)
            convert_waiting(self, self->status == CONTENT_DRY && !self->raw.is_followed);
    }
    return take(&self->converted, out, size);
}

static bool learn_encoding(content_t *self) {
    if (self->knows_encoding)
        return true;
    if (!peek(self, &self->unpacked, read_unpacked))
        return false;
    self->status = CONTENT_MORE;
    bool is_little = starts_with(&self->unpacked, LITTLE_ENDIAN_MARK);
    if (is_little || starts_with(&self->unpacked, BIG_ENDIAN_MARK)) {
        self->converter = iconv_open("UTF-8", is_little ? "UTF-16LE" : "UTF-16BE");
        if ((intptr_t)self->converter == -1) {
            self->status = CONTENT_FAILED;
            return false;
        }
        self->is_wide = true;
        self->unpacked.taken = MARK_SIZE;
    }
    return self->knows_encoding = true;
}

size_t content_read(content_t *self, char *out, size_t size) {
    self->status = CONTENT_MORE;
    if (!learn_encoding(self))
        return 0;
    return self->is_wide ? read_converted(self, out, size) : pass_on(self, &self->unpacked, read_unpacked, out, size);
}

static void seek_plain(content_t *self, int64_t offset, trail_t *passed) {
    self->packed.taken = self->packed.bytes.size;
    self->unpacked.taken = self->unpacked.bytes.size;
    self->status = raw_seek(&self->raw, offset);
    if (self->raw.is_followed)
        *passed = self->raw.trail;
    passed->length = self->raw.trail.length;
}

bool content_seek(content_t *self, int64_t offset, trail_t *passed) {
    if (passed->length >= offset)
        return true;
    self->status = CONTENT_MORE;
    if (!learn_encoding(self))
        return false;
    if (content_is_plain(self)) {
        seek_plain(self, offset, passed);
        return self->status == CONTENT_MORE;
    }
    char block[QUEUE_SIZE];
    int64_t left = offset - passed->length;
    size_t got = content_read(self, block, left < QUEUE_SIZE ? (size_t)left : QUEUE_SIZE);
    trail_extend(passed, (text_t){block, got});
    if (got)
        self->status = CONTENT_MORE;
    return passed->length == offset;
}

content_t content_of_stdin(void) {
    return (content_t){.raw = {.descriptor = STDIN_FILENO, .is_pipe = true, .may_block = true, .limit = RAW_UNLIMITED}};
}

void content_free(content_t *self) {
    if (self->inflater)
        inflateEnd(self->inflater);
    if (self->is_wide)
        iconv_close(self->converter);
    free(self->inflater);
    buffer_free(&self->packed.bytes);
    buffer_free(&self->unpacked.bytes);
    buffer_free(&self->converted.bytes);
}

bool content_sample(const char *path, size_t limit, buffer_t *out, bool *is_whole_p, tocsin_error_t *err) {
    content_t content = {.raw = {.descriptor = open(path, O_RDONLY | O_CLOEXEC), .limit = RAW_UNLIMITED}};
    if (content.raw.descriptor < 0)
        return tocsin_error_system(err, "cannot read %s", path);
    size_t got = 0;
    out->size = 0;
    // One byte more shows whether the limit is also the end.
    do {
        size_t wanted = limit - out->size < SAMPLE_STEP ? limit - out->size + 1 : SAMPLE_STEP;
        got = content_read(&content, buffer_reserve(out, wanted), wanted);
        out->size += got;
    } while (out->size <= limit && (got || content.status == CONTENT_MORE));
    bool ok = content.status != CONTENT_FAILED || tocsin_error_system(err, "cannot read %s", path);
    if (*content.damage && !out->size)
        ok = tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s: %s", path, content.damage);
    *is_whole_p = out->size <= limit && !*content.damage;
    out->size = out->size < limit ? out->size : limit;
    close(content.raw.descriptor);
    content_free(&content);
    return ok;
}
