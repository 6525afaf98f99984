#include "operators/lake/delta/head.h"

#include "operators/lake/delta/checkpoint.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_CHECKPOINTS_TRIED = 3, COARSEST_FILE_TIME_SECONDS = 2 };

static const char *log_of(const char *folder, arena_t *arena) {
    size_t size = strlen(folder);
    return arena_printf(arena, "%s%s_delta_log", folder, size && folder[size - 1] != '/' ? "/" : "");
}

bool delta_is_table(const char *folder) {
    arena_t arena = {0};
    struct stat status;
    bool is_table = stat(log_of(folder, &arena), &status) == 0 && S_ISDIR(status.st_mode);
    arena_free(&arena);
    return is_table;
}

static void forget(delta_table_t *self) {
    delta_snapshot_clear(&self->snapshot);
    delta_terms_free(&self->terms);
    self->head = (delta_head_t){.version = -1};
    self->head_status = self->quiet_log = (struct stat){0};
    self->checkpointed = 0;
}

delta_table_t *delta_table_new(const char *folder, companion_t *companion) {
    delta_table_t *self = memory_zalloc(1, sizeof *self);
    self->folder = arena_string(&self->arena, text_of(folder));
    self->log = log_of(folder, &self->arena);
    self->companion = companion;
    self->head.version = -1;
    return self;
}

void delta_table_destroy(delta_table_t **self_p) {
    delta_table_t *self = *self_p;
    if (!self)
        return;
    forget(self);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

const delta_head_t *delta_table_head(const delta_table_t *self) {
    return &self->head;
}

int64_t delta_table_transaction(const delta_table_t *self, const char *writer) {
    const delta_item_t *item = delta_set_find(&self->snapshot.transactions, writer);
    return item ? item->number : -1;
}

static bool refuse_gap(const delta_table_t *self, int64_t version, arena_t *arena, tocsin_error_t *err) {
    return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                            "%s is missing: version %" PRId64 " was cleaned out of the log, or the log is damaged",
                            delta_commit_path(self->log, version, arena), version);
}

static bool replay_commits(const delta_table_t *self, int64_t first, int64_t last, delta_snapshot_t *snapshot,
                           tocsin_error_t *err) {
    arena_t arena = {0};
    bool ok = true;
    for (int64_t version = first; ok && version <= last; version++) {
        delta_entry_t entry;
        ok = delta_log_read(self->log, version, &arena, &entry, err) &&
             (entry.exists || refuse_gap(self, version, &arena, err));
        if (ok)
            delta_snapshot_apply(snapshot, &entry);
        arena_reset(&arena);
    }
    arena_free(&arena);
    return ok;
}

bool delta_replay(const delta_table_t *self, const delta_listing_t *listing, int64_t version,
                  delta_snapshot_t *snapshot, tocsin_error_t *err) {
    tocsin_error_t first_failure = {0};
    int64_t first = 0;
    size_t failures = 0;
    for (size_t i = 0; self->companion && !first && i < listing->checkpoint_count; i++) {
        delta_checkpoint_t checkpoint = listing->checkpoints[i];
        if (checkpoint.version > version || failures == MOST_CHECKPOINTS_TRIED)
            continue;
        if (delta_checkpoint_read(self->log, checkpoint, self->companion, snapshot, err)) {
            first = checkpoint.version + 1;
        } else {
            delta_snapshot_clear(snapshot);
            if (!failures++)
                first_failure = *err;
        }
    }
    if (replay_commits(self, first, version, snapshot, err)) {
        if (failures)
            log_write(LOG_LEVEL_WARNING, NULL, "a checkpoint was passed over: %s", first_failure.message);
        return true;
    }
    if (failures)
        *err = first_failure;
    else if (listing->has_v2_checkpoint)
        tocsin_error_wrap(err, "%s needs the reader feature v2Checkpoint, which Tocsin lacks", self->folder);
    return false;
}

static bool read_partition_value(json_t values, const char *column, arena_t *arena, const char **spelt_p) {
    json_t key, value;
    for (json_cursor_t members = json_enter(values);
         values.kind == JSON_OBJECT && json_next_member(&members, &key, &value);) {
        if (value.kind == JSON_NULL || !value.size || !text_is(json_text(key, arena), column))
            continue;
        text_t text = json_text(value, arena);
        *spelt_p = arena_string(arena, text);
        return strlen(*spelt_p) == text.size;
    }
    return true;
}

static bool describe_file(const delta_item_t *item, strings_t columns, arena_t *arena, delta_file_t *file,
                          tocsin_error_t *err) {
    if (item->has_deletion_vector)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "%s needs the reader feature deletionVectors, which Tocsin lacks", item->name);
    const char **values = ARENA_NEW(arena, const char *, columns.count);
    for (size_t i = 0; i < columns.count; i++)
        if (!read_partition_value(item->partitions, columns.items[i], arena, &values[i]))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s has a NUL character in its partition value for `%s`",
                                    item->name, columns.items[i]);
    *file = (delta_file_t){arena_string(arena, text_of(item->name)), item->number, item->rows, values};
    return true;
}

static bool list_files(const delta_table_t *self, arena_t *arena, delta_files_t *files, tocsin_error_t *err) {
    const delta_set_t *live = &self->snapshot.files;
    const delta_item_t **items = delta_set_list(live, arena);
    delta_file_t *described = ARENA_NEW(arena, delta_file_t, live->count);
    for (size_t i = 0; i < live->count; i++)
        if (!describe_file(items[i], self->terms.partition_columns, arena, &described[i], err))
            return false;
    *files = (delta_files_t){described, live->count};
    return true;
}

static void arrive(delta_table_t *self, int64_t version, struct stat status) {
    self->head = (delta_head_t){version, self->terms.id, self->terms.schema, self->terms.partition_columns};
    self->head_status = status;
}

static struct stat status_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

static bool is_unchanged(const struct stat *before, const struct stat *now) {
    return before->st_ino == now->st_ino && before->st_size == now->st_size &&
           before->st_mtim.tv_sec == now->st_mtim.tv_sec && before->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

static bool blame_version(const delta_table_t *self, int64_t version, tocsin_error_t *err) {
    return tocsin_error_wrap(err, "%s, version %" PRId64, self->folder, version);
}

bool delta_table_load(delta_table_t *self, int64_t version, arena_t *arena, delta_files_t *files, tocsin_error_t *err) {
    forget(self);
    if (files)
        *files = (delta_files_t){0};
    arena_t scratch = {0};
    delta_listing_t listing;
    bool ok = delta_log_list(self->log, &scratch, &listing, err);
    if (ok && version > listing.latest)
        ok = tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s has no version %" PRId64 ": it was removed or made anew",
                              self->folder, version);
    if (version < 0)
        version = listing.latest;
    if (ok && version >= 0) {
        delta_snapshot_t *snapshot = &self->snapshot;
        struct stat status = status_of(delta_commit_path(self->log, version, &scratch));
        ok =
            delta_replay(self, &listing, version, snapshot, err) &&
            ((delta_terms_read(&self->terms, buffer_text(&snapshot->protocol), buffer_text(&snapshot->metadata), err) &&
              (!files || list_files(self, arena, files, err))) ||
             blame_version(self, version, err));
        arrive(self, version, status);
        self->checkpointed = listing.checkpoint_count ? listing.checkpoints[0].version : 0;
    }
    if (!ok)
        forget(self);
    arena_free(&scratch);
    return ok;
}

// Versions start again in a table that is made anew, so its next commit could pass for this one's.
static bool check_same_table(delta_table_t *self, arena_t *scratch, tocsin_error_t *err) {
    if (self->head.version < 0)
        return true;
    struct stat status = status_of(delta_commit_path(self->log, self->head.version, scratch));
    if (is_unchanged(&self->head_status, &status))
        return true;
    delta_table_t *latest = delta_table_new(self->folder, self->companion);
    bool ok = delta_table_load(latest, -1, NULL, NULL, err);
    if (ok && latest->head.version < 0)
        ok = tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the table %s is gone", self->folder);
    else if (ok && (latest->head.version < self->head.version || strcmp(latest->head.id, self->head.id) != 0))
        ok = tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the table %s was made anew, or lost commits", self->folder);
    if (ok)
        self->head_status = status;
    delta_table_destroy(&latest);
    return ok;
}

// With no next commit there must be no later one either, or a reader would wait for ever.
static bool read_next(delta_table_t *self, arena_t *scratch, delta_entry_t *entry, tocsin_error_t *err) {
    int64_t next = self->head.version + 1;
    if (!delta_log_read(self->log, next, scratch, entry, err) || !check_same_table(self, scratch, err))
        return false;
    struct stat folder = status_of(self->log);
    if (entry->exists || (folder.st_ino && is_unchanged(&self->quiet_log, &folder)))
        return true;
    bool has_settled = folder.st_mtime + COARSEST_FILE_TIME_SECONDS < clock_read(CLOCK_REALTIME) / SECOND;
    delta_listing_t listing;
    if (!delta_log_list(self->log, scratch, &listing, err))
        return false;
    if (listing.checkpoint_count && listing.checkpoints[0].version > self->checkpointed)
        self->checkpointed = listing.checkpoints[0].version;
    if (listing.latest >= next)
        return delta_log_read(self->log, next, scratch, entry, err) &&
               (entry->exists || refuse_gap(self, next, scratch, err));
    if (listing.latest < self->head.version)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the table %s is gone", self->folder);
    if (has_settled)
        self->quiet_log = folder;
    return true;
}

// Leaves `terms` zeroed if the commit does not change them.
static bool read_new_terms(const delta_table_t *self, const delta_entry_t *entry, delta_terms_t *terms,
                           tocsin_error_t *err) {
    text_t protocol = buffer_text(&self->snapshot.protocol), metadata = buffer_text(&self->snapshot.metadata);
    bool are_new = self->head.version < 0;
    for (size_t i = 0; i < entry->count; i++) {
        const delta_action_t *action = &entry->actions[i];
        if (action->kind == DELTA_PROTOCOL || action->kind == DELTA_METADATA) {
            *(action->kind == DELTA_PROTOCOL ? &protocol : &metadata) = json_source(action->line);
            are_new = true;
        }
    }
    return !are_new || delta_terms_read(terms, protocol, metadata, err);
}

static int by_path(const void *left, const void *right) {
    return strcmp(((const delta_file_t *)left)->path, ((const delta_file_t *)right)->path);
}

static bool describe_step(const delta_table_t *self, const delta_entry_t *entry, strings_t columns, arena_t *arena,
                          delta_step_t *step, tocsin_error_t *err) {
    for (size_t i = 0; i < entry->count; i++)
        step->removes_rows |= entry->actions[i].kind == DELTA_REMOVE && entry->actions[i].changes_rows;
    delta_file_t *files = ARENA_NEW(arena, delta_file_t, entry->count);
    size_t count = 0;
    for (size_t i = 0; i < entry->count; i++) {
        const delta_action_t *action = &entry->actions[i];
        if (action->kind != DELTA_ADD)
            continue;
        delta_item_t item = delta_item_of(action, arena);
        if (!describe_file(&item, columns, arena, &files[count], err))
            return false;
        // A live file that is added again brings no rows.
        count += action->changes_rows && (step->removes_rows || !delta_set_find(&self->snapshot.files, action->name));
    }
    qsort(files, count, sizeof *files, by_path);
    step->added.items = files;
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || by_path(&files[i], &files[i + 1]) != 0)
            files[step->added.count++] = files[i];
    return true;
}

bool delta_table_step(delta_table_t *self, arena_t *arena, delta_step_t *step, tocsin_error_t *err) {
    *step = (delta_step_t){0};
    arena_t scratch = {0};
    delta_entry_t entry;
    delta_terms_t terms = {0};
    bool ok = read_next(self, &scratch, &entry, err);
    if (ok && entry.exists) {
        ok = (read_new_terms(self, &entry, &terms, err) &&
              describe_step(self, &entry, (terms.id ? &terms : &self->terms)->partition_columns, arena, step, err)) ||
             blame_version(self, self->head.version + 1, err);
        step->exists = ok;
    }
    if (step->exists) {
        if (terms.id) {
            delta_terms_t old = self->terms;
            self->terms = terms;
            terms = old;
        }
        delta_snapshot_apply(&self->snapshot, &entry);
        arrive(self, self->head.version + 1, entry.status);
    }
    delta_terms_free(&terms);
    arena_free(&scratch);
    return ok;
}

bool delta_catch_up(delta_table_t *self, tocsin_error_t *err) {
    arena_t arena = {0};
    delta_step_t step = {.exists = true};
    bool ok = self->head.version >= 0;
    while (ok && step.exists) {
        ok = delta_table_step(self, &arena, &step, err);
        arena_reset(&arena);
    }
    arena_free(&arena);
    return ok || delta_table_load(self, -1, NULL, NULL, err);
}
