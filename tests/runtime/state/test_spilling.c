#include "runtime/memory.h"
#include "runtime/state/state.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <stdlib.h>

enum { KEYS = 10000, LIMIT = 128 << 10 };

// Counts what is read, and fails when told to.
typedef struct {
    store_t store;
    store_t *inner;
    size_t gets, rows;
    bool is_broken;
    store_visitor_t *visit;
    void *visitor;
} spy_t;

static spy_t spy;
static budget_t *budget;
static state_t *state;
static state_table_t *table;
static tocsin_error_t error;
static int64_t fired, payload;

static bool spy_get(store_t *store, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err) {
    (void)store;
    spy.gets++;
    return spy.is_broken ? tocsin_error_set(err, TOCSIN_ERROR_RUN, "the disk is gone")
                         : spy.inner->get(spy.inner, key, value, found_p, err);
}

static bool count_row(void *self, text_t key, text_t value, tocsin_error_t *err) {
    (void)self;
    spy.rows++;
    return !spy.visit || spy.visit(spy.visitor, key, value, err);
}

static bool spy_scan_from(store_t *store, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                          tocsin_error_t *err) {
    (void)store;
    spy.visit = visit;
    spy.visitor = visitor;
    return spy.inner->scan_from(spy.inner, prefix, from, count_row, NULL, err);
}

static bool spy_write(store_t *store, const batch_t *batch, tocsin_error_t *err) {
    (void)store;
    return spy.is_broken ? tocsin_error_set(err, TOCSIN_ERROR_RUN, "the disk is full")
                         : spy.inner->write(spy.inner, batch, err);
}

static void save_number(void *owner, const void *entry, buffer_t *out) {
    (void)owner;
    pack_integer(out, *(const int64_t *)entry);
}

static void load_number(void *owner, void *entry, unpacker_t *in) {
    (void)owner;
    *(int64_t *)entry = unpack_integer(in);
}

static void expire(void *owner, void *entry, int64_t deadline) {
    (void)owner;
    if (*(int64_t *)entry != fired || deadline != fired / 100)
        cr_assert_fail("entry %ld fired in place of %ld", (long)*(int64_t *)entry, (long)fired);
    fired++;
    state_remove(table, entry);
}

static size_t weigh(void *owner, const void *entry) {
    (void)owner, (void)entry;
    return (size_t)payload;
}

static unsigned mark_odd(const void *entry) {
    return *(const int64_t *)entry & 1;
}

static void note_failure(void *listener, const tocsin_error_t *failure) {
    *(tocsin_error_t *)listener = *failure;
}

static void start(int64_t limit) {
    static const state_class_t kind = {
        .save = save_number, .load = load_number, .fire = expire, .spills = true, .weigh = weigh, .marks = mark_odd};
    if (!spy.inner)
        spy = (spy_t){.store = {.get = spy_get, .scan_from = spy_scan_from, .write = spy_write},
                      .inner = store_memory_new()};
    state_destroy(&state);
    budget_destroy(&budget);
    budget = budget_new(limit);
    state = state_new("rule/count", true);
    state_set_budget(state, budget, (lane_t){0, 1});
    state_on_failure(state, note_failure, &error);
    table = state_add_table(state, &kind, sizeof(int64_t), NULL);
    spy.gets = spy.rows = 0;
    cr_assert(state_restore(state, &spy.store, (lane_t){0, 1}, &error), "%s", error.message);
}

static void tear_down(void) {
    state_destroy(&state);
    budget_destroy(&budget);
    store_destroy(&spy.inner);
}

SUITE(spilling);
#define SPILL_TEST(name) Test(spilling, name, .fini = tear_down)

static state_key_t key_of(int64_t number) {
    static char key[24];
    snprintf(key, sizeof key, "%08ld", (long)number);
    return state_key(text_of(key));
}

// Returns the most memory that was held.
static size_t fill(int64_t from, int64_t to) {
    size_t most = 0;
    for (int64_t number = from; number < to; number++) {
        int64_t *entry = state_touch(table, key_of(number), NULL);
        *entry = number;
        state_schedule(table, entry, number / 100);
        state_settle(state);
        most = most > state_memory_size(state) ? most : state_memory_size(state);
    }
    return most;
}

static void checkpoint(void) {
    batch_t batch = {0};
    state_begin_snapshot(state, &batch);
    cr_assert(state_continue_snapshot(state, SIZE_MAX));
    cr_assert(spy.inner->write(spy.inner, &batch, &error));
    state_committed(state);
    batch_free(&batch);
}

SPILL_TEST(new_keys_read_nothing_until_one_is_evicted_and_little_after_that) {
    start(LIMIT);
    fill(0, 500);
    checkpoint();
    cr_assert_eq(state_cold_count(state), 0);
    cr_assert_eq(spy.gets, 0);
    cr_assert_leq(fill(500, KEYS), LIMIT * 5 / 4);
    cr_assert_gt(state_cold_count(state), KEYS * 8 / 10);
    cr_assert_lt(spy.gets, KEYS / 20);
    cr_assert_eq(*(const int64_t *)state_find(table, key_of(7)), 7);
}

SPILL_TEST(what_entries_point_to_counts) {
    payload = 10000;
    start(LIMIT);
    fill(0, 100);
    cr_assert_gt(state_cold_count(state), 80);
}

SPILL_TEST(a_start_reads_no_entry_and_the_rest_follows_in_the_background) {
    start(1 << 30);
    fill(0, KEYS);
    checkpoint();
    start(1 << 30);
    cr_assert_leq(spy.rows + spy.gets, KEY_GROUPS);
    cr_assert_eq(state_count(table), KEYS);
    cr_assert_eq(state_restored_marks(table, 0), KEYS / 2);
    cr_assert_eq(*(const int64_t *)state_find(table, key_of(77)), 77);
    while (state_tend(state))
        continue;
    cr_assert_eq(state_cold_count(state), 0);
    spy.gets = 0;
    fill(KEYS, KEYS + 100);
    cr_assert_eq(spy.gets, 0);
}

static void fire_all(void) {
    for (fired = 0; *state_next_deadline(state) != TIME_NEVER; state_settle(state)) {
        state_fire_next(state);
        if (state_memory_size(state) > LIMIT * 5 / 4)
            cr_assert_fail("%zu bytes are held", state_memory_size(state));
    }
    cr_assert_eq(fired, KEYS);
}

SPILL_TEST(deadlines_fire_in_order_from_disk_again_after_a_crash_and_leave_nothing_behind) {
    start(LIMIT);
    fill(0, KEYS);
    checkpoint();
    fire_all();
    start(LIMIT);
    fire_all();
    checkpoint();
    spy.rows = 0;
    cr_assert(spy_scan_from(NULL, TEXT(""), TEXT(""), NULL, NULL, &error));
    cr_assert_eq(spy.rows, 0);
}

SPILL_TEST(a_crowd_of_deadlines_leaves_few_changes_for_the_checkpoint_once_memory_has_been_short) {
    enum { CROWD = 40000 };
    start(1 << 30);
    fill(0, CROWD);
    checkpoint();
    budget_set_limit(budget, (int64_t)state_memory_size(state) * 99 / 100);
    while (state_tend(state))
        continue;
    for (fired = 0; *state_next_deadline(state) != TIME_NEVER; state_settle(state))
        state_fire_next(state);
    cr_assert_eq(fired, CROWD);
    cr_assert_lt(state_change_count(state), CROWD / 4);
    checkpoint();
    start(1 << 30);
    cr_assert_eq(state_count(table), 0);
}

static void count_visit(void *visits, const void *entry) {
    int64_t number = *(const int64_t *)entry;
    ((int *)visits)[number < KEYS ? number : KEYS]++;
}

SPILL_TEST(a_walk_sees_each_entry_once_while_they_leave_and_come_back) {
    static int visits[KEYS + 1];
    start((int64_t)KEYS * 150);
    fill(0, KEYS);
    cr_assert_eq(state_cold_count(state), 0);
    state_walker_t walker = {0};
    for (int64_t slice = 0; state_walk(table, &walker, count_visit, visits); slice++) {
        if (slice < 50)
            fill(KEYS + slice * 200, KEYS + slice * 200 + 200);
        for (int64_t i = 0; i < 10; i++)
            state_find(table, key_of((slice * 10 + i) * 7919 % KEYS));
    }
    state_walker_free(&walker);
    cr_assert_gt(state_cold_count(state), KEYS / 2);
    for (int i = 0; i < KEYS; i++)
        if (visits[i] != 1)
            cr_assert_fail("entry %d was visited %d times", i, visits[i]);
}

static void expect_next(void *next, const void *entry) {
    if (*(const int64_t *)entry != (*(int64_t *)next)++ || state_memory_size(state) > LIMIT * 5 / 4)
        cr_assert_fail("entry %ld, with %zu bytes held", (long)*(const int64_t *)entry, state_memory_size(state));
    state_change(table, entry);
}

SPILL_TEST(entries_in_memory_and_on_disk_are_visited_in_one_order) {
    start(LIMIT);
    fill(0, KEYS);
    int64_t next = 0;
    state_each_in_order(table, expect_next, &next);
    cr_assert_eq(next, KEYS);
}

SPILL_TEST(entries_are_retimed_only_when_the_settings_have_changed) {
    static int visits[KEYS + 1];
    const int64_t ttls[] = {5, 5, 6, 6};
    for (size_t run = 0; run < COUNT_OF(ttls); run++) {
        start(LIMIT);
        state_retime(table, &ttls[run], 1, count_visit, visits);
        fill(0, run ? 0 : KEYS);
        checkpoint();
        cr_assert_eq(visits[123], run >= 2);
    }
}

SPILL_TEST(a_failed_read_or_write_is_reported) {
    start(LIMIT);
    fill(0, KEYS);
    checkpoint();
    start(LIMIT);
    spy.is_broken = true;
    cr_assert_null(state_find(table, key_of(0)));
    cr_assert_str_eq(error.message, "the disk is gone");
    tear_down();
    start(LIMIT);
    spy.is_broken = true;
    fill(0, KEYS);
    cr_assert_str_eq(error.message, "the disk is full");
    cr_assert_eq(state_cold_count(state), 0);
}

SPILL_TEST(an_instance_may_use_what_others_leave_and_is_sure_of_an_equal_share) {
    share_t early, late, small;
    budget = budget_new(1000);
    budget_join(budget, &early);
    budget_join(budget, &late);
    budget_join(budget, &small);
    budget_claim(budget, &small, 100, false);
    cr_assert_eq(budget_claim(budget, &early, 900, true), 900);
    unsigned pressure = budget_pressure(budget);
    cr_assert_eq(budget_claim(budget, &late, 450, false), 450);
    cr_assert_neq(budget_pressure(budget), pressure);
    cr_assert_eq(budget_claim(budget, &early, 900, true), 450);
    budget_leave(budget, &early);
    cr_assert_eq(budget_claim(budget, &late, 450, false), 900);
    budget_leave(budget, &late);
    budget_leave(budget, &small);
}
