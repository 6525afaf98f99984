// Linked into a program with --wrap=tocsin_setup_sink, this kills it on either side of its third epoch's checkpoint:
// once it has sealed the epoch if KILL_WHEN is "sealed", or before it hears of the checkpoint if that is "durable".
#include <tocsin.h>

#include <signal.h>
#include <stdlib.h>

typedef tocsin_code_t setup_sink_fn(tocsin_setup_t *setup, const char *sink, tocsin_row_fn *on_row,
                                    tocsin_epoch_fn *on_epoch, void *context);

setup_sink_fn real_setup_sink __asm__("__real_tocsin_setup_sink");
setup_sink_fn wrap_setup_sink __asm__("__wrap_tocsin_setup_sink");

static tocsin_epoch_fn *programs_callback;

static void die_if(const char *moment) {
    static int visits;
    const char *wanted = getenv("KILL_WHEN");
    if (wanted && strcmp(wanted, moment) == 0 && ++visits == 3)
        raise(SIGKILL);
}

static const char *follow_or_die(void *context, tocsin_epoch_event_t event, int64_t epoch) {
    if (event == TOCSIN_EPOCH_DURABLE)
        die_if("durable");
    const char *failure = programs_callback(context, event, epoch);
    if (event == TOCSIN_EPOCH_SEALED)
        die_if("sealed");
    return failure;
}

tocsin_code_t wrap_setup_sink(tocsin_setup_t *setup, const char *sink, tocsin_row_fn *on_row, tocsin_epoch_fn *on_epoch,
                              void *context) {
    programs_callback = on_epoch;
    return real_setup_sink(setup, sink, on_row, follow_or_die, context);
}
