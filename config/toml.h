// TOML as a tree of C structs, each of which knows the bytes that it was read from.
#pragma once

#include "runtime/arena.h"

#include <stdint.h>

typedef enum { TOML_TABLE, TOML_ARRAY, TOML_STRING, TOML_INTEGER, TOML_FLOAT, TOML_BOOLEAN, TOML_TIME } toml_kind_t;

typedef struct toml_node toml_t;

struct toml_node {
    toml_kind_t kind;
    const char *key; // NULL in an array, and for the root.
    size_t key_at;   // Where its key begins; in an array, where it does.
    size_t begin, end;

    text_t string;   // Also terminated.
    int64_t integer; // Or a boolean.
    toml_t *items;   // In the order written.
    size_t count;

    // What the loader has found out.
    bool is_read;
    bool is_public;    // Known to be no secret.
    bool is_faulty;    // Has had its one error.
    bool is_expanded;  // Its ${...} made it another string.
    const char *meant; // The key that a mistyped one is taken for.
};

typedef struct {
    size_t at;
    const char *message; // May quote the text.
} toml_error_t;

// `text` is valid UTF-8, with no byte order mark. NULL with the first error.
toml_t *toml_parse(arena_t *arena, text_t text, toml_error_t *err);
