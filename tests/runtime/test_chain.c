#include "runtime/memory.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

#include <stdlib.h>

SUITE(chain);

// Emits each row's time again when the watermark reaches it, with the watermark that it saw.
typedef struct {
    context_t *ctx;
    state_table_t *table;
} echo_t;

static void save_nothing(void *owner, const void *entry, buffer_t *out) {
    (void)owner, (void)entry, (void)out;
}

static void load_nothing(void *owner, void *entry, unpacker_t *in) {
    (void)owner, (void)entry, (void)in;
}

static void echo_back(void *owner, void *entry, int64_t deadline) {
    const echo_t *self = owner;
    const value_t row[] = {value_integer(deadline)};
    state_remove(self->table, entry);
    context_emit(self->ctx, &(record_t){row, deadline, 0});
}

static void *open_echo(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)node, (void)err;
    static const state_class_t kind = {.save = save_nothing, .load = load_nothing, .fire = echo_back};
    echo_t *self = memory_alloc(sizeof *self);
    *self = (echo_t){ctx, context_table(ctx, &kind, 1, self)};
    return self;
}

static void echo_record(void *object, size_t port, const record_t *record) {
    (void)port;
    const echo_t *self = object;
    state_key_t key = state_key((text_t){(const char *)&record->time, sizeof record->time});
    state_schedule(self->table, state_touch(self->table, key, NULL), record->time);
}

static const operator_t echo_operator = {
    .name = "echo", .traits = OPERATOR_KEYED, .open = open_echo, .close = free, .record = echo_record};

static harness_t *h;
static const plan_node_t *left, *right;

static void start(unsigned traits) {
    h = harness_new();
    left = harness_input(h, "ts TIMESTAMP");
    right = harness_input(h, "ts TIMESTAMP");
    plan_node_t *echo = plan_add(h->plan, "q", &echo_operator, NULL, left->schema);
    echo->traits |= traits;
    plan_connect(h->plan, echo, left);
    plan_connect(h->plan, echo, right);
    harness_start(h, echo);
}

static void finish(void) {
    harness_destroy(&h);
}

static void end_both(int64_t last_time) {
    harness_notify(h, left, (notice_t){.kind = NOTICE_END, .time = last_time});
    harness_notify(h, right, (notice_t){.kind = NOTICE_END, .time = TIME_MIN});
}

Test(chain, the_slowest_input_holds_the_watermark, .fini = finish) {
    start(0);
    harness_push(h, left, "5s");
    harness_advance(h, left, 9 * SECOND);
    harness_advance(h, right, 5 * SECOND - 1);
    cr_assert_str_eq(harness_take(h), "");
    harness_advance(h, right, 5 * SECOND);
    cr_assert_str_eq(harness_take(h), "5s\n");
    cr_assert_eq(h->watermark, 5 * SECOND);
}

Test(chain, an_idle_input_holds_nothing_back_until_it_is_active_again, .fini = finish) {
    start(0);
    harness_advance(h, left, 9 * SECOND);
    harness_notify(h, right, (notice_t){.kind = NOTICE_IDLE});
    cr_assert_eq(h->watermark, 9 * SECOND);
    harness_notify(h, right, (notice_t){.kind = NOTICE_ACTIVE});
    harness_advance(h, left, 20 * SECOND);
    cr_assert_eq(h->watermark, 9 * SECOND);
}

Test(chain, when_all_are_idle_the_slowest_that_is_still_on_time_leads, .fini = finish) {
    start(0);
    harness_advance(h, left, 20 * SECOND);
    harness_advance(h, right, 10 * SECOND);
    harness_notify(h, left, (notice_t){.kind = NOTICE_IDLE});
    harness_notify(h, right, (notice_t){.kind = NOTICE_IDLE});
    harness_advance(h, left, 25 * SECOND);
    harness_advance(h, right, 15 * SECOND);
    cr_assert_eq(h->watermark, 15 * SECOND);
}

Test(chain, an_idle_input_that_was_overtaken_is_not_waited_for, .fini = finish) {
    start(0);
    harness_advance(h, left, HOUR);
    harness_advance(h, right, 10 * SECOND);
    harness_notify(h, right, (notice_t){.kind = NOTICE_IDLE});
    harness_notify(h, left, (notice_t){.kind = NOTICE_IDLE});
    harness_advance(h, left, 2 * HOUR);
    cr_assert_eq(h->watermark, 2 * HOUR);
}

Test(chain, an_input_that_has_ended_holds_nothing_back, .fini = finish) {
    start(0);
    harness_advance(h, left, 9 * SECOND);
    harness_notify(h, right, (notice_t){.kind = NOTICE_END, .time = SECOND});
    cr_assert_eq(h->watermark, 9 * SECOND);
    cr_assert_not(h->has_ended);
}

Test(chain, a_deadline_that_has_passed_fires_right_after_its_record, .fini = finish) {
    start(0);
    harness_advance(h, left, 9 * SECOND);
    harness_advance(h, right, 9 * SECOND);
    harness_push(h, left, "2s");
    cr_assert_str_eq(harness_take(h), "2s\n");
}

Test(chain, the_end_fires_no_deadline_beyond_the_last_event_time, .fini = finish) {
    start(0);
    harness_push(h, left, "5s");
    harness_push(h, left, "6s");
    end_both(5 * SECOND);
    cr_assert_str_eq(harness_take(h), "5s\n");
    cr_assert(h->has_ended);
}

Test(chain, the_end_flushes_held_rows_without_taking_the_watermark_past_it, .fini = finish) {
    start(OPERATOR_FLUSHES);
    harness_push(h, left, "1h");
    end_both(5 * SECOND);
    cr_assert_str_eq(harness_take(h), "1h\n");
    cr_assert_eq(h->watermark, 5 * SECOND);
}

Test(chain, the_end_is_not_stored_as_a_watermark, .fini = finish) {
    start(OPERATOR_FLUSHES);
    end_both(HOUR);
    harness_restart(h);
    harness_push(h, left, "5s");
    cr_assert_str_eq(harness_take(h), "");
}

Test(chain, a_watermark_and_its_deadlines_outlive_a_restart, .fini = finish) {
    start(0);
    harness_push(h, left, "30s");
    harness_advance(h, left, 9 * SECOND);
    harness_advance(h, right, 9 * SECOND);
    harness_restart(h);
    harness_advance(h, left, MINUTE);
    harness_advance(h, right, MINUTE);
    cr_assert_str_eq(harness_take(h), "30s\n");
}
