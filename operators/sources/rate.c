// Numbered rows at a steady rate. A row's time follows from its number, so a replay repeats it.
#include "operators/sources/connector.h"
#include "runtime/memory.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ROWS_PER_POLL = 2048 };

typedef struct {
    int64_t rows_per_second;
    int64_t limit;
} rate_keys_t;

typedef struct {
    source_t *source;
    const rate_keys_t *keys;
    track_t track;
    value_t *row;
    int64_t first, first_time; // The row from which this rate has applied.
    int64_t next;
} rate_t;

static const field_t fields[] = {{"timestamp", &type_timestamp, false}, {"value", &type_bigint, false}};
static const schema_t schema = {.kind = TYPE_STRUCT, .fields = fields, .field_count = COUNT_OF(fields)};

static bool define_rate(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    (void)problems;
    const rate_keys_t *keys = config;
    facts->is_live = keys->limit == OPTION_UNSET;
    facts->replays = true;
    facts->schema = &schema;
    facts->event_time = "timestamp";
    facts->detail = arena_printf(arena, "%" PRId64 " rows a second", keys->rows_per_second);
    return true;
}

static int64_t next_time(const rate_t *self, int64_t rate) {
    int64_t count = self->next - self->first;
    return self->first_time + count / rate * SECOND + count % rate * SECOND / rate;
}

static void *open_rate(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)err;
    rate_t *self = memory_zalloc(1, sizeof *self);
    *self = (rate_t){.source = source, .keys = config, .row = source_new_row(source)};
    self->first_time = context_now(source->ctx);
    if (restored) {
        int64_t rate = unpack_integer(restored);
        self->first = unpack_integer(restored);
        self->first_time = unpack_integer(restored);
        self->next = unpack_integer(restored);
        if (rate > 0 && rate != self->keys->rows_per_second) {
            self->first_time = next_time(self, rate);
            self->first = self->next;
        }
    }
    timeline_join(&source->timeline, &self->track, TIME_MIN);
    return self;
}

static void close_rate(void *state) {
    rate_t *self = state;
    free(self->row);
    free(self);
}

static bool poll_rate(void *state) {
    rate_t *self = state;
    source_t *source = self->source;
    for (int count = 0; source->spec->is_live || self->next < self->keys->limit; count++) {
        int64_t time = next_time(self, self->keys->rows_per_second);
        if (time > source->now || count == ROWS_PER_POLL || context_must_yield(source->ctx)) {
            source_wake_at(source, time);
            return time > source->now;
        }
        self->row[0] = value_integer(time);
        self->row[1] = value_integer(self->next++);
        refusal_t refusal; // Never: the time is set, and is not ahead of the clock.
        source_admit(source, &self->track, self->row, source->now, &refusal);
    }
    source_end(source);
    return false;
}

static void snapshot_rate(void *state, buffer_t *out) {
    const rate_t *self = state;
    pack_integer(out, self->keys->rows_per_second);
    pack_integer(out, self->first);
    pack_integer(out, self->first_time);
    pack_integer(out, self->next);
}

static const option_t options[] = {
    {.name = "rows_per_second",
     .type = OPTION_INTEGER,
     .offset = offsetof(rate_keys_t, rows_per_second),
     .fallback = "1",
     .min = "1",
     .max = "1000000000",
     .help = "How many rows it makes each second."},
    {.name = "limit",
     .type = OPTION_INTEGER,
     .offset = offsetof(rate_keys_t, limit),
     .min = "0",
     .help = "End after this many rows."},
    {0},
};

static const connector_t connector = {
    .define = define_rate,
    .open = open_rate,
    .close = close_rate,
    .poll = poll_rate,
    .snapshot = snapshot_rate,
};

const source_type_t rate_source = {
    .name = "rate",
    .help = "Makes rows of (timestamp, value) at a steady rate.",
    .options = options,
    .config_size = sizeof(rate_keys_t),
    .connector = &connector,
};
