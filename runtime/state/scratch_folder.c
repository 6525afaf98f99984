#include "runtime/state/scratch_folder.h"

#include "runtime/buffer.h"
#include "runtime/memory.h"
#include "runtime/state/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <leveldb/c.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_PREFIX "tocsin-spill-"

// This deletes only files with LevelDB's names, and then the folder if it is empty.
static void destroy_database(const char *path) {
    char *message = NULL;
    leveldb_options_t *options = leveldb_options_create();
    leveldb_destroy_db(options, path, &message);
    leveldb_options_destroy(options);
    leveldb_free(message);
}

static int lock_folder(const char *path) {
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0)
        return lock;
    close(lock);
    return -1;
}

// A folder is locked before it gets its database, so one that has none may be new.
static void remove_if_abandoned(buffer_t *path) {
    size_t size = path->size;
    buffer_append_string(path, "/CURRENT");
    bool has_database = access(buffer_string(path), F_OK) == 0;
    path->size = size;
    int lock = has_database ? lock_folder(buffer_string(path)) : -1;
    if (lock < 0)
        return;
    struct stat status;
    if (fstat(lock, &status) == 0 && status.st_uid == geteuid())
        destroy_database(buffer_string(path));
    close(lock);
}

static void remove_abandoned(const char *parent) {
    DIR *names = opendir(parent);
    if (!names)
        return;
    buffer_t path = {0};
    for (const struct dirent *entry; (entry = readdir(names));) {
        if (strncmp(entry->d_name, NAME_PREFIX, sizeof NAME_PREFIX - 1) != 0)
            continue;
        path.size = 0;
        buffer_printf(&path, "%s/%s", parent, entry->d_name);
        remove_if_abandoned(&path);
    }
    buffer_free(&path);
    closedir(names);
}

bool scratch_folder_make(scratch_folder_t *self, tocsin_error_t *err) {
    const char *parent = tree_temporary_parent();
    remove_abandoned(parent);
    buffer_t pattern = {0};
    buffer_printf(&pattern, "%s/" NAME_PREFIX "XXXXXX", parent);
    self->path = memory_strdup(buffer_string(&pattern));
    buffer_free(&pattern);
    if (mkdtemp(self->path) && (self->lock = lock_folder(self->path)) >= 0)
        return true;
    tocsin_error_system(err, "state is over [state] memory, and with no [checkpoint] it needs a folder in %s", parent);
    free(self->path);
    return false;
}

void scratch_folder_remove(scratch_folder_t *self) {
    destroy_database(self->path);
    close(self->lock);
    free(self->path);
}
