// What a start must know about a table without reading it. It is kept by key group, so that lanes can change.
#include "runtime/state/parts.h"

#include "runtime/memory.h"

#include <stdlib.h>

static group_tally_t *find_tally(const state_table_t *table, unsigned group) {
    return table->tallies ? table->tallies[group] : NULL;
}

static group_tally_t *touch_tally(state_table_t *table, unsigned group) {
    if (!table->tallies)
        table->tallies = memory_zalloc(KEY_GROUPS, sizeof *table->tallies);
    if (!table->tallies[group])
        table->tallies[group] = memory_zalloc(1, sizeof(group_tally_t));
    return table->tallies[group];
}

void tallies_add(state_table_t *table, unsigned group, int64_t deadline, unsigned marks, int sign, bool is_ahead) {
    group_tally_t *tally = touch_tally(table, group);
    int64_t *counts = is_ahead ? tally->ahead : tally->counts;
    counts[TALLY_ENTRIES] += sign;
    counts[TALLY_DEADLINES] += deadline != TIME_NEVER ? sign : 0;
    for (unsigned bit = 0; marks >> bit; bit++)
        counts[TALLY_FIRST_MARK + bit] += marks >> bit & 1 ? sign : 0;
    if (is_ahead)
        tally->is_changed_ahead = table->has_tallies_ahead = true;
    else
        tally->is_changed = table->has_changed_tallies = true;
}

bool tallies_has_entries(const state_table_t *table, unsigned group) {
    const group_tally_t *tally = find_tally(table, group);
    return tally && tally->counts[TALLY_ENTRIES] + tally->ahead[TALLY_ENTRIES] > 0;
}

void tallies_begin_snapshot(state_table_t *table) {
    bool has_new_terms = table->terms != table->snapshot_terms;
    table->snapshot_terms = table->terms;
    if (!table->tallies || !(has_new_terms || table->has_tallies_ahead))
        return;
    for (unsigned group = 0; group < KEY_GROUPS; group++) {
        group_tally_t *tally = table->tallies[group];
        if (!tally)
            continue;
        for (size_t i = 0; i < TALLY_COUNTS; i++) {
            tally->counts[i] += tally->ahead[i];
            tally->ahead[i] = 0;
        }
        tally->is_changed |= tally->is_changed_ahead || (has_new_terms && tally->terms != table->terms);
        tally->is_changed_ahead = false;
    }
    table->has_tallies_ahead = false;
    table->has_changed_tallies = true;
}

// The bounds are those of the whole instance. They stay true of a group until one of its deadlines changes.
static text_t pack_tally(state_t *self, const group_tally_t *tally) {
    self->value.size = 0;
    for (size_t i = 0; i < TALLY_COUNTS; i++)
        pack_integer(&self->value, tally->counts[i]);
    pack_integer(&self->value, tally->terms);
    if (tally->counts[TALLY_DEADLINES]) {
        pack_integer(&self->value, self->snapshot_earliest);
        pack_integer(&self->value, self->latest);
    }
    return buffer_text(&self->value);
}

void tallies_save(state_table_t *table, batch_t *batch) {
    for (unsigned group = 0; table->has_changed_tallies && group < KEY_GROUPS; group++) {
        group_tally_t *tally = table->tallies[group];
        if (!tally || !tally->is_changed)
            continue;
        tally->is_changed = false;
        if (table->snapshot_terms)
            tally->terms = table->snapshot_terms;
        text_t address = address_of_group(table->state, STORED_TALLY, group, table->number);
        if (tally->counts[TALLY_ENTRIES])
            batch_put(batch, address, pack_tally(table->state, tally));
        else
            batch_delete(batch, address);
    }
    table->has_changed_tallies = false;
}

static bool read_tally(void *object, text_t rest, text_t value) {
    state_t *self = object;
    if (rest.size != ADDRESS_SIZE || address_group(rest) >= KEY_GROUPS || (uint8_t)rest.data[2] >= self->table_count)
        return state_fail_damaged(self);
    if (!state_owns(self, address_group(rest)))
        return false;
    state_table_t *table = self->tables[(uint8_t)rest.data[2]];
    group_tally_t *tally = touch_tally(table, address_group(rest));
    unpacker_t in = {.rest = value};
    for (size_t i = 0; i < TALLY_COUNTS; i++) {
        tally->counts[i] = unpack_integer(&in);
        in.failed |= tally->counts[i] < 0 || tally->counts[i] > time_min(tally->counts[TALLY_ENTRIES], UINT32_MAX);
    }
    tally->terms = unpack_integer(&in);
    if (tally->counts[TALLY_DEADLINES]) {
        deadline_heap_set_elsewhere(&self->deadlines, time_min(self->deadlines.elsewhere, unpack_integer(&in)));
        self->latest = time_max(self->latest, unpack_integer(&in));
    }
    if (in.failed || in.rest.size)
        return state_fail_damaged(self);
    table->count = table->cold += (size_t)tally->counts[TALLY_ENTRIES];
    self->cold_deadlines += (size_t)tally->counts[TALLY_DEADLINES];
    return true;
}

bool tallies_restore(state_t *self) {
    return state_scan(self, address_of_kind(self, STORED_TALLY), buffer_text(&self->warm_from), read_tally, self);
}

void tallies_free(state_table_t *table) {
    for (unsigned group = 0; table->tallies && group < KEY_GROUPS; group++)
        free(table->tallies[group]);
    free(table->tallies);
}

size_t state_restored_in_group(const state_table_t *table, unsigned group) {
    const group_tally_t *tally = find_tally(table, group);
    return tally ? (size_t)tally->counts[TALLY_ENTRIES] : 0;
}

size_t state_restored_marks(const state_table_t *table, unsigned bit) {
    int64_t count = 0;
    for (unsigned group = 0; table->tallies && group < KEY_GROUPS; group++)
        if (table->tallies[group])
            count += table->tallies[group]->counts[TALLY_FIRST_MARK + bit];
    return (size_t)count;
}

void state_retime(state_table_t *table, const int64_t *terms, size_t count, state_visitor_t *visit, void *self) {
    buffer_t packed = {0};
    for (size_t i = 0; i < count; i++)
        pack_integer(&packed, terms[i]);
    table->terms = (int64_t)(XXH3_64bits(packed.data, packed.size) >> 1 | 1);
    buffer_free(&packed);
    for (unsigned group = 0; visit && group < KEY_GROUPS; group++) {
        if (tallies_has_entries(table, group) && table->tallies[group]->terms != table->terms) {
            state_each(table, visit, self);
            return;
        }
    }
}
