#include "runtime/state/savepoint_draft.h"

#include "runtime/crash_point.h"
#include "runtime/state/tree.h"
#include "runtime/time/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// Written out in steps, since a checkpoint's sync on the same disk may have to wait for all that is unwritten.
enum { FLUSH_STEP = 4 << 20 };

static bool cannot_write(const savepoint_draft_t *self, tocsin_error_t *err) {
    return tocsin_error_system(err, "cannot write the savepoint %s", self->path);
}

static bool may_replace(const char *path, tocsin_error_t *err) {
    struct stat status;
    if (!*path)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the savepoint's path is empty");
    if (stat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0))
        return true;
    if (!S_ISREG(status.st_mode))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s is %s: give the name of a file for the savepoint", path,
                                S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return tocsin_error_system(err, "cannot read %s, which the savepoint would replace", path);
    bool is_savepoint = savepoint_is_one(descriptor);
    close(descriptor);
    return is_savepoint ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s exists and is not a savepoint, so it was left alone", path);
}

static const char *temporary_name(savepoint_draft_t *self) {
    return arena_printf(&self->arena, "%s/.savepoint-%ld-%" PRId64 ".part", self->folder, (long)getpid(),
                        clock_read(CLOCK_REALTIME));
}

bool savepoint_draft_open(savepoint_draft_t *self, const char *path, tocsin_error_t *err) {
    *self = (savepoint_draft_t){.descriptor = -1};
    self->path = arena_string(&self->arena, text_of(path));
    self->folder = dirname(arena_string(&self->arena, text_of(path)));
    if (!may_replace(path, err))
        return false;
    // State holds what the events held, so it is for its owner alone.
    if (access("/proc/self/fd", X_OK) == 0)
        self->descriptor = open(self->folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    if (self->descriptor >= 0)
        return true;
    const char *name = temporary_name(self);
    self->descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    self->temporary = self->descriptor >= 0 ? name : NULL;
    return self->descriptor >= 0 || cannot_write(self, err);
}

bool savepoint_draft_put(void *draft, text_t bytes, tocsin_error_t *err) {
    savepoint_draft_t *self = draft;
    self->size += (int64_t)bytes.size;
    while (bytes.size) {
        ssize_t written = write(self->descriptor, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR)
            return cannot_write(self, err);
        bytes = text_after(bytes, (size_t)time_max(written, 0));
    }
    crash_point("savepoint-block");
    if (self->size - self->flushed < FLUSH_STEP)
        return true;
    self->flushed = self->size;
    return fdatasync(self->descriptor) == 0 || cannot_write(self, err);
}

// A link cannot replace a file, so a rename follows it.
static bool give_name(savepoint_draft_t *self) {
    if (!self->temporary) {
        const char *name = temporary_name(self);
        const char *handle = arena_printf(&self->arena, "/proc/self/fd/%d", self->descriptor);
        if (linkat(AT_FDCWD, handle, AT_FDCWD, name, AT_SYMLINK_FOLLOW) != 0)
            return false;
        self->temporary = name;
    }
    if (rename(self->temporary, self->path) != 0)
        return false;
    self->temporary = NULL;
    return true;
}

bool savepoint_draft_publish(savepoint_draft_t *self, savepoint_info_t *info, tocsin_error_t *err) {
    if (!savepoint_read(self->descriptor, self->path, info, NULL, NULL, err))
        return false;
    if (fsync(self->descriptor) != 0 || !give_name(self))
        return cannot_write(self, err);
    return tree_sync(self->folder, err);
}

void savepoint_draft_close(savepoint_draft_t *self) {
    if (self->descriptor >= 0)
        close(self->descriptor);
    if (self->temporary)
        unlink(self->temporary);
    arena_free(&self->arena);
}
