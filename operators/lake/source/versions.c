// A Delta table: a snapshot, and then what each version appends.
#include "operators/lake/delta/table.h"
#include "operators/lake/source/fetcher.h"

#include <inttypes.h>

// A table that is being deleted looks damaged for a moment.
#define LOG_PATIENCE (30 * SECOND)

typedef struct {
    fetcher_t *fetcher;
    const char *folder;
    delta_table_t *table; // At the logbook's version. NULL until that has been found in the log.
    listed_t entry;       // That version's file in the log, which changes if the table is made anew.
    buffer_t entry_path;
    int64_t last_version; // Where a run that ends stops.
    bool has_told_of_absence;
    bool has_attached;
    int64_t gives_up_at; // By the monotonic clock. TIME_NEVER while the table is sound.
    arena_t arena;
} versions_t;

static uint64_t table_id(const versions_t *self) {
    const char *id = delta_table_head(self->table)->id;
    return tree_hash(text_of(id ? id : ""), 0);
}

static bool send_version(versions_t *self, parcel_kind_t kind) {
    parcel_t parcel = {.kind = kind, .file = table_id(self), .number = delta_table_head(self->table)->version};
    return fetcher_send(self->fetcher, parcel, 0);
}

static void note_entry(versions_t *self) {
    self->entry_path.size = 0;
    buffer_printf(&self->entry_path, "%s/_delta_log/%020" PRId64 ".json", self->folder,
                  delta_table_head(self->table)->version);
    struct stat status;
    const char *path = buffer_string(&self->entry_path);
    self->entry = stat(path, &status) == 0 ? listed_of(path, &status) : (listed_t){0};
}

static bool bear_with_table(versions_t *self) {
    fetcher_t *fetcher = self->fetcher;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    self->gives_up_at = time_min(self->gives_up_at, now + LOG_PATIENCE);
    if (!fetcher->keeps_watch || !self->has_attached || fetcher->conveyor.is_stopped || now >= self->gives_up_at)
        return false;
    log_limited(&fetcher->warnings, LOG_LEVEL_WARNING, fetcher->name, "%s; trying again", fetcher->err.message);
    fetcher->is_troubled = true;
    delta_table_destroy(&self->table);
    return true;
}

static bool stall(versions_t *self) {
    fetcher_t *fetcher = self->fetcher;
    tocsin_error_wrap(&fetcher->err, "cannot go on from version %" PRId64 " (`--reset-state %s` starts afresh)",
                      fetcher->logbook.version, fetcher->name);
    return bear_with_table(self);
}

static void note_recovery(versions_t *self) {
    self->gives_up_at = TIME_NEVER;
    self->fetcher->is_troubled = false;
}

static bool read_files(versions_t *self, delta_files_t found) {
    strings_t names = delta_table_head(self->table)->partition_columns;
    lake_file_t *files = ARENA_NEW(&self->arena, lake_file_t, found.count + 1);
    for (size_t i = 0; i < found.count; i++) {
        const delta_file_t *file = &found.items[i];
        const char *path =
            file->path[0] == '/' ? file->path : arena_printf(&self->arena, "%s/%s", self->folder, file->path);
        files[i] = (lake_file_t){.listed = {.path = path, .size = file->size},
                                 .id = tree_hash(text_of(file->path), 0),
                                 .columns = {names.items, file->partition_values, names.count}};
    }
    if (!fetcher_merge(self->fetcher, files, found.count))
        return self->fetcher->spec->is_live && stall(self);
    note_recovery(self);
    return send_version(self, PARCEL_VERSION);
}

static bool do_without_table(versions_t *self) {
    fetcher_t *fetcher = self->fetcher;
    delta_table_destroy(&self->table);
    if (!fetcher->spec->is_live)
        return tocsin_error_set(&fetcher->err, TOCSIN_ERROR_RUN, "there is no Delta table in %s", self->folder);
    if (!self->has_told_of_absence)
        log_write(LOG_LEVEL_WARNING, fetcher->name, "there is no Delta table in %s; waiting for one", self->folder);
    self->has_told_of_absence = true;
    self->gives_up_at = TIME_NEVER;
    fetcher->is_troubled = fetcher->logbook.version >= 0;
    return fetcher_send(fetcher, (parcel_t){.kind = PARCEL_BEGUN}, 0);
}

// Finds the logbook's place in the log, and reads the snapshot if that is owed.
static bool attach(versions_t *self) {
    fetcher_t *fetcher = self->fetcher;
    const logbook_t *logbook = &fetcher->logbook;
    delta_table_destroy(&self->table);
    self->table = delta_table_new(self->folder, fetcher->companion);
    bool passes_over = !logbook->has_begun && fetcher->keys->start == FILE_START_LATEST;
    delta_files_t files = {0};
    bool is_first = logbook->version < 0;
    if (!delta_table_load(self->table, -1, &self->arena, is_first && !passes_over ? &files : NULL, &fetcher->err))
        return bear_with_table(self);
    int64_t latest = delta_table_head(self->table)->version;
    if (latest < 0)
        return do_without_table(self);
    self->has_told_of_absence = false;
    fetcher->is_troubled = self->gives_up_at != TIME_NEVER;
    self->last_version = fetcher->keeps_watch ? INT64_MAX : latest;
    bool is_anew = !is_first && logbook->table != table_id(self);
    if (is_anew)
        log_write(
            LOG_LEVEL_WARNING, fetcher->name,
            "the table in %s has been made anew, so all of it is read; rows older than the watermark will be late",
            self->folder);
    if ((is_first || is_anew) && !send_version(self, passes_over ? PARCEL_VERSION : PARCEL_SNAPSHOT))
        return false;
    if (logbook->is_in_snapshot && !fetcher->spec->is_live && !fetcher->takes_backlog_only)
        self->last_version = logbook->version;
    if (!is_first && (logbook->is_in_snapshot || logbook->version != latest) &&
        !delta_table_load(self->table, logbook->version, &self->arena, logbook->is_in_snapshot ? &files : NULL,
                          &fetcher->err))
        return stall(self);
    self->has_attached = true;
    note_entry(self);
    return !logbook->is_in_snapshot || read_files(self, files);
}

static bool take_version(versions_t *self, const delta_step_t *step) {
    fetcher_t *fetcher = self->fetcher;
    int64_t version = delta_table_head(self->table)->version;
    note_entry(self);
    if (!step->removes_rows)
        return read_files(self, step->added);
    if (!fetcher->keys->skip_change_commits)
        return tocsin_error_set(&fetcher->err, TOCSIN_ERROR_RUN,
                                "version %" PRId64 " of %s deletes or rewrites rows, and a source reads only appends; "
                                "skip_change_commits = true passes over such versions",
                                version, self->folder);
    log_write(LOG_LEVEL_WARNING, fetcher->name, "passed over version %" PRId64 " of %s, which deletes or rewrites rows",
              version, self->folder);
    return send_version(self, PARCEL_SKIPPED_VERSION);
}

static bool catch_up(versions_t *self) {
    fetcher_t *fetcher = self->fetcher;
    for (int failures = 0;;) {
        arena_reset(&self->arena);
        bool is_attached = self->table && !failures && (!self->entry.path || tree_is_unchanged(&self->entry));
        if (!is_attached && !attach(self))
            return false;
        if (!self->table || fetcher->logbook.version >= self->last_version)
            return true;
        delta_step_t step = {0};
        // The table may have gone, or been made anew, which attaching again shows.
        if (!delta_table_step(self->table, &self->arena, &step, &fetcher->err)) {
            if (failures++)
                return false;
            continue;
        }
        failures = 0;
        if (!step.exists) {
            note_recovery(self);
            return true;
        }
        if (!take_version(self, &step))
            return false;
        if (!self->table)
            return true;
    }
}

bool fetcher_read_delta(fetcher_t *self) {
    versions_t versions = {.fetcher = self, .folder = self->keys->path, .gives_up_at = TIME_NEVER};
    bool ok = true;
    do {
        if (self->keeps_watch) {
            text_t log = text_of(arena_printf(&versions.arena, "%s/_delta_log/", versions.folder));
            tree_watch_folder(&self->watcher, log, &versions.arena);
            watcher_add(&self->watcher, versions.folder, WATCH_PLACE, NULL);
        }
        ok = catch_up(&versions);
        if (ok && self->keeps_watch)
            ok = fetcher_wait(self, versions.gives_up_at == TIME_NEVER ? TIME_NEVER : FETCHER_RETRY);
    } while (ok && self->keeps_watch);
    delta_table_destroy(&versions.table);
    buffer_free(&versions.entry_path);
    arena_free(&versions.arena);
    return ok;
}
