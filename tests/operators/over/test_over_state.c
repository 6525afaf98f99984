// What OVER stores, and what an edit keeps of it.
#include "tests/operators/over/bench.h"
#include "tests/support/suite.h"

SUITE(over_state);

typedef struct {
    size_t entries, bytes;
} usage_t;

static bool count_entry(void *self, text_t key, text_t value, tocsin_error_t *err) {
    (void)key, (void)err;
    ((usage_t *)self)->entries++;
    ((usage_t *)self)->bytes += value.size;
    return true;
}

static const char entry_prefix[] = "q/over\0e";

static void scan_entries(over_bench_t *b, store_visitor_t *visit, void *visitor) {
    tocsin_error_t err;
    harness_restart(b->h);
    cr_assert(b->h->store->scan(b->h->store, (text_t){entry_prefix, sizeof entry_prefix - 1}, visit, visitor, &err));
}

static usage_t stored(over_bench_t *b) {
    usage_t usage = {0};
    scan_entries(b, count_entry, &usage);
    return usage;
}

// One row a millisecond, each with its own `n`.
static void push_rows(over_bench_t *b, int64_t from, int64_t to) {
    for (int64_t i = from; i < to; i++) {
        const value_t row[] = {value_integer(i * MILLISECOND),
                               value_text(text_of("a")),
                               value_integer(i),
                               VALUE_NULL,
                               VALUE_NULL,
                               VALUE_NULL};
        over_bench_advance(b, i * MILLISECOND);
        harness_push_values(b->h, b->input, row);
        b->h->rows.size = 0;
    }
}

static over_bench_t *start_summing(frame_t frame, int64_t resolution) {
    over_bench_t *b = over_bench_new(false);
    b->spec.resolution = resolution;
    over_bench_aggregate(b, "sum(n)", frame);
    over_bench_start(b);
    return b;
}

Test(over_state, a_checkpoint_of_a_long_frame_writes_only_what_changed) {
    over_bench_t *b = over_bench_new(false);
    over_bench_aggregate(b, "count(DISTINCT n)", RANGE(20 * SECOND, 0));
    over_bench_aggregate(b, "min(n)", RANGE(20 * SECOND, 0));
    over_bench_start(b);
    push_rows(b, 0, 30000);
    cr_assert_gt(stored(b).bytes, 100000);
    push_rows(b, 30000, 30100);
    over_bench_expect(b, "20s | a | -1", "9903 | -1");

    snapshot_t snapshot;
    chain_begin_snapshot(b->h->solo->chain);
    while (chain_continue_snapshot(b->h->solo->chain, 1 << 20))
        continue;
    cr_assert(chain_take_snapshot(b->h->solo->chain, &snapshot));
    cr_assert_lt(snapshot.batch.changes.size, 3000);
    snapshot_free(&snapshot);
    over_bench_destroy(&b);
}

Test(over_state, short_and_unbounded_frames_and_buckets_stay_one_small_entry) {
    const frame_t frames[] = {ROWS(3, 0), ROWS(FRAME_UNBOUNDED, 0), RANGE(FRAME_UNBOUNDED, SECOND), RANGE(HOUR, 0)};
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++) {
        over_bench_t *b = start_summing(frames[i], SECOND);
        push_rows(b, 0, 3000);
        usage_t usage = stored(b);
        cr_assert_eq(usage.entries, 1);
        cr_assert_lt(usage.bytes, 100);
        over_bench_destroy(&b);
    }
}

Test(over_state, a_quiet_key_gives_back_its_pages) {
    for (size_t lags = 0; lags < 2; lags++) {
        over_bench_t *b = over_bench_new(false);
        over_bench_aggregate(b, "sum(n)", RANGE(MINUTE, 0));
        if (lags)
            over_bench_lag(b, COLUMN_N, 1, -1, false);
        over_bench_start(b);
        push_rows(b, 0, 1000);
        cr_assert_gt(stored(b).entries, 10);
        over_bench_advance(b, 2 * MINUTE);
        cr_assert_eq(stored(b).entries, lags);
        over_bench_expect(b, "2m | a | 5", lags ? "5 | 999" : "5");
        over_bench_destroy(&b);
    }
}

Test(over_state, editing_the_length_of_a_frame_keeps_its_rows) {
    over_bench_t *before = start_summing(RANGE(SECOND, 0), 0);
    push_rows(before, 0, 100);
    harness_restart(before->h);
    over_bench_t *after = over_bench_new(false);
    store_t *empty = after->h->store;
    after->h->store = before->h->store;
    before->h->store = empty;
    over_bench_aggregate(after, "sum(n)", RANGE(HOUR, MINUTE));
    over_bench_start(after);
    cr_assert_str_eq(after->node->signature, before->node->signature);
    cr_assert_str_eq(after->node->detail, "keys (host STRING); sum(n) over range 1h preceding to 1m preceding");
    over_bench_advance(after, 30 * MINUTE);
    over_bench_expect(after, "30m | a | 1", "4950");
    over_bench_destroy(&before);
    over_bench_destroy(&after);
}

Test(over_state, frames_that_store_different_things_have_different_signatures) {
    over_bench_t *benches[] = {
        start_summing(RANGE(HOUR, 0), 0),           start_summing(RANGE(HOUR, 0), SECOND),
        start_summing(RANGE(HOUR, 0), MINUTE),      start_summing(ROWS(3, 0), 0),
        start_summing(ROWS(FRAME_UNBOUNDED, 0), 0), start_summing(ROWS(FRAME_UNBOUNDED, 1), 0),
    };
    for (size_t i = sizeof benches / sizeof benches[0]; i-- > 0;) {
        for (size_t j = 0; j < i; j++)
            cr_assert_str_neq(benches[i]->node->signature, benches[j]->node->signature);
        over_bench_destroy(&benches[i]);
    }
}

static bool delete_a_page(void *batch, text_t key, text_t value, tocsin_error_t *err) {
    (void)value, (void)err;
    bool is_page = key.data[sizeof entry_prefix - 1 + 2] == 1;
    if (is_page && ((batch_t *)batch)->count == 0)
        batch_delete(batch, key);
    return true;
}

Test(over_state, a_missing_page_stops_the_job_instead_of_changing_an_answer) {
    over_bench_t *b = start_summing(RANGE(HOUR, 0), 0);
    push_rows(b, 0, 200);
    batch_t batch = {0};
    tocsin_error_t err;
    scan_entries(b, delete_a_page, &batch);
    cr_assert(b->h->store->write(b->h->store, &batch, &err));
    batch_free(&batch);
    solo_t *next = solo_new(b->h->plan);
    next->host.store = b->h->store;
    cr_assert_not(solo_open(next, &err));
    cr_assert_not_null(strstr(err.message, "damaged"));
    solo_destroy(&next);
    over_bench_destroy(&b);
}
