// The data files that a path means: itself, the matches of a glob, and all that is beneath a folder.
#pragma once

#include "operators/sources/follow/watcher.h"
#include "operators/sources/listing.h"

enum { TREE_MAX_DEPTH = 32 };

typedef struct {
    listing_t listing; // In the order of their paths, and each once.
    size_t base;       // The bytes of each path that were given, and not found.
} tree_t;

// With a watcher, which is then told what to watch, the path need not exist. After a failure the tree has the files
// that could be listed.
bool tree_list(tree_t *self, const char *path, watcher_t *watcher, arena_t *arena, tocsin_error_t *err);
// Watches the folder that the path is in, or while that is missing, the nearest above it.
void tree_watch_folder(watcher_t *watcher, text_t path, arena_t *arena);
// Whether it is a name that writers keep for what is not data, or not yet.
bool tree_hides(const char *name);
// It differs once the file has been written to, renamed or replaced.
uint64_t tree_stamp(const listed_t *file);
// Whether the file is still as it was listed.
bool tree_is_unchanged(const listed_t *file);

typedef struct {
    uint64_t hash;      // Of the file's size and both its ends.
    bool is_unfinished; // It begins as Parquet does, and has no footer.
    int error;          // An errno, if it could not be read.
} tree_print_t;

tree_print_t tree_print(const char *path);
uint64_t tree_hash(text_t bytes, uint64_t seed);
