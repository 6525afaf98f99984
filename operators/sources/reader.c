#include "operators/sources/reader.h"

#include "runtime/text/utf8.h"

#include <fcntl.h>
#include <sys/stat.h>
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

static bool seek_position(reader_t *self, tocsin_error_t *err) {
    struct stat status;
    if (fstat(self->descriptor, &status) != 0 || lseek(self->descriptor, self->position.offset, SEEK_SET) < 0)
        return tocsin_error_system(err, "cannot read %s", self->file.path);
    if (!bookmark_matches(&self->bookmark, self->descriptor, status.st_ino))
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s was replaced before it had been read to its end",
                                self->file.path);
    return true;
}

bool reader_open(reader_t *self, source_t *source, tocsin_error_t *err) {
    self->descriptor = open_file(self);
    if (self->descriptor < 0)
        return tocsin_error_system(err, "cannot read %s", self->file.path);
    self->openings++;
    const char *slash = strrchr(self->label, '/');
    self->stream = stream_new(source, &self->track, slash ? slash + 1 : self->label);
    source_set_hidden(source, self->stream->decoding.row, HIDDEN_FILE, value_text(text_of(self->label)));
    bool ok = self->file.is_pipe || seek_position(self, err);
    if (ok && !stream_resume(self->stream, self->position, buffer_text(&self->decoder)))
        ok = tocsin_error_set(err, TOCSIN_ERROR_STATE, "the stored position in %s does not fit its format and schema",
                              self->file.path);
    if (!ok)
        release(self);
    return ok;
}

static void note_position(reader_t *self) {
    if (!self->stream || self->file.is_pipe)
        return;
    self->position = stream_tell(self->stream, &self->decoder);
    if (self->position.offset != self->bookmark.offset)
        self->bookmark = bookmark_at(self->descriptor, self->file.inode, self->position.offset);
}

void reader_close(reader_t *self) {
    note_position(self);
    release(self);
}

void reader_save(reader_t *self, buffer_t *out) {
    note_position(self);
    bookmark_save(&self->bookmark, out);
    pack_integer(out, self->position.lines);
    pack_bool(out, self->position.is_mid_line);
    pack_integer(out, self->track.watermark);
    pack_bytes(out, buffer_text(&self->decoder));
}

stored_reader_t reader_load(unpacker_t *in) {
    stored_reader_t stored = {.bookmark = bookmark_load(in)};
    stored.position.offset = stored.bookmark.offset;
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
