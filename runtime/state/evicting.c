// Keeps a state within its share of the budget. A hand goes round the tables, and evicts each clean entry that has
// not been used since it last came by.
#include "runtime/state/parts.h"

#include "runtime/memory.h"

// Parts of the allowance: between two looks at the budget, for the filter of evicted keys, and what may be gained
// after a whole round of the hand has freed too little.
enum { STEP_PARTS = 64, LARGEST_STEP = 256 << 10, FILTER_PARTS = 8, LARGEST_FILTER = 1 << 30, STUCK_PARTS = 16 };
// Once memory is short, no more than this part of the entries are left changed: a checkpoint copies those.
enum { CHANGED_PARTS = 4 };
// An entry is weighed each time its changes have grown by a quarter, until the cost of that is spread over its bytes.
enum { WEIGHINGS_PER_DOUBLING = 3, LEAST_FULL_CREDIT = 64, BYTES_PER_CREDIT = 64, MOST_DOUBLINGS = 16 };
// The first round of the hand may only find that every entry has been used.
enum { ROUNDS_TO_EVICT = 2 };
enum { WARM_SLICE = 128, BURIED_SLICE = 512 };

static size_t least(size_t left, size_t right) {
    return left < right ? left : right;
}

void evicting_weigh(state_table_t *table, entry_t *entry) {
    weight_t *weight = entry_weight(entry);
    size_t bytes = least(table->kind.weigh(table->owner, entry_body(entry)), UINT32_MAX);
    size_t doublings = weight->weighings / WEIGHINGS_PER_DOUBLING;
    table->state->bytes -= weight->bytes;
    state_grow(table->state, bytes);
    weight->bytes = (uint32_t)bytes;
    weight->credit = (uint16_t)least(((size_t)1 << doublings) - 1, LEAST_FULL_CREDIT + bytes / BYTES_PER_CREDIT);
    weight->weighings += doublings < MOST_DOUBLINGS;
}

size_t evicting_step(const state_t *self) {
    return least(self->allowance / STEP_PARTS, LARGEST_STEP);
}

// A filter is of use only if it has seen every cold key go.
static void start_filter(state_table_t *table) {
    state_t *self = table->state;
    size_t parts = table->number == 0 ? FILTER_PARTS : FILTER_PARTS * self->table_count;
    table->filter.count = least(self->allowance / parts, LARGEST_FILTER) / sizeof *table->filter.words + 1;
    table->filter.words = memory_zalloc(table->filter.count, sizeof *table->filter.words);
    self->bytes += table->filter.count * sizeof *table->filter.words;
}

static void evict_if_unused(void *object, entry_t *entry) {
    state_table_t *table = object;
    state_t *self = table->state;
    bool was_used = entry->is_used;
    entry->is_used = false;
    if (was_used || entry->list != CLEAN || state_is_in_flight(self, entry) || entry == self->firing)
        return;
    if (table->cold++ == 0)
        start_filter(table);
    key_filter_add(&table->filter, entry_index_hash(&table->index, entry_key(entry)));
    table->evictions++;
    self->warm_from.size = 0;
    if (entry->deadline != TIME_NEVER)
        loading_note_cold(self, entry);
    deadline_heap_set(&self->deadlines, entry, TIME_NEVER);
    table_release(table, entry);
    table_forget(table, entry);
}

// At most one round, so that an entry in constant use stays, however large it is.
static bool turn_hand(state_t *self, size_t target) {
    size_t first_table = self->hand_table;
    uint64_t first_place = self->hand;
    for (bool has_wrapped = false; self->bytes > target;) {
        if (has_wrapped &&
            (self->hand_table > first_table || (self->hand_table == first_table && self->hand >= first_place)))
            return false;
        state_table_t *table = self->tables[self->hand_table];
        if (table->kind.spills && entry_index_walk(&table->index, &self->hand, evict_if_unused, table))
            continue;
        if (has_wrapped && self->hand_table == first_table) {
            self->hand_table = (self->hand_table + 1) % self->table_count;
            return self->bytes <= target;
        }
        self->hand_table = (self->hand_table + 1) % self->table_count;
        has_wrapped |= self->hand_table == 0;
    }
    return true;
}

static void claim(state_t *self) {
    self->pressure = budget_pressure(self->budget);
    self->allowance = budget_claim(self->budget, &self->share, self->bytes, state_cold_count(self) > 0);
}

static void write_ahead_down_to(state_t *self, size_t changes) {
    while (self->open.count > changes && saving_write_ahead(self))
        continue;
}

static void make_room(state_t *self) {
    self->was_short = true;
    saving_exhume(self, SIZE_MAX);
    // Its entries cannot leave until it has committed.
    state_continue_snapshot(self, evicting_step(self));
    write_ahead_down_to(self, self->is_stuck ? 0 : self->resident / CHANGED_PARTS);
    self->is_stuck = !state_has_failed(self) && !turn_hand(self, self->allowance - evicting_step(self));
    claim(self);
}

bool *state_unsettled(state_t *self) {
    return &self->is_unsettled;
}

void state_settle(state_t *self) {
    for (size_t i = 0; i < self->table_count; i++) {
        state_table_t *table = self->tables[i];
        if (table->unweighed)
            evicting_weigh(table, table->unweighed);
        table->unweighed = NULL;
    }
    if (self->fired >= MOST_FIRED && !state_has_failed(self)) {
        self->fired = 0;
        write_ahead_down_to(self, 0);
    }
    if (self->bytes > self->threshold && !state_has_failed(self)) {
        claim(self);
        if (self->bytes > self->allowance)
            make_room(self);
        self->threshold =
            self->bytes + (self->bytes > self->allowance ? self->allowance / STUCK_PARTS : evicting_step(self));
    }
    self->is_unsettled = false;
}

// Memory that was given up goes back to the others, and memory that they are owed is given up.
static void follow_budget(state_t *self) {
    size_t step = evicting_step(self);
    if (self->pressure == budget_pressure(self->budget) && self->bytes + step >= self->share.bytes)
        return;
    size_t before = self->allowance;
    claim(self);
    if (self->bytes <= self->allowance)
        self->threshold = least(self->threshold, self->bytes + step);
    else if (self->allowance < before)
        self->rounds_owed = ROUNDS_TO_EVICT;
}

bool state_tend(state_t *self) {
    self->fired = 0;
    bool has_more = saving_exhume(self, BURIED_SLICE) || loading_warm(self, WARM_SLICE);
    if (self->has_share)
        follow_budget(self);
    if (self->bytes <= self->allowance)
        self->rounds_owed = 0;
    if (self->rounds_owed && !self->awaits_commit) {
        self->rounds_owed--;
        self->threshold = 0;
        has_more = true;
    }
    if (self->bytes > self->threshold)
        state_settle(self);
    return has_more;
}
