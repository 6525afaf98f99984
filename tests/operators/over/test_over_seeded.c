// Seeded streams with stragglers, against answers worked out afresh from every row so far.
#include "operators/aggregates/accumulator.h"
#include "runtime/text/render.h"
#include "tests/operators/over/bench.h"
#include "tests/runtime/draw.h"

SUITE(over_seeded);

enum { ROW_COUNT = 1500, HOSTS = 2 };

typedef struct {
    value_t values[COLUMN_COUNT];
} sample_t;

typedef struct {
    uint64_t seed;
    int64_t disorder; // How far a row may be behind the newest.
    int64_t delay;    // Of the watermark.
    int64_t resolution;
    int64_t newest;
} stream_t;

static sample_t draw_sample(stream_t *self) {
    static const char *const words[] = {"", "a", "bb", "a rather longer word", "dégradé", "z"};
    uint64_t *seed = &self->seed;
    self->newest += (int64_t)(draw(seed) % 700 ? draw(seed) % 3 : draw(seed) % 900);
    int64_t behind = draw(seed) % 3 ? 0 : (int64_t)(draw(seed) % (uint64_t)(self->disorder + 1));
    sample_t row;
    row.values[COLUMN_TS] = value_integer(self->newest - behind);
    row.values[COLUMN_HOST] = value_text(text_of(draw(seed) % 12 ? "busy" : "calm"));
    row.values[COLUMN_N] = value_integer((int64_t)(draw(seed) % 400) - 100);
    row.values[COLUMN_X] = value_real((double)draw_integer(seed) / 7);
    row.values[COLUMN_S] = value_text(text_of(words[draw(seed) % 6]));
    row.values[COLUMN_OK] = value_integer(draw(seed) % 3 != 0);
    for (int column = COLUMN_N; column < COLUMN_COUNT; column++)
        if (draw(seed) % 6 == 0)
            row.values[column] = VALUE_NULL;
    return row;
}

static const char *push(over_bench_t *b, const stream_t *stream, const sample_t *row) {
    over_bench_advance(b, stream->newest - stream->delay);
    harness_push_values(b->h, b->input, row->values);
    return over_bench_answers(b);
}

// One key's rows in time order, and the one being answered.
typedef struct {
    sample_t *rows;
    int64_t count, current;
} past_t;

static int64_t time_at(const past_t *self, int64_t index) {
    return self->rows[index].values[COLUMN_TS].integer;
}

static void remember(past_t *self, sample_t row) {
    int64_t at = self->count++;
    for (; at > 0 && time_at(self, at - 1) > row.values[COLUMN_TS].integer; at--)
        self->rows[at] = self->rows[at - 1];
    self->rows[at] = row;
    self->current = at;
}

static bool is_in_frame(const past_t *past, int64_t index, frame_t frame, int64_t resolution) {
    int64_t now = time_at(past, past->current);
    int64_t time = time_at(past, index);
    bool is_unbounded = frame.start == FRAME_UNBOUNDED;
    if (frame.is_range && resolution && (!is_unbounded || frame.end)) {
        int64_t bucket = floor_divide(time, resolution);
        return (is_unbounded || bucket >= floor_divide(now - frame.start, resolution)) &&
               bucket < floor_divide(now - frame.end, resolution) + (frame.end == 0);
    }
    int64_t distance = frame.is_range ? now - time : past->current - index;
    return frame.end <= distance && distance <= frame.start;
}

static value_t expected_lag(const past_t *past, const over_call_t *call) {
    int64_t left = call->lag.offset;
    for (int64_t i = past->current - 1; i >= 0; i--) {
        value_t value = past->rows[i].values[call->lag.column];
        if (!(value.null && call->lag.ignore_nulls) && --left == 0)
            return value;
    }
    return call->lag.fallback < 0 ? VALUE_NULL : past->rows[past->current].values[call->lag.fallback];
}

static void write_aggregate(const past_t *past, const over_call_t *call, int64_t resolution, buffer_t *out) {
    const aggregate_t *aggregate = call->call.aggregate;
    const accumulator_t *accumulator = aggregate_accumulator(aggregate);
    eval_t eval = {0};
    void *state = arena_zalloc(&eval.scratch, 1, accumulator->size);
    for (int64_t i = 0; i < past->count; i++)
        if (is_in_frame(past, i, call->frame, resolution))
            accumulator_apply(&call->call, accumulator->add, state, past->rows[i].values);
    render_plain(aggregate_type(aggregate), accumulator->result(aggregate, state, &eval), out);
    accumulator_clear(aggregate, state);
    eval_free(&eval);
}

static void write_expected(const over_bench_t *b, const past_t *past, buffer_t *out) {
    out->size = 0;
    for (const over_call_t *call = b->calls; call < b->calls + b->spec.call_count; call++) {
        buffer_append_string(out, call == b->calls ? "" : " | ");
        if (call->kind == OVER_AGGREGATE)
            write_aggregate(past, call, b->spec.resolution, out);
        else if (call->kind == OVER_LAG)
            render_plain(b->input->schema->fields[call->lag.column].type, expected_lag(past, call), out);
        else
            buffer_printf(out, "%lld", (long long)past->current + 1);
    }
}

static frame_t draw_frame(uint64_t *seed, bool range_only) {
    int64_t length = (int64_t)(draw(seed) % (draw(seed) % 3 ? 600 : 40));
    int64_t end = draw(seed) % 3 ? 0 : (int64_t)(draw(seed) % (uint64_t)(length + 1));
    bool is_unbounded = !range_only && draw(seed) % 4 == 0;
    return (frame_t){range_only || draw(seed) % 2, is_unbounded ? FRAME_UNBOUNDED : length, end};
}

// Within a bucket rows count in order of arrival, so `exact` leaves out what minds order, as well as what rounds.
static over_bench_t *start(const stream_t *stream, bool exact, bool restarts_always) {
    static const char *const calls[] = {"count(*)",
                                        "count(*) FILTER",
                                        "sum(n)",
                                        "min(n) FILTER",
                                        "max(s)",
                                        "count(DISTINCT n)",
                                        "count(DISTINCT s) FILTER",
                                        "sum(DISTINCT n)",
                                        "approx_count_distinct(n)",
                                        "first(s)",
                                        "last(n)",
                                        "collect_list(s) FILTER",
                                        "sum(x)",
                                        "stddev(x)",
                                        "avg(DISTINCT x)",
                                        "median(x)"};
    size_t count = !exact ? sizeof calls / sizeof *calls : stream->resolution ? 9 : 12;
    uint64_t seed = ~stream->seed;
    bool range_only = stream->seed % 4 == 0;
    over_bench_t *b = over_bench_new(restarts_always);
    b->spec.resolution = stream->resolution;
    for (size_t i = 0; i < count; i++)
        over_bench_aggregate(b, calls[i], draw_frame(&seed, range_only));
    if (!range_only) {
        over_bench_row_number(b);
        over_bench_lag(b, COLUMN_S, 1 + (int64_t)(draw(&seed) % 70), COLUMN_HOST, false);
        over_bench_lag(b, COLUMN_N, 1 + (int64_t)(draw(&seed) % 40), -1, true);
    }
    over_bench_start(b);
    return b;
}

static void compare_with_brute_force(stream_t stream, int row_count, bool restarts_always) {
    uint64_t seed = stream.seed;
    over_bench_t *b = start(&stream, true, restarts_always);
    past_t pasts[HOSTS];
    for (size_t i = 0; i < HOSTS; i++)
        pasts[i] = (past_t){.rows = ARENA_NEW(&b->h->arena, sample_t, ROW_COUNT)};
    buffer_t expected = {0};
    for (int i = 0; i < row_count; i++) {
        sample_t row = draw_sample(&stream);
        past_t *past = &pasts[row.values[COLUMN_HOST].text[0] == 'c'];
        remember(past, row);
        write_expected(b, past, &expected);
        const char *got = push(b, &stream, &row);
        REQUIRE(strcmp(got, buffer_string(&expected)) == 0, "seed %llu, row %d:\n%s\nnot\n%s", (unsigned long long)seed,
                i, got, expected.data);
    }
    buffer_free(&expected);
    over_bench_destroy(&b);
}

static stream_t stream_of(uint64_t seed) {
    static const int64_t disorders[] = {0, 5, 60, 400, 3000};
    int64_t disorder = disorders[seed % 5];
    return (stream_t){.seed = seed * 1000001,
                      .disorder = disorder,
                      .delay = disorder,
                      .resolution = seed % 3 ? 0 : 2 + (int64_t)(seed % 7),
                      .newest = -200};
}

Test(over_seeded, every_answer_is_that_of_the_rows_so_far) {
    for (uint64_t seed = 0; seed < 10; seed++)
        compare_with_brute_force(stream_of(seed), ROW_COUNT, false);
}

Test(over_seeded, so_it_is_with_a_restart_after_every_step) {
    for (uint64_t seed = 11; seed < 14; seed++)
        compare_with_brute_force(stream_of(seed), 400, true);
}

Test(over_seeded, a_restart_changes_no_bit_even_with_rows_behind_the_watermark) {
    for (uint64_t seed = 20; seed < 26; seed++) {
        stream_t stream = stream_of(seed);
        stream.delay /= 4;
        over_bench_t *steady = start(&stream, false, false);
        over_bench_t *restarted = start(&stream, false, false);
        for (int i = 0; i < ROW_COUNT; i++) {
            sample_t row = draw_sample(&stream);
            const char *expected = push(steady, &stream, &row);
            const char *got = push(restarted, &stream, &row);
            REQUIRE(*got && strcmp(got, expected) == 0, "seed %d, row %d:\n%s\nnot\n%s", (int)seed, i, got, expected);
            if (draw(&stream.seed) % 40 == 0)
                harness_restart(restarted->h);
        }
        over_bench_destroy(&steady);
        over_bench_destroy(&restarted);
    }
}
