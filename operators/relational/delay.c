// Rows that wait: for the watermark, to be put in order, or for a trigger. Each is an entry under its number.
#include "operators/relational/order.h"

#include "runtime/exhibit.h"
#include "runtime/memory.h"
#include "runtime/state/editions.h"
#include "runtime/text/units.h"

#include <endian.h>
#include <stdlib.h>

// A batch this large goes out before its trigger.
enum { LARGEST_BATCH = 100000 };

typedef struct {
    int64_t trigger;
    int time_column;
    columns_t ties;
    const edition_wish_t *fields; // For each column.
} delay_config_t;

typedef struct {
    const schema_t *schema;
    delay_config_t config;
    context_t *ctx;
    editions_t editions;
    state_table_t *rows;
    buffer_t key;
    int64_t next_number;
    int64_t batch_start;     // The number of the batch's first row.
    int64_t batch_watermark; // What the watermark was then.
} delay_t;

// Big-endian, so that rows with one deadline fire in the order that they came.
static state_key_t number_key(uint64_t *space, int64_t number) {
    *space = htobe64((uint64_t)number);
    return (state_key_t){{(const char *)space, sizeof *space}, 0};
}

static record_t *keep(delay_t *self, const record_t *record) {
    uint64_t space = 0;
    key_of_row(&self->key, self->schema, record->values, self->config.ties);
    buffer_append_text(&self->key, number_key(&space, self->next_number++).bytes);
    record_t *kept = state_touch(self->rows, (state_key_t){buffer_text(&self->key), 0}, NULL);
    *kept = (record_t){row_clone(self->schema, record->values), record->time, record->arrival};
    return kept;
}

static void let_go(delay_t *self, const record_t *kept) {
    context_emit(self->ctx, kept);
    state_remove(self->rows, kept);
}

static void reorder_record(void *object, size_t port, const record_t *record) {
    (void)port;
    delay_t *self = object;
    int column = self->config.time_column;
    record_t timed = *record;
    if (column >= 0 && !record->values[column].null)
        timed.time = record->values[column].integer;
    if (timed.time <= context_watermark(self->ctx))
        context_emit(self->ctx, &timed);
    else
        state_schedule(self->rows, keep(self, &timed), timed.time);
}

static void on_deadline(void *self, void *entry, int64_t deadline) {
    (void)deadline;
    let_go(self, entry);
}

static void emit_batch(void *object) {
    delay_t *self = object;
    for (; self->batch_start < self->next_number; self->batch_start++) {
        uint64_t space = 0;
        const record_t *kept = state_find(self->rows, number_key(&space, self->batch_start));
        if (kept)
            let_go(self, kept);
    }
    context_advance(self->ctx, context_watermark(self->ctx));
}

static void microbatch_record(void *object, size_t port, const record_t *record) {
    (void)port;
    delay_t *self = object;
    if (self->batch_start == self->next_number) {
        self->batch_watermark = context_watermark(self->ctx);
        int64_t trigger = self->config.trigger;
        context_wake_at(self->ctx, (floor_divide(context_now(self->ctx), trigger) + 1) * trigger);
    }
    keep(self, record);
    if (self->next_number - self->batch_start >= LARGEST_BATCH)
        emit_batch(self);
}

static int64_t microbatch_hold(void *object, int64_t watermark) {
    const delay_t *self = object;
    return self->batch_start == self->next_number ? watermark : self->batch_watermark;
}

static void save(void *owner, const void *entry, buffer_t *out) {
    const delay_t *self = owner;
    const record_t *kept = entry;
    pack_integer(out, kept->time);
    pack_integer(out, kept->arrival);
    editions_stamp(&self->editions, out);
    for (size_t i = 0; i < self->schema->field_count; i++)
        pack_value(out, self->schema->fields[i].type, kept->values[i]);
}

static void load(void *owner, void *entry, unpacker_t *in) {
    delay_t *self = owner;
    const schema_t *schema = self->schema;
    record_t *kept = entry;
    arena_t arena = {0};
    kept->time = unpack_integer(in);
    kept->arrival = unpack_integer(in);
    const edition_t *earlier = editions_read_stamp(&self->editions, in);
    if (earlier)
        editions_recast(&self->editions, *earlier, editions_current(&self->editions), in);
    unpacker_t recast = {.rest = buffer_text(&self->editions.recast)};
    value_t *row = ARENA_NEW(&arena, value_t, schema->field_count + 1);
    for (size_t i = 0; i < schema->field_count; i++)
        row[i] = unpack_value(earlier ? &recast : in, schema->fields[i].type, &arena);
    in->failed |= recast.failed;
    kept->values = row_clone(schema, row);
    arena_free(&arena);
}

static void release(void *owner, void *entry) {
    (void)owner;
    free((void *)((record_t *)entry)->values);
}

static size_t weigh(void *owner, const void *entry) {
    (void)owner;
    return memory_weight(((const record_t *)entry)->values);
}

static void snapshot(void *object, buffer_t *out) {
    const delay_t *self = object;
    editions_save(&self->editions, out);
    pack_integer(out, self->next_number);
    pack_integer(out, self->batch_start);
}

static void *open_delay(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    static const state_class_t kind = {
        .save = save, .load = load, .release = release, .fire = on_deadline, .spills = true, .weigh = weigh};
    delay_t *self = memory_alloc(sizeof *self);
    *self = (delay_t){.schema = node->schema,
                      .config = *(const delay_config_t *)node->config,
                      .ctx = ctx,
                      .batch_watermark = TIME_MIN};
    unpacker_t in = {.rest = context_restored(ctx)};
    if (!editions_open(&self->editions, self->config.fields, self->schema->field_count, &in, err)) {
        free(self);
        return NULL;
    }
    self->next_number = unpack_integer(&in);
    self->batch_start = unpack_integer(&in);
    self->rows = context_table(ctx, &kind, sizeof(record_t), self);
    return self;
}

static void close_delay(void *object) {
    delay_t *self = object;
    editions_free(&self->editions);
    buffer_free(&self->key);
    free(self);
}

static bool show(const exhibit_t *exhibit, void *instance, const void *entry, showing_t *showing) {
    (void)instance;
    showing->take(showing, exhibit->schema, ((const record_t *)entry)->values);
    return false;
}

static const exhibit_t *exhibit_delay(const plan_node_t *node, arena_t *arena) {
    const exhibit_t exhibit = {.schema = node->schema, .show = show};
    return arena_copy(arena, &exhibit, sizeof exhibit);
}

static const operator_t reorder_operator = {.name = "reorder",
                                            .traits = OPERATOR_KEYED | OPERATOR_MINDS_ORDER | OPERATOR_FLUSHES |
                                                      OPERATOR_EMITS_IN_ORDER | OPERATOR_RUNS_ANYWHERE,
                                            .open = open_delay,
                                            .close = close_delay,
                                            .record = reorder_record,
                                            .snapshot = snapshot,
                                            .exhibit = exhibit_delay};

static const operator_t microbatch_operator = {.name = "microbatch",
                                               .traits = OPERATOR_KEYED | OPERATOR_RUNS_ANYWHERE,
                                               .open = open_delay,
                                               .close = close_delay,
                                               .record = microbatch_record,
                                               .hold = microbatch_hold,
                                               .end = emit_batch,
                                               .poll = emit_batch,
                                               .snapshot = snapshot,
                                               .exhibit = exhibit_delay};

static plan_node_t *add_delay(plan_t *plan, const char *owner, const plan_node_t *input, const operator_t *op,
                              delay_config_t config) {
    size_t width = input->schema->field_count;
    edition_wish_t *fields = ARENA_NEW(plan->arena, edition_wish_t, width + 1);
    for (size_t i = 0; i < width; i++)
        fields[i] = (edition_wish_t){editions_name_column(plan->arena, input->schema, (int)i), .blank = EDITION_NULL};
    config.fields = fields;
    plan_node_t *node = plan_add(plan, owner, op, arena_copy(plan->arena, &config, sizeof config), input->schema);
    plan_connect(plan, node, input);
    node->signature = arena_printf(plan->arena, "rows (%s)", schema_describe(plan->arena, input->schema));
    node->core = "rows";
    node->parts = editions_list_names(plan->arena, fields, width);
    node->cargo =
        op == &reorder_operator ? "the rows that wait to be put in order" : "the rows that wait for its trigger";
    return node;
}

static plan_node_t *add_reorder(plan_t *plan, const char *owner, const plan_node_t *input, delay_config_t config) {
    plan_node_t *node = add_delay(plan, owner, input, &reorder_operator, config);
    node->detail = "by event time";
    node->bound = "the rows that are ahead of the watermark";
    return node;
}

plan_node_t *reorder_plan(plan_t *plan, const char *owner, const plan_node_t *input, int time_column) {
    return add_reorder(plan, owner, input, (delay_config_t){.time_column = time_column});
}

plan_node_t *reorder_plan_with_ties(plan_t *plan, const char *owner, const plan_node_t *input, columns_t ties) {
    return add_reorder(plan, owner, input, (delay_config_t){.time_column = -1, .ties = ties});
}

plan_node_t *microbatch_plan(plan_t *plan, const char *owner, const plan_node_t *input, int64_t trigger) {
    plan_node_t *node = add_delay(plan, owner, input, &microbatch_operator, (delay_config_t){.trigger = trigger});
    node->detail = arena_printf(plan->arena, "every %s", duration_label(trigger).text);
    node->bound = arena_printf(plan->arena, "one trigger's rows, at most %s", count_label(LARGEST_BATCH).text);
    return node;
}
