#include "operators/lake/source/fetcher.h"

#include <poll.h>

bool fetcher_send(fetcher_t *self, parcel_t parcel, size_t bytes) {
    logbook_enter(&self->logbook, &parcel);
    return conveyor_put(&self->conveyor, &parcel, bytes);
}

static bool sleep_on(fetcher_t *self, int descriptor, int64_t duration) {
    struct pollfd watches[] = {{.fd = self->conveyor.stop_bell, .events = POLLIN},
                               {.fd = descriptor, .events = POLLIN}};
    poll(watches, 2, duration == TIME_NEVER ? -1 : (int)(time_max(duration, 0) / MILLISECOND));
    return !self->conveyor.is_stopped;
}

bool fetcher_rest(fetcher_t *self, int64_t duration) {
    return sleep_on(self, -1, duration);
}

bool fetcher_wait(fetcher_t *self, int64_t patience) {
    if (watcher_sweep(&self->watcher))
        patience = 0;
    if (self->watcher.refusal) {
        log_limited(
            &self->warnings, LOG_LEVEL_WARNING, self->name,
            "cannot watch all of %s (see the sysctl fs.inotify.max_user_watches), so it is checked every second",
            self->keys->path);
        patience = time_min(patience, FETCHER_RETRY);
    }
    conveyor_set_state(&self->conveyor, CONVEYOR_CAUGHT_UP);
    bool goes_on = sleep_on(self, self->watcher.descriptor, patience);
    // In this order, so that the actor always sees either the events or that it is busy.
    conveyor_set_state(&self->conveyor, CONVEYOR_BUSY);
    watcher_read(&self->watcher);
    watcher_begin(&self->watcher);
    return goes_on;
}
