// Removes the bytes that an undo log lists, a stretch at a time from the last.
#include "operators/sinks/undo/undo.h"

#include "operators/net/bookmark.h"
#include "runtime/crash_point.h"
#include "runtime/log.h"
#include "runtime/text/units.h"
#include "runtime/time/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_KEPT = 64 << 20 };

typedef struct {
    arena_t arena;
    const char *path, *output, *node;
    int log;
    int64_t committed;
    bool has_rebooted;
    // Another writer's bytes that follow a stretch wait in this file while it is cut out, after the stretch's position.
    const char *kept_path;
    buffer_t kept;

    // The stretch in hand.
    undo_stretch_t stretch;
    bool is_resumed; // An earlier recovery has saved what follows it, and may have cut it.
    const char *name;
    int file;
    int64_t file_size;
} recovery_t;

// False unless it has them all.
static bool read_range(int descriptor, int64_t from, int64_t to, buffer_t *out) {
    for (ssize_t got = 0; from < to; from += got, out->size += (size_t)got)
        if ((got = pread(descriptor, buffer_reserve(out, (size_t)(to - from)), (size_t)(to - from), from)) <= 0)
            return false;
    return true;
}

static bool write_synced(int descriptor, text_t bytes, int64_t offset) {
    for (ssize_t done = 0; bytes.size; bytes = text_after(bytes, (size_t)done), offset += done)
        if ((done = pwrite(descriptor, bytes.data, bytes.size, offset)) < 0)
            return false;
    return fdatasync(descriptor) == 0;
}

// A power cut can leave zeros for bytes that had not reached the disk.
static bool has_lead(const recovery_t *self, bool must_be_whole) {
    char found[UNDO_LEAD_SIZE];
    ssize_t got = pread(self->file, found, self->stretch.lead_size, (off_t)self->stretch.offset);
    for (ssize_t i = 0; i < got; i++)
        if (found[i] != self->stretch.lead[i] && (found[i] || !self->has_rebooted))
            return false;
    return !must_be_whole || (got > 0 && (uint64_t)got == self->stretch.lead_size);
}

// `is_copy` takes a file that has the right bytes under another inode, as after a move to another disk.
static bool try_file(recovery_t *self, const char *name, bool is_copy) {
    struct stat status;
    if (stat(name, &status) != 0 || !S_ISREG(status.st_mode) || (!is_copy && status.st_ino != self->stretch.inode))
        return false;
    self->name = name;
    self->file_size = status.st_size;
    if ((self->file = open(name, O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    bool is_it = bookmark_at(self->file, 0, (int64_t)self->stretch.offset).fingerprint == self->stretch.fingerprint &&
                 (self->is_resumed || has_lead(self, is_copy));
    close(self->file);
    return is_it;
}

static bool find_file(recovery_t *self) {
    if (try_file(self, self->output, false))
        return true;
    const char *folder = dirname(arena_printf(&self->arena, "%s", self->output));
    DIR *listing = opendir(folder);
    bool is_found = false;
    for (const struct dirent *entry; listing && !is_found && (entry = readdir(listing));)
        is_found = try_file(self, arena_printf(&self->arena, "%s/%s", folder, entry->d_name), false);
    if (listing)
        closedir(listing);
    return is_found || try_file(self, self->output, true);
}

static void load_kept(recovery_t *self) {
    uint64_t position = htole64(self->stretch.position);
    struct stat status;
    int descriptor = open(self->kept_path, O_RDONLY | O_CLOEXEC);
    self->kept.size = 0;
    self->is_resumed = descriptor >= 0 && fstat(descriptor, &status) == 0 &&
                       read_range(descriptor, 0, status.st_size, &self->kept) && self->kept.size > sizeof position &&
                       memcmp(self->kept.data, &position, sizeof position) == 0;
    if (descriptor >= 0)
        close(descriptor);
    if (!self->is_resumed) {
        self->kept.size = 0;
        buffer_append(&self->kept, &position, sizeof position);
    }
}

static bool refuse_shared(const recovery_t *self, int64_t cut, int64_t end, tocsin_error_t *err) {
    return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                            "no checkpoint covers the rows from byte %" PRId64 " to %" PRId64
                            " of %s, but another program is still adding to it, or has added over %s. Remove those "
                            "bytes, or leave them to be written again; then remove %s",
                            cut, end, self->name, size_label(MOST_KEPT).text, self->path);
}

static bool save_kept(recovery_t *self, int64_t cut, int64_t end, tocsin_error_t *err) {
    if (self->file_size - end > MOST_KEPT)
        return refuse_shared(self, cut, end, err);
    if (!read_range(self->file, end, self->file_size, &self->kept))
        return tocsin_error_system(err, "cannot read %s", self->name);
    const char *unfinished = arena_printf(&self->arena, "%s.new", self->kept_path);
    int descriptor = open(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = (descriptor >= 0 && write_synced(descriptor, buffer_text(&self->kept), 0) &&
               rename(unfinished, self->kept_path) == 0) ||
              tocsin_error_system(err, "cannot write %s", self->kept_path);
    if (descriptor >= 0)
        close(descriptor);
    if (!ok || !undo_sync_folder(self->kept_path, err))
        return false;
    if (lseek(self->file, 0, SEEK_END) == self->file_size)
        return true;
    unlink(self->kept_path);
    return refuse_shared(self, cut, end, err);
}

static bool cut_out(recovery_t *self, int64_t cut, int64_t end, tocsin_error_t *err) {
    if (!self->is_resumed && self->file_size > end && !save_kept(self, cut, end, err))
        return false;
    if (!self->is_resumed)
        log_write(LOG_LEVEL_INFO, self->node, "removing %s of rows that no checkpoint covers from %s, to write anew",
                  size_label(end - cut).text, self->name);
    bool ok = ftruncate(self->file, cut) == 0;
    crash_point("file-cut");
    return (ok && write_synced(self->file, text_after(buffer_text(&self->kept), sizeof(uint64_t)), cut)) ||
           tocsin_error_system(err, "cannot repair %s", self->name);
}

// After a reboot the log may have lost its last notes, so its last stretch is taken to reach the end of the file.
static bool undo_stretch(recovery_t *self, bool is_last, tocsin_error_t *err) {
    int64_t offset = (int64_t)self->stretch.offset, size = (int64_t)self->stretch.size;
    int64_t covered = time_max(self->committed - (int64_t)self->stretch.position, 0);
    bool is_open_ended = is_last && self->has_rebooted;
    if (covered >= size && !is_open_ended)
        return true;
    load_kept(self);
    if (!find_file(self)) {
        if (covered < size)
            log_write(LOG_LEVEL_WARNING, self->node,
                      "%s of rows that no checkpoint covers went to a file that is no longer at %s or beside it. They "
                      "will be written again, so wherever it is it holds a second copy",
                      size_label(size - covered).text, self->output);
        return true;
    }
    int64_t cut = offset + covered, end = is_open_ended ? self->file_size : time_min(offset + size, self->file_size);
    if (cut >= end && !self->is_resumed)
        return true;
    if ((self->file = open(self->name, O_RDWR | O_CLOEXEC)) < 0)
        return tocsin_error_system(err, "cannot repair %s", self->name);
    bool ok = cut_out(self, cut, end, err);
    close(self->file);
    return ok;
}

static bool read_stretch(recovery_t *self, int64_t index) {
    undo_stretch_t stored;
    if (pread(self->log, &stored, sizeof stored, (index + 1) * UNDO_RECORD_SIZE) != sizeof stored)
        return false;
    self->stretch = undo_stretch_swapped(stored);
    return self->stretch.inode && self->stretch.lead_size <= UNDO_LEAD_SIZE &&
           (self->stretch.offset | self->stretch.position | self->stretch.size) < INT64_MAX / 2;
}

// It also notes this boot, since the stretch that is now the last is known in full.
static bool shorten_log(recovery_t *self, int64_t count, tocsin_error_t *err) {
    undo_heading_t heading = undo_heading(self->committed);
    return (pwrite(self->log, &heading, sizeof heading, 0) == sizeof heading &&
            ftruncate(self->log, (count + 1) * UNDO_RECORD_SIZE) == 0 && fdatasync(self->log) == 0) ||
           tocsin_error_system(err, "cannot write %s", self->path);
}

static bool undo_all(recovery_t *self, tocsin_error_t *err) {
    undo_heading_t heading = {0}, own = undo_heading(0);
    if (pread(self->log, &heading, sizeof heading, 0) < 0)
        return tocsin_error_system(err, "cannot read %s", self->path);
    // No row is written until the heading is on the disk.
    if (!heading.magic[0])
        return true;
    if (memcmp(heading.magic, own.magic, sizeof own.magic) != 0)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                "%s is damaged or from a newer release. To go on, though rows may repeat, remove it",
                                self->path);
    self->has_rebooted = memcmp(heading.boot, own.boot, sizeof own.boot) != 0;
    // State that was reset or rolled back is no reason to remove rows that had committed.
    self->committed = time_max(self->committed, (int64_t)le64toh(heading.committed));
    int64_t count = 0;
    for (int64_t before = -1; read_stretch(self, count) && (int64_t)self->stretch.position > before; count++)
        before = (int64_t)self->stretch.position;
    for (int64_t index = count; index-- > 0;)
        if (read_stretch(self, index) &&
            (!undo_stretch(self, index + 1 == count, err) || !shorten_log(self, index, err)))
            return false;
    return true;
}

bool undo_recover(const char *path, const char *output, int64_t committed, const char *node, tocsin_error_t *err) {
    recovery_t self = {.path = path, .output = output, .node = node, .committed = committed};
    self.log = open(path, O_RDWR | O_CLOEXEC);
    if (self.log < 0 && errno != ENOENT)
        return tocsin_error_system(err, "cannot read %s", path);
    self.kept_path = arena_printf(&self.arena, "%s.kept", path);
    bool ok = self.log < 0 || undo_all(&self, err);
    if (ok) {
        unlink(self.kept_path);
        unlink(path);
    }
    if (self.log >= 0)
        close(self.log);
    buffer_free(&self.kept);
    arena_free(&self.arena);
    return ok;
}
