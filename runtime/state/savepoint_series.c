#include "runtime/state/savepoint_series.h"

#include "runtime/log.h"
#include "runtime/text/units.h"
#include "runtime/time/clock.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".savepoint"
#define STAMP_SHAPE "20260301T100004Z"
#define LEAST_WAIT (10 * MILLISECOND)
#define RETRY_AFTER MINUTE

enum { SERIAL_DIGITS = 9 };

// The series' files, oldest first.
typedef struct {
    arena_t arena;
    const char *folder;
    const char **paths;
    int64_t count;
    int64_t last_serial;
} shelf_t;

// A file that the user has renamed or added is not one, and is never removed.
static int is_of_series(const struct dirent *entry) {
    const char *name = entry->d_name;
    size_t stem = SERIAL_DIGITS + strlen("-" STAMP_SHAPE);
    return strspn(name, "0123456789") == SERIAL_DIGITS && strlen(name) > stem && strcmp(name + stem, SUFFIX) == 0;
}

static shelf_t read_shelf(const plan_t *plan) {
    shelf_t self = {0};
    self.folder = arena_printf(&self.arena, "%s/savepoints", plan->checkpoint_dir);
    struct dirent **entries = NULL;
    self.count = time_max(scandir(self.folder, &entries, is_of_series, alphasort), 0);
    self.paths = ARENA_NEW(&self.arena, const char *, (size_t)self.count + 1);
    for (int64_t i = 0; i < self.count; i++) {
        self.paths[i] = arena_printf(&self.arena, "%s/%s", self.folder, entries[i]->d_name);
        self.last_serial = strtoll(entries[i]->d_name, NULL, 10);
        free(entries[i]);
    }
    free((void *)entries);
    return self;
}

void savepoint_series_init(savepoint_series_t *self, const plan_t *plan, store_t *store) {
    *self = (savepoint_series_t){.plan = plan, .store = store};
    shelf_t shelf = read_shelf(plan);
    struct stat status;
    tocsin_error_t ignored; // The first savepoint meets the same fault, and reports it.
    if (shelf.count && stat(shelf.paths[shelf.count - 1], &status) == 0) {
        self->due_at = time_add(status.st_mtime * SECOND, plan->checkpoint_keep_every);
        savepoint_read_epoch(store, &self->epoch, &ignored);
    }
    arena_free(&shelf.arena);
}

typedef struct {
    const savepoint_series_t *series;
    savepoint_draft_t draft;
} edition_t;

static bool put(void *edition, text_t bytes, tocsin_error_t *err) {
    edition_t *self = edition;
    if (self->series->is_cancelled(self->series->owner))
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cancelled");
    return savepoint_draft_put(&self->draft, bytes, err);
}

static bool write_next(savepoint_series_t *self, shelf_t *shelf, int64_t now, tocsin_error_t *err) {
    if (mkdir(shelf->folder, 0700) != 0 && errno != EEXIST)
        return tocsin_error_system(err, "cannot create %s", shelf->folder);
    char stamp[2 * sizeof STAMP_SHAPE];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){now / SECOND}, &(struct tm){0}));
    const char *path = arena_printf(&shelf->arena, "%s/%0*" PRId64 "-%s" SUFFIX, shelf->folder, SERIAL_DIGITS,
                                    shelf->last_serial + 1, stamp);
    edition_t edition = {.series = self};
    savepoint_info_t info;
    bool ok = savepoint_draft_open(&edition.draft, path, err) &&
              savepoint_write(self->store, self->plan->name, put, &edition, err) &&
              savepoint_draft_publish(&edition.draft, &info, err);
    savepoint_draft_close(&edition.draft);
    if (!ok)
        return false;
    self->epoch = info.epoch;
    log_write(LOG_LEVEL_DEBUG, NULL, "wrote the savepoint %s (%s)", path, size_label(info.bytes).text);
    for (int64_t i = 0; i < shelf->count + 1 - self->plan->checkpoint_keep; i++)
        if (unlink(shelf->paths[i]) != 0 && errno != ENOENT)
            log_write(LOG_LEVEL_WARNING, NULL, "cannot remove the savepoint %s: %s", shelf->paths[i], strerror(errno));
    return true;
}

int64_t savepoint_series_tend(savepoint_series_t *self) {
    int64_t now = clock_read(CLOCK_REALTIME), period = self->plan->checkpoint_keep_every;
    self->due_at = time_min(self->due_at, time_add(now, period));
    if (now < self->due_at)
        return self->due_at - now;
    tocsin_error_t err;
    int64_t epoch = 0;
    bool ok = savepoint_read_epoch(self->store, &epoch, &err);
    if (ok && epoch == self->epoch)
        return time_max(time_min(self->plan->checkpoint_interval, period), LEAST_WAIT);
    shelf_t shelf = read_shelf(self->plan);
    ok = ok && write_next(self, &shelf, now, &err);
    arena_free(&shelf.arena);
    int64_t wait = ok ? period : time_min(period, RETRY_AFTER);
    if (!ok && !self->is_cancelled(self->owner))
        log_write(LOG_LEVEL_WARNING, NULL, "a periodic savepoint failed, and will be tried again in %s: %s",
                  duration_label(wait).text, err.message);
    self->due_at = time_add(clock_read(CLOCK_REALTIME), wait);
    return wait;
}
