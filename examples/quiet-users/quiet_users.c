// Counts each user's events, and emits the count once the user has been quiet for 30 minutes.
//
//   cc -shared -fPIC $(pkg-config --cflags tocsin) quiet_users.c -o quiet_users.so
//   tocsin test quiet-users.toml
#include <tocsin/processor.h>

#include <stdlib.h>

typedef struct {
    int64_t quiet; // In microseconds.
} settings_t;

// The fields of `value_type`.
enum { EVENTS, FIRST_SEEN, LAST_SEEN, FIELDS };

static int on_open(void **self_p, tocsin_context_t *context) {
    int64_t quiet = INT64_C(30) * 60 * 1000000;
    if (tocsin_option_duration(context, "quiet", &quiet) != 0)
        return -1;
    size_t key_count = 0;
    tocsin_by_columns(context, &key_count);
    if (key_count != 1)
        return tocsin_fail(context, "`by` must be one column, the user");
    settings_t *settings = malloc(sizeof *settings);
    if (!settings)
        return tocsin_fail(context, "out of memory");
    settings->quiet = quiet;
    *self_p = settings;
    return 0;
}

static int on_row(void *self, tocsin_context_t *context, const tocsin_row_t *row) {
    (void)row;
    const settings_t *settings = self;
    int64_t time = tocsin_time(context), events = 1, first = time, last = time;
    tocsin_value_t before = tocsin_value_get(context);
    if (before.type != TOCSIN_NULL) {
        const tocsin_value_t *field = before.as.items;
        events += field[EVENTS].as.integer;
        // A late row must not bring the timer forward.
        first = field[FIRST_SEEN].as.integer < time ? field[FIRST_SEEN].as.integer : time;
        last = field[LAST_SEEN].as.integer > time ? field[LAST_SEEN].as.integer : time;
    }
    const tocsin_value_t after[FIELDS] = {tocsin_bigint(events), tocsin_timestamp(first), tocsin_timestamp(last)};
    tocsin_value_set(context, tocsin_nested(TOCSIN_STRUCT, after, FIELDS));
    // A key has one timer of each name, so every event postpones it.
    return tocsin_timer_set(context, TOCSIN_EVENT_TIME, "quiet", last + settings->quiet);
}

static int on_timer(void *self, tocsin_context_t *context, const tocsin_timer_t *timer) {
    (void)self;
    (void)timer;
    tocsin_value_t visit = tocsin_value_get(context);
    if (visit.type == TOCSIN_NULL)
        return 0;
    const tocsin_value_t *field = visit.as.items;
    const tocsin_value_t row[] = {tocsin_timestamp(tocsin_time(context)), tocsin_key(context).values[0], field[EVENTS],
                                  field[FIRST_SEEN], field[LAST_SEEN]};
    tocsin_emit(context, row, sizeof row / sizeof *row);
    return tocsin_forget(context);
}

static const char *const options[] = {"quiet", NULL};

const tocsin_processor_t tocsin_processor = {
    .abi = TOCSIN_PROCESSOR_ABI,
    .value_type = "STRUCT<events: BIGINT, first_seen: TIMESTAMP, last_seen: TIMESTAMP>",
    .options = options,
    .open = on_open,
    .close = free,
    .row = on_row,
    .timer = on_timer,
};
