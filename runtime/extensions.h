// What an embedding program adds to one job, by kind and name. Each topology of the job, through every reload, is
// loaded with the same one, which outlives them. It has no lock: add only before the job starts, or while it loads.
#pragma once

#include "runtime/arena.h"

typedef enum { EXTENSION_FUNCTION, EXTENSION_PROCESSOR, EXTENSION_SINK } extension_kind_t;

typedef struct {
    extension_kind_t kind;
    const char *name;
    void *definition; // Its type depends on the kind.
} extension_t;

// Zeroed is ready.
typedef struct extensions {
    arena_t arena; // For definitions too.
    extension_t *items;
    size_t count;
    struct attachment *_Atomic attachments; // Of its `app` nodes: see operators/app/app.h.
    bool is_running; // The job has started, so whatever opens now is part of a reload, which may be turned back.
} extensions_t;

// Copies the name. False if that kind has it already. Case is ignored.
bool extensions_add(extensions_t *self, extension_kind_t kind, const char *name, void *definition);
// The definition, or NULL. `self` may be NULL.
void *extensions_find(const extensions_t *self, extension_kind_t kind, text_t name);
// Adds all of the other's, whose definitions are shared and must outlive this.
void extensions_inherit(extensions_t *self, const extensions_t *other);
void extensions_free(extensions_t *self);
