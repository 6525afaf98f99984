#include "runtime/state/savepoint_restore.h"

#include "runtime/crash_point.h"
#include "runtime/state/folder.h"
#include "runtime/state/savepoint_draft.h"
#include "runtime/state/tree.h"
#include "runtime/time/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNDECIDED "tocsin.restoring"
// The sinks' notes of what they have delivered since the last checkpoint.
#define SENT_PREFIX TEXT("tocsin.sent.")

enum { BATCH_SIZE = 1 << 20 };

static bool is_absent(const char *path) {
    struct stat status;
    return lstat(path, &status) != 0 && errno == ENOENT;
}

// Unpacking

typedef struct {
    store_t *store;
    batch_t batch;
} filling_t;

static bool write_out(filling_t *self, tocsin_error_t *err) {
    bool ok = self->store->write(self->store, &self->batch, err);
    batch_free(&self->batch);
    crash_point("restore-batch");
    return ok;
}

static bool fill(void *filling, text_t key, text_t value, tocsin_error_t *err) {
    filling_t *self = filling;
    batch_put(&self->batch, key, value);
    return self->batch.changes.size < BATCH_SIZE || write_out(self, err);
}

static bool read_file(const char *path, savepoint_info_t *info, filling_t *filling, tocsin_error_t *err) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        tocsin_error_system(err, "cannot read the savepoint %s", path);
        err->code = TOCSIN_ERROR_USAGE;
        return false;
    }
    bool ok = savepoint_read(descriptor, path, info, filling ? fill : NULL, filling, err);
    close(descriptor);
    return ok;
}

store_t *savepoint_unpack(const char *path, const char *folder, savepoint_info_t *info, tocsin_error_t *err) {
    filling_t filling = {.store = store_open(folder, "restore", err)};
    bool is_read = filling.store && read_file(path, info, &filling, err);
    if (is_read)
        savepoint_mark_origin(&filling.batch, info->epoch);
    if (!is_read || !write_out(&filling, err))
        store_destroy(&filling.store);
    batch_free(&filling.batch);
    return filling.store;
}

bool savepoint_check_kinship(const savepoint_info_t *info, const plan_t *plan, stored_verdicts_t verdicts,
                             tocsin_error_t *err) {
    bool is_kin = strcmp(info->job, plan->name) == 0;
    for (size_t i = 0; i < verdicts.count; i++)
        is_kin |= verdicts.items[i].fate != FATE_NEW && verdicts.items[i].fate != FATE_DISCARDED;
    return is_kin || tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                      "the savepoint is of job '%s', and holds nothing that job '%s' would use. "
                                      "Nothing was altered",
                                      info->job, plan->name);
}

// Swapping

static bool move_if_there(const char *from, const char *to, tocsin_error_t *err) {
    bool ok = rename(from, to) == 0 || errno == ENOENT || tocsin_error_system(err, "cannot rename %s", from);
    crash_point("restore-step");
    return ok;
}

// What was sent in the abandoned past must not keep a page from being sent in the new one.
static bool forget_deliveries(const char *folder, arena_t *arena, tocsin_error_t *err) {
    DIR *files = opendir(folder);
    if (!files)
        return tocsin_error_system(err, "cannot read %s", folder);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(files));)
        if (store_key_has_prefix(text_of(entry->d_name), SENT_PREFIX) &&
            unlink(arena_printf(arena, "%s/%s", folder, entry->d_name)) != 0)
            ok = tocsin_error_system(err, "cannot remove %s/%s", folder, entry->d_name);
    closedir(files);
    return ok;
}

// The new database moves last, so every step may be repeated while it has not.
static bool swap(const char *folder, const char *decided, arena_t *arena, tocsin_error_t *err) {
    const char *database = arena_printf(arena, "%s/tocsin.db", folder);
    const char *successor = arena_printf(arena, "%s/tocsin.db", decided);
    return is_absent(successor) || (tree_sync(folder, err) && forget_deliveries(folder, arena, err) &&
                                    move_if_there(database, arena_printf(arena, "%s/replaced", decided), err) &&
                                    move_if_there(arena_printf(arena, "%s/tocsin.commits", decided),
                                                  arena_printf(arena, "%s/tocsin.commits", folder), err) &&
                                    tree_sync(folder, err) && move_if_there(successor, database, err) &&
                                    tree_sync(folder, err) && tree_sync(decided, err));
}

static bool clear_away(const char *path, tocsin_error_t *err) {
    return tree_remove(path, TIME_NEVER) || tocsin_error_system(err, "cannot remove %s", path);
}

bool savepoint_finish_restore(const char *folder, tocsin_error_t *err) {
    arena_t arena = {0};
    const char *decided = arena_printf(&arena, "%s/" SAVEPOINT_DECIDED, folder);
    bool ok = swap(folder, decided, &arena, err) && clear_away(decided, err) &&
              clear_away(arena_printf(&arena, "%s/" UNDECIDED, folder), err);
    arena_free(&arena);
    return ok;
}

static bool prepare(const char *path, const char *staging, const plan_t *plan, strings_t reset, savepoint_info_t *info,
                    tocsin_error_t *err) {
    store_t *store = savepoint_unpack(path, staging, info, err);
    if (!store)
        return false;
    arena_t arena = {0};
    stored_verdicts_t verdicts;
    uint64_t epoch = 0;
    // A refusal that the reset does not lift is repeated by the adoption.
    bool is_judged = stored_judge(store, plan, &arena, &verdicts, err) || verdicts.count;
    bool ok = is_judged && savepoint_check_kinship(info, plan, verdicts, err) &&
              stored_adopt(store, plan, reset, &epoch, err);
    store_destroy(&store);
    if (!ok)
        tocsin_error_wrap(err, "%s", path);
    ok = ok && tree_sync(arena_printf(&arena, "%s/tocsin.commits", staging), err);
    arena_free(&arena);
    return ok;
}

bool savepoint_restore(const char *path, const plan_t *plan, strings_t reset, savepoint_info_t *info,
                       tocsin_error_t *err) {
    if (!read_file(path, info, NULL, err))
        return false;
    state_folder_t folder;
    bool ok = state_folder_open(&folder, plan->checkpoint_dir, plan->name, err) ||
              tocsin_error_wrap(err, "checkpoint folder %s", plan->checkpoint_dir);
    const char *staging = arena_printf(&folder.arena, "%s/" UNDECIDED, folder.path);
    if (ok && !prepare(path, staging, plan, reset, info, err)) {
        tree_remove(staging, TIME_NEVER);
        ok = false;
    }
    ok = ok && move_if_there(staging, arena_printf(&folder.arena, "%s/" SAVEPOINT_DECIDED, folder.path), err) &&
         savepoint_finish_restore(folder.path, err);
    state_folder_close(&folder);
    return ok;
}
