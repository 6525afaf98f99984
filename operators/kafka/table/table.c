#include "operators/kafka/table/table.h"

#include "operators/kafka/table/mirror.h"
#include "operators/sources/define.h"
#include "runtime/memory.h"

#include <stdlib.h>

enum { ROWS_PER_POLL = 4096 };
#define DISCOVER (5 * SECOND)

#define KEY(field, kind) .name = #field, .type = (kind), .offset = offsetof(kafka_table_keys_t, field)

const option_t kafka_table_options[] = {
    KAFKA_OPTIONS(kafka_table_keys_t),
    {KEY(topic, OPTION_STRING), .required = true, .help = "A topic, usually compacted, whose messages have keys."},
    {KEY(format, OPTION_STRING), .help = "How a message's value is written. By default, json."},
    {KEY(schema, OPTION_STRING), .help = "The columns, as DDL. The message's key is the hidden column `_key`."},
    {KEY(max_size, OPTION_SIZE), .fallback = "256MiB", .min = "1", .help = "The memory that its rows may take."},
    {0},
};

typedef struct {
    source_t *source;
    mirror_user_t user;
    mirror_view_t view;
    size_t emitted;
    value_t *row;
} scan_t;

static void close_scan(void *state) {
    scan_t *self = state;
    mirror_view_free(&self->view);
    mirror_leave(&self->user);
    free(self->row);
    free(self);
}

static void *open_scan(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)restored;
    scan_t *self = memory_zalloc(1, sizeof *self);
    *self = (scan_t){.source = source, .row = source_new_row(source)};
    if (!mirror_join((mirror_t *)config, &self->user, -1, context_host(source->ctx)->shard, err)) {
        close_scan(self);
        return NULL;
    }
    self->view = mirror_view(&self->user);
    return self;
}

static bool poll_scan(void *state) {
    scan_t *self = state;
    source_t *source = self->source;
    for (int count = 0; count < ROWS_PER_POLL && self->emitted < self->view.count; count++) {
        if (context_must_yield(source->ctx))
            break;
        // Where the data has a `_key` of its own, the source's row is one column shorter.
        memcpy(self->row, mirror_view_row(&self->view, self->emitted++),
               source->spec->schema->field_count * sizeof *self->row);
        source_emit(source, NULL, self->row, source->now, source->now);
    }
    if (self->emitted == self->view.count)
        source_end(source);
    source_wake_at(source, TIME_MIN);
    return false;
}

static const connector_t connector = {.open = open_scan, .close = close_scan, .poll = poll_scan};
static const source_type_t scan_type = {.name = "kafka table", .connector = &connector};

static const reading_t *define_reading(arena_t *arena, const kafka_table_keys_t *keys, const format_keys_t *format_keys,
                                       problems_t *problems) {
    const format_t *format = source_choose_format(keys->format, NULL, problems);
    const schema_t *schema = keys->schema ? source_parse_schema(arena, keys->schema, problems) : NULL;
    return format && (schema || !keys->schema) ? reading_new(arena, format, format_keys, schema, problems) : NULL;
}

const source_spec_t *kafka_table_define(arena_t *arena, const char *name, const kafka_table_keys_t *keys,
                                        const format_keys_t *format_keys, struct mirror **mirror_p,
                                        problems_t *problems) {
    topics_t *topics = ARENA_NEW(arena, topics_t, 1);
    bool ok = kafka_keys_check(&keys->kafka, consumer_settings, problems);
    if (keys->topic[0] == '^')
        ok = problems_error(problems, "topic", PROBLEM_WHOLE, "a table reads one topic, so it takes no pattern");
    else
        ok &= topics_define(topics, (strings_t){&keys->topic, 1}, "topic", arena, problems);
    const reading_t *reading = define_reading(arena, keys, format_keys, problems);
    if (!ok || !reading)
        return NULL;
    scout_orders_t orders = {.keys = &keys->kafka,
                             .topics = topics,
                             .node = name,
                             .discover = DISCOVER,
                             .start_time = TIME_NEVER,
                             .fallback_time = TIME_NEVER};
    *mirror_p = mirror_new(arena, &(mirror_spec_t){orders, reading, keys->max_size});
    source_config_t config = {
        .type = &scan_type,
        .connector_config = *mirror_p,
        .facts = {.replays = true,
                  .is_table = true,
                  .hidden[HIDDEN_KEY] = true,
                  .detail = arena_printf(arena, "table from kafka %s", keys->topic)},
        .keys = {.max_record = keys->max_size, .on_error = ON_ERROR_FAIL},
        .reading = reading,
    };
    return source_spec_new(arena, &config);
}
