#include "runtime/state/store_draft.h"

#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    store_t store;
    store_t *base;
    batch_t batch;
    batch_change_t *changes; // What the batch comes to.
    size_t count;
} draft_t;

// The one that this thread is making.
static _Thread_local const draft_t *own_draft;

static size_t first_not_before(const draft_t *self, text_t key) {
    size_t low = 0;
    for (size_t high = self->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (text_compare(self->changes[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool get_drafted(store_t *store, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err) {
    const draft_t *self = (draft_t *)store;
    size_t at = own_draft == self ? first_not_before(self, key) : 0;
    if (own_draft != self || at == self->count || !text_equal(self->changes[at].key, key))
        return self->base->get(self->base, key, value, found_p, err);
    *found_p = !self->changes[at].deletes;
    value->size = 0;
    buffer_append_text(value, self->changes[at].value);
    return true;
}

typedef struct {
    const batch_change_t *next, *end; // The changes that it has yet to pass.
    store_visitor_t *visit;
    void *visitor;
} merge_t;

static bool pass_change(merge_t *self, tocsin_error_t *err) {
    const batch_change_t *change = self->next++;
    return change->deletes || self->visit(self->visitor, change->key, change->value, err);
}

static bool merge_pair(void *object, text_t key, text_t value, tocsin_error_t *err) {
    merge_t *self = object;
    while (self->next < self->end && text_compare(self->next->key, key) < 0)
        if (!pass_change(self, err))
            return false;
    if (self->next < self->end && text_equal(self->next->key, key))
        return pass_change(self, err);
    return self->visit(self->visitor, key, value, err);
}

static bool scan_drafted_from(store_t *store, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                              tocsin_error_t *err) {
    const draft_t *self = (draft_t *)store;
    if (own_draft != self || !self->count)
        return self->base->scan_from(self->base, prefix, from, visit, visitor, err);
    const batch_change_t *first = self->changes + first_not_before(self, from);
    merge_t merge = {first, self->changes + self->count, visit, visitor};
    bool ok = self->base->scan_from(self->base, prefix, from, merge_pair, &merge, err);
    while (ok && merge.next < merge.end && store_key_has_prefix(merge.next->key, prefix))
        ok = pass_change(&merge, err);
    return ok;
}

static bool scan_drafted(store_t *store, text_t prefix, store_visitor_t *visit, void *visitor, tocsin_error_t *err) {
    return scan_drafted_from(store, prefix, prefix, visit, visitor, err);
}

static bool write_drafted(store_t *store, const batch_t *batch, tocsin_error_t *err) {
    draft_t *self = (draft_t *)store;
    if (own_draft != self)
        return self->base->write(self->base, batch, err);
    buffer_append_text(&self->batch.changes, buffer_text(&batch->changes));
    self->batch.count += batch->count;
    free(self->changes);
    self->changes = batch_net_changes(&self->batch, &self->count);
    return true;
}

static void close_draft(store_t *store) {
    store_draft_drop(store);
    store_destroy(&((draft_t *)store)->base);
    free(store);
}

store_t *store_draft_new(store_t *base) {
    if (!base)
        return NULL;
    draft_t *self = memory_zalloc(1, sizeof *self);
    self->store = (store_t){.get = get_drafted,
                            .scan = scan_drafted,
                            .scan_from = scan_drafted_from,
                            .write = write_drafted,
                            .close = close_draft};
    self->base = base;
    return &self->store;
}

void store_draft_begin(store_t *store) {
    own_draft = (draft_t *)store;
}

bool store_draft_keep(store_t *store, tocsin_error_t *err) {
    draft_t *self = (draft_t *)store;
    bool ok = !self->batch.count || self->base->write(self->base, &self->batch, err);
    store_draft_drop(store);
    return ok;
}

void store_draft_drop(store_t *store) {
    draft_t *self = (draft_t *)store;
    batch_free(&self->batch);
    free(self->changes);
    self->batch = (batch_t){0};
    self->changes = NULL;
    self->count = 0;
    if (own_draft == self)
        own_draft = NULL;
}
