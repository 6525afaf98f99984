// Every option table of a topology, with where it applies: for the reference, and for placing a stray key.
#pragma once

#include "runtime/arena.h"
#include "runtime/option.h"

typedef struct {
    const char *section; // "sources", or "" for the top level.
    const char *title;   // "a file source"
    const char *heading; // In the reference. NULL continues the group before.
    const char *help;
    const option_t *options;
    const char *type; // The `type` of node that has these keys, or NULL if all of the section do.
} key_group_t;

typedef struct {
    arena_t *arena;
    key_group_t *groups;
    size_t count;
} keys_t;

keys_t keys_list(arena_t *arena);
void keys_add(keys_t *self, key_group_t group);

// NULL if the table, which may be NULL, has none of that name.
const option_t *keys_find_option(const option_t *options, const char *name);
// Whether some table has the key, and none has it as a secret.
bool keys_is_public(arena_t *arena, const char *key);
// Where the key is valid, as "a file source or a table", or NULL. `section` may be NULL for any.
const char *keys_describe_homes(arena_t *arena, const char *section, const char *key);
// As in "a file source" and "an exec sink".
const char *keys_title(arena_t *arena, const char *type, const char *kind);
