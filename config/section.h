// One table of a topology, read into structs by their option tables.
//
// Each mistake gets one error. A mistyped key or choice is then taken for the nearest one, and a bad number for its
// default, so that the checks after it still run; whatever they say of that key is dropped.
#pragma once

#include "config/document.h"
#include "runtime/option.h"

typedef struct {
    problems_t problems; // Places a problem at its key in this table.
    document_t *document;
    toml_t *table;
    const char *name;  // "sources", or "" for the top level.
    const char *title; // "a file source"
    bool is_partial;   // Not all of its option tables are known, so no key is called unknown.
} section_t;

typedef struct {
    const option_t *options; // May be NULL.
    void *target;            // Zeroed.
} option_set_t;

section_t section_of(document_t *document, toml_t *table, const char *name, const char *title);

// Fills the targets, and refuses each key that is in no set and has not been read already. False if a value that
// cannot be guessed is bad or missing: the targets are then no use for more checks, though each good value is set.
bool section_read(section_t *self, const option_set_t *sets, size_t count);
// Reads one required key ahead of the rest, as the `type` that decides which they are. Returns an index, or -1.
int section_read_choice(section_t *self, const char *key, const char *const *choices);

// The key's value, or NULL.
toml_t *section_find(const section_t *self, const char *key);
// Gives the value its one error, at a byte of its string or at PROBLEM_WHOLE. Returns false.
PRINTF_LIKE(4) bool section_refuse(section_t *self, toml_t *value, size_t offset, const char *format, ...);
