#include "operators/lake/sink/shelving.h"

#include "operators/lake/sink/partition.h"
#include "runtime/crash_point.h"
#include "runtime/state/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define DRAFTS_PREFIX ".tocsin-drafts-"
// No later run will come back for these, so they last only while they are locked.
#define PASSING_PREFIX ".tocsin-passing-"
// One name, so that a reader finds the old table or the new.
#define TABLE_FILE "table.parquet"

enum { MANY_PARTITIONS = 1000 };

// At publishing one segment.
typedef struct {
    shelver_t *shelver;
    const segment_t *segment;
    const lake_target_t *target;
    arena_t *arena;
    const char *drafts;
    partitions_t partitions;
    delta_file_t *files;
} attempt_t;

static const char *name_drafts(const shelver_t *self, const segment_t *segment, const char *folder, arena_t *arena) {
    return arena_printf(arena, "%s/%s%s", folder, self->spool ? DRAFTS_PREFIX : PASSING_PREFIX,
                        segment_label(segment).text);
}

static int lock_folder(const char *path) {
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        close(lock);
        return -1;
    }
    return lock;
}

static void remove_abandoned(const char *folder, arena_t *arena) {
    DIR *names = opendir(folder);
    if (!names)
        return;
    for (const struct dirent *entry; (entry = readdir(names));) {
        if (strncmp(entry->d_name, PASSING_PREFIX, strlen(PASSING_PREFIX)) != 0)
            continue;
        const char *path = arena_printf(arena, "%s/%s", folder, entry->d_name);
        int lock = lock_folder(path);
        if (lock >= 0) {
            tree_remove(path, TIME_NEVER);
            close(lock);
        }
    }
    closedir(names);
}

static delta_commit_t commit_for(const lake_target_t *target, bool replaces) {
    return (delta_commit_t){.schema = target->schema, .partition_columns = target->partition_by, .replaces = replaces};
}

bool shelver_prepare(shelver_t *self, bool replaces, tocsin_error_t *err) {
    const char *folder = self->target.folder;
    if (!tree_make(folder, err))
        return false;
    arena_t arena = {0};
    bool ok = access(arena_printf(&arena, "%s/.", folder), W_OK) == 0 ||
              tocsin_error_system(err, "cannot write to %s", folder);
    remove_abandoned(folder, &arena);
    arena_free(&arena);
    delta_commit_t commit = commit_for(&self->target, replaces);
    commit.writer = "";
    return ok && (!self->table || delta_table_check(self->table, &commit, err));
}

// Files

static const char *name_draft(const attempt_t *self, size_t index) {
    return arena_printf(self->arena, "%s/%zu.tmp", self->drafts, index);
}

static void name_files(attempt_t *self) {
    self->files = ARENA_NEW(self->arena, delta_file_t, self->partitions.count + 1);
    bool is_shortened = false;
    for (size_t i = 0; i < self->partitions.count; i++) {
        const partition_t *partition = &self->partitions.items[i];
        const char *path = self->segment->replaces && !self->target->is_delta
                               ? arena_printf(self->arena, "%s" TABLE_FILE, partition->folder)
                               : arena_printf(self->arena, "%spart-%s-%zu.parquet", partition->folder,
                                              segment_label(self->segment).text, i);
        self->files[i] = (delta_file_t){.path = path, .rows = partition->rows, .partition_values = partition->values};
        is_shortened |= partition->is_shortened;
    }
    shelver_t *shelver = self->shelver;
    if (is_shortened && !self->target->is_delta)
        log_limited(&shelver->warnings, LOG_LEVEL_WARNING, shelver->node,
                    "a partition's value is too long for a folder's name, and was shortened");
    if (self->partitions.count > MANY_PARTITIONS)
        log_limited(&shelver->warnings, LOG_LEVEL_WARNING, shelver->node,
                    "writing %zu files at once, which is slow; partition by columns with fewer values",
                    self->partitions.count);
}

static bool write_drafts(attempt_t *self, tocsin_error_t *err) {
    for (size_t i = 0; i < self->partitions.count; i++) {
        partition_reader_t reader = {.all = &self->partitions, .partition = &self->partitions.items[i]};
        if (!parquet_write(self->shelver->companion, name_draft(self, i), self->partitions.schema, partition_fill,
                           &reader, &self->files[i].size, err))
            return false;
        crash_point("lake-drafted");
    }
    return true;
}

// Once all are marked as written, a draft that is gone has been moved, wherever it may be by now.
static bool write_drafts_once(attempt_t *self, tocsin_error_t *err) {
    buffer_t layout = {0};
    segment_write_head(self->target, false, &layout);
    const char *mark = arena_printf(self->arena, "%s/written-%016" PRIx64, self->drafts,
                                    (uint64_t)XXH3_64bits(layout.data, layout.size));
    buffer_free(&layout);
    return access(mark, F_OK) == 0 || (write_drafts(self, err) && tree_sync(self->drafts, err) && tree_make(mark, err));
}

static bool move_drafts(const attempt_t *self, tocsin_error_t *err) {
    for (size_t i = 0; i < self->partitions.count; i++) {
        const char *folder = arena_printf(self->arena, "%s/%s", self->target->folder, self->partitions.items[i].folder);
        const char *path = arena_printf(self->arena, "%s/%s", self->target->folder, self->files[i].path);
        const char *draft = name_draft(self, i);
        bool was_moved = !self->target->is_delta && access(draft, F_OK) != 0 && errno == ENOENT;
        if (!tree_make(folder, err))
            return false;
        if (!was_moved && rename(draft, path) != 0)
            return tocsin_error_system(err, "cannot make %s", path);
        crash_point("lake-moved");
        if (!tree_sync(folder, err))
            return false;
    }
    return true;
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(((const delta_file_t *)left)->path, ((const delta_file_t *)right)->path);
}

// Removes the last table's files from partitions that this one lacks. The files are sorted by now.
static bool remove_stale(const attempt_t *self, const char *within, tocsin_error_t *err) {
    const char *folder = arena_printf(self->arena, "%s/%s", self->target->folder, within);
    DIR *names = opendir(folder);
    if (!names)
        return errno == ENOTDIR || errno == ENOENT || tocsin_error_system(err, "cannot read %s", folder);
    delta_file_t file = {.path = arena_printf(self->arena, "%s" TABLE_FILE, within)};
    bool ok = bsearch(&file, self->files, self->partitions.count, sizeof file, compare_paths) ||
              (unlink(arena_printf(self->arena, "%s" TABLE_FILE, folder)) == 0
                   ? tree_sync(folder, err)
                   : errno == ENOENT || tocsin_error_system(err, "cannot remove %s" TABLE_FILE, folder));
    for (const struct dirent *entry; ok && (entry = readdir(names));) {
        if (entry->d_type == DT_LNK || !strchr(entry->d_name, '='))
            continue;
        ok = remove_stale(self, arena_printf(self->arena, "%s%s/", within, entry->d_name), err);
        rmdir(arena_printf(self->arena, "%s%s", folder, entry->d_name)); // If that has left it empty.
    }
    closedir(names);
    return ok;
}

static bool publish_parquet(attempt_t *self, tocsin_error_t *err) {
    if (!write_drafts_once(self, err))
        return false;
    crash_point("lake-written");
    if (!move_drafts(self, err))
        return false;
    if (!self->segment->replaces)
        return true;
    qsort(self->files, self->partitions.count, sizeof *self->files, compare_paths);
    return remove_stale(self, "", err);
}

static bool publish_delta(attempt_t *self, delta_table_t *table, tocsin_error_t *err) {
    delta_commit_t commit = commit_for(self->target, self->segment->replaces);
    commit.writer = arena_printf(self->arena, "tocsin-%016" PRIx64, self->segment->writer);
    commit.number = self->segment->number;
    bool suits = delta_table_check(table, &commit, err);
    if (delta_table_transaction(table, commit.writer) >= commit.number)
        return true;
    if (!suits || !write_drafts(self, err))
        return false;
    crash_point("lake-written");
    commit.files = (delta_files_t){self->files, self->partitions.count};
    // The log's folder comes first, or a new table's files would pass for plain Parquet before they are committed.
    return tree_make(arena_printf(self->arena, "%s/_delta_log", self->target->folder), err) && move_drafts(self, err) &&
           delta_table_commit(table, &commit, err);
}

static bool publish(shelver_t *self, const segment_t *segment, const lake_target_t *target, text_t rows, arena_t *arena,
                    tocsin_error_t *err) {
    attempt_t attempt = {self, segment, target, arena, .drafts = name_drafts(self, segment, target->folder, arena)};
    if (!tree_make(attempt.drafts, err))
        return false;
    if (!partitions_sort(&attempt.partitions, target, rows, arena))
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "%s in its spool is damaged", segment_label(segment).text);
    name_files(&attempt);
    int lock = lock_folder(attempt.drafts);
    bool is_own_table = self->table && strcmp(target->folder, self->target.folder) == 0;
    delta_table_t *other = target->is_delta && !is_own_table ? delta_table_new(target->folder, self->companion) : NULL;
    bool ok =
        target->is_delta ? publish_delta(&attempt, other ? other : self->table, err) : publish_parquet(&attempt, err);
    delta_table_destroy(&other);
    if (!self->spool)
        tree_remove(attempt.drafts, TIME_NEVER);
    if (lock >= 0)
        close(lock);
    return ok;
}

// Edits

static bool is_same_place(const lake_target_t *left, const lake_target_t *right) {
    bool is_same = strcmp(left->folder, right->folder) == 0 && left->is_delta == right->is_delta &&
                   left->partition_by.count == right->partition_by.count;
    for (size_t i = 0; is_same && i < left->partition_by.count; i++)
        is_same = strcmp(left->partition_by.items[i], right->partition_by.items[i]) == 0;
    return is_same;
}

// Whether they could never go where they were meant to. After any other failure they may be there already.
static bool is_hopeless(const lake_target_t *target, const tocsin_error_t *err) {
    return err->code == TOCSIN_ERROR_USAGE || access(target->folder, W_OK) != 0;
}

// Rows from before an edit go where they were meant to. If they cannot, the edit was probably the remedy.
static bool publish_somewhere(shelver_t *self, const segment_t *segment, const segment_view_t *view, arena_t *arena,
                              tocsin_error_t *err) {
    const lake_target_t *meant = &view->target;
    if (is_same_place(meant, &self->target))
        return publish(self, segment, meant, view->rows, arena, err);
    if (access(meant->folder, W_OK) != 0)
        tocsin_error_system(err, "cannot write to %s", meant->folder);
    else if (publish(self, segment, meant, view->rows, arena, err))
        return true;
    lake_target_t present = self->target;
    present.schema = meant->schema;
    if (!is_hopeless(meant, err) || !partition_choose(&present, self->target.partition_by, arena, &(tocsin_error_t){0}))
        return false;
    log_limited(&self->warnings, LOG_LEVEL_WARNING, self->node,
                "rows from before an edit will go to %s as it is now: %s", present.folder, err->message);
    return publish(self, segment, &present, view->rows, arena, err);
}

bool shelver_finish(shelver_t *self, const segment_t *segment, bool is_superseded, tocsin_error_t *err) {
    arena_t arena = {0};
    segment_view_t view;
    bool ok = segment_view(segment, self->target.schema, &arena, &view, err);
    if (ok && !view.is_published) {
        ok = is_superseded || publish_somewhere(self, segment, &view, &arena, err);
        if (!ok && self->spool && err->code == TOCSIN_ERROR_USAGE && view.target.schema != self->target.schema)
            tocsin_error_wrap(
                err,
                "rows from before an edit are refused (set another `path` for them, or stop the job and remove %s/%s)",
                self->spool, segment_label(segment).text);
        crash_point("lake-published");
        ok = ok && (!self->spool || segment_note_published(segment, err));
    }
    if (ok) {
        crash_point("lake-noted");
        tree_remove(name_drafts(self, segment, view.target.folder, &arena), TIME_NEVER);
        tree_remove(name_drafts(self, segment, self->target.folder, &arena), TIME_NEVER);
        segment_remove(segment, self->spool);
        crash_point("lake-removed");
    }
    arena_free(&arena);
    return ok;
}
