#include "runtime/chain/key_cap.h"

#include "runtime/chain/instance.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

struct key_cap {
    context_t *context;
    state_class_t kind;
    void *owner;
    state_t *ledger;
    state_table_t *uses;
    int64_t next_use;
    bool is_out_of_date; // An edit has set `max_keys`, so the ledger may lack keys.
    log_limit_t limit;

    // The last key that the operator has dealt with. What became of it shows only afterwards.
    buffer_t key;
    size_t routed;
    bool has_key, key_has_row;
    bool is_in_record, is_first_of_record, is_busy;
};

static void enter(key_cap_t *self, state_key_t key, const void *entry, bool has_row) {
    const void *use = state_find(self->uses, key);
    bool counts = entry && !(self->kind.marks && self->kind.marks(entry) >> STATE_MARK_EXEMPT & 1);
    if (counts && (has_row || !use))
        state_schedule(self->uses, state_touch(self->uses, key, NULL), self->next_use++);
    else if (!counts && use)
        state_remove(self->uses, use);
    if (*state_unsettled(self->ledger))
        state_settle(self->ledger);
}

void key_cap_catch_up(key_cap_t *self) {
    if (!self->has_key)
        return;
    state_key_t key = {buffer_text(&self->key), self->routed};
    self->is_busy = true;
    enter(self, key, state_find(self->context->keys, key), self->key_has_row);
    self->is_busy = self->has_key = self->key_has_row = false;
}

// A row may only read its own key, which comes first, as a repeat does in `dedup`. Other reading is no use of a key.
static void observe(void *object, state_key_t key, bool changes) {
    key_cap_t *self = object;
    if (self->is_busy || !(changes || self->is_first_of_record))
        return;
    self->is_first_of_record = false;
    if (!self->has_key || !text_equal(key.bytes, buffer_text(&self->key))) {
        key_cap_catch_up(self);
        self->key.size = 0;
        buffer_append_text(&self->key, key.bytes);
        self->routed = key.routed;
        self->has_key = true;
    }
    self->key_has_row |= self->is_in_record;
    *state_unsettled(self->context->state) = true;
}

static void evict(void *object, void *use, int64_t serial) {
    (void)serial;
    key_cap_t *self = object;
    context_t *context = self->context;
    const void *entry = state_find(context->keys, state_key_of(self->uses, use));
    state_remove(self->uses, use);
    // The ledger is not kept up while a node has no `max_keys`, so it may name keys that have gone or become exempt.
    if (!entry || (self->kind.marks && self->kind.marks(entry) >> STATE_MARK_EXEMPT & 1))
        return;
    self->kind.evict(self->owner, entry);
    vitals_add(context->vitals, VITAL_EVICTED, 1);
    if (!context->chain->host->is_quiet)
        log_limited(&self->limit, LOG_LEVEL_WARNING, context->node->owner,
                    "over max_keys = %s: the key longest without a row was evicted, and what it held is lost",
                    count_label(context->node->max_keys).text);
}

void key_cap_settle(key_cap_t *self) {
    key_cap_catch_up(self);
    self->is_busy = true;
    while (state_count(self->uses) > (size_t)self->context->node->max_keys && !chain_failure(self->context->chain)) {
        state_fire_next(self->ledger);
        state_settle(self->ledger);
        state_settle(self->context->state);
    }
    self->is_busy = false;
}

static void enter_stored(void *object, const void *entry) {
    key_cap_t *self = object;
    enter(self, state_key_of(self->context->keys, entry), entry, false);
}

// Not while it opens: a reload would hold all of these writes in memory, with every source stopped.
static void enter_all(key_cap_t *self) {
    key_cap_catch_up(self);
    self->is_busy = true;
    state_each_in_order(self->context->keys, enter_stored, self);
    self->is_busy = self->is_out_of_date = false;
}

void key_cap_record(void *object, size_t port, const record_t *record) {
    key_cap_t *self = object;
    if (self->is_out_of_date)
        enter_all(self);
    self->is_in_record = self->is_first_of_record = true;
    self->context->node->op->record(self->context->instance, port, record);
    self->is_in_record = self->is_first_of_record = false;
    *state_unsettled(self->context->state) = true;
}

key_cap_t *key_cap_new(context_t *context, state_t *ledger, const state_class_t *kind, void *owner) {
    static const state_class_t use_class = {
        .save = state_save_nothing, .load = state_load_nothing, .fire = evict, .spills = true};
    key_cap_t *self = memory_alloc(sizeof *self);
    *self = (key_cap_t){.context = context, .kind = *kind, .owner = owner, .ledger = ledger};
    self->uses = state_add_table(ledger, &use_class, 0, self);
    return self;
}

void key_cap_destroy(key_cap_t **self_p) {
    if (*self_p)
        buffer_free(&(*self_p)->key);
    free(*self_p);
    *self_p = NULL;
}

void key_cap_start(key_cap_t *self) {
    state_table_t *keys = self->context->keys;
    self->next_use = time_max(state_latest_restored(self->ledger), 0) + 1;
    self->is_out_of_date = state_count(self->uses) != state_count(keys) - state_restored_marks(keys, STATE_MARK_EXEMPT);
    state_observe(keys, observe, self);
}
