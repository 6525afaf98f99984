#include "runtime/extensions.h"

bool extensions_add(extensions_t *self, extension_kind_t kind, const char *name, void *definition) {
    if (extensions_find(self, kind, text_of(name)))
        return false;
    self->items = arena_grow(&self->arena, self->items, self->count, sizeof *self->items);
    self->items[self->count++] = (extension_t){kind, arena_string(&self->arena, text_of(name)), definition};
    return true;
}

void *extensions_find(const extensions_t *self, extension_kind_t kind, text_t name) {
    for (size_t i = 0; self && i < self->count; i++)
        if (self->items[i].kind == kind && text_is(name, self->items[i].name))
            return self->items[i].definition;
    return NULL;
}

void extensions_inherit(extensions_t *self, const extensions_t *other) {
    for (size_t i = 0; i < other->count; i++)
        extensions_add(self, other->items[i].kind, other->items[i].name, other->items[i].definition);
}

void extensions_free(extensions_t *self) {
    arena_free(&self->arena);
    *self = (extensions_t){0};
}
