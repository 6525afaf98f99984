// The key `topics`: names, and patterns that begin with ^.
#pragma once

#include "runtime/arena.h"
#include "runtime/option.h"

enum { TOPIC_NAME_LIMIT = 249 };

// Immutable.
typedef struct {
    strings_t entries;
    void **patterns; // For each entry: compiled, or NULL for a name.
    bool has_patterns;
} topics_t;

// False after reporting problems with `key`.
bool topics_define(topics_t *self, strings_t entries, const char *key, arena_t *arena, problems_t *problems);
// The first entry that takes in a topic, or -1.
int topics_find(const topics_t *self, const char *name);
