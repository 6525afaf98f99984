#include "runtime/state/folder.h"

#include "runtime/state/savepoint_restore.h"
#include "runtime/state/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// The tally has one width, so that each write replaces it whole and needs no new space.
enum { TALLY_DIGITS = 18, TALLY_SIZE = TALLY_DIGITS + 1, HOLDER_SIZE = 256 };

static int open_own_file(const char *path) {
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
}

static bool write_at_start(int descriptor, text_t text) {
    for (size_t done = 0; done < text.size;) {
        ssize_t written = pwrite(descriptor, text.data + done, text.size - done, (off_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

static bool name_holder(int descriptor, tocsin_error_t *err) {
    char holder[HOLDER_SIZE] = {0};
    ssize_t size = pread(descriptor, holder, sizeof holder - 1, 0);
    char *job = NULL;
    long pid = strtol(holder, &job, 10);
    // The holder may not have written its name yet.
    if (size <= 0 || pid <= 0 || *job != ' ')
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "it is in use by another process");
    job++;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "it is in use by job '%.*s' (pid %ld)", (int)strcspn(job, "\n"), job,
                            pid);
}

// LevelDB's own lock comes too late, after it has rotated the owner's log, and is lost if the owner reads that file.
static bool take_lock(state_folder_t *self, const char *job, tocsin_error_t *err) {
    const char *path = arena_printf(&self->arena, "%s/tocsin.lock", self->path);
    int descriptor = open_own_file(path);
    if (descriptor < 0)
        return tocsin_error_system(err, "opening %s", path);
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK)
            name_holder(descriptor, err);
        else
            tocsin_error_system(err, "locking %s", path);
        close(descriptor);
        return false;
    }
    self->lock_descriptor = descriptor;
    text_t holder = text_of(arena_printf(&self->arena, "%ld %s\n", (long)getpid(), job));
    return (write_at_start(descriptor, holder) && ftruncate(descriptor, (off_t)holder.size) == 0) ||
           tocsin_error_system(err, "writing %s", path);
}

bool state_folder_open(state_folder_t *self, const char *path, const char *job, tocsin_error_t *err) {
    *self = (state_folder_t){.lock_descriptor = -1, .tally_descriptor = -1};
    self->path = arena_string(&self->arena, text_of(path));
    self->database = arena_printf(&self->arena, "%s/tocsin.db", path);
    self->unfinished = arena_printf(&self->arena, "%s/tocsin.db.new", path);
    self->tally = arena_printf(&self->arena, "%s/tocsin.commits", path);
    if (!*path)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "its path is empty");
    return tree_make(path, err) && take_lock(self, job, err) && savepoint_finish_restore(path, err);
}

void state_folder_close(state_folder_t *self) {
    if (self->tally_descriptor >= 0)
        close(self->tally_descriptor);
    if (self->lock_descriptor >= 0) {
        // A child that is between fork and exec shares the lock, and would keep it past the close.
        flock(self->lock_descriptor, LOCK_UN);
        close(self->lock_descriptor);
    }
    arena_free(&self->arena);
}

bool state_folder_has_database(const state_folder_t *self, bool *exists_p, tocsin_error_t *err) {
    struct stat status;
    *exists_p = lstat(self->database, &status) == 0;
    return *exists_p || errno == ENOENT || tocsin_error_system(err, "reading %s", self->database);
}

bool state_folder_publish(state_folder_t *self, tocsin_error_t *err) {
    // The tally is durable first, so a database without one has lost it.
    if (!state_folder_write_tally(self, 0, err) || !tree_sync(self->tally, err) || !tree_sync(self->unfinished, err) ||
        !tree_sync(self->path, err))
        return false;
    if (rename(self->unfinished, self->database) != 0)
        return tocsin_error_system(err, "renaming %s", self->unfinished);
    return tree_sync(self->path, err);
}

bool state_folder_read_tally(const state_folder_t *self, int64_t *commits_p, tocsin_error_t *err) {
    *commits_p = NO_TALLY;
    int descriptor = open(self->tally, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT || tocsin_error_system(err, "opening %s", self->tally);
    char text[TALLY_SIZE + 2] = {0};
    ssize_t size = read(descriptor, text, sizeof text - 1);
    bool ok = size >= 0 || tocsin_error_system(err, "reading %s", self->tally);
    close(descriptor);
    if (size <= 0)
        return ok;
    if (size != TALLY_SIZE || strspn(text, "0123456789") != TALLY_DIGITS)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                                "%s is damaged. To resume without knowing that the checkpoint is the latest, remove it",
                                self->tally);
    *commits_p = strtoll(text, NULL, 10);
    return true;
}

bool state_folder_write_tally(state_folder_t *self, int64_t commits, tocsin_error_t *err) {
    if (self->tally_descriptor < 0)
        self->tally_descriptor = open_own_file(self->tally);
    char text[2 * TALLY_SIZE];
    snprintf(text, sizeof text, "%0*" PRId64 "\n", TALLY_DIGITS, commits);
    return (self->tally_descriptor >= 0 && write_at_start(self->tally_descriptor, text_of(text))) ||
           tocsin_error_system(err, "writing %s", self->tally);
}
