#include "runtime/state/tree.h"

#include "runtime/arena.h"
#include "runtime/time/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 8 };

// nftw passes its callback nothing of the caller's.
static _Thread_local int64_t remove_until;

bool tree_sync(const char *path, tocsin_error_t *err) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    // EINVAL: this file system has no way to sync a folder.
    bool ok = (descriptor >= 0 && (fsync(descriptor) == 0 || errno == EINVAL)) ||
              tocsin_error_system(err, "cannot sync %s", path);
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

bool tree_make(const char *path, tocsin_error_t *err) {
    arena_t arena = {0};
    size_t size = strlen(path);
    bool ok = true;
    for (size_t end = 1; ok && end <= size; end++) {
        if (end < size && path[end] != '/')
            continue;
        const char *part = arena_string(&arena, (text_t){path, end});
        if (access(part, F_OK) == 0)
            continue;
        ok = (mkdir(part, 0777) == 0 || errno == EEXIST || tocsin_error_system(err, "creating %s", part)) &&
             tree_sync(arena_printf(&arena, "%s/..", part), err);
    }
    arena_free(&arena);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    if (clock_read(CLOCK_MONOTONIC) < remove_until)
        return remove(path);
    errno = ETIMEDOUT;
    return -1;
}

bool tree_remove(const char *path, int64_t until) {
    remove_until = until;
    return (lstat(path, &(struct stat){0}) != 0 && errno == ENOENT) ||
           nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0;
}

const char *tree_temporary_parent(void) {
    const char *chosen = getenv("TMPDIR");
    // /tmp is often memory.
    return chosen && *chosen ? chosen : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}
