// The narrowest type that holds every value seen, for inferring schemas. A zeroed guess has seen only NULLs.
#pragma once

#include "operators/formats/convert.h"

// An object with more distinct keys than this holds data in its keys, and is a MAP.
enum { GUESS_MAX_FIELDS = 1000 };

typedef struct guess {
    type_kind_t kind;
    const char *name;
    struct guess *children; // A STRUCT's fields, or the one element of an ARRAY.
    size_t child_count;
} guess_t;

// Starts a converter for guessing. It and the guesses live in `arena`.
bool guess_begin(converter_t *converter, const format_keys_t *keys, arena_t *arena, tocsin_error_t *err);
// The field so named without regard to case, which is added if it is new. NULL if there are too many.
guess_t *guess_field(guess_t *self, text_t name, arena_t *arena);
void guess_json(guess_t *self, json_t json, converter_t *converter);
// A cell of a format in which every value is text.
void guess_cell(guess_t *self, text_t cell, converter_t *converter);
// The same in two steps, for a cell with no spaces around it.
type_kind_t guess_kind_of_cell(text_t cell, converter_t *converter);
void guess_widen(guess_t *self, type_kind_t kind);
// A copy in `arena`. What has only been NULL is a STRING.
const type_t *guess_type(const guess_t *self, arena_t *arena);
