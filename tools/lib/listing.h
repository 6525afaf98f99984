// A small table for people, with columns as wide as their contents.
#pragma once

#include "runtime/arena.h"

// Start with `{.arena = ..., .alignments = ...}`, and add the header as the first row.
typedef struct {
    arena_t *arena;
    const char *alignments; // 'l' or 'r' for each column.
    const char **cells;
    size_t count;
} listing_t;

// Adds the next cell, with its control characters escaped.
PRINTF_LIKE(2) void listing_add(listing_t *self, const char *format, ...);
// Adds a cell for each word.
void listing_add_header(listing_t *self, const char *words);
void listing_write(const listing_t *self, buffer_t *out);
