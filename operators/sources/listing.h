// The files that a path means: itself, those in a folder, or those that match a glob.
#pragma once

#include "runtime/arena.h"

#include <stdint.h>
#include <sys/stat.h>

typedef struct {
    const char *path;
    uint64_t device, inode;
    int64_t size;
    bool is_pipe; // Or a device: it can be read only once, and may have to be waited for.
    int64_t modified_ns;
} listed_t;

typedef struct {
    listed_t *files;
    size_t count;
} listing_t;

// In the order of their names, and each once however many names it has. A folder or a glob gives only regular files
// that are not hidden. A path that means nothing is an error; an empty folder is not.
bool listing_find(listing_t *self, const char *path, arena_t *arena, tocsin_error_t *err);

// The steps of that, for a listing that is made in another way.
listed_t listed_of(const char *path, const struct stat *status);
void listing_append(listing_t *self, const char *path, const struct stat *status, arena_t *arena);
void listing_sort(listing_t *self);
