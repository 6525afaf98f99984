// Each row's `v` chooses what is done, and every row that comes out depends on all that the key holds.
#include "tests/simulation/processor.h"

#include "operators/processors/processor.h"

enum { TS, K, G, V, S, COLUMNS };
enum { SUM, IS_ARMED, FIELDS };
enum { MOST_ENTRIES = 4 };

static int64_t field(tocsin_context_t *context, int index) {
    tocsin_value_t value = tocsin_value_get(context);
    return value.size ? value.as.items[index].as.integer : 0;
}

static int keep(tocsin_context_t *context, int64_t sum, bool is_armed) {
    const tocsin_value_t fields[FIELDS] = {tocsin_bigint(sum), tocsin_boolean(is_armed)};
    return tocsin_value_set(context, tocsin_nested(TOCSIN_STRUCT, fields, FIELDS));
}

// When a wall-clock timer fires is left to chance, so no row tells of it. One that is lost or comes back shows here.
static int report(tocsin_context_t *context, int64_t cause) {
    if (tocsin_timer_get(context, TOCSIN_WALL_CLOCK, "beat", NULL) != field(context, IS_ARMED))
        cause = -1;
    int64_t digest = field(context, SUM);
    tocsin_value_t key, text = tocsin_null(), entry;
    for (int more = tocsin_map_first(context, &key, &entry); more > 0; more = tocsin_map_next(context, &key, &entry)) {
        digest = (digest * 3 + key.as.integer + (int64_t)entry.size) % 97;
        text = entry;
    }
    const tocsin_value_t row[COLUMNS] = {
        [K] = tocsin_key(context).values[0], [G] = tocsin_bigint(cause), [V] = tocsin_bigint(digest), [S] = text};
    return tocsin_emit(context, row, COLUMNS);
}

static int on_row(void *self, tocsin_context_t *context, const tocsin_row_t *row) {
    (void)self;
    static const char *const names[] = {"a", "b", "again"};
    int64_t v = (row->values[V].as.integer % 100 + 100) % 100;
    tocsin_value_t oldest;
    if (v % 17 == 0)
        tocsin_forget(context);
    if (v % 4 == 0)
        tocsin_timer_set(context, TOCSIN_WALL_CLOCK, "beat", tocsin_now(context, TOCSIN_WALL_CLOCK) + v * MILLISECOND);
    keep(context, (field(context, SUM) + v) % 97, v % 4 == 0 || field(context, IS_ARMED));
    tocsin_map_put(context, tocsin_bigint(v % 7), row->values[S]);
    if (tocsin_map_size(context) > MOST_ENTRIES && tocsin_map_first(context, &oldest, NULL) > 0)
        tocsin_map_remove(context, oldest);
    if (v % 5 == 0)
        tocsin_timer_cancel(context, TOCSIN_EVENT_TIME, names[v % 3]);
    else
        tocsin_timer_set(context, TOCSIN_EVENT_TIME, names[v % 3], tocsin_time(context) + v % 8 * SECOND);
    if (v % 2)
        report(context, 0);
    return v % 11 == 0;
}

static int on_timer(void *self, tocsin_context_t *context, const tocsin_timer_t *timer) {
    (void)self;
    int64_t sum = field(context, SUM);
    bool is_armed = field(context, IS_ARMED);
    if (timer->clock == TOCSIN_WALL_CLOCK)
        return is_armed ? keep(context, sum, false) : report(context, -1);
    keep(context, (sum + 1) % 97, is_armed);
    if (strcmp(timer->name, "again") == 0 && sum % 4)
        tocsin_timer_set(context, TOCSIN_EVENT_TIME, timer->name, timer->time + 2 * SECOND);
    report(context, 1);
    return sum % 13 == 0;
}

static int on_expiry(void *self, tocsin_context_t *context) {
    (void)self;
    return report(context, 2);
}

void processor_register(extensions_t *extensions) {
    static registered_processor_t tally = {.code = {.abi = TOCSIN_PROCESSOR_ABI,
                                                    .value_type = "STRUCT<sum: BIGINT, is_armed: BOOLEAN>",
                                                    .map_key_type = "BIGINT",
                                                    .map_value_type = "STRING",
                                                    .row = on_row,
                                                    .timer = on_timer,
                                                    .expire = on_expiry}};
    extensions_add(extensions, EXTENSION_PROCESSOR, "tally", &tally);
}
