#include "operators/joins/file_watch.h"

#include "runtime/arena.h"
#include "runtime/memory.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *path;
    const char *folder;
    const char *pattern; // Of the names in that folder.
    int folder_watch;
    int target_watch; // On what a symbolic link leads to, which may be in another folder.
    ino_t inode;
} watched_t;

struct file_watch {
    arena_t arena;
    int descriptor;
    watched_t *files;
    size_t count;
};

static ino_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static watched_t split_path(arena_t *arena, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return (watched_t){.path = path, .folder = path, .pattern = "*"};
    const char *slash = strrchr(path, '/');
    if (!slash)
        return (watched_t){.path = path, .folder = ".", .pattern = path};
    return (watched_t){
        .path = path, .folder = arena_string(arena, (text_t){path, (size_t)(slash - path) + 1}), .pattern = slash + 1};
}

static void watch_target(file_watch_t *self, watched_t *file) {
    file->inode = inode_of(file->path);
    file->target_watch =
        file->folder == file->path ? -1 : inotify_add_watch(self->descriptor, file->path, IN_CLOSE_WRITE);
}

file_watch_t *file_watch_new(strings_t paths, tocsin_error_t *err) {
    file_watch_t *self = memory_zalloc(1, sizeof *self);
    self->descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    self->files = ARENA_NEW(&self->arena, watched_t, paths.count);
    for (; self->count < paths.count; self->count++) {
        watched_t *file = &self->files[self->count];
        *file = split_path(&self->arena, paths.items[self->count]);
        if (self->descriptor < 0 ||
            (file->folder_watch = inotify_add_watch(self->descriptor, file->folder,
                                                    IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_CREATE)) < 0) {
            tocsin_error_system(err, "cannot watch %s for changes (see the sysctls fs.inotify.*)", file->path);
            file_watch_destroy(&self);
            return NULL;
        }
        watch_target(self, file);
    }
    return self;
}

void file_watch_destroy(file_watch_t **self_p) {
    file_watch_t *self = *self_p;
    if (!self)
        return;
    if (self->descriptor >= 0)
        close(self->descriptor);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

int file_watch_descriptor(const file_watch_t *self) {
    return self->descriptor;
}

static bool concerns(const watched_t *file, const struct inotify_event *event) {
    if (event->mask & IN_Q_OVERFLOW || (event->wd == file->target_watch && event->mask & IN_CLOSE_WRITE))
        return true;
    if (event->wd != file->folder_watch || !event->len)
        return false;
    struct stat status;
    bool is_link = lstat(file->path, &status) == 0 && S_ISLNK(status.st_mode);
    // Kubernetes swaps a link further along the path, so the event is for another name.
    if (is_link && inode_of(file->path) != file->inode)
        return true;
    // A file that has just been created is still being written.
    return !(event->mask & IN_CREATE) &&
           (strcmp(file->pattern, event->name) == 0 || fnmatch(file->pattern, event->name, FNM_PERIOD) == 0);
}

bool file_watch_take_change(file_watch_t *self) {
    _Alignas(struct inotify_event) char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
    bool has_changed = false;
    ssize_t size = read(self->descriptor, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        for (size_t i = 0; i < self->count; i++)
            has_changed = has_changed || concerns(&self->files[i], event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    for (size_t i = 0; has_changed && i < self->count; i++)
        watch_target(self, &self->files[i]);
    return has_changed;
}
