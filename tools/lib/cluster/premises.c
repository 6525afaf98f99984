#include "tools/lib/cluster/premises.h"

#include "runtime/log.h"
#include "runtime/state/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPORARY_PREFIX "tocsin-member-"
#define RUBBISH "discarded"
// Made once the folder is locked, so one that has it and is not locked has been left behind.
#define SIGN "in-use"
#define TIDYING_TIME (10 * MILLISECOND)

// -1 with errno set.
static int lock_folder(const char *path) {
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0)
        return lock;
    int cause = errno;
    close(lock);
    errno = cause;
    return -1;
}

static void remove_abandoned(premises_t *self, const char *parent) {
    DIR *names = opendir(parent);
    for (const struct dirent *entry; names && (entry = readdir(names));) {
        if (strncmp(entry->d_name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) != 0)
            continue;
        const char *path = arena_printf(&self->arena, "%s/%s", parent, entry->d_name);
        struct stat status;
        bool is_ours = lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                       access(arena_printf(&self->arena, "%s/" SIGN, path), F_OK) == 0;
        int lock = is_ours ? lock_folder(path) : -1;
        if (lock >= 0) {
            tree_remove(path, TIME_NEVER);
            close(lock);
        }
    }
    if (names)
        closedir(names);
}

static bool open_temporary(premises_t *self, tocsin_error_t *err) {
    const char *parent = tree_temporary_parent();
    remove_abandoned(self, parent);
    char *path = arena_printf(&self->arena, "%s/" TEMPORARY_PREFIX "XXXXXX", parent);
    self->path = path;
    self->is_temporary = mkdtemp(path) != NULL;
    return (self->is_temporary && (self->lock = lock_folder(path)) >= 0 && mkdirat(self->lock, SIGN, 0700) == 0) ||
           tocsin_error_system(err, "with no `dir` under [checkpoint], a member needs a folder in %s", parent);
}

bool premises_open(premises_t *self, const plan_t *plan, tocsin_error_t *err) {
    *self = (premises_t){.lock = -1, .has_rubbish = true};
    const char *parent = plan->checkpoint_dir;
    if (!parent)
        return open_temporary(self, err);
    for (size_t number = 0; self->lock < 0; number++) {
        self->path = arena_printf(&self->arena, "%s/member-%zu", parent, number);
        if (!tree_make(self->path, err))
            return tocsin_error_wrap(err, "checkpoint folder %s", parent);
        if ((self->lock = lock_folder(self->path)) < 0 && errno != EWOULDBLOCK)
            return tocsin_error_system(err, "locking %s", self->path);
    }
    if (access(arena_printf(&self->arena, "%s/tocsin.db", parent), F_OK) == 0)
        log_write(
            LOG_LEVEL_WARNING, NULL,
            "%s/tocsin.db is the state of a job without [cluster], and is not used: a cluster's state is in Kafka",
            parent);
    return true;
}

void premises_close(premises_t *self) {
    if (self->is_temporary)
        tree_remove(self->path, TIME_NEVER);
    if (self->lock >= 0) {
        // A child that is between fork and exec shares the lock.
        flock(self->lock, LOCK_UN);
        close(self->lock);
    }
    arena_free(&self->arena);
}

const char *premises_folder(const premises_t *self, size_t partition, arena_t *arena) {
    return arena_printf(arena, "%s/partition-%zu", self->path, partition);
}

bool premises_discard(premises_t *self, size_t partition) {
    if (self->has_rubbish)
        return false;
    arena_t arena = {0};
    self->has_rubbish =
        rename(premises_folder(self, partition, &arena), arena_printf(&arena, "%s/" RUBBISH, self->path)) == 0;
    arena_free(&arena);
    return true;
}

void premises_tidy(premises_t *self) {
    if (!self->has_rubbish)
        return;
    arena_t arena = {0};
    int64_t until = clock_read(CLOCK_MONOTONIC) + TIDYING_TIME;
    self->has_rubbish =
        !tree_remove(arena_printf(&arena, "%s/" RUBBISH, self->path), until) && clock_read(CLOCK_MONOTONIC) >= until;
    arena_free(&arena);
}
