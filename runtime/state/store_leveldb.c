// A job's store. Left to itself LevelDB opens a damaged folder as an older or an empty one, and goes on after a failed
// write only to lose what follows. Most of this file is there to turn each of those into an error.
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/pack.h"
#include "runtime/state/folder.h"
#include "runtime/state/scratch_folder.h"
#include "runtime/state/store.h"
#include "runtime/state/sweeper.h"
#include "runtime/state/tree.h"
#include "runtime/time/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <leveldb/c.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

// Written with each batch, to compare with the folder's tally. Scans leave it out.
#define COMMITS_KEY TEXT("\0commits")
#define REMEDY "Restore the folder from a copy, or remove tocsin.db and tocsin.commits from it to start with no state"

enum { FILTER_BITS_PER_KEY = 10 };
// A small job's peak memory is mostly this, three times over: two buffers, and the tables that a compaction maps.
enum { WRITE_BUFFER_SIZE = 3 << 20 };

typedef struct {
    store_t store;
    state_folder_t folder;
    scratch_folder_t scratch; // In place of `folder`, if it has a path.
    leveldb_t *database;
    leveldb_filterpolicy_t *filter;
    leveldb_readoptions_t *reading;
    leveldb_writeoptions_t *writing;
    pthread_mutex_t write_lock;
    sweeper_t sweeper;
    int64_t commits;
    tocsin_error_t failure; // Of the first write that failed.
} disk_store_t;

// Takes LevelDB's message, which is NULL after success.
static bool succeeded(char *message, tocsin_error_t *err) {
    if (!message)
        return true;
    // A missing file is an "Invalid argument" or "NotFound", and an I/O error is no reason to give up the state.
    if (store_key_has_prefix(text_of(message), TEXT("IO error")))
        tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s", message);
    else
        tocsin_error_set(err, TOCSIN_ERROR_RUN, "a file is damaged or missing (%s). " REMEDY, message);
    leveldb_free(message);
    return false;
}

static bool blame_folder(const disk_store_t *self, tocsin_error_t *err) {
    if (self->scratch.path)
        return tocsin_error_wrap(err, "the temporary folder for state beyond [state] memory, %s", self->scratch.path);
    return tocsin_error_wrap(err, "checkpoint folder %s", self->folder.path);
}

static bool read_value(disk_store_t *self, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err) {
    char *message = NULL;
    size_t size = 0;
    char *bytes = leveldb_get(self->database, self->reading, key.data, key.size, &size, &message);
    *found_p = bytes != NULL;
    value->size = 0;
    if (bytes)
        buffer_append(value, bytes, size);
    leveldb_free(bytes);
    return succeeded(message, err);
}

static bool get_value(store_t *store, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err) {
    disk_store_t *self = (disk_store_t *)store;
    return read_value(self, key, value, found_p, err) || blame_folder(self, err);
}

static bool scan_values_from(store_t *store, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                             tocsin_error_t *err) {
    disk_store_t *self = (disk_store_t *)store;
    leveldb_iterator_t *cursor = leveldb_create_iterator(self->database, self->reading);
    bool ok = true;
    leveldb_iter_seek(cursor, from.data, from.size);
    for (; ok && leveldb_iter_valid(cursor); leveldb_iter_next(cursor)) {
        text_t key;
        text_t value;
        key.data = leveldb_iter_key(cursor, &key.size);
        if (!store_key_has_prefix(key, prefix))
            break;
        value.data = leveldb_iter_value(cursor, &value.size);
        ok = text_equal(key, COMMITS_KEY) || visit(visitor, key, value, err);
    }
    // The cursor passes over a damaged block, and tells only when asked. That outranks what a visitor made of it.
    char *message = NULL;
    leveldb_iter_get_error(cursor, &message);
    leveldb_iter_destroy(cursor);
    return succeeded(message, err) ? ok : blame_folder(self, err);
}

static bool scan_values(store_t *store, text_t prefix, store_visitor_t *visit, void *visitor, tocsin_error_t *err) {
    return scan_values_from(store, prefix, prefix, visit, visitor, err);
}

// In key order, which LevelDB's skip list takes several times faster.
static leveldb_writebatch_t *translate(const batch_t *batch, size_t *deletes_p) {
    leveldb_writebatch_t *writes = leveldb_writebatch_create();
    size_t count = 0;
    batch_change_t *changes = batch_net_changes(batch, &count);
    for (size_t i = 0; i < count; i++) {
        const batch_change_t *change = &changes[i];
        *deletes_p += change->deletes;
        if (change->deletes)
            leveldb_writebatch_delete(writes, change->key.data, change->key.size);
        else
            leveldb_writebatch_put(writes, change->key.data, change->key.size, change->value.data, change->value.size);
    }
    free(changes);
    return writes;
}

static bool commit(disk_store_t *self, leveldb_writebatch_t *writes, tocsin_error_t *err) {
    buffer_t number = {0};
    pack_integer(&number, ++self->commits);
    leveldb_writebatch_put(writes, COMMITS_KEY.data, COMMITS_KEY.size, number.data, number.size);
    buffer_free(&number);
    char *message = NULL;
    leveldb_write(self->database, self->writing, writes, &message);
    return succeeded(message, err) &&
           (self->scratch.path || state_folder_write_tally(&self->folder, self->commits, err));
}

// A start replays the log, which LevelDB turns into a table only at the next write. After a large batch none may come.
static bool retire_log(disk_store_t *self, tocsin_error_t *err) {
    char *message = NULL;
    leveldb_writebatch_t *nothing = leveldb_writebatch_create();
    leveldb_write(self->database, self->writing, nothing, &message);
    leveldb_writebatch_destroy(nothing);
    return succeeded(message, err);
}

static bool write_batch(store_t *store, const batch_t *batch, tocsin_error_t *err) {
    disk_store_t *self = (disk_store_t *)store;
    size_t deletes = 0;
    leveldb_writebatch_t *writes = translate(batch, &deletes);
    pthread_mutex_lock(&self->write_lock);
    if (self->failure.code == TOCSIN_OK && batch->count &&
        (!commit(self, writes, &self->failure) ||
         (batch->changes.size > WRITE_BUFFER_SIZE && !retire_log(self, &self->failure))))
        blame_folder(self, &self->failure);
    bool ok = self->failure.code == TOCSIN_OK;
    if (!ok)
        *err = self->failure;
    else if (!self->scratch.path)
        sweeper_note(&self->sweeper, self->database, deletes);
    pthread_mutex_unlock(&self->write_lock);
    leveldb_writebatch_destroy(writes);
    return ok;
}

static void close_store(store_t *store) {
    disk_store_t *self = (disk_store_t *)store;
    sweeper_join(&self->sweeper);
    if (self->database)
        leveldb_close(self->database);
    leveldb_readoptions_destroy(self->reading);
    leveldb_writeoptions_destroy(self->writing);
    leveldb_filterpolicy_destroy(self->filter);
    pthread_mutex_destroy(&self->write_lock);
    if (self->scratch.path)
        scratch_folder_remove(&self->scratch);
    else
        state_folder_close(&self->folder);
    free(self);
}

static leveldb_t *open_database(const disk_store_t *self, const char *path, bool create, tocsin_error_t *err) {
    leveldb_options_t *options = leveldb_options_create();
    leveldb_options_set_paranoid_checks(options, true);
    leveldb_options_set_write_buffer_size(options, WRITE_BUFFER_SIZE);
    leveldb_options_set_filter_policy(options, self->filter);
    // On a database that has lost its CURRENT file, this would delete the tables.
    leveldb_options_set_create_if_missing(options, create);
    char *message = NULL;
    leveldb_t *database = leveldb_open(options, path, &message);
    leveldb_options_destroy(options);
    return succeeded(message, err) ? database : NULL;
}

static bool create_database(disk_store_t *self, tocsin_error_t *err) {
    state_folder_t *folder = &self->folder;
    // What a crash left of an earlier attempt.
    char *message = NULL;
    leveldb_options_t *options = leveldb_options_create();
    leveldb_destroy_db(options, folder->unfinished, &message);
    leveldb_options_destroy(options);
    if (!succeeded(message, err))
        return false;
    // State holds what the events held, so it is for its owner alone.
    if (mkdir(folder->unfinished, 0700) != 0 && errno != EEXIST)
        return tocsin_error_system(err, "creating %s", folder->unfinished);
    leveldb_t *database = open_database(self, folder->unfinished, true, err);
    if (!database)
        return false;
    leveldb_close(database);
    return state_folder_publish(folder, err);
}

static bool read_commits(disk_store_t *self, tocsin_error_t *err) {
    buffer_t value = {0};
    bool found = false;
    bool ok = read_value(self, COMMITS_KEY, &value, &found, err);
    self->commits = found ? unpack_integer(&(unpacker_t){.rest = buffer_text(&value)}) : 0;
    buffer_free(&value);
    return ok;
}

static bool check_commits(disk_store_t *self, int64_t tally, tocsin_error_t *err) {
    state_folder_t *folder = &self->folder;
    if (self->commits == 0 && tally != 0)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "a file is damaged or missing: no commit is left. " REMEDY);
    if (self->commits < tally)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                                "a file is damaged or missing: %" PRId64 " commits were made and only %" PRId64
                                " are left. Restore the folder from a copy, or remove %s to resume from the older "
                                "checkpoint",
                                tally, self->commits, folder->tally);
    if (tally == NO_TALLY)
        log_write(LOG_LEVEL_WARNING, NULL,
                  "%s is missing or empty: resuming from a checkpoint that may not be the latest", folder->tally);
    return tally == self->commits || state_folder_write_tally(folder, self->commits, err);
}

static bool open_checked(disk_store_t *self, tocsin_error_t *err) {
    state_folder_t *folder = &self->folder;
    int64_t tally = NO_TALLY;
    bool exists = false;
    if (!state_folder_read_tally(folder, &tally, err) || !state_folder_has_database(folder, &exists, err))
        return false;
    if (!exists && tally > 0)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s is missing. " REMEDY, folder->database);
    if (!exists && !create_database(self, err))
        return false;
    self->database = open_database(self, folder->database, false, err);
    return self->database && read_commits(self, err) && check_commits(self, exists ? tally : 0, err);
}

static disk_store_t *new_store(bool syncs) {
    disk_store_t *self = memory_zalloc(1, sizeof *self);
    self->store = (store_t){.get = get_value,
                            .scan = scan_values,
                            .scan_from = scan_values_from,
                            .write = write_batch,
                            .close = close_store};
    self->reading = leveldb_readoptions_create();
    leveldb_readoptions_set_verify_checksums(self->reading, true);
    self->filter = leveldb_filterpolicy_create_bloom(FILTER_BITS_PER_KEY);
    pthread_mutex_init(&self->write_lock, NULL);
    self->writing = leveldb_writeoptions_create();
    leveldb_writeoptions_set_sync(self->writing, syncs);
    return self;
}

store_t *store_open_scratch(tocsin_error_t *err) {
    scratch_folder_t scratch;
    if (!scratch_folder_make(&scratch, err))
        return NULL;
    disk_store_t *self = new_store(false);
    self->scratch = scratch;
    if ((self->database = open_database(self, scratch.path, true, err)))
        return &self->store;
    blame_folder(self, err);
    close_store(&self->store);
    return NULL;
}

store_t *store_open(const char *folder, const char *job, tocsin_error_t *err) {
    disk_store_t *self = new_store(true);
    if (state_folder_open(&self->folder, folder, job, err) && open_checked(self, err))
        return &self->store;
    blame_folder(self, err);
    close_store(&self->store);
    return NULL;
}

bool store_remove(const char *folder, tocsin_error_t *err) {
    // What a crash leaves after the first of these cannot be opened.
    static const char *const names[] = {"tocsin.db/CURRENT", "tocsin.db", "tocsin.commits"};
    arena_t arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(names); i++) {
        const char *path = arena_printf(&arena, "%s/%s", folder, names[i]);
        ok = tree_remove(path, TIME_NEVER) || errno == ENOTDIR || tocsin_error_system(err, "cannot remove %s", path);
    }
    arena_free(&arena);
    return ok;
}
