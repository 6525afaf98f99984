// Two streams joined. Each key keeps the rows of both sides until the watermark shows that nothing more can match them.
#include "operators/joins/pairing.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

typedef struct {
    join_spec_t spec;
    join_range_t range;
} join_config_t;

typedef struct {
    value_t *values;
    int64_t time;
    bool is_matched;
} held_t;

typedef struct {
    held_t *rows;
    uint32_t count, capacity;
} side_t;

typedef struct {
    side_t sides[2];
} meeting_t;

typedef struct {
    const join_range_t *range;
    pairing_t pairing;
    state_table_t *meetings;
    buffer_t key;
    int64_t lag; // Of the output watermark.
} join_t;

// How long after its own time a row of that side can still be matched.
static int64_t reach_of(const join_range_t *range, size_t side) {
    int64_t reach = range->highest;
    if (side == SIDE_RIGHT)
        reach = range->lowest == TIME_MIN ? TIME_NEVER : -range->lowest;
    return reach == TIME_NEVER ? range->ttl : reach;
}

static int64_t expiry_of(const join_t *self, size_t side, int64_t time) {
    return time_add(time_add(time, reach_of(self->range, side)), 1);
}

static bool keeps_unmatched(join_kind_t kind, size_t side) {
    return kind == JOIN_FULL || (side == SIDE_LEFT ? kind == JOIN_LEFT || kind == JOIN_ANTI : kind == JOIN_RIGHT);
}

// A semi or anti join has no more use for a left row once it has matched.
static bool is_settled(const join_t *self, size_t side, bool is_matched) {
    join_kind_t kind = self->pairing.spec->kind;
    return is_matched && side == SIDE_LEFT && (kind == JOIN_SEMI || kind == JOIN_ANTI);
}

static void emit_unmatched(join_t *self, size_t side, const record_t *record) {
    if (!keeps_unmatched(self->pairing.spec->kind, side))
        return;
    pairing_set(&self->pairing, side, record->values);
    pairing_set(&self->pairing, 1 - side, NULL);
    context_emit(self->pairing.ctx, &(record_t){self->pairing.row, record->time, record->arrival});
}

static void hold_row(side_t *side, held_t row) {
    if (side->count == side->capacity) {
        side->capacity = side->capacity ? 2 * side->capacity : 1;
        side->rows = memory_resize(side->rows, side->capacity, sizeof row);
    }
    side->rows[side->count++] = row;
}

// Lets go of the rows that expire by `time`, and schedules the rest.
static void sweep(join_t *self, meeting_t *meeting, int64_t time) {
    int64_t next = TIME_NEVER;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        side_t *held = &meeting->sides[side];
        uint32_t kept = 0;
        for (uint32_t i = 0; i < held->count; i++) {
            held_t row = held->rows[i];
            int64_t expiry = expiry_of(self, side, row.time);
            if (expiry > time && !is_settled(self, side, row.is_matched)) {
                held->rows[kept++] = row;
                next = time_min(next, expiry);
                continue;
            }
            if (!row.is_matched)
                emit_unmatched(self, side, &(record_t){row.values, row.time, context_now(self->pairing.ctx)});
            free(row.values);
        }
        held->count = kept;
    }
    if (meeting->sides[SIDE_LEFT].count + meeting->sides[SIDE_RIGHT].count == 0)
        state_remove(self->meetings, meeting);
    else
        state_schedule(self->meetings, meeting, next);
}

static void on_deadline(void *self, void *meeting, int64_t deadline) {
    sweep(self, meeting, deadline);
}

// Whether the record matched any row of the other side.
static bool probe(join_t *self, size_t side, const record_t *record, side_t *others) {
    pairing_t *pairing = &self->pairing;
    bool is_matched = false;
    pairing->eval.failed = false;
    pairing_set(pairing, side, record->values);
    for (uint32_t i = 0; i < others->count && !pairing->eval.failed && !is_settled(self, side, is_matched); i++) {
        held_t *other = &others->rows[i];
        pairing_set(pairing, 1 - side, other->values);
        if (is_settled(self, 1 - side, other->is_matched) || !pairing_test(pairing, side, record))
            continue;
        is_matched = other->is_matched = true;
        if (pairing->spec->kind != JOIN_ANTI)
            context_emit(pairing->ctx, &(record_t){pairing->row, record->time, record->arrival});
    }
    return is_matched;
}

static void on_record(void *object, size_t side, const record_t *record) {
    join_t *self = object;
    pairing_t *pairing = &self->pairing;
    int column = side == SIDE_LEFT ? self->range->left_time : self->range->right_time;
    int64_t time = column < 0 || record->values[column].null ? record->time : record->values[column].integer;
    if (!pairing_can_match(pairing, side, record->values)) {
        emit_unmatched(self, side, record);
        return;
    }
    key_of_row(&self->key, pairing->schemas[side], record->values, pairing_keys(pairing, side));
    meeting_t *meeting = state_touch(self->meetings, state_key(buffer_text(&self->key)), NULL);
    bool is_matched = probe(self, side, record, &meeting->sides[1 - side]);

    int64_t watermark = context_watermark(pairing->ctx);
    int64_t expiry = expiry_of(self, side, time);
    bool is_late = time < watermark && expiry <= watermark;
    if (is_late && !is_matched && !pairing->eval.failed)
        context_reject_row(pairing->ctx, REJECT_LATE, "the rows that it could have matched are gone",
                           pairing->schemas[side], record->values);
    if (!is_late && !pairing->eval.failed && !is_settled(self, side, is_matched)) {
        hold_row(&meeting->sides[side], (held_t){row_clone(pairing->schemas[side], record->values), time, is_matched});
        if (!is_settled(self, SIDE_LEFT, is_matched)) {
            state_schedule(self->meetings, meeting, time_min(expiry, state_deadline_of(self->meetings, meeting)));
            return;
        }
    }
    sweep(self, meeting, TIME_MIN);
}

static int64_t hold(void *object, int64_t watermark) {
    const join_t *self = object;
    return self->lag == TIME_NEVER ? TIME_MIN : time_add(watermark, -self->lag);
}

static void flush_meeting(void *object, const void *entry) {
    join_t *self = object;
    sweep(self, state_change(self->meetings, entry), TIME_NEVER);
}

// What is left has no time bound. Only an outer join has rows that it still owes.
static void on_end(void *object) {
    join_t *self = object;
    if (keeps_unmatched(self->pairing.spec->kind, SIDE_LEFT) || keeps_unmatched(self->pairing.spec->kind, SIDE_RIGHT))
        state_each(self->meetings, flush_meeting, self);
}

static void save(void *owner, const void *entry, buffer_t *out) {
    const join_t *self = owner;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        const side_t *held = &((const meeting_t *)entry)->sides[side];
        pack_array(out, held->count);
        for (uint32_t i = 0; i < held->count; i++) {
            pack_array(out, 3);
            pack_integer(out, held->rows[i].time);
            pack_bool(out, held->rows[i].is_matched);
            pack_row(out, self->pairing.schemas[side], held->rows[i].values);
        }
    }
}

static void load(void *owner, void *entry, unpacker_t *in) {
    const join_t *self = owner;
    arena_t arena = {0};
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        for (size_t left = unpack_array(in); left && !in->failed; left--) {
            in->failed |= unpack_array(in) != 3;
            held_t row = {.time = unpack_integer(in)};
            row.is_matched = unpack_bool(in);
            row.values = row_clone(self->pairing.schemas[side], unpack_row(in, self->pairing.schemas[side], &arena));
            hold_row(&((meeting_t *)entry)->sides[side], row);
            arena_reset(&arena);
        }
    arena_free(&arena);
}

static void release(void *owner, void *entry) {
    (void)owner;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        side_t *held = &((meeting_t *)entry)->sides[side];
        for (uint32_t i = 0; i < held->count; i++)
            free(held->rows[i].values);
        free(held->rows);
    }
}

// A row with no time bound may be emitted at any later time. Where the input ends, windows downstream can wait for
// that end. On a live job they would wait for ever, so there such a row may be late for them instead.
static int64_t output_lag(const plan_t *plan, const plan_node_t *node, const join_range_t *range) {
    bool *is_downstream = memory_zalloc(plan->node_count, sizeof *is_downstream);
    plan_mark_downstream(plan, node, is_downstream);
    bool is_live = false;
    bool feeds_windows = false;
    for (size_t i = 0; i < plan->node_count; i++) {
        is_live |= (plan->nodes[i]->traits & (OPERATOR_LIVE | OPERATOR_ATTENDANT)) == OPERATOR_LIVE;
        feeds_windows |= is_downstream[i] && plan->nodes[i]->traits & OPERATOR_FLUSHES;
    }
    free(is_downstream);
    int64_t lag = 0;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        if (reach_of(range, side) != TIME_NEVER || (feeds_windows && !is_live))
            lag = time_max(lag, reach_of(range, side));
    return time_add(lag, 1);
}

static void *open_join(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    static const state_class_t kind = {.save = save, .load = load, .release = release, .fire = on_deadline};
    const join_config_t *config = node->config;
    join_t *self = memory_zalloc(1, sizeof *self);
    self->range = &config->range;
    self->lag = output_lag(context_host(ctx)->plan, node, self->range);
    pairing_init(&self->pairing, &config->spec, node->inputs[0].from->schema, node->inputs[1].from->schema, ctx);
    self->meetings = context_table(ctx, &kind, sizeof(meeting_t), self);
    return self;
}

static void close_join(void *object) {
    join_t *self = object;
    pairing_free(&self->pairing);
    buffer_free(&self->key);
    free(self);
}

static const operator_t join_operator = {.name = "join",
                                         .traits = OPERATOR_KEYED | OPERATOR_FLUSHES,
                                         .open = open_join,
                                         .close = close_join,
                                         .record = on_record,
                                         .hold = hold,
                                         .end = on_end};

static const char *describe_reach(arena_t *arena, const join_range_t *range, size_t side) {
    int64_t reach = reach_of(range, side);
    return reach == TIME_NEVER ? "for ever" : arena_printf(arena, "for %s", duration_label(time_max(reach, 0)).text);
}

plan_node_t *join_plan(plan_t *plan, const char *owner, const plan_node_t *left, const plan_node_t *right,
                       const join_spec_t *spec, const join_range_t *range) {
    arena_t *arena = plan->arena;
    const join_config_t config = {*spec, *range};
    plan_node_t *node = plan_add(plan, owner, &join_operator, arena_copy(arena, &config, sizeof config), spec->schema);
    plan_connect(plan, node, left)->keys = spec->left_keys;
    plan_connect(plan, node, right)->keys = spec->right_keys;
    node->detail = pairing_describe(arena, spec, left->schema, right->schema);
    node->bound = arena_printf(arena, "left rows %s, right rows %s", describe_reach(arena, range, SIDE_LEFT),
                               describe_reach(arena, range, SIDE_RIGHT));
    node->signature = arena_printf(arena, "keys (%s) = (%s); rows (%s) and (%s)",
                                   columns_describe(arena, left->schema, spec->left_keys),
                                   columns_describe(arena, right->schema, spec->right_keys),
                                   schema_describe(arena, left->schema), schema_describe(arena, right->schema));
    return node;
}
