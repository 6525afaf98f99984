#include "operators/net/lines.h"
#include "operators/sinks/outbox.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

SUITE(sink_outbox);

static outbox_t outbox;
static size_t room;
static buffer_t written;

static size_t write_what_fits(outbox_t *self, text_t bytes) {
    (void)self;
    size_t size = bytes.size < room ? bytes.size : room;
    buffer_append(&written, bytes.data, size);
    room -= size;
    return size;
}

static void encode_line(const schema_t *schema, const value_t *row, buffer_t *out) {
    (void)schema;
    buffer_printf(out, "%.*s\n", TEXT_ARGS(value_as_text(row[0])));
}

static void *open_sink(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    outbox_init(&outbox, node, ctx);
    outbox.encode = encode_line;
    outbox.write = write_what_fits;
    return &outbox;
}

static void close_sink(void *self) {
    outbox_free(self);
    buffer_free(&written);
}

static const operator_t sink_operator = {
    .name = "narrow",
    .traits = OPERATOR_SINK,
    .open = open_sink,
    .close = close_sink,
    .record = outbox_record,
    .end = outbox_end,
    .poll = outbox_poll,
    .flush = outbox_flush,
    .snapshot = outbox_snapshot,
};

static harness_t *h;
static const plan_node_t *in, *sink;

static void start(void) {
    h = harness_new();
    in = harness_input(h, "line STRING");
    sink = outbox_plan(h->plan, &(sink_request_t){.name = "out", .input = in}, &sink_operator, NULL, 0, NULL);
    harness_start(h, NULL);
}

static void finish(void) {
    harness_destroy(&h);
}

static void make_room(size_t size) {
    room = size;
    outbox_poll(&outbox);
}

Test(sink_outbox, a_cut_line_is_sent_again_whole, .init = start, .fini = finish) {
    room = 6;
    harness_push(h, in, "one");
    harness_push(h, in, "three");
    cr_assert_eq(harness_vital(h, sink, VITAL_OUT), 1);
    cr_assert_eq(harness_vital(h, sink, VITAL_QUEUED), 1);
    outbox_rewind(&outbox);
    make_room(100);
    cr_assert_str_eq(buffer_string(&written), "one\nththree\n");
    cr_assert_eq(harness_vital(h, sink, VITAL_OUT), 2);
}

Test(sink_outbox, an_epoch_waits_only_for_rows_from_before_its_marker, .init = start, .fini = finish) {
    chain_t *chain = h->solo->chain;
    snapshot_t snapshot;
    harness_push(h, in, "before");
    chain_begin_snapshot(chain);
    cr_assert_not(chain_continue_snapshot(chain, 1 << 20));
    harness_push(h, in, "after");
    make_room(strlen("before"));
    cr_assert_not(chain_take_snapshot(chain, &snapshot));
    make_room(1);
    cr_assert(chain_take_snapshot(chain, &snapshot));
    snapshot_free(&snapshot);
}

Test(sink_outbox, a_pile_of_rows_pushes_back_and_is_drained_at_the_end, .init = start, .fini = finish) {
    int64_t rows = 0;
    for (; !chain_is_congested(h->solo->chain); rows++) {
        cr_assert_lt(rows, 100000);
        harness_push(h, in, "a row of some forty bytes, give or take");
    }
    harness_notify(h, in, (notice_t){.kind = NOTICE_END});
    cr_assert(chain_is_draining(h->solo->chain));
    make_room(SIZE_MAX);
    cr_assert_not(chain_is_congested(h->solo->chain));
    cr_assert_not(chain_is_draining(h->solo->chain));
    cr_assert_eq(harness_vital(h, sink, VITAL_OUT), rows);
    cr_assert_eq(lines_count(buffer_text(&written)), (size_t)rows);
}

Test(sink_outbox, a_long_run_of_newlines_is_counted_at_every_length) {
    static char newlines[9000];
    memset(newlines, '\n', sizeof newlines);
    for (size_t size = 0; size < sizeof newlines; size += 7)
        cr_assert_eq(lines_count((text_t){newlines + 1, size}), size);
}
