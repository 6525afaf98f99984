#include "operators/sources/reader.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

void reader_init(reader_t *self, const listed_t *file, arena_t *arena) {
    *self = (reader_t){.file = *file, .descriptor = -1, .bookmark.inode = file->inode, .track.watermark = TIME_MIN};
    self->label = file->path;
    // It becomes a STRING, and a file's name may be any bytes.
    if (!utf8_is_valid(text_of(file->path))) {
        buffer_t repaired = {0};
        utf8_write_repaired(text_of(file->path), &repaired);
        self->label = arena_string(arena, buffer_text(&repaired));
        buffer_free(&repaired);
    }
}

static void release(reader_t *self) {
    ahead_destroy(&self->ahead);
    stream_destroy(&self->stream);
    if (self->content)
        content_free(self->content);
    free(self->content);
    free(self->passed);
    self->content = NULL;
    self->passed = NULL;
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->descriptor = -1;
}

void reader_free(reader_t *self) {
    release(self);
    buffer_free(&self->decoder);
}

// Without O_NONBLOCK, opening a FIFO waits for a writer.
static int open_file(const reader_t *self) {
    return open(self->file.path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
}

static bool check_identity(reader_t *self, tocsin_error_t *err) {
    struct stat status;
    if (fstat(self->descriptor, &status) != 0)
        return tocsin_error_system(err, "cannot read %s", self->file.path);
    if (!bookmark_matches(&self->bookmark, self->descriptor, status.st_ino))
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s was replaced before it had been read to its end",
                                self->file.path);
    return true;
}

// What is appended after the listing is left for the next run, or a job that writes to its own input would never end.
// The files of /proc have no size.
static int64_t limit_of(const reader_t *self) {
    struct statfs system;
    bool has_no_size = self->file.is_pipe || (!self->file.size && fstatfs(self->descriptor, &system) == 0 &&
                                              system.f_type == PROC_SUPER_MAGIC);
    return has_no_size ? RAW_UNLIMITED : self->file.size;
}

bool reader_open(reader_t *self, source_t *source, tocsin_error_t *err) {
    self->descriptor = open_file(self);
    if (self->descriptor < 0)
        return tocsin_error_system(err, "cannot read %s", self->file.path);
    self->openings++;
    self->content = memory_zalloc(1, sizeof *self->content);
    self->content->raw =
        (raw_t){.descriptor = self->descriptor, .is_pipe = self->file.is_pipe, .limit = limit_of(self)};
    self->passed = self->position.offset ? memory_zalloc(1, sizeof *self->passed) : NULL;
    const char *slash = strrchr(self->label, '/');
    self->stream = stream_new(source, &self->track, slash ? slash + 1 : self->label);
    source_set_hidden(source, self->stream->decoding.row, HIDDEN_FILE, value_text(text_of(self->label)));
    bool ok = self->file.is_pipe || check_identity(self, err);
    if (ok && !stream_resume(self->stream, self->position, buffer_text(&self->decoder)))
        ok = tocsin_error_set(err, TOCSIN_ERROR_STATE, "the stored position in %s does not fit its format and schema",
                              self->file.path);
    if (!ok)
        release(self);
    return ok;
}

// False while it is still on its way, or if the text ends sooner.
static bool reach_position(reader_t *self) {
    if (self->passed && !content_seek(self->content, self->position.offset, self->passed))
        return false;
    free(self->passed);
    self->passed = NULL;
    return true;
}

content_status_t reader_feed(reader_t *self) {
    content_t *content = self->content;
    stream_t *stream = self->stream;
    if (stream->must_seek)
        raw_seek(&content->raw, stream->offset);
    stream->must_seek = false;
    return reach_position(self) ? stream_read_content(stream, content) : stream_await_content(stream, content);
}

// How far into the file's bytes it has come.
static int64_t progress_of(const reader_t *self) {
    const stream_t *stream = self->stream;
    if (!stream || self->passed)
        return self->bookmark.offset;
    if (content_is_plain(self->content))
        return stream_offset(stream);
    return stream->at_end && stream->start == stream->end
               ? self->file.size
               : time_min(self->content->raw.trail.length, self->file.size - 1);
}

int64_t reader_bytes_left(const reader_t *self) {
    return self->file.is_pipe ? 0 : time_max(0, self->file.size - progress_of(self));
}

static void note_position(reader_t *self) {
    if (!self->stream || self->file.is_pipe || self->passed)
        return;
    self->position = stream_tell(self->stream, &self->decoder);
    self->is_encoded = content_is_encoded(self->content);
    int64_t offset = self->is_encoded ? progress_of(self) : self->position.offset;
    if (offset != self->bookmark.offset)
        self->bookmark = bookmark_at(self->descriptor, self->file.inode, offset);
}

void reader_close(reader_t *self) {
    note_position(self);
    release(self);
}

void reader_save(reader_t *self, buffer_t *out) {
    note_position(self);
    bookmark_save(&self->bookmark, out);
    pack_integer(out, self->position.offset);
    pack_integer(out, self->position.lines);
    pack_bool(out, self->position.is_mid_line);
    pack_integer(out, self->track.watermark);
    pack_bytes(out, buffer_text(&self->decoder));
}

stored_reader_t reader_load(unpacker_t *in) {
    stored_reader_t stored = {.bookmark = bookmark_load(in)};
    stored.position.offset = unpack_integer(in);
    in->failed |= stored.position.offset < 0;
    stored.position.lines = unpack_integer(in);
    stored.position.is_mid_line = unpack_bool(in);
    stored.watermark = unpack_integer(in);
    stored.decoder = unpack_bytes(in);
    return stored;
}

bool reader_adopt(reader_t *self, const stored_reader_t *stored) {
    int descriptor = self->file.is_pipe || !stored->position.offset ? -1 : open_file(self);
    if (descriptor < 0)
        return false;
    bool matches = bookmark_matches(&stored->bookmark, descriptor, self->file.inode);
    close(descriptor);
    if (matches) {
        self->bookmark = stored->bookmark;
        self->position = stored->position;
        self->track.watermark = stored->watermark;
        buffer_append_text(&self->decoder, stored->decoder);
    }
    return matches;
}
