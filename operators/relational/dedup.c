// Drops the rows whose key has been seen.
#include "operators/relational/order.h"

#include "runtime/exhibit.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

typedef struct {
    columns_t keys;
    int64_t within, ttl;
} dedup_config_t;

typedef struct {
    int64_t first, latest;
} sighting_t;

typedef struct {
    const dedup_config_t *config;
    const schema_t *schema;
    context_t *ctx;
    state_table_t *sightings;
    buffer_t key;
} dedup_t;

static int64_t forgotten_at(const dedup_config_t *config, const sighting_t *sighting) {
    return time_min(time_add(sighting->first, config->within), time_add(sighting->latest, config->ttl));
}

// A key whose clock lags the watermark is remembered for as long as any other.
static int64_t deadline_of(const dedup_t *self, const sighting_t *sighting) {
    int64_t span = time_min(self->config->within, self->config->ttl);
    int64_t watermark = context_watermark(self->ctx);
    return time_max(forgotten_at(self->config, sighting), watermark == TIME_MIN ? TIME_MIN : time_add(watermark, span));
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    dedup_t *self = object;
    key_of_row(&self->key, self->schema, record->values, self->config->keys);
    state_key_t key = state_key(buffer_text(&self->key));
    const sighting_t *known = state_find(self->sightings, key);
    bool is_repeat = known && record->time < forgotten_at(self->config, known);
    if (is_repeat && self->config->ttl == TIME_NEVER)
        return;
    sighting_t *sighting = known ? state_change(self->sightings, known) : state_touch(self->sightings, key, NULL);
    if (is_repeat)
        sighting->latest = time_max(sighting->latest, record->time);
    else
        *sighting = (sighting_t){record->time, record->time};
    state_schedule(self->sightings, sighting, deadline_of(self, sighting));
    if (!is_repeat)
        context_emit(self->ctx, record);
}

// An edit may have lengthened the time since the deadline was stored.
static void on_deadline(void *owner, void *entry, int64_t deadline) {
    dedup_t *self = owner;
    if (forgotten_at(self->config, entry) > deadline)
        state_schedule(self->sightings, entry, forgotten_at(self->config, entry));
    else
        state_remove(self->sightings, entry);
}

static void retime(void *object, const void *entry) {
    dedup_t *self = object;
    if (deadline_of(self, entry) < state_deadline_of(self->sightings, entry))
        state_schedule(self->sightings, state_change(self->sightings, entry), deadline_of(self, entry));
}

// An edit may have shortened the time, or set one.
static void on_start(void *object) {
    dedup_t *self = object;
    const int64_t terms[] = {self->config->within, self->config->ttl};
    state_retime(self->sightings, terms, COUNT_OF(terms), time_min(terms[0], terms[1]) == TIME_NEVER ? NULL : retime,
                 self);
}

static void evict(void *owner, const void *entry) {
    state_remove(((dedup_t *)owner)->sightings, entry);
}

static void save(void *owner, const void *entry, buffer_t *out) {
    (void)owner;
    const sighting_t *sighting = entry;
    pack_integer(out, sighting->first);
    pack_integer(out, sighting->latest);
}

static void load(void *owner, void *entry, unpacker_t *in) {
    (void)owner;
    sighting_t *sighting = entry;
    sighting->first = unpack_integer(in);
    sighting->latest = unpack_integer(in);
}

static void *open_dedup(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    static const state_class_t kind = {.save = save, .load = load, .fire = on_deadline, .spills = true, .evict = evict};
    dedup_t *self = memory_alloc(sizeof *self);
    *self = (dedup_t){.config = node->config, .schema = node->schema, .ctx = ctx};
    self->sightings = context_table(ctx, &kind, sizeof(sighting_t), self);
    return self;
}

static void close_dedup(void *object) {
    dedup_t *self = object;
    buffer_free(&self->key);
    free(self);
}

static bool show(const exhibit_t *exhibit, void *instance, const void *entry, showing_t *showing) {
    const dedup_t *self = instance;
    const sighting_t *sighting = entry;
    text_t key = state_key_of(self->sightings, entry).bytes;
    value_t *rest = showing_put_key(showing, exhibit, self->config->keys.count, key);
    rest[0] = exhibit_time(sighting->first);
    rest[1] = exhibit_time(forgotten_at(self->config, sighting));
    showing->take(showing, exhibit->schema, showing->row);
    return false;
}

static const exhibit_t *exhibit_dedup(const plan_node_t *node, arena_t *arena) {
    static const field_t times[] = {{"_time", &type_timestamp, false}, {"_until", &type_timestamp, false}};
    const dedup_config_t *config = node->config;
    exhibit_t *exhibit = ARENA_NEW(arena, exhibit_t, 1);
    exhibit->schema = exhibit_keyed_schema(arena, node->schema, config->keys, times, COUNT_OF(times));
    exhibit->show = show;
    return exhibit;
}

static const operator_t dedup_operator = {.name = "dedup",
                                          .traits = OPERATOR_KEYED | OPERATOR_MINDS_ORDER,
                                          .open = open_dedup,
                                          .close = close_dedup,
                                          .record = on_record,
                                          .poll = on_start,
                                          .exhibit = exhibit_dedup};

plan_node_t *dedup_plan(plan_t *plan, const char *owner, const plan_node_t *input, columns_t keys, int64_t within,
                        int64_t ttl) {
    arena_t *arena = plan->arena;
    const dedup_config_t config = {keys, within, ttl};
    plan_node_t *node =
        plan_add(plan, owner, &dedup_operator, arena_copy(arena, &config, sizeof config), input->schema);
    plan_connect(plan, node, input)->keys = keys;
    node->copies = plan_copy_leading(plan, input->schema->field_count, input->schema);
    node->detail = node->signature = arena_printf(arena, "keys (%s)", columns_describe(arena, input->schema, keys));
    node->bound = time_min(within, ttl) == TIME_NEVER
                      ? "none: every key ever seen"
                      : arena_printf(arena, "the keys of the last %s", duration_label(time_min(within, ttl)).text);
    return node;
}
