#include "operators/sinks/undo/undo.h"

#include "operators/net/bookmark.h"
#include "runtime/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

undo_heading_t undo_heading(int64_t committed) {
    undo_heading_t heading = {.magic = UNDO_MAGIC, .committed = htole64((uint64_t)committed)};
    int descriptor = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return heading;
    if (read(descriptor, heading.boot, sizeof heading.boot) < 0)
        heading.boot[0] = '\0';
    close(descriptor);
    return heading;
}

bool undo_sync_folder(const char *path, tocsin_error_t *err) {
    char *copy = memory_strdup(path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    // EINVAL: this file system has no way to sync a folder.
    bool ok = (folder >= 0 && (fsync(folder) == 0 || errno == EINVAL)) ||
              tocsin_error_system(err, "cannot sync the folder of %s", path);
    if (folder >= 0)
        close(folder);
    free(copy);
    return ok;
}

static bool put(undo_t *self, const void *data, size_t size, size_t offset, tocsin_error_t *err) {
    errno = ENOSPC; // What a short write means.
    return pwrite(self->descriptor, data, size, (off_t)offset) == (ssize_t)size ||
           tocsin_error_system(err, "cannot write %s", self->path);
}

static bool put_stretch(undo_t *self, size_t index, tocsin_error_t *err) {
    undo_stretch_t stored = undo_stretch_swapped(self->stretches[index]);
    return put(self, &stored, sizeof stored, (index + 1) * UNDO_RECORD_SIZE, err);
}

bool undo_open(undo_t *self, const char *path, int64_t committed, tocsin_error_t *err) {
    *self = (undo_t){.path = path, .written = committed, .committed = committed};
    self->descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (self->descriptor < 0)
        return tocsin_error_system(err, "cannot write %s", path);
    undo_heading_t heading = undo_heading(committed);
    return put(self, &heading, sizeof heading, 0, err) && undo_sync_folder(path, err);
}

void undo_close(undo_t *self) {
    tocsin_error_t ignored; // A log that comes back lists nothing to remove.
    if (self->descriptor >= 0)
        close(self->descriptor);
    if (self->written == self->committed && unlink(self->path) == 0)
        undo_sync_folder(self->path, &ignored);
    free(self->stretches);
}

static undo_stretch_t *begin_stretch(undo_t *self, undo_place_t place) {
    if (self->count == 0 || self->stretches[self->count - 1].size > 0)
        self->stretches = memory_resize(self->stretches, ++self->count, sizeof *self->stretches);
    undo_stretch_t *last = &self->stretches[self->count - 1];
    *last = (undo_stretch_t){.inode = place.inode,
                             .offset = (uint64_t)place.offset,
                             .fingerprint = bookmark_at(place.descriptor, place.inode, place.offset).fingerprint,
                             .position = (uint64_t)self->written};
    self->is_unsynced = true;
    return last;
}

bool undo_begin_file(undo_t *self, undo_place_t place, tocsin_error_t *err) {
    begin_stretch(self, place);
    self->is_unsynced = false;
    return put_stretch(self, self->count - 1, err) &&
           (fdatasync(self->descriptor) == 0 || tocsin_error_system(err, "cannot sync %s", self->path));
}

bool undo_note(undo_t *self, undo_place_t place, text_t bytes, tocsin_error_t *err) {
    undo_stretch_t *last = &self->stretches[self->count - 1];
    if (last->inode != place.inode || last->offset + last->size != (uint64_t)place.offset)
        last = begin_stretch(self, place);
    if (last->size == 0) {
        last->lead_size = bytes.size < UNDO_LEAD_SIZE ? bytes.size : UNDO_LEAD_SIZE;
        memcpy(last->lead, bytes.data, last->lead_size);
    }
    last->size += bytes.size;
    self->written += (int64_t)bytes.size;
    return put_stretch(self, self->count - 1, err);
}

bool undo_retract(undo_t *self, size_t size, tocsin_error_t *err) {
    self->stretches[self->count - 1].size -= size;
    self->written -= (int64_t)size;
    return put_stretch(self, self->count - 1, err);
}

// A reader stops where positions cease to rise, so what is left beyond the new end misleads no one.
static bool forget_committed(undo_t *self, tocsin_error_t *err) {
    size_t done = 0;
    while (done + 1 < self->count && (int64_t)self->stretches[done + 1].position <= self->committed)
        done++;
    if (done == 0)
        return true;
    self->count -= done;
    memmove(self->stretches, self->stretches + done, self->count * sizeof *self->stretches);
    for (size_t i = 0; i < self->count; i++)
        if (!put_stretch(self, i, err))
            return false;
    return ftruncate(self->descriptor, (off_t)((self->count + 1) * UNDO_RECORD_SIZE)) == 0 ||
           tocsin_error_system(err, "cannot write %s", self->path);
}

bool undo_commit(undo_t *self, int64_t position, tocsin_error_t *err) {
    if (position == self->committed)
        return true;
    self->committed = position;
    uint64_t stored = htole64((uint64_t)position);
    return put(self, &stored, sizeof stored, offsetof(undo_heading_t, committed), err) && forget_committed(self, err);
}
