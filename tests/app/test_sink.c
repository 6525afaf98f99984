#include "tests/app/rig.h"

#include "tests/support/scratch.h"

#include <unistd.h>

#define NUMBERS SOURCE("schema = 'n BIGINT'")

SUITE(sink);

static void checkpoint(rig_t *rig) {
    MUST(tocsin_checkpoint(rig->job, TOCSIN_FOREVER, NULL));
}

static void deliver(rig_t *rig, int64_t number) {
    char text[32];
    snprintf(text, sizeof text, "%d;", (int)number);
    MUST(rig_push_number(rig, number, 0));
    rig_await(rig, &rig->rows, text);
}

Test(sink, epochs_with_rows_are_numbered_in_turn_across_restarts) {
    rig_t *rig = rig_new();
    rig_start(rig, CHECKPOINTS NUMBERS SINK("in"));
    checkpoint(rig);
    deliver(rig, 1);
    deliver(rig, 2);
    for (int i = 0; i < 3; i++)
        checkpoint(rig);
    deliver(rig, 3);
    rig_stop(rig);
    rig_expect(&rig->events, "resumed 0;row 1;row 1;sealed 1;durable 1;row 2;sealed 2;durable 2;");
    rig_start(rig, CHECKPOINTS NUMBERS SINK("in"));
    deliver(rig, 4);
    rig_finish(rig);
    rig_expect(&rig->events, "resumed 2;row 3;sealed 3;durable 3;");
    rig_destroy(rig);
}

Test(sink, with_no_checkpoint_folder_nothing_is_called_durable) {
    rig_t *rig = rig_new();
    rig_start(rig, NUMBERS SINK("in"));
    deliver(rig, 1);
    rig_stop(rig);
    rig_expect(&rig->events, "resumed 0;row 1;sealed 1;");
    rig_destroy(rig);
}

static tocsin_epoch_event_t fatal_event;

static const char *fail_at_event(tocsin_epoch_event_t event) {
    return event == fatal_event ? "the disk is full" : NULL;
}

Test(sink, a_callback_fails_the_job_and_only_a_durable_epoch_counts) {
    rig_t *rig = rig_new();
    rig->on_epoch = fail_at_event;
    fatal_event = TOCSIN_EPOCH_RESUMED;
    MUST(rig_load(rig, CHECKPOINTS NUMBERS SINK("in")));
    FAILS(tocsin_start(rig->job), TOCSIN_ERROR_RUN, "out: its callback failed: the disk is full");
    for (fatal_event = TOCSIN_EPOCH_SEALED; fatal_event <= TOCSIN_EPOCH_DURABLE; fatal_event++) {
        rig_start(rig, CHECKPOINTS NUMBERS SINK("in"));
        deliver(rig, 1);
        MUST(tocsin_stop(rig->job));
        FAILS(tocsin_wait(rig->job, TOCSIN_FOREVER), TOCSIN_ERROR_RUN, "out: its callback failed: the disk is full");
    }
    rig_expect(&rig->events, "resumed 0;row 1;sealed 1;durable 1;");
    rig_start(rig, CHECKPOINTS NUMBERS SINK("in"));
    rig_stop(rig);
    rig_expect(&rig->events, "resumed 1;");
    rig_destroy(rig);
}

Test(sink, one_with_no_callback_is_refused_before_anything_is_opened) {
    rig_t *rig = rig_new();
    const char *topology = CHECKPOINTS NUMBERS "sinks.other = {type = 'app', from = 'in'}";
    MUST(rig_load(rig, topology));
    FAILS(tocsin_start(rig->job), TOCSIN_ERROR_USAGE, "other: this app sink has no callback");
    cr_assert_neq(access(scratch_path("state"), F_OK), 0);
    rig_start(rig, CHECKPOINTS NUMBERS SINK("in"));
    FAILS(tocsin_reload(rig->job, topology), TOCSIN_ERROR_USAGE, "other: this app sink has no callback");
    deliver(rig, 1);
    rig_destroy(rig);
}

Test(sink, reloads_keep_the_callbacks_and_never_repeat_a_number) {
    rig_t *rig = rig_new();
    rig_start(rig, CHECKPOINTS NUMBERS SINK("in"));
    deliver(rig, 1);
    MUST(tocsin_reload(rig->job, CHECKPOINTS NUMBERS));
    MUST(tocsin_reload(rig->job, CHECKPOINTS NUMBERS QUERY("SELECT 'new' AS s, n FROM `in`") SINK("q")));
    deliver(rig, 2);
    rig_stop(rig);
    rig_expect(&rig->rows, "1;new,2;");
    rig_expect(&rig->events, "resumed 0;row 1;sealed 1;durable 1;row 2;sealed 2;durable 2;");
    rig_destroy(rig);
}

Test(sink, a_callback_that_holds_the_job_back_is_named) {
    rig_t *rig = rig_new();
    rig_start(rig, NUMBERS SINK("in"));
    rig_hold(rig, true);
    deliver(rig, 1);
    rig_await(rig, &rig->log, "out: this sink's callback has taken nearly all of the last");
    rig_hold(rig, false);
    rig_await(rig, &rig->log, "out: this sink takes rows again");
    rig_destroy(rig);
}
