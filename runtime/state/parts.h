// The insides of a state, for the files of this folder alone.
//
// An entry that is in memory is the truth about its key, even if it is only a mark that the key was removed. For any
// other key the store is. So an entry leaves memory only when the store has it as it is, and an entry in a snapshot
// that has yet to commit, called "in flight", does not leave at all. Live entries that are not in memory are "cold".
#pragma once

#include "runtime/state/deadline_heap.h"
#include "runtime/state/entry_index.h"
#include "runtime/state/key_filter.h"
#include "runtime/state/state.h"
#include "runtime/state/stored.h"

enum { CLEAN, FIRST_LIST, SECOND_LIST, BURIED_LIST };
// In a stored key: the key group and the table of an entry, and the time and the table of a deadline.
enum { ADDRESS_SIZE = 3, APPOINTMENT_SIZE = 9 };
// No epoch can begin while one watermark's deadlines fire, and a checkpoint needs more memory for a change than its
// entry does. So where memory is short, the changes of this many are written ahead.
enum { MOST_FIRED = 32768 };

typedef struct {
    entry_t *entry;
    int64_t stored_deadline;
} listed_t;

typedef struct {
    listed_t *items;
    size_t count;
    size_t capacity;
} change_list_t;

enum { TALLY_ENTRIES, TALLY_DEADLINES, TALLY_FIRST_MARK, TALLY_COUNTS = TALLY_FIRST_MARK + STATE_MARKS };

// What the store has of one table in one key group.
typedef struct {
    int64_t counts[TALLY_COUNTS]; // As of the last snapshot.
    int64_t ahead[TALLY_COUNTS];  // What has been written since adds to them.
    int64_t terms;
    bool is_changed, is_changed_ahead;
} group_tally_t;

// It lies before the key of an entry whose class weighs.
typedef struct {
    uint32_t bytes;
    uint16_t credit; // Changes until it is weighed again.
    uint16_t weighings;
} weight_t;

struct state_table {
    entry_index_t index;
    state_t *state;
    size_t cold;
    bool is_watched; // It weighs, or has an observer.
    uint8_t number;
    size_t entry_size;
    size_t key_offset;
    size_t count; // With the cold, and without the removed.
    state_class_t kind;
    void *owner;
    state_observer_t *observe;
    void *observer;

    entry_t *unweighed;
    key_filter_t filter;
    uint64_t evictions;

    group_tally_t **tallies; // NULL, or one for each key group, which may be NULL.
    bool has_changed_tallies, has_tallies_ahead;
    int64_t terms, snapshot_terms; // A hash, or 0 until they are known.
};

struct state {
    // CLEAN if changes are not tracked, so that every entry seems to be on the open list already.
    uint8_t open_list;
    bool is_unsettled;
    size_t bytes;
    size_t threshold; // Of `bytes`, above which it is unsettled.
    size_t resident;
    deadline_heap_t deadlines;
    change_list_t open;
    state_table_t **tables;
    size_t table_count;
    entry_t *firing;

    bool is_durable;
    store_t *store; // NULL until there is something to read.
    lane_t lane;
    buffer_t key; // Always begins with the prefix of the node's keys.
    size_t prefix_size;
    size_t serial_size; // The end of that prefix, in state that was imported.
    buffer_t value;
    tocsin_error_t failure;
    void (*fail)(void *listener, const tocsin_error_t *failure);
    void *listener;

    batch_t *batch; // Of the snapshot under way.
    change_list_t closed;
    change_list_t buried; // Removed entries whose deletion is in the last snapshot to be saved.
    bool buried_are_in_flight;
    uint8_t generation;
    bool awaits_commit;
    int64_t snapshot_earliest, latest;
    uint64_t first_undo, next_undo;
    buffer_t undo;         // The start of the next record.
    size_t ahead_position; // On the open list.

    size_t cold_deadlines;
    buffer_t cold_from; // No cold entry's deadline is stored before this time, table and key.
    buffer_t warm_from; // Empty unless the store is being read in the background.
    buffer_t read;

    budget_t *budget;
    share_t share;
    bool has_share;
    size_t allowance;
    unsigned pressure;
    size_t hand_table;
    uint64_t hand;
    int rounds_owed; // Of the hand, since the allowance fell.
    bool was_short;  // Of memory, ever.
    size_t fired;    // Since then: deadlines in this turn whose changes have not been written ahead.
    bool is_stuck;   // The last search for entries to evict found too few.
};

static inline weight_t *entry_weight(entry_t *entry) {
    return (weight_t *)((char *)entry + entry->key_offset) - 1;
}

static inline state_key_t entry_state_key(const entry_t *entry) {
    return (state_key_t){entry_key(entry), entry->routed};
}

static inline unsigned state_key_group(state_key_t key) {
    return key_group((text_t){key.bytes.data, key.routed});
}

static inline bool state_is_in_flight(const state_t *self, const entry_t *entry) {
    return self->awaits_commit && entry->generation == self->generation;
}

static inline bool state_has_failed(const state_t *self) {
    return self->failure.code != TOCSIN_OK;
}

static inline bool state_owns(const state_t *self, unsigned group) {
    return key_group_lane(group, self->lane.count) == self->lane.index;
}

static inline void state_grow(state_t *self, size_t bytes) {
    self->bytes += bytes;
    if (self->bytes > self->threshold)
        self->is_unsettled = true;
}

// state.c

void change_list_add(change_list_t *list, entry_t *entry, uint8_t name);
// Returns the deadline that the entry had when it joined.
int64_t change_list_remove(change_list_t *list, entry_t *entry);
// Clean, with a zeroed body, and not counted.
entry_t *table_add_entry(state_table_t *table, state_key_t key, uint64_t hash);
void table_release(state_table_t *table, entry_t *entry);
// Frees an entry that has been released, and has no deadline.
void table_forget(state_table_t *table, entry_t *entry);

// addresses.c: stored keys, which are lent from `self->key`, and reading.

text_t address_of_kind(state_t *self, stored_kind_t kind);
text_t address_of_group(state_t *self, stored_kind_t kind, unsigned group, uint8_t table);
text_t address_of_entry(state_t *self, uint8_t table, state_key_t key);
text_t address_of_deadline(state_t *self, int64_t time, uint8_t table, text_t key);
// What follows the kind.
text_t address_rest(const state_t *self, text_t address);
unsigned address_group(text_t rest);
int64_t address_time(text_t rest);
// Is lent what follows the kind, and may use `self->key`. Returns false to end the scan.
typedef bool state_reader_t(void *self, text_t rest, text_t value);
// `from` is the least that may follow the kind. False if the state has failed.
bool state_scan(state_t *self, text_t prefix, text_t from, state_reader_t *read, void *reader);
// Into `self->read`. False if the state has failed.
bool state_get(state_t *self, text_t address, bool *found_p);
// These return false.
bool state_fail(state_t *self, const tocsin_error_t *failure);
bool state_fail_damaged(state_t *self);

// tallies.c

// Counts an entry with that deadline and those marks in or out.
void tallies_add(state_table_t *table, unsigned group, int64_t deadline, unsigned marks, int sign, bool is_ahead);
bool tallies_has_entries(const state_table_t *table, unsigned group);
void tallies_begin_snapshot(state_table_t *table);
void tallies_save(state_table_t *table, batch_t *batch);
bool tallies_restore(state_t *self);
void tallies_free(state_table_t *table);

// saving.c

// Moves an entry from the closed list to the snapshot.
void saving_save(state_t *self, entry_t *entry);
// Frees some of the buried, if their deletion has committed. True if it could free more.
bool saving_exhume(state_t *self, size_t count);
// Writes some changed entries to the store ahead of their epoch, which makes them clean. True if there may be more.
bool saving_write_ahead(state_t *self);
// For an entry that has just been fetched, and is about to change.
void saving_note_fetched(state_t *self, entry_t *entry);
bool saving_undo(state_t *self);

// loading.c

// Reads a key that is not in memory. NULL if the store lacks it too.
entry_t *loading_fetch(state_table_t *table, state_key_t key, uint64_t hash);
// Loads a stored entry of that group, unless its key is in memory. Returns what is in memory then, or NULL.
entry_t *loading_adopt(state_table_t *table, unsigned group, text_t key, text_t value);
// An entry with a deadline is about to be cold.
void loading_note_cold(state_t *self, const entry_t *entry);
// Reads until the heap has the first deadline. False if that is later than `earliest` was.
bool loading_promote(state_t *self);
// Loads about that many more entries, if it is reading in the background. True if it has more to read.
bool loading_warm(state_t *self, size_t count);

// evicting.c

void evicting_weigh(state_table_t *table, entry_t *entry);
// How far `bytes` may move before the budget hears of it.
size_t evicting_step(const state_t *self);
