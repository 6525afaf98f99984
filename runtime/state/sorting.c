// Visits a table in the order of its keys. The keys in memory are copied and sorted, and each key group in the store is
// in order already, so this is a merge.
#include "runtime/state/parts.h"

#include "runtime/memory.h"

#include <stdlib.h>

// For each key group.
enum { READ_BYTES = 2048 };

typedef struct {
    state_key_t key; // The next of this run.
    unsigned group;
    buffer_t keys;
    unpacker_t left;
    buffer_t from; // Empty if `keys` has the last.
} run_t;

typedef struct {
    state_table_t *table;
    state_key_t *resident;
    size_t resident_count;
    arena_t arena;
    run_t **runs; // A heap.
    size_t run_count;
} sorting_t;

static void list_key(void *object, const void *entry) {
    sorting_t *self = object;
    state_key_t key = state_key_of(self->table, entry);
    key.bytes.data = arena_string(&self->arena, key.bytes);
    self->resident[self->resident_count++] = key;
}

static int compare_keys(const void *left, const void *right) {
    return text_compare(((const state_key_t *)left)->bytes, ((const state_key_t *)right)->bytes);
}

static bool list_stored(void *object, text_t rest, text_t value) {
    run_t *run = object;
    if (run->keys.size >= READ_BYTES) {
        buffer_append_text(&run->from, rest);
        return false;
    }
    pack_integer(&run->keys, unpack_integer(&(unpacker_t){.rest = value}));
    pack_bytes(&run->keys, text_after(rest, ADDRESS_SIZE));
    return true;
}

static void read_run(sorting_t *self, run_t *run) {
    state_t *state = self->table->state;
    buffer_t from = run->from;
    run->from = (buffer_t){0};
    run->keys.size = 0;
    state_scan(state, address_of_group(state, STORED_ENTRY, run->group, self->table->number), buffer_text(&from),
               list_stored, run);
    run->left = (unpacker_t){.rest = buffer_text(&run->keys)};
    buffer_free(&from);
}

// False, with the run freed, at its end.
static bool advance(sorting_t *self, run_t *run) {
    if (run->left.rest.size == 0 && run->from.size)
        read_run(self, run);
    if (run->left.rest.size) {
        run->key.routed = (size_t)unpack_integer(&run->left);
        run->key.bytes = unpack_bytes(&run->left);
        if (run->key.routed <= run->key.bytes.size && state_key_group(run->key) == run->group)
            return true;
        state_fail_damaged(self->table->state);
    }
    buffer_free(&run->keys);
    buffer_free(&run->from);
    return false;
}

static void sink(sorting_t *self, size_t at) {
    run_t **runs = self->runs;
    for (size_t child; (child = 2 * at + 1) < self->run_count; at = child) {
        child += child + 1 < self->run_count && compare_keys(&runs[child + 1]->key, &runs[child]->key) < 0;
        if (compare_keys(&runs[at]->key, &runs[child]->key) <= 0)
            return;
        run_t *later = runs[at];
        runs[at] = runs[child];
        runs[child] = later;
    }
}

static void open_runs(sorting_t *self) {
    self->runs = ARENA_NEW(&self->arena, run_t *, KEY_GROUPS);
    for (unsigned group = 0; group < KEY_GROUPS; group++) {
        if (!tallies_has_entries(self->table, group))
            continue;
        run_t *run = ARENA_NEW(&self->arena, run_t, 1);
        run->group = group;
        read_run(self, run);
        if (advance(self, run))
            self->runs[self->run_count++] = run;
    }
    for (size_t at = self->run_count / 2; at-- > 0;)
        sink(self, at);
}

void state_each_in_order(state_table_t *table, state_visitor_t *visit, void *self) {
    sorting_t sorting = {.table = table};
    sorting.resident = ARENA_NEW(&sorting.arena, state_key_t, table->count - table->cold);
    state_each_resident(table, list_key, &sorting);
    qsort(sorting.resident, sorting.resident_count, sizeof *sorting.resident, compare_keys);
    if (table->cold)
        open_runs(&sorting);
    for (size_t next = 0; next < sorting.resident_count || sorting.run_count;) {
        run_t *run = sorting.run_count ? sorting.runs[0] : NULL;
        int order = run ? 1 : -1;
        if (run && next < sorting.resident_count)
            order = compare_keys(&sorting.resident[next], &run->key);
        const void *entry = state_find(table, order <= 0 ? sorting.resident[next++] : run->key);
        if (entry)
            visit(self, entry);
        if (table->state->is_unsettled)
            state_settle(table->state);
        if (order < 0)
            continue;
        if (!advance(&sorting, run))
            sorting.runs[0] = sorting.runs[--sorting.run_count];
        sink(&sorting, 0);
    }
    arena_free(&sorting.arena);
}
