#include "operators/sources/follow/watcher.h"

#include "runtime/memory.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    WATCH_LIMIT = 16384,
    READS_AT_ONCE = 64,
    LARGEST_EVENT = sizeof(struct inotify_event) + NAME_MAX + 1,
};

typedef struct watch {
    int number;
    uint32_t events; // That the kernel reports.
    uint32_t wanted; // By this survey.
    bool *flag;
} watch_t;

static const uint32_t events_of[] = {
    [WATCH_PLACE] = IN_MOVE_SELF | IN_DELETE_SELF,
    [WATCH_ENTRIES] = IN_MOVE_SELF | IN_DELETE_SELF | IN_CREATE | IN_DELETE | IN_MOVE,
    [WATCH_CONTENTS] = IN_MOVE_SELF | IN_DELETE_SELF | IN_CREATE | IN_DELETE | IN_MOVE | IN_CLOSE_WRITE,
    [WATCH_WRITES] = IN_MODIFY,
};

bool watcher_open(watcher_t *self, tocsin_error_t *err) {
    *self = (watcher_t){.descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    return self->descriptor >= 0 ||
           tocsin_error_system(err, "cannot watch files (see the sysctl fs.inotify.max_user_instances)");
}

void watcher_close(watcher_t *self) {
    if (self->descriptor >= 0)
        close(self->descriptor);
    free(self->watches);
}

// The first that is not below the number.
static size_t place_of(const watcher_t *self, int number) {
    size_t low = 0, high = self->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (self->watches[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static watch_t *find(const watcher_t *self, int number) {
    size_t place = place_of(self, number);
    return place < self->count && self->watches[place].number == number ? &self->watches[place] : NULL;
}

static watch_t *insert(watcher_t *self, int number) {
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 16;
        self->watches = memory_resize(self->watches, self->capacity, sizeof *self->watches);
    }
    size_t place = place_of(self, number);
    watch_t *watch = &self->watches[place];
    memmove(watch + 1, watch, (self->count++ - place) * sizeof *watch);
    *watch = (watch_t){.number = number};
    return watch;
}

void watcher_begin(watcher_t *self) {
    self->refusal = 0;
    for (size_t index = 0; index < self->count; index++)
        self->watches[index].wanted = 0;
}

void watcher_add(watcher_t *self, const char *path, watch_kind_t kind, bool *flag) {
    int number = inotify_add_watch(self->descriptor, path,
                                   events_of[kind] | IN_MASK_ADD | (kind == WATCH_WRITES ? 0 : IN_ONLYDIR));
    watch_t *watch = number < 0 ? NULL : find(self, number);
    if (number < 0) {
        if (errno != ENOENT && errno != ENOTDIR && kind != WATCH_PLACE)
            self->refusal = errno;
    } else if (!watch && self->count == WATCH_LIMIT) {
        inotify_rm_watch(self->descriptor, number);
        self->refusal = ENOSPC;
    } else {
        watch = watch ? watch : insert(self, number);
        watch->events |= events_of[kind];
        watch->wanted |= events_of[kind];
        watch->flag = flag;
    }
}

bool watcher_sweep(watcher_t *self) {
    bool must_repeat = false;
    size_t kept = 0;
    for (size_t index = 0; index < self->count; index++) {
        watch_t watch = self->watches[index];
        if (watch.wanted == watch.events) {
            self->watches[kept++] = watch;
        } else {
            inotify_rm_watch(self->descriptor, watch.number);
            must_repeat |= watch.wanted != 0;
        }
    }
    self->count = kept;
    return must_repeat;
}

static bool take_event(const watcher_t *self, const struct inotify_event *event) {
    if (event->mask & IN_Q_OVERFLOW) {
        for (size_t index = 0; index < self->count; index++)
            if (self->watches[index].flag)
                *self->watches[index].flag = true;
        return true;
    }
    const watch_t *watch = find(self, event->wd);
    if (!watch || !watch->flag || !(event->mask & IN_MODIFY))
        return watch != NULL;
    *watch->flag = true;
    return false;
}

bool watcher_read(watcher_t *self) {
    _Alignas(struct inotify_event) char events[16 << 10];
    bool has_changed = false;
    for (int reads = 0; reads < READS_AT_ONCE; reads++) {
        ssize_t size = read(self->descriptor, events, sizeof events);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            has_changed |= take_event(self, event);
            at += (ssize_t)(sizeof *event + event->len);
        }
        if (size < (ssize_t)sizeof events - LARGEST_EVENT)
            return has_changed;
    }
    return true;
}
