// The regular files that a path means at one moment. Each folder is watched before it is looked into, and so is each
// one that a symbolic link leads through, so no later change goes unnoticed.
#pragma once

#include "operators/sources/follow/watcher.h"
#include "runtime/arena.h"

#include <stdint.h>

typedef struct {
    uint64_t device, inode;
    int64_t size;
    int64_t modified_at, changed_at;
    int64_t born_at; // Zero where the file system does not say.
} file_facts_t;

// Of the path, or with "" of the descriptor. False unless it is a regular file.
bool file_facts_read(file_facts_t *self, int descriptor, const char *path);

typedef struct {
    const char *path;  // With no symbolic link in it.
    const char *label; // As the source's path spells it. NULL for a neighbour, which that does not match.
    file_facts_t facts;
    bool is_taken;
    bool is_expected; // It may hold text that was seen elsewhere, and never read.
} sighting_t;

// Zero it, and set the first two fields.
typedef struct {
    watcher_t *watcher;
    bool is_wary; // Watch the names in every folder on the way: one that holds an open file goes unannounced.

    arena_t arena;
    sighting_t *files; // By inode, and each once.
    size_t count;
    tocsin_error_t problem; // The last folder or file that could not be looked at.
} survey_t;

void survey_find(survey_t *self, const char *path);
// Adds the other files of these folders. It reorders `folders` and `files`.
void survey_add_neighbours(survey_t *self, const char **folders, size_t count);
// The first of the files with that inode, or NULL.
sighting_t *survey_lookup(const survey_t *self, uint64_t inode);
