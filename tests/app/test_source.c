#include "tests/app/rig.h"

#include "runtime/memory.h"
#include "tests/support/scratch.h"

#include <stdatomic.h>

#define NUMBERS SOURCE("schema = 'n BIGINT'")
#define NARROW SOURCE("schema = 'n BIGINT', max_queue = '1KiB'")
#define TIMED(keys) SOURCE("schema = 'ts TIMESTAMP, k STRING', event_time = 'ts'" keys)
#define WINDOWS QUERY("SELECT k, count(*) AS n FROM `in` GROUP BY k, window(ts, '1 second')")

SUITE(source);

static tocsin_code_t push_event(rig_t *rig, tocsin_value_t time, const char *key) {
    return tocsin_push(rig->input, (tocsin_value_t[]){time, tocsin_string(key)}, 2, TOCSIN_FOREVER, NULL);
}

Test(source, values_and_text_keep_their_order_and_are_copied) {
    rig_t *rig = rig_new();
    rig_start(rig, SOURCE("schema = 's STRING, m MAP<STRING, DOUBLE>'") QUERY("SELECT _offset, * FROM `in`") SINK("q"));
    size_t count = 0;
    const tocsin_column_t *columns = tocsin_input_columns(rig->input, &count);
    cr_assert(count == 2 && strcmp(columns[1].name, "m") == 0 && columns[1].type == TOCSIN_MAP);
    char text[] = "abc";
    tocsin_value_t entry[] = {tocsin_string(text), tocsin_double(1.5)};
    MUST(tocsin_push(rig->input, (tocsin_value_t[]){entry[0], tocsin_nested(TOCSIN_MAP, entry, 2)}, 2, 0, NULL));
    text[0] = 'X';
    rig_push_text(rig, "{\"s\": \"d\"}\n{\"s\": \"e\"}\n");
    MUST(tocsin_push(rig->input, (tocsin_value_t[]){tocsin_null(), tocsin_null()}, 2, 0, &(int64_t){70}));
    rig_finish(rig);
    rig_expect(&rig->rows, "1,abc,[abc 1.5];2,d,null;2,e,null;70,null,null;");
    FAILS(tocsin_push_text(rig->input, "{}", 2, 0, NULL), TOCSIN_ERROR_CLOSED, "ended");
    rig_destroy(rig);
}

Test(source, text_is_in_the_sources_format) {
    rig_t *rig = rig_new();
    rig_start(rig, SOURCE("format = 'csv', schema = 'n INT, s STRING'") SINK("in"));
    rig_push_text(rig, "1,\"a,b\"");
    rig_push_text(rig, "2,c\n");
    rig_finish(rig);
    rig_expect(&rig->rows, "1,a,b;2,c;");
    rig_destroy(rig);
}

Test(source, a_push_that_does_not_fit_is_refused_and_takes_no_position) {
    rig_t *rig = rig_new();
    tocsin_input_t *none = NULL;
    MUST(rig_load(rig, TIMED("") SINK("in")));
    FAILS(tocsin_input(rig->job, "in", &none), TOCSIN_ERROR_USAGE, "started");
    rig_start(rig, TIMED("") SINK("in"));
    FAILS(tocsin_input(rig->job, "out", &none), TOCSIN_ERROR_USAGE, "no app source named 'out'");
    FAILS(tocsin_push(none, NULL, 0, 0, NULL), TOCSIN_ERROR_USAGE, "NULL");
    FAILS(rig_push_number(rig, 1, 0), TOCSIN_ERROR_USAGE, "expected 2 values, but got 1");
    FAILS(push_event(rig, tocsin_double(1), "a"), TOCSIN_ERROR_USAGE, "column ts: expected TIMESTAMP");
    FAILS(push_event(rig, tocsin_timestamp(1), "\xff"), TOCSIN_ERROR_USAGE, "column k: a STRING is not valid UTF-8");
    FAILS(tocsin_push_text(rig->input, NULL, 1, 0, NULL), TOCSIN_ERROR_USAGE, "NULL");
    FAILS(tocsin_push_text(rig->input, "", 0, 0, &(int64_t){-1}), TOCSIN_ERROR_USAGE, "greater than 0");
    int64_t position = 0;
    MUST(tocsin_push_text(rig->input, NULL, 0, 0, &position));
    cr_assert_eq(position, 1);
    FAILS(tocsin_push_text(rig->input, "", 0, 0, &position), TOCSIN_ERROR_USAGE, "greater than 1");
    rig_finish(rig);
    rig_expect(&rig->rows, "");
    rig_destroy(rig);
}

Test(source, rows_that_cannot_be_used_are_dead_letters_or_fail_the_job) {
    rig_t *rig = rig_new();
    rig_start(rig, TIMED(", max_record = '16'") QUERY("SELECT reason, position, raw FROM _dead_letters") SINK("q"));
    MUST(push_event(rig, tocsin_null(), "a"));
    MUST(push_event(rig, tocsin_timestamp(7258118400000000), "b"));
    MUST(push_event(rig, tocsin_timestamp(1), "more than sixteen bytes"));
    rig_push_text(rig, "nonsense");
    rig_finish(rig);
    rig_expect(&rig->rows, "decode,push, offset 1,{\"ts\":null,\"k\":\"a\"};"
                           "future,push, offset 2,{\"ts\":\"2200-01-01T00:00:00Z\",\"k\":\"b\"};"
                           "too_large,push, offset 3,;decode,push, offset 4,nonsense;");

    rig_start(rig, TIMED(", on_error = 'fail'") SINK("in"));
    MUST(push_event(rig, tocsin_null(), "a"));
    FAILS(tocsin_wait(rig->job, TOCSIN_FOREVER), TOCSIN_ERROR_RUN, "push, offset 1: the event time 'ts' is missing");
    FAILS(push_event(rig, tocsin_timestamp(1), "a"), TOCSIN_ERROR_RUN, "failed");
    rig_destroy(rig);
}

Test(source, the_watermark_and_the_end_close_windows_but_a_stop_does_not) {
    rig_t *rig = rig_new();
    for (int ends = 0; ends < 2; ends++) {
        rig_start(rig, TIMED(", watermark = '1s', idle = 'never'") WINDOWS SINK("q"));
        const int64_t times[] = {100, 1500, 200, 2000, 300};
        for (size_t i = 0; i < COUNT_OF(times); i++)
            MUST(push_event(rig, tocsin_timestamp(times[i] * 1000), "a"));
        (ends ? rig_finish : rig_stop)(rig);
        rig_expect(&rig->rows, ends ? "a,2;a,1;a,1;" : "a,2;");
    }
    rig_destroy(rig);
}

Test(source, time_moves_on_when_it_is_idle) {
    rig_t *rig = rig_new();
    rig_start(rig, TIMED(", idle = '10ms'") WINDOWS SINK("q"));
    MUST(push_event(rig, tocsin_timestamp(999000), "a"));
    rig_await(rig, &rig->rows, "a,1;");
    rig_destroy(rig);
}

// Returns how many were accepted.
static int64_t hold_and_fill(rig_t *rig) {
    rig_hold(rig, true);
    MUST(rig_push_number(rig, 0, 0));
    rig_await(rig, &rig->rows, "0;");
    int64_t count = 1;
    while (rig_push_number(rig, count, 0) == TOCSIN_OK)
        cr_assert_lt(++count, 1024 / 16, "the queue has no bound");
    return count;
}

static void expect_numbers(rig_t *rig, int64_t count) {
    buffer_t expected = {0};
    for (int64_t i = 0; i < count; i++)
        buffer_printf(&expected, "%d;", (int)i);
    rig_expect(&rig->rows, buffer_string(&expected));
    buffer_free(&expected);
}

Test(source, a_full_queue_refuses_or_waits_and_a_stop_loses_none_of_it) {
    rig_t *rig = rig_new();
    rig_start(rig, NARROW SINK("in"));
    int64_t count = hold_and_fill(rig);
    FAILS(rig_push_number(rig, -1, 5), TOCSIN_ERROR_FULL, "max_queue");
    MUST(tocsin_stop(rig->job));
    rig_hold(rig, false);
    while (rig_push_number(rig, count, TOCSIN_FOREVER) == TOCSIN_OK)
        count++;
    MUST(tocsin_wait(rig->job, TOCSIN_FOREVER));
    FAILS(rig_push_number(rig, -1, TOCSIN_FOREVER), TOCSIN_ERROR_STOPPED, "stop");
    expect_numbers(rig, count);
    cr_assert_eq(tocsin_input_durable(rig->input, 1, TOCSIN_FOREVER), 0, "there is no checkpoint folder");
    rig_destroy(rig);
}

Test(source, a_push_larger_than_the_queue_is_taken) {
    rig_t *rig = rig_new();
    rig_start(rig, SOURCE("format = 'text', max_queue = '1KiB'") QUERY("SELECT length(value) FROM `in`") SINK("q"));
    char text[5001] = {0};
    memset(text, 'x', 5000);
    for (int i = 0; i < 2; i++) {
        rig_push_text(rig, text);
        rig_push_text(rig, "y");
    }
    rig_finish(rig);
    rig_expect(&rig->rows, "5000;1;5000;1;");
    rig_destroy(rig);
}

static const char *fail_row(rig_t *rig, const tocsin_row_t *row) {
    (void)rig, (void)row;
    return "no room";
}

Test(source, a_failure_wakes_a_push_that_waits) {
    rig_t *rig = rig_new();
    rig->on_row = fail_row;
    rig_start(rig, NARROW SINK("in"));
    hold_and_fill(rig);
    rig_hold(rig, false);
    FAILS(rig_push_number(rig, -1, TOCSIN_FOREVER), TOCSIN_ERROR_RUN, "failed");
    rig_destroy(rig);
}

static const char *flood(rig_t *rig, const tocsin_row_t *row) {
    tocsin_code_t code = TOCSIN_OK;
    while (code == TOCSIN_OK)
        code = rig_push_number(rig, 1, TOCSIN_FOREVER);
    return row->count && code == TOCSIN_ERROR_FULL && !tocsin_input_durable(rig->input, 1, -1) ? "was full" : "other";
}

Test(source, a_callback_never_waits_for_its_own_job) {
    rig_t *rig = rig_new();
    rig->on_row = flood;
    rig_start(rig, NARROW SINK("in"));
    MUST(rig_push_number(rig, 0, 0));
    FAILS(tocsin_wait(rig->job, TOCSIN_FOREVER), TOCSIN_ERROR_RUN, "was full");
    rig_destroy(rig);
}

enum { PUSHERS = 4 };

typedef struct {
    rig_t *rig;
    pthread_t thread;
    int64_t index, accepted;
    tocsin_code_t last;
} pusher_t;

static _Atomic int64_t seen[PUSHERS];

static void *push_until_refused(void *argument) {
    pusher_t *self = argument;
    while ((self->last = rig_push_number(self->rig, self->accepted * PUSHERS + self->index, -1)) == TOCSIN_OK)
        self->accepted++;
    return NULL;
}

static const char *check_order(rig_t *rig, const tocsin_row_t *row) {
    (void)rig;
    int64_t number = row->values[0].as.integer, turn = seen[number % PUSHERS]++;
    return number / PUSHERS == turn && row->values[1].as.integer == turn + 1 ? NULL : "out of order";
}

#define COUNTING(keys)                                                                                                 \
    CHECKPOINTS SOURCE("schema = 'n BIGINT', " keys)                                                                   \
        QUERY("SELECT n, count(*) OVER (PARTITION BY n % 4 ORDER BY _arrival) AS turn FROM `in`") SINK("q")

Test(source, threads_lose_nothing_through_reloads_and_a_stop) {
    rig_t *rig = rig_new();
    rig->on_row = check_order;
    rig_start(rig, COUNTING("max_queue = '4KiB'"));
    pusher_t pushers[PUSHERS];
    for (int i = 0; i < PUSHERS; i++) {
        pushers[i] = (pusher_t){.rig = rig, .index = i};
        cr_assert_eq(pthread_create(&pushers[i].thread, NULL, push_until_refused, &pushers[i]), 0);
    }
    rig_await(rig, &rig->rows, ",100;");
    MUST(tocsin_reload(rig->job, "parallelism = 2\n" COUNTING("max_queue = '4KiB'")));
    MUST(tocsin_reload(rig->job, "chain = false\n" COUNTING("max_queue = '64KiB'")));
    MUST(tocsin_checkpoint(rig->job, TOCSIN_FOREVER, NULL));
    rig_stop(rig);
    int64_t total = 0;
    for (int i = 0; i < PUSHERS; i++) {
        pthread_join(pushers[i].thread, NULL);
        cr_assert_eq(pushers[i].last, TOCSIN_ERROR_STOPPED);
        cr_assert_eq(seen[i], pushers[i].accepted);
        total += pushers[i].accepted;
    }
    cr_assert_eq(tocsin_input_durable(rig->input, 0, 0), total);
    rig_destroy(rig);
}

Test(source, positions_go_on_from_the_last_durable_one) {
    rig_t *rig = rig_new();
    rig_start(rig, CHECKPOINTS NUMBERS SINK("in"));
    MUST(tocsin_push_text(rig->input, "{\"n\": 1}", 8, 0, &(int64_t){40}));
    rig_await(rig, &rig->rows, "1;");
    cr_assert_eq(tocsin_input_durable(rig->input, 40, 5), 0);
    MUST(tocsin_checkpoint(rig->job, TOCSIN_FOREVER, NULL));
    cr_assert_eq(tocsin_input_durable(rig->input, 40, TOCSIN_FOREVER), 40);
    rig->on_row = fail_row;
    MUST(rig_push_number(rig, 2, 0));
    cr_assert_eq(tocsin_input_durable(rig->input, 41, TOCSIN_FOREVER), 40);
    FAILS(tocsin_wait(rig->job, TOCSIN_FOREVER), TOCSIN_ERROR_RUN, "no room");

    rig->on_row = NULL;
    rig_start(rig, CHECKPOINTS NUMBERS QUERY("SELECT _offset FROM `in`") SINK("q"));
    cr_assert_eq(tocsin_input_durable(rig->input, 0, 0), 40);
    MUST(rig_push_number(rig, 2, 0));
    rig_stop(rig);
    rig_expect(&rig->rows, "41;");
    rig_destroy(rig);
}

Test(source, a_checkpoint_covers_every_push_before_it) {
    enum { ROUNDS = 5, EACH = 5000 };
    const char *topology = CHECKPOINTS NUMBERS "sources.idle = {type = 'app', schema = 'n BIGINT'}\n" SINK("in");
    rig_t *rig = rig_new();
    for (int64_t round = 0; round < ROUNDS; round++) {
        rig_start(rig, topology);
        cr_assert_eq(tocsin_input_durable(rig->input, 0, 0), round * EACH);
        for (int i = 0; i < EACH; i++)
            MUST(rig_push_number(rig, i, TOCSIN_FOREVER));
        MUST(tocsin_checkpoint(rig->job, TOCSIN_FOREVER, NULL));
        cr_assert_eq(tocsin_input_durable(rig->input, 0, 0), (round + 1) * EACH);
        MUST(tocsin_abort(rig->job));
    }
    rig_destroy(rig);
}

Test(source, a_checkpoint_fails_if_the_pushes_are_not_read) {
    rig_t *rig = rig_new();
    rig->on_row = fail_row;
    rig_start(rig, CHECKPOINTS NARROW SINK("in"));
    hold_and_fill(rig);
    FAILS(tocsin_checkpoint(rig->job, 5, NULL), TOCSIN_ERROR_TIMEOUT, "checkpoint");
    rig_hold(rig, false);
    FAILS(tocsin_checkpoint(rig->job, TOCSIN_FOREVER, NULL), TOCSIN_ERROR_RUN, "no room");
    cr_assert_eq(tocsin_input_durable(rig->input, 0, 0), 0);
    rig_await(rig, &rig->log, "the job has failed: out: its callback failed: no room");
    rig_destroy(rig);
}

Test(source, a_reload_that_is_turned_back_leaves_no_input) {
#define MORE(type) NUMBERS "sources.more = {type = 'app', schema = 'n " type "'}\n" SINK("more")
    rig_t *rig = rig_new();
    rig_start(rig, NUMBERS SINK("in"));
    FAILS(tocsin_reload(rig->job, MORE("STRING") "sinks.f = {type = 'file', from = 'more', path = '/dev/null/f'}"),
          TOCSIN_ERROR_RUN, "/dev/null");
    FAILS(tocsin_input(rig->job, "more", &rig->input), TOCSIN_ERROR_USAGE, "no app source named 'more'");
    MUST(tocsin_reload(rig->job, MORE("BIGINT")));
    MUST(tocsin_input(rig->job, "more", &rig->input));
    MUST(rig_push_number(rig, 0, 0));
    rig_stop(rig);
    expect_numbers(rig, 1);
    rig_destroy(rig);
}

Test(source, exactly_once_needs_a_promise_to_replay) {
#define TO_FILE "sinks.f = {type = 'file', from = 'in', path = 'out.jsonl', delivery = 'exactly-once'}"
    rig_t *rig = rig_new();
    FAILS(rig_load(rig, CHECKPOINTS NUMBERS TO_FILE), TOCSIN_ERROR_USAGE, "'in' cannot");
    rig_start(rig, CHECKPOINTS SOURCE("schema = 'n BIGINT', replays = true") TO_FILE);
    MUST(rig_push_number(rig, 7, 0));
    rig_stop(rig);
    cr_assert_str_eq(scratch_read("out.jsonl"), "{\"n\":7}\n");
    rig_destroy(rig);
}

Test(source, a_reload_may_add_one_but_not_remove_or_reshape_it) {
    rig_t *rig = rig_new();
    rig_start(rig, NUMBERS SINK("in"));
    MUST(rig_push_number(rig, 0, 0));
    FAILS(tocsin_reload(rig->job, SOURCE("schema = 'n STRING'") SINK("in")), TOCSIN_ERROR_USAGE, "format or schema");
    FAILS(tocsin_reload(rig->job, "sources.r.type = 'rate'\n" SINK("r")), TOCSIN_ERROR_USAGE, "pushing to 'in'");
    MUST(rig_push_number(rig, 1, 0));
    MUST(tocsin_input_end(rig->input));
    MUST(tocsin_wait(rig->job, TOCSIN_FOREVER));
    expect_numbers(rig, 2);

    rig_start(rig, NUMBERS SINK("in"));
    MUST(tocsin_reload(rig->job, NUMBERS "sources.more = {type = 'app', schema = 'n BIGINT'}\n" SINK("more")));
    MUST(tocsin_input_end(rig->input));
    MUST(tocsin_input(rig->job, "more", &rig->input));
    MUST(rig_push_number(rig, 0, 0));
    rig_finish(rig);
    expect_numbers(rig, 1);
    rig_destroy(rig);
}
