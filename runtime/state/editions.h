// Lets an operator read entries that were stored before an edit added, removed or reordered its fields.
//
// Each list of fields that it has had is an edition. An entry is stored with its edition's number, and is recast as it
// is read, so an edit costs no pass over the store. A field keeps its id while it keeps its name. One that is removed
// and comes back has a new id, and so starts afresh in every entry.
#pragma once

#include "runtime/arena.h"
#include "runtime/option.h"
#include "runtime/pack.h"

// The blank of a column.
#define EDITION_NULL TEXT("\xc0")

typedef struct {
    const char *name; // Fields with one name hold the same thing.
    int64_t role;     // The operator's own.
    text_t blank;     // What stands for it in an entry that lacks it. It is always stored as that many items.
} edition_wish_t;

typedef struct {
    int64_t id, role, width;
    text_t blank; // Only in the current edition.
} edition_field_t;

typedef struct {
    edition_field_t *fields;
    size_t count;
} edition_t;

// Zeroed is empty.
typedef struct {
    arena_t arena;
    edition_t *all;
    size_t count;   // The last is the current one.
    bool is_edited; // This start added the current one.
    text_t stored;
    buffer_t recast; // For the operator's `load`.
    text_t *slices;
} editions_t;

// Reads what editions_save wrote, unless `restored` is empty, and adds an edition if the fields are not the last one's.
// Every lane comes to the same result. After a failure there is nothing to free.
bool editions_open(editions_t *self, const edition_wish_t *wishes, size_t count, unpacker_t *restored,
                   tocsin_error_t *err);
void editions_free(editions_t *self);

static inline void editions_save(const editions_t *self, buffer_t *out) {
    buffer_append_text(out, self->stored);
}

static inline edition_t editions_current(const editions_t *self) {
    return self->all[self->count - 1];
}

static inline void editions_stamp(const editions_t *self, buffer_t *out) {
    pack_integer(out, (int64_t)self->count - 1);
}

// Reads a stamp. NULL if it is the current one. Otherwise it empties `recast`.
const edition_t *editions_read_stamp(editions_t *self, unpacker_t *in);
// Moves that many items to `recast` as they are.
void editions_copy(editions_t *self, unpacker_t *in, size_t items);
// Reads the fields of `from`, and adds those of `to` to `recast`. Both may be parts of editions.
void editions_recast(editions_t *self, edition_t from, edition_t to, unpacker_t *in);

strings_t editions_list_names(arena_t *arena, const edition_wish_t *wishes, size_t count);
// "v INT", and which it is if several columns have that name.
const char *editions_name_column(arena_t *arena, const schema_t *schema, int column);
