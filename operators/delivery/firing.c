#include "operators/delivery/firing.h"

state_table_t *firing_table(context_t *ctx) {
    static const state_class_t kind = {.save = parcel_save, .load = parcel_load, .release = parcel_release};
    return context_table(ctx, &kind, sizeof(parcel_t), NULL);
}

// By name and labels, so that a new firing replaces one whose resolution was lost with the alert's own state.
static void write_key(const letter_t *letter, buffer_t *key) {
    letter_write_column(letter, ALERT_NAME, key);
    letter_write_column(letter, ALERT_LABELS, key);
}

void firing_note(state_table_t *table, const lineage_t *lineage, const parcel_t *parcel, arena_t *scratch) {
    letter_t letter = parcel_read(parcel, scratch);
    buffer_t key = {0};
    write_key(&letter, &key);
    if (letter_is_firing(&letter)) {
        parcel_t *entry = state_touch(table, state_key(buffer_text(&key)), NULL);
        parcel_set_bytes(entry, (text_t){parcel->bytes, parcel->size});
        entry->number = parcel->number;
        entry->queued_at = parcel->queued_at;
        entry->print = lineage_mark(lineage, letter_text(&letter, ALERT_NAME));
        entry->is_alert = true;
    } else {
        const parcel_t *entry = state_find(table, state_key(buffer_text(&key)));
        if (entry)
            state_remove(table, entry);
    }
    buffer_free(&key);
}

typedef struct {
    state_table_t *table;
    const lineage_t *lineage;
    arena_t scratch;
} search_t;

static void forget_if_stray(void *object, const void *entry) {
    search_t *self = object;
    const parcel_t *parcel = entry;
    arena_reset(&self->scratch);
    letter_t letter = parcel_read(parcel, &self->scratch);
    if (!letter.alert || lineage_disowns(self->lineage, letter_text(&letter, ALERT_NAME), parcel->print))
        state_remove(self->table, entry);
}

size_t firing_forget_strays(state_table_t *table, const lineage_t *lineage) {
    size_t before = state_count(table);
    search_t search = {.table = table, .lineage = lineage};
    state_each(table, forget_if_stray, &search);
    arena_free(&search.scratch);
    return before - state_count(table);
}

typedef struct {
    state_table_t *table;
    buffer_t *keys;
} roll_t;

static void add_key(void *object, const void *entry) {
    const roll_t *roll = object;
    pack_bytes(roll->keys, state_key_of(roll->table, entry).bytes);
}

void firing_begin_round(state_table_t *table, round_t *round) {
    round->keys.size = round->at = 0;
    state_each(table, add_key, &(roll_t){table, &round->keys});
}

const parcel_t *firing_next(state_table_t *table, round_t *round) {
    const parcel_t *parcel = NULL;
    while (!parcel && !round_is_finished(round)) {
        unpacker_t in = {.rest = text_after(buffer_text(&round->keys), round->at)};
        parcel = state_find(table, state_key(unpack_bytes(&in)));
        round->at = round->keys.size - in.rest.size;
    }
    return parcel;
}
