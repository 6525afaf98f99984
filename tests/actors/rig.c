#include "tests/actors/rig.h"

#include "runtime/context.h"
#include "runtime/memory.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ROWS_PER_POLL = 100 };

static const field_t fields[] = {{.name = "k", .type = &type_bigint},
                                 {.name = "n", .type = &type_bigint},
                                 {.name = "v", .type = &type_bigint},
                                 {.name = "pad", .type = &type_string}};
static const schema_t schema = {.kind = TYPE_STRUCT, .fields = fields, .field_count = RIG_COLUMNS};
static const int column_numbers[] = {RIG_K, RIG_N, RIG_V, RIG_PAD};
static const char padding[4096];

// An instance of any of the operators.
typedef struct {
    const plan_node_t *node;
    context_t *ctx;
    int64_t position;
    int64_t clock_offset;
    state_table_t *table;
    buffer_t key;
    bool is_releasing;
} instance_t;

static void *open_instance(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    instance_t *self = memory_zalloc(1, sizeof(*self));
    *self = (instance_t){.node = node, .ctx = ctx};
    unpacker_t in = {.rest = context_restored(ctx)};
    self->position = unpack_integer(&in);
    return self;
}

static void close_instance(void *object) {
    buffer_free(&((instance_t *)object)->key);
    free(object);
}

static void emit(const instance_t *self, row_t row, value_t pad) {
    value_t values[] = {value_integer(row.k), value_integer(row.n), value_integer(row.v), pad};
    context_emit(self->ctx, &(record_t){.values = values, .time = row.n});
}

static row_t row_of(const record_t *record) {
    return (row_t){record->values[RIG_K].integer, record->values[RIG_N].integer, record->values[RIG_V].integer};
}

static void poll_numbers(void *object) {
    instance_t *self = object;
    const numbers_t *config = self->node->config;
    for (int i = 0; i < ROWS_PER_POLL && self->position < config->limit && !context_must_yield(self->ctx); i++) {
        int64_t n = ++self->position;
        context_advance(self->ctx, n - 1);
        emit(self, (row_t){n % config->keys, n, 0}, value_text((text_t){padding, config->pad}));
        context_advance(self->ctx, n);
    }
    if (self->position < config->limit) {
        context_wake_at(self->ctx, TIME_MIN);
    } else if (config->follows_clock) {
        if (!self->clock_offset)
            self->clock_offset = config->limit - context_now(self->ctx);
        context_follow_clock(self->ctx, self->clock_offset);
        context_advance(self->ctx, context_now(self->ctx) + self->clock_offset);
    } else if (!config->stays_open) {
        context_notify(self->ctx, &(notice_t){.kind = NOTICE_END, .time = config->limit});
    }
}

static void save_position(void *object, buffer_t *out) {
    pack_integer(out, ((instance_t *)object)->position);
}

static void step_record(void *object, size_t port, const record_t *record) {
    (void)port;
    const instance_t *self = object;
    const step_t *config = self->node->config;
    row_t row = row_of(record);
    row.k = config->rekey ? row.n % config->rekey : row.k;
    if (row.n == config->fail_at)
        context_fail(self->ctx, "row %d is fatal", (int)row.n);
    else if (config->reject_every && row.n % config->reject_every == 0)
        context_reject(self->ctx, REJECT_EVALUATE, "unwanted", NULL, TEXT("raw"));
    else
        emit(self, row, record->values[RIG_PAD]);
}

static void letter_record(void *object, size_t port, const record_t *record) {
    (void)record;
    emit(object, (row_t){.k = (int64_t)port}, VALUE_NULL);
}

static void save_tally(void *owner, const void *entry, buffer_t *out) {
    (void)owner;
    pack_integer(out, ((const row_t *)entry)->k);
    pack_integer(out, ((const row_t *)entry)->v);
}

static void load_tally(void *owner, void *entry, unpacker_t *in) {
    (void)owner;
    ((row_t *)entry)->k = unpack_integer(in);
    ((row_t *)entry)->v = unpack_integer(in);
}

static void fire_tally(void *owner, void *entry, int64_t deadline) {
    emit(owner, (row_t){((row_t *)entry)->k, deadline, 0}, VALUE_NULL);
}

static void *open_tally(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    static const state_class_t kind = {.save = save_tally, .load = load_tally, .fire = fire_tally};
    instance_t *self = open_instance(node, ctx, err);
    self->table = context_table(ctx, &kind, sizeof(row_t), self);
    return self;
}

static void tally_record(void *object, size_t port, const record_t *record) {
    instance_t *self = object;
    int64_t quiet = *(const int64_t *)self->node->config;
    key_of_row(&self->key, &schema, record->values, self->node->inputs[port].keys);
    row_t *entry = state_touch(self->table, state_key(buffer_text(&self->key)), NULL);
    row_t row = row_of(record);
    entry->k = row.k;
    row.v = ++entry->v;
    if (quiet)
        state_schedule(self->table, entry, row.n + quiet);
    emit(self, row, record->values[RIG_PAD]);
}

static tray_t *tray_of(void *object) {
    return (tray_t *)((instance_t *)object)->node->config;
}

static void *open_sink(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    const tray_t *tray = node->config;
    if (tray->cannot_open) {
        tocsin_error_set(err, TOCSIN_ERROR_RUN, "it will not open");
        return NULL;
    }
    context_set_draining(ctx, tray->never_drains);
    return open_instance(node, ctx, err);
}

static void poll_sink(void *object) {
    const instance_t *self = object;
    tray_t *tray = tray_of(object);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    tray->blocks_signals = sigismember(&mask, SIGTERM) && sigismember(&mask, SIGPIPE);
    prctl(PR_GET_NAME, tray->thread);
    if (self->is_releasing) {
        usleep((useconds_t)tray->sleeps_before_release);
        context_set_epoch_held(self->ctx, false);
    }
    bool is_congested = atomic_load(&tray->is_congested);
    context_set_congested(self->ctx, is_congested);
    if (is_congested)
        context_wake_at(self->ctx, context_now(self->ctx) + MILLISECOND);
}

static void sink_record(void *object, size_t port, const record_t *record) {
    (void)port;
    row_t row = row_of(record);
    buffer_append(&tray_of(object)->rows, &row, sizeof(row));
    atomic_fetch_add(&tray_of(object)->count, 1);
}

static void snapshot_sink(void *object, buffer_t *out) {
    (void)out;
    instance_t *self = object;
    context_set_epoch_held(self->ctx, tray_of(object)->holds_epochs);
    if (tray_of(object)->sleeps_before_release) {
        self->is_releasing = true;
        context_wake_at(self->ctx, TIME_MIN);
    }
    if (tray_of(object)->sync)
        context_sync(self->ctx, tray_of(object)->sync);
}

static void sink_committed(void *object) {
    atomic_fetch_add(&tray_of(object)->commits, 1);
}

static const operator_t numbers_operator = {.name = "numbers",
                                            .traits = OPERATOR_SOURCE,
                                            .open = open_instance,
                                            .close = close_instance,
                                            .poll = poll_numbers,
                                            .snapshot = save_position};
static const operator_t step_operator = {
    .name = "step", .open = open_instance, .close = close_instance, .record = step_record};
static const operator_t letters_operator = {.name = "letters",
                                            .traits = OPERATOR_OWN_TIME,
                                            .open = open_instance,
                                            .close = close_instance,
                                            .record = letter_record};
static const operator_t tally_operator = {.name = "tally",
                                          .traits = OPERATOR_KEYED | OPERATOR_MINDS_ORDER,
                                          .open = open_tally,
                                          .close = close_instance,
                                          .record = tally_record};
static const operator_t sink_operator = {.name = "sink",
                                         .traits = OPERATOR_SINK,
                                         .open = open_sink,
                                         .close = close_instance,
                                         .record = sink_record,
                                         .poll = poll_sink,
                                         .snapshot = snapshot_sink,
                                         .committed = sink_committed};

plan_t *rig_plan(size_t parallelism, bool chain) {
    plan_t *plan = plan_new(memory_zalloc(1, sizeof(arena_t)), "rig");
    plan->parallelism = parallelism;
    plan->chain = chain;
    plan->drain_timeout = HOUR;
    return plan;
}

void rig_free(plan_t *plan) {
    arena_t *arena = plan->arena;
    arena_free(arena);
    free(arena);
}

static plan_node_t *add(plan_t *plan, const char *name, const operator_t *op, const void *config, size_t size) {
    plan_node_t *node = plan_add(plan, name, op, size ? arena_copy(plan->arena, config, size) : config, &schema);
    node->name = name;
    node->is_result = true;
    return node;
}

plan_node_t *rig_numbers(plan_t *plan, const char *name, numbers_t config) {
    plan_node_t *node = add(plan, name, &numbers_operator, &config, sizeof(config));
    node->traits |= config.stays_open ? OPERATOR_LIVE : 0;
    node->signature = "position";
    return node;
}

plan_node_t *rig_step(plan_t *plan, const char *name, const plan_node_t *from, step_t config) {
    static const int all_but_k[] = {-1, RIG_N, RIG_V, RIG_PAD};
    plan_node_t *node = add(plan, name, &step_operator, &config, sizeof(config));
    node->copies = config.rekey ? all_but_k : column_numbers;
    plan_connect(plan, node, from);
    return node;
}

plan_node_t *rig_tally(plan_t *plan, const char *name, const plan_node_t *from, int key, int64_t quiet) {
    static const int all_but_v[] = {RIG_K, RIG_N, -1, RIG_PAD};
    plan_node_t *node = add(plan, name, &tally_operator, &quiet, sizeof(quiet));
    node->copies = all_but_v;
    node->signature = "tally";
    plan_connect(plan, node, from)->keys = key < 0 ? (columns_t){0} : (columns_t){&column_numbers[key], 1};
    return node;
}

void rig_also(plan_t *plan, plan_node_t *node, const plan_node_t *from) {
    columns_t keys = node->inputs[0].keys;
    plan_connect(plan, node, from)->keys = keys;
}

plan_node_t *rig_dead_letters(plan_t *plan) {
    return plan->dead_letters = add(plan, "letters", &letters_operator, NULL, 0);
}

static void free_rows(void *tray) {
    buffer_free(&((tray_t *)tray)->rows);
}

plan_node_t *rig_sink(plan_t *plan, const char *name, const plan_node_t *from, tray_t *tray) {
    plan_node_t *node = add(plan, name, &sink_operator, tray, 0);
    node->schema = NULL;
    plan_connect(plan, node, from);
    arena_defer(plan->arena, free_rows, tray);
    return node;
}

static int compare_rows(const void *left, const void *right) {
    return memcmp(left, right, sizeof(row_t));
}

text_t tray_sorted(tray_t *self) {
    if (self->rows.size)
        qsort(self->rows.data, self->rows.size / sizeof(row_t), sizeof(row_t), compare_rows);
    return buffer_text(&self->rows);
}

int64_t tray_highest(const tray_t *self, int64_t k) {
    const row_t *rows = (const row_t *)self->rows.data;
    int64_t highest = 0;
    for (size_t i = 0; i < self->rows.size / sizeof(row_t); i++)
        if (rows[i].k == k && rows[i].v > highest)
            highest = rows[i].v;
    return highest;
}
