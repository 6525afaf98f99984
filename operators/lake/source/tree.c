#include "operators/lake/source/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { PRINT_SIZE = 4096, MAGIC_SIZE = 4, LEAST_FILE = 12 };

typedef struct {
    tree_t *tree;
    watcher_t *watcher;
    arena_t *arena;
    tocsin_error_t *err;
    bool ok;
    struct stat above[TREE_MAX_DEPTH]; // The folders that are being listed.
    size_t depth;
} walk_t;

bool tree_hides(const char *name) {
    return name[0] == '.' || (name[0] == '_' && !strchr(name, '='));
}

static void note_failure(walk_t *self, const char *path) {
    if (self->ok && errno != ENOENT && errno != ENOTDIR)
        self->ok = tocsin_error_system(self->err, "cannot read %s", path);
}

static void visit(walk_t *self, const char *path, const char *pattern);

static void list_folder(walk_t *self, const char *path, const char *pattern) {
    if (self->watcher)
        watcher_add(self->watcher, *path ? path : ".", WATCH_CONTENTS, NULL);
    DIR *folder = opendir(*path ? path : ".");
    if (!folder) {
        note_failure(self, path);
        return;
    }
    size_t size = strcspn(pattern, "/");
    const char *wanted = arena_string(self->arena, (text_t){pattern, size});
    const char *rest = pattern + size + strspn(pattern + size, "/");
    const char *slash = !*path || path[strlen(path) - 1] == '/' ? "" : "/";
    for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (strcmp(wanted, name) == 0 || (!tree_hides(name) && (!size || fnmatch(wanted, name, 0) == 0)))
            visit(self, arena_printf(self->arena, "%s%s%s", path, slash, name), rest);
    }
    if (errno)
        note_failure(self, path);
    closedir(folder);
}

static bool is_loop(const walk_t *self, const struct stat *status) {
    for (size_t i = 0; i < self->depth; i++)
        if (self->above[i].st_ino == status->st_ino && self->above[i].st_dev == status->st_dev)
            return true;
    return false;
}

// `pattern` is what has yet to be matched beneath the path.
static void visit(walk_t *self, const char *path, const char *pattern) {
    struct stat status;
    if (stat(*path ? path : ".", &status) != 0) {
        note_failure(self, path);
    } else if (S_ISREG(status.st_mode) && !*pattern) {
        listing_append(&self->tree->listing, path, &status, self->arena);
    } else if (S_ISDIR(status.st_mode) && self->depth == TREE_MAX_DEPTH) {
        self->ok = tocsin_error_set(self->err, TOCSIN_ERROR_RUN, "%s is over %d folders deep", path, TREE_MAX_DEPTH);
    } else if (S_ISDIR(status.st_mode) && (*pattern || !is_loop(self, &status))) {
        self->above[self->depth++] = status;
        list_folder(self, path, pattern);
        self->depth--;
    }
}

// With its last slash.
static size_t folder_size(const char *path, size_t size) {
    while (size && path[size - 1] != '/')
        size--;
    return size;
}

void tree_watch_folder(watcher_t *watcher, text_t path, arena_t *arena) {
    size_t size = folder_size(path.data, path.size);
    const char *folder = size ? arena_string(arena, (text_t){path.data, size}) : ".";
    if (size > 1 && access(folder, F_OK) != 0)
        tree_watch_folder(watcher, (text_t){path.data, size - 1}, arena);
    watcher_add(watcher, folder, WATCH_CONTENTS, NULL);
}

bool tree_list(tree_t *self, const char *path, watcher_t *watcher, arena_t *arena, tocsin_error_t *err) {
    walk_t walk = {.tree = self, .watcher = watcher, .arena = arena, .err = err, .ok = true};
    struct stat status;
    bool exists = stat(path, &status) == 0, is_folder = exists && S_ISDIR(status.st_mode);
    size_t size = strlen(path), plain = exists ? size : strcspn(path, "*?[");
    bool is_glob = plain < size;
    *self = (tree_t){.base = is_glob ? folder_size(path, plain) : size};
    if (!exists && !is_glob && !watcher)
        return tocsin_error_system(err, "cannot read %s", path);
    if (exists && !is_folder && !S_ISREG(status.st_mode))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s is a pipe or a device, and Parquet needs a file", path);
    if (watcher && !is_folder)
        tree_watch_folder(watcher, (text_t){path, plain}, arena);
    if (watcher && exists && !is_folder)
        watcher_add(watcher, path, WATCH_WRITES, NULL);
    visit(&walk, arena_string(arena, (text_t){path, self->base}), path + self->base);
    listing_sort(&self->listing);
    if (walk.ok && is_glob && !watcher && !self->listing.count)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "no file matches %s", path);
    return walk.ok;
}

uint64_t tree_hash(text_t bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

uint64_t tree_stamp(const listed_t *file) {
    const uint64_t facts[] = {file->inode, (uint64_t)file->size, (uint64_t)file->modified_ns};
    return tree_hash(text_of(file->path), tree_hash((text_t){(const char *)facts, sizeof facts}, 0));
}

bool tree_is_unchanged(const listed_t *file) {
    struct stat status;
    if (stat(file->path, &status) != 0)
        return false;
    listed_t now = listed_of(file->path, &status);
    return tree_stamp(&now) == tree_stamp(file);
}

static tree_print_t read_print(int descriptor) {
    struct stat status;
    char ends[2 * PRINT_SIZE] = {0};
    if (fstat(descriptor, &status) != 0)
        return (tree_print_t){.error = errno};
    size_t size = status.st_size < PRINT_SIZE ? (size_t)status.st_size : PRINT_SIZE;
    if (pread(descriptor, ends, size, 0) < 0 || pread(descriptor, ends + size, size, status.st_size - (off_t)size) < 0)
        return (tree_print_t){.error = errno};
    bool has_footer = size >= LEAST_FILE && memcmp(ends + 2 * size - MAGIC_SIZE, "PAR1", MAGIC_SIZE) == 0;
    return (tree_print_t){.hash = tree_hash((text_t){ends, 2 * size}, (uint64_t)status.st_size),
                          .is_unfinished = !has_footer && (size < MAGIC_SIZE || memcmp(ends, "PAR1", MAGIC_SIZE) == 0)};
}

tree_print_t tree_print(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return (tree_print_t){.error = errno};
    tree_print_t print = read_print(descriptor);
    close(descriptor);
    return print;
}
