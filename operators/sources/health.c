// `_health`: a row a second for each of the user's nodes, from the board.
#include "operators/sources/health.h"

#include "operators/sources/define.h"
#include "runtime/memory.h"

#include <stdlib.h>

enum {
    TS,
    NODE,
    KIND,
    IN,
    OUT,
    LATE,
    ERRORS,
    DROPPED,
    STATE_KEYS,
    WATERMARK,
    LAG,
    QUIET_FOR,
    CONNECTED,
    QUEUED,
    FIRING,
    LAG_MIN,
    LAG_MEAN,
    LAG_MAX,
    EVICTED
};

static const field_t fields[] = {
    [TS] = {"ts", &type_timestamp, false},
    [NODE] = {"node", &type_string, false},
    [KIND] = {"kind", &type_string, false},
    [IN] = {"in", &type_bigint, false},
    [OUT] = {"out", &type_bigint, false},
    [LATE] = {"late", &type_bigint, false},
    [ERRORS] = {"errors", &type_bigint, false},
    [DROPPED] = {"dropped", &type_bigint, false},
    [STATE_KEYS] = {"state_keys", &type_bigint, false},
    [WATERMARK] = {"watermark", &type_timestamp, false},
    [LAG] = {"lag", &type_double, false},
    [QUIET_FOR] = {"quiet_for", &type_double, false},
    [CONNECTED] = {"connected", &type_boolean, false},
    [QUEUED] = {"queued", &type_bigint, false},
    [FIRING] = {"firing", &type_bigint, false},
    [LAG_MIN] = {"lag_min", &type_bigint, false},
    [LAG_MEAN] = {"lag_mean", &type_bigint, false},
    [LAG_MAX] = {"lag_max", &type_bigint, false},
    [EVICTED] = {"evicted", &type_bigint, false},
};

const schema_t health_schema = {.kind = TYPE_STRUCT, .fields = fields, .field_count = COUNT_OF(fields)};

static const struct {
    int column;
    vital_t vital;
} counters[] = {
    {IN, VITAL_IN},           {OUT, VITAL_OUT},           {LATE, VITAL_LATE},       {ERRORS, VITAL_ERRORS},
    {DROPPED, VITAL_DROPPED}, {QUEUED, VITAL_QUEUED},     {FIRING, VITAL_FIRING},   {STATE_KEYS, VITAL_STATE_KEYS},
    {LAG_MIN, VITAL_LAG_MIN}, {LAG_MEAN, VITAL_LAG_MEAN}, {LAG_MAX, VITAL_LAG_MAX}, {EVICTED, VITAL_EVICTED},
};

typedef struct {
    source_t *source;
    int64_t opened_at, due_at;
} health_t;

typedef struct {
    const plan_t *plan;
    const board_t *board;
    int64_t opened_at, now;
    int64_t *targets; // For each node: where its watermark would be if it were not behind.
} checkup_t;

static void *open_health(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)config, (void)restored, (void)err;
    health_t *self = memory_zalloc(1, sizeof *self);
    *self = (health_t){source, .opened_at = context_now(source->ctx)};
    // By then connections have been made, so the first rows raise no false alarm.
    self->due_at = self->opened_at + SECOND;
    return self;
}

// A source that is bounded or on the wall clock is not behind, wherever its watermark was last put. An idle one is as
// far behind as its last rows were.
static void find_targets(checkup_t *self) {
    for (size_t index = 0; index < self->plan->node_count; index++) {
        const plan_node_t *node = self->plan->nodes[index];
        int64_t target = TIME_MIN;
        if (node->traits & (OPERATOR_SOURCE | OPERATOR_OWN_TIME)) {
            const vitals_t *vitals = board_vitals(self->board, node, 0);
            bool may_lag = node->traits & OPERATOR_LIVE && !atomic_load(&vitals->follows_clock);
            int64_t watermark = vitals_get(vitals, VITAL_WATERMARK);
            target = may_lag ? self->now : time_add(watermark, atomic_load(&vitals->idle_lag));
        } else {
            for (size_t port = 0; port < node->input_count; port++)
                target = time_max(target, self->targets[node->inputs[port].from->index]);
        }
        self->targets[index] = target;
    }
}

static const char *kind_of(const plan_node_t *node) {
    if (node->traits & (OPERATOR_SOURCE | OPERATOR_SINK))
        return node->traits & OPERATOR_SOURCE ? "source" : "sink";
    return strcmp(node->op->name, "alert") == 0 || strcmp(node->op->name, "processor") == 0 ? node->op->name : "query";
}

static value_t seconds_between(int64_t earlier, int64_t later) {
    return value_real(later > earlier ? (double)((uint64_t)later - (uint64_t)earlier) / (double)SECOND : 0);
}

static void fill_row(const checkup_t *self, const plan_node_t *node, value_t *row) {
    int64_t now = self->now;
    row[TS] = value_integer(now);
    row[NODE] = value_text(text_of(node->owner));
    row[KIND] = value_text(text_of(kind_of(node)));
    for (size_t index = 0; index < COUNT_OF(counters); index++)
        row[counters[index].column] = value_integer(board_read_owner(self->board, node->owner, counters[index].vital));
    int64_t watermark = board_read_owner(self->board, node->owner, VITAL_WATERMARK);
    row[WATERMARK] = watermark == TIME_MIN ? VALUE_NULL : value_integer(watermark);
    row[LAG] = watermark == TIME_MIN ? VALUE_NULL : seconds_between(watermark, self->targets[node->index]);
    int64_t heard_at = time_max(board_read_node(self->board, node, VITAL_LAST_ROW_AT), self->opened_at);
    heard_at = time_max(heard_at, board_vitals(self->board, node, 0)->joined_at);
    row[QUIET_FOR] = node->traits & OPERATOR_SOURCE ? seconds_between(heard_at, now) : VALUE_NULL;
    row[CONNECTED] = value_integer(board_read_owner(self->board, node->owner, VITAL_DISCONNECTED) == 0);
}

static void fill_table_row(const checkup_t *self, const table_status_t *table, value_t *row) {
    row[TS] = value_integer(self->now);
    row[NODE] = value_text(text_of(table->name));
    row[KIND] = value_text(TEXT("table"));
    for (size_t index = 0; index < COUNT_OF(counters); index++)
        row[counters[index].column] = value_integer(0);
    row[IN] = row[OUT] = row[STATE_KEYS] = value_integer(table->rows);
    row[ERRORS] = value_integer(table->refused);
    row[WATERMARK] = row[LAG] = VALUE_NULL;
    row[QUIET_FOR] = seconds_between(table->loaded_at, self->now);
    row[CONNECTED] = value_integer(!table->is_stale);
}

static bool is_reported(const checkup_t *self, const plan_node_t *node) {
    return !(node->traits & (OPERATOR_ATTENDANT | OPERATOR_OWN_TIME)) &&
           plan_find_result(self->plan, node->owner) == node;
}

void health_report(const host_t *host, int64_t started_at, int64_t now, void (*take)(void *owner, value_t *row),
                   void *owner) {
    const plan_t *plan = host->plan;
    checkup_t checkup = {plan, host->board, started_at, now, memory_zalloc(plan->node_count, sizeof(int64_t))};
    find_targets(&checkup);
    value_t row[COUNT_OF(fields)];
    for (size_t index = 0; index < plan->node_count; index++) {
        if (!is_reported(&checkup, plan->nodes[index]))
            continue;
        fill_row(&checkup, plan->nodes[index], row);
        take(owner, row);
    }
    table_status_t table;
    for (size_t index = 0; inventory_read(board_inventory(host->board), index, &table); index++) {
        fill_table_row(&checkup, &table, row);
        take(owner, row);
    }
    free(checkup.targets);
}

static void admit(void *owner, value_t *row) {
    source_t *source = owner;
    refusal_t refusal; // Never, with no event time.
    source_admit(source, NULL, row, source->now, &refusal);
}

static bool poll_health(void *state) {
    health_t *self = state;
    int64_t now = self->source->now;
    if (now >= self->due_at) {
        health_report(context_host(self->source->ctx), self->opened_at, now, admit, self->source);
        self->due_at += ((now - self->due_at) / SECOND + 1) * SECOND;
    }
    source_wake_at(self->source, self->due_at);
    return true;
}

static const connector_t connector = {.open = open_health, .close = free, .poll = poll_health};
static const source_type_t health_source = {.name = "health", .connector = &connector};

plan_node_t *health_plan(plan_t *plan) {
    source_config_t config = {.type = &health_source,
                              .facts = {.schema = &health_schema, .detail = "each node's counters"}};
    plan_node_t *node = source_plan(plan, "_health", source_spec_new(plan->arena, &config));
    node->traits |= OPERATOR_ATTENDANT;
    return node;
}
