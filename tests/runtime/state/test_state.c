#include "runtime/memory.h"
#include "runtime/state/state.h"
#include "runtime/state/stored.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <stdlib.h>

enum { TABLES = 2, KEYS = 900 };

// The number is on the heap, so that the sanitizers see a release that is missed or repeated.
typedef struct {
    int64_t *number;
} counter_t;

typedef struct {
    state_t *state;
    state_table_t *tables[TABLES];
    const counter_t *fired;
    int64_t fired_at;
} subject_t;

static store_t *store;
static budget_t *budget;
static subject_t subject;
static tocsin_error_t error;

static void save_counter(void *owner, const void *entry, buffer_t *out) {
    (void)owner;
    pack_integer(out, *((const counter_t *)entry)->number);
}

static void set_counter(counter_t *counter, int64_t number) {
    if (!counter->number)
        counter->number = memory_alloc(sizeof *counter->number);
    *counter->number = number;
}

static void load_counter(void *owner, void *entry, unpacker_t *in) {
    (void)owner;
    set_counter(entry, unpack_integer(in));
}

static void release_counter(void *owner, void *entry) {
    (void)owner;
    free(((counter_t *)entry)->number);
}

static void fire_counter(void *owner, void *entry, int64_t deadline) {
    subject_t *self = owner;
    self->fired = entry;
    self->fired_at = deadline;
    ++*self->fired->number;
}

static void open_subject(subject_t *self, bool durable) {
    static const state_class_t kind = {
        .save = save_counter, .load = load_counter, .release = release_counter, .fire = fire_counter, .spills = true};
    self->state = state_new("rule/count", durable);
    if (budget)
        state_set_budget(self->state, budget, (lane_t){0, 1});
    for (size_t i = 0; i < TABLES; i++)
        self->tables[i] = state_add_table(self->state, &kind, sizeof(counter_t), self);
}

static void set_up(void) {
    store = store_memory_new();
    open_subject(&subject, true);
}

static void tear_down(void) {
    state_destroy(&subject.state);
    store_destroy(&store);
}

SUITE(keyed_state);
#define STATE_TEST(name) Test(keyed_state, name, .init = set_up, .fini = tear_down)

static counter_t *put(const char *key, int64_t number) {
    counter_t *counter = state_touch(subject.tables[0], state_key(text_of(key)), NULL);
    set_counter(counter, number);
    return counter;
}

static const counter_t *find(const char *key) {
    return state_find(subject.tables[0], state_key(text_of(key)));
}

static size_t entries_in(const batch_t *batch) {
    size_t count = 0, entries = 0;
    batch_change_t *changes = batch_net_changes(batch, &count);
    for (size_t i = 0; i < count; i++)
        entries += changes[i].key.data[sizeof "rule/count"] == STORED_ENTRY;
    free(changes);
    return entries;
}

// Returns how many entries were written or deleted.
static size_t finish_snapshot(batch_t *batch) {
    cr_assert(state_continue_snapshot(subject.state, SIZE_MAX));
    cr_assert(store->write(store, batch, &error));
    state_committed(subject.state);
    size_t count = entries_in(batch);
    batch_free(batch);
    return count;
}

static size_t checkpoint(void) {
    batch_t batch = {0};
    state_begin_snapshot(subject.state, &batch);
    return finish_snapshot(&batch);
}

static bool restart(void) {
    state_destroy(&subject.state);
    open_subject(&subject, true);
    return state_restore(subject.state, store, (lane_t){0, 1}, &error);
}

static void fill(int count) {
    for (int i = 0; i < count; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d", i);
        put(key, i);
    }
}

STATE_TEST(a_snapshot_writes_only_what_changed) {
    fill(5000);
    cr_assert_eq(checkpoint(), 5000);
    cr_assert_not_null(find("7"));
    cr_assert_eq(checkpoint(), 0);
    put("7", 1);
    put("7", 2);
    state_remove(subject.tables[0], find("8"));
    cr_assert_eq(state_change_count(subject.state), 2);
    cr_assert_eq(checkpoint(), 2);
    cr_assert(restart());
    cr_assert_eq(checkpoint(), 0);
    cr_assert_eq(state_key_count(subject.state), 4999);
}

STATE_TEST(an_entry_made_and_removed_between_snapshots_writes_nothing) {
    state_remove(subject.tables[0], put("brief", 1));
    cr_assert_eq(state_change_count(subject.state), 0);
    cr_assert_eq(checkpoint(), 0);
}

STATE_TEST(a_snapshot_goes_in_slices_and_holds_the_state_as_it_began) {
    fill(100);
    batch_t batch = {0};
    state_begin_snapshot(subject.state, &batch);
    cr_assert_eq(batch.count, 0);
    cr_assert_not(state_continue_snapshot(subject.state, 1));
    cr_assert_eq(batch.count, 1);
    put("1", -1);
    state_remove(subject.tables[0], find("2"));
    put("later", 1);
    cr_assert_eq(finish_snapshot(&batch), 100);
    cr_assert(restart());
    cr_assert_eq(*find("1")->number, 1);
    cr_assert_eq(*find("2")->number, 2);
    cr_assert_null(find("later"));
}

STATE_TEST(a_key_made_again_while_its_deletion_is_pending_is_stored_by_the_next_snapshot) {
    put("key", 1);
    checkpoint();
    state_remove(subject.tables[0], find("key"));
    batch_t batch = {0};
    state_begin_snapshot(subject.state, &batch);
    put("key", 2);
    cr_assert_eq(finish_snapshot(&batch), 1);
    cr_assert_eq(checkpoint(), 1);
    cr_assert(restart());
    cr_assert_eq(*find("key")->number, 2);
}

STATE_TEST(the_empty_key_is_a_key) {
    set_counter(state_touch(subject.tables[0], (state_key_t){0}, NULL), 4);
    checkpoint();
    cr_assert(restart());
    cr_assert_eq(*find("")->number, 4);
}

STATE_TEST(state_that_is_not_durable_tracks_nothing) {
    state_destroy(&subject.state);
    open_subject(&subject, false);
    fill(10);
    state_remove(subject.tables[0], find("3"));
    cr_assert_eq(state_key_count(subject.state), 9);
    cr_assert_eq(state_change_count(subject.state), 0);
    cr_assert_eq(checkpoint(), 0);
}

static void remove_unless_round(void *visits, const void *entry) {
    ++*(int *)visits;
    if (*((const counter_t *)entry)->number % 100)
        state_remove(subject.tables[0], entry);
}

STATE_TEST(a_visitor_that_removes_entries_still_sees_each_once) {
    fill(10000);
    checkpoint();
    fill(20000);
    int visits = 0;
    state_each(subject.tables[0], remove_unless_round, &visits);
    cr_assert_eq(visits, 20000);
    cr_assert_eq(checkpoint(), 10100);
    state_each(subject.tables[0], remove_unless_round, &visits);
    cr_assert_eq(visits, 20200);
    cr_assert_eq(*find("19900")->number, 19900);
}

static void count_visit(void *visits, const void *entry) {
    ((int *)visits)[*((const counter_t *)entry)->number]++;
}

STATE_TEST(a_walk_sees_each_lasting_entry_once_while_the_table_grows_and_shrinks) {
    enum { LASTING = 1000, PASSING = 5000 };
    state_destroy(&subject.state);
    open_subject(&subject, false);
    fill(LASTING);
    int visits[LASTING + 1] = {0};
    state_walker_t walker = {0};
    for (int slice = 0; state_walk(subject.tables[0], &walker, count_visit, visits); slice++) {
        for (int i = 0; i < PASSING; i++) {
            char key[16];
            snprintf(key, sizeof key, "passing %d", i);
            if (slice % 2 == 0)
                put(key, LASTING);
            else
                state_remove(subject.tables[0], find(key));
        }
    }
    state_walker_free(&walker);
    for (int i = 0; i < LASTING; i++)
        cr_assert_eq(visits[i], 1, "entry %d", i);
}

static void store_entry(text_t address, text_t value) {
    buffer_t key = {0};
    stored_key(&key, "rule/count", STORED_ENTRY);
    buffer_append_text(&key, address);
    batch_t batch = {0};
    batch_put(&batch, buffer_text(&key), value);
    unsigned group = key_group(TEXT("k"));
    stored_key(&key, "rule/count", STORED_TALLY);
    buffer_append(&key, (const char[]){(char)(group >> 8), (char)group, 0}, 3);
    batch_put(&batch, buffer_text(&key), TEXT("\x01\x01\0\0\0\0\0\x09\x09"));
    store_destroy(&store);
    store = store_memory_new();
    cr_assert(store->write(store, &batch, &error));
    batch_free(&batch);
    buffer_free(&key);
}

STATE_TEST(an_entry_in_the_documented_format_loads_and_a_damaged_one_is_refused) {
    unsigned group = key_group(TEXT("k"));
    const char good[] = {(char)(group >> 8), (char)group, 0, 'k'};
    store_entry((text_t){good, 4}, TEXT("\x01\x09\x05"));
    cr_assert(restart(), "%s", error.message);
    cr_assert_eq(*find("k")->number, 5);
    cr_assert_eq(*state_next_deadline(subject.state), 9);

    const char other_table[] = {good[0], good[1], TABLES, 'k'};
    const char other_group[] = {good[0], (char)(good[1] ^ 1), 0, 'k'};
    const text_t faults[][2] = {
        {{good, 4}, TEXT("")},
        {{good, 4}, TEXT("\x01\x09")},
        {{good, 4}, TEXT("\x01\x09\x05\x05")},
        {{good, 4}, TEXT("\x02\x09\x05")},
        {{good, 2}, TEXT("\x01\x09\x05")},
        {{other_table, 4}, TEXT("\x01\x09\x05")},
        {{other_group, 4}, TEXT("\x01\x09\x05")},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        store_entry(faults[i][0], faults[i][1]);
        cr_assert_not(restart(), "fault %zu", i);
        cr_assert_not_null(strstr(error.message, "--reset-state rule"));
    }
}

// The model is an array in the order of table and then key bytes.

typedef struct {
    bool exists;
    int64_t number;
    int64_t deadline;
} cell_t;

typedef struct {
    cell_t cells[TABLES * KEYS];
} model_t;

static unsigned seed;
static int64_t most_cold;
static unsigned short random_state[3];
static char key_bytes[KEYS][24];

// Criterion's own assertions are too slow to pass a million times.
#define EXPECT(condition)                                                                                              \
    do {                                                                                                               \
        if (!(condition))                                                                                              \
            cr_assert_fail("seed %u: %s", seed, #condition);                                                           \
    } while (0)

static size_t below(size_t bound) {
    return (size_t)nrand48(random_state) % bound;
}

// Runs of keys share their first seven bytes, and each three share their routed part.
static state_key_t key_of_cell(size_t cell) {
    size_t i = cell % KEYS;
    if (!key_bytes[i][0])
        snprintf(key_bytes[i], sizeof key_bytes[i], "host-%03zu%.*s", i / 3, (int)(i % 3), "xx");
    return (state_key_t){text_of(key_bytes[i]), sizeof "host-000" - 1};
}

static state_table_t *table_of_cell(const subject_t *of, size_t cell) {
    return of->tables[cell / KEYS];
}

static void expect_equal(const subject_t *actual, const model_t *model, lane_t lane) {
    size_t count = 0;
    int64_t earliest = TIME_NEVER;
    for (size_t i = 0; i < COUNT_OF(model->cells); i++) {
        const cell_t *cell = &model->cells[i];
        state_key_t key = key_of_cell(i);
        state_table_t *table = table_of_cell(actual, i);
        const counter_t *counter = state_find(table, key);
        bool is_here = key_group_lane(key_group((text_t){key.bytes.data, key.routed}), lane.count) == lane.index;
        EXPECT((counter != NULL) == (cell->exists && is_here));
        if (!counter)
            continue;
        EXPECT(*counter->number == cell->number && state_deadline_of(table, counter) == cell->deadline);
        EXPECT(state_key_of(table, counter).routed == key.routed);
        earliest = time_min(earliest, cell->deadline);
        count++;
    }
    EXPECT(state_count(actual->tables[0]) + state_count(actual->tables[1]) == count);
    EXPECT(*state_next_deadline(actual->state) == earliest);
}

static bool copy_pair(void *batch, text_t key, text_t value, tocsin_error_t *err) {
    (void)err;
    batch_put(batch, key, value);
    return true;
}

// By way of a copy, since a start undoes what the running state has written ahead.
static void expect_stored(const model_t *model) {
    batch_t pairs = {0};
    store_t *copy = store_memory_new();
    EXPECT(store->scan(store, TEXT(""), copy_pair, &pairs, &error) && copy->write(copy, &pairs, &error));
    batch_free(&pairs);
    for (lane_t lane = {0, 1 + below(5)}; lane.index < lane.count; lane.index++) {
        subject_t restored = {0};
        open_subject(&restored, true);
        EXPECT(state_restore(restored.state, copy, lane, &error));
        expect_equal(&restored, model, lane);
        state_destroy(&restored.state);
    }
    store_destroy(&copy);
}

static void fire_earliest(model_t *model) {
    const cell_t *cells = model->cells;
    size_t due = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(model->cells); i++) {
        if (cells[i].exists && cells[i].deadline < (due == SIZE_MAX ? TIME_NEVER : cells[due].deadline))
            due = i;
    }
    if (due == SIZE_MAX)
        return;
    for (subject.fired = NULL; !subject.fired; state_fire_next(subject.state))
        EXPECT(*state_next_deadline(subject.state) <= cells[due].deadline);
    EXPECT(subject.fired == state_find(table_of_cell(&subject, due), key_of_cell(due)));
    EXPECT(subject.fired_at == cells[due].deadline);
    model->cells[due] = (cell_t){true, cells[due].number + 1, TIME_NEVER};
}

static void change_at_random(model_t *model, size_t removals_percent) {
    // Half of the changes go to a few keys, which so are removed and made again within one epoch.
    size_t i = below(2) ? below(COUNT_OF(model->cells)) : below(6) * 301;
    cell_t *cell = &model->cells[i];
    state_table_t *table = table_of_cell(&subject, i);
    const counter_t *found = state_find(table, key_of_cell(i));
    EXPECT((found != NULL) == cell->exists);
    if (below(100) < removals_percent) {
        if (found)
            state_remove(table, found);
        cell->exists = false;
    } else if (found && below(2)) {
        cell->deadline = below(8) ? (int64_t)below(40) - 20 : TIME_NEVER;
        state_schedule(table, state_change(table, found), cell->deadline);
    } else {
        bool created = false;
        counter_t *counter = state_touch(table, key_of_cell(i), &created);
        EXPECT(created == !cell->exists && created == !counter->number);
        *cell = (cell_t){true, (int64_t)below(100000), created ? TIME_NEVER : cell->deadline};
        set_counter(counter, cell->number);
    }
}

static void work(model_t *model, size_t steps, size_t removals_percent) {
    for (size_t step = 0; step < steps; step++) {
        if (below(25))
            change_at_random(model, removals_percent);
        else
            fire_earliest(model);
        if (below(10) == 0)
            state_settle(subject.state);
        if (below(200) == 0)
            state_tend(subject.state);
    }
}

static void run_epoch(model_t *model, size_t removals_percent) {
    static model_t at_snapshot;
    work(model, below(3000), removals_percent);
    batch_t batch = {0};
    size_t changes = state_change_count(subject.state);
    state_begin_snapshot(subject.state, &batch);
    at_snapshot = *model;
    do
        work(model, below(20), removals_percent);
    while (!state_continue_snapshot(subject.state, below(600)));
    work(model, below(200), removals_percent);
    EXPECT(finish_snapshot(&batch) <= changes);
    work(model, below(200), removals_percent);
    most_cold = time_max(most_cold, (int64_t)state_cold_count(subject.state));
    expect_stored(&at_snapshot);
    expect_equal(&subject, model, (lane_t){0, 1});
    if (below(8) == 0) {
        EXPECT(restart());
        *model = at_snapshot;
    }
}

Test(keyed_state, random_changes_with_sliced_snapshots_evictions_and_restarts_agree_with_a_model) {
    static model_t model;
    for (seed = 1; seed <= 8; seed++) {
        random_state[0] = random_state[1] = random_state[2] = (unsigned short)seed;
        memset(&model, 0, sizeof model);
        budget = seed % 2 ? NULL : budget_new((int64_t)1 << (2 * seed + 1));
        most_cold = 0;
        set_up();
        EXPECT(restart());
        // The tables fill and drain by turns, so that the index both splits and joins.
        for (size_t epoch = 0; epoch < 32; epoch++)
            run_epoch(&model, epoch / 8 % 2 ? 95 : 15);
        tear_down();
        EXPECT(!budget || most_cold > 100);
        budget_destroy(&budget);
    }
}
