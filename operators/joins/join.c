// Two streams joined. Each key keeps the rows of both sides until the watermark shows that nothing more can match them.
#include "operators/joins/exhibit.h"
#include "operators/joins/pairing.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

// The most that a row is kept beyond its range, for a partner that comes behind the watermark.
#define LONGEST_GRACE MINUTE

typedef struct {
    join_spec_t spec;
    join_range_t range;
    int64_t kept[2]; // How long after its own time a row of each side stays.
} join_config_t;

typedef struct {
    held_rows_t sides[2];
} meeting_t;

typedef struct {
    const join_range_t *range;
    const int64_t *kept;
    bool is_timed; // Rows expire or match by time, so they are kept in its order.
    pairing_t pairing;
    state_table_t *meetings;
    buffer_t key;
    int64_t lag; // Of the output watermark.
} join_t;

// How long after a row of that side its partner may be, by the condition.
static int64_t bound_of(const join_range_t *range, size_t side) {
    if (side == SIDE_LEFT)
        return range->highest;
    return range->lowest == TIME_MIN ? TIME_NEVER : -range->lowest;
}

// How long after its own time a row of that side can still be matched.
static int64_t reach_of(const join_range_t *range, size_t side) {
    return bound_of(range, side) == TIME_NEVER ? range->ttl : bound_of(range, side);
}

static bool keeps_unmatched(join_kind_t kind, size_t side) {
    return kind == JOIN_FULL || (side == SIDE_LEFT ? kind == JOIN_LEFT || kind == JOIN_ANTI : kind == JOIN_RIGHT);
}

// A request that is read after the watermark has passed its reply would look unanswered, so the reply waits a while.
// A row that is to be reported as unmatched cannot.
static int64_t time_kept(join_kind_t kind, const join_range_t *range, size_t side) {
    if (keeps_unmatched(kind, side) || bound_of(range, side) == TIME_NEVER)
        return reach_of(range, side);
    return time_add(reach_of(range, side), time_max(0, time_min(reach_of(range, 1 - side), LONGEST_GRACE)));
}

static int64_t expiry_of(const join_t *self, size_t side, int64_t time) {
    return self->kept[side] == TIME_NEVER ? TIME_NEVER : time_add(time_add(time, self->kept[side]), 1);
}

// The earliest time of a row that could match this one.
static int64_t first_partner(const join_t *self, size_t side, int64_t time) {
    int64_t bound = bound_of(self->range, 1 - side);
    return bound == TIME_NEVER ? TIME_MIN : time_add(time, -bound);
}

static int64_t last_partner(const join_t *self, size_t side, int64_t time) {
    int64_t bound = bound_of(self->range, side);
    return bound == TIME_NEVER ? TIME_NEVER : time_add(time, bound);
}

// Whether a row that could match this one may have come and gone. What only a ttl forgot does not count, unless the
// row is beyond the ttl too.
static bool is_doubtful(const join_t *self, size_t side, int64_t time) {
    int64_t watermark = context_watermark(self->pairing.ctx);
    int64_t first = first_partner(self, side, time);
    if (first == TIME_MIN)
        return time < watermark && expiry_of(self, side, time) <= watermark;
    return expiry_of(self, 1 - side, first) <= watermark;
}

// A semi or anti join has no more use for a left row once it has matched.
static bool is_settled(const join_t *self, size_t side, held_status_t status) {
    join_kind_t kind = self->pairing.spec->kind;
    return status == HELD_MATCHED && side == SIDE_LEFT && (kind == JOIN_SEMI || kind == JOIN_ANTI);
}

// The row will meet no other.
static void conclude(join_t *self, size_t side, const record_t *record, held_status_t status) {
    pairing_t *pairing = &self->pairing;
    if (status == HELD_DOUBTFUL)
        context_reject_row(pairing->ctx, REJECT_LATE, "the rows that it could have matched are gone",
                           pairing->schemas[side], record->values);
    if (status != HELD_UNMATCHED || !keeps_unmatched(pairing->spec->kind, side))
        return;
    pairing_set(pairing, side, record->values);
    pairing_set(pairing, 1 - side, NULL);
    context_emit(pairing->ctx, &(record_t){pairing->row, record->time, record->arrival});
}

static void hold_row(const join_t *self, held_rows_t *held, held_t row) {
    held_rows_insert(held, self->is_timed ? held_rows_after(held, row.time) : held->end, row);
}

static int64_t next_expiry(const join_t *self, const meeting_t *meeting) {
    int64_t next = TIME_NEVER;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        const held_rows_t *held = &meeting->sides[side];
        if (held->begin < held->end)
            next = time_min(next, expiry_of(self, side, held->rows[held->begin].time));
    }
    return next;
}

static void schedule_or_remove(join_t *self, meeting_t *meeting) {
    const held_rows_t *sides = meeting->sides;
    int64_t next = next_expiry(self, meeting);
    if (sides[SIDE_LEFT].begin == sides[SIDE_LEFT].end && sides[SIDE_RIGHT].begin == sides[SIDE_RIGHT].end)
        state_remove(self->meetings, meeting);
    else if (next != state_deadline_of(self->meetings, meeting))
        state_schedule(self->meetings, meeting, next);
}

// Lets go of the rows that expire by `time`.
static void sweep(void *object, void *entry, int64_t time) {
    join_t *self = object;
    meeting_t *meeting = entry;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        held_rows_t *held = &meeting->sides[side];
        while (held->begin < held->end && expiry_of(self, side, held->rows[held->begin].time) <= time) {
            held_t row = held->rows[held->begin++];
            conclude(self, side, &(record_t){row.values, row.time, context_now(self->pairing.ctx)}, row.status);
            free(row.values);
        }
    }
    schedule_or_remove(self, meeting);
}

// Tries the record with the other side's rows in its range. A pair whose condition fails makes the record a dead
// letter, once, and hides no other pair.
static held_status_t probe(join_t *self, size_t side, const record_t *record, int64_t time, held_rows_t *others) {
    pairing_t *pairing = &self->pairing;
    held_status_t status = is_doubtful(self, side, time) ? HELD_DOUBTFUL : HELD_UNMATCHED;
    bool has_failed = false;
    int64_t first = first_partner(self, side, time);
    int64_t last = last_partner(self, side, time);
    size_t next = first == TIME_MIN ? others->begin : held_rows_after(others, first - 1);
    size_t kept = next;
    pairing_set(pairing, side, record->values);
    while (next < others->end && others->rows[next].time <= last && !is_settled(self, side, status)) {
        held_t other = others->rows[next++];
        pairing_set(pairing, 1 - side, other.values);
        if (has_failed ? pairing_holds(pairing, record) : pairing_test(pairing, side, record)) {
            status = other.status = HELD_MATCHED;
            if (pairing->spec->kind != JOIN_ANTI)
                context_emit(pairing->ctx, &(record_t){pairing->row, record->time, record->arrival});
        }
        has_failed |= pairing->eval.failed;
        if (is_settled(self, 1 - side, other.status))
            free(other.values);
        else
            others->rows[kept++] = other;
    }
    held_rows_erase(others, kept, next - kept);
    return has_failed && status != HELD_MATCHED ? HELD_REJECTED : status;
}

static void on_record(void *object, size_t side, const record_t *record) {
    join_t *self = object;
    pairing_t *pairing = &self->pairing;
    int column = side == SIDE_LEFT ? self->range->left_time : self->range->right_time;
    int64_t time = column < 0 || record->values[column].null ? record->time : record->values[column].integer;
    if (!pairing_can_match(pairing, side, record->values)) {
        conclude(self, side, record, HELD_UNMATCHED);
        return;
    }
    key_of_row(&self->key, pairing->schemas[side], record->values, pairing_keys(pairing, side));
    meeting_t *meeting = state_touch(self->meetings, state_key(buffer_text(&self->key)), NULL);
    held_status_t status = probe(self, side, record, time, &meeting->sides[1 - side]);
    if (is_settled(self, side, status) || expiry_of(self, side, time) <= context_watermark(pairing->ctx))
        conclude(self, side, record, status);
    else
        hold_row(self, &meeting->sides[side],
                 (held_t){row_clone(pairing->schemas[side], record->values), time, status});
    schedule_or_remove(self, meeting);
}

static void retime(void *object, const void *entry) {
    join_t *self = object;
    if (next_expiry(self, entry) != state_deadline_of(self->meetings, entry))
        schedule_or_remove(self, state_change(self->meetings, entry));
}

// The stored deadlines may be from before an edit of the range or the ttl.
static void on_start(void *object) {
    join_t *self = object;
    state_retime(self->meetings, self->kept, 2, self->is_timed ? retime : NULL, self);
}

// Its rows are not reported as unmatched, since their partners may yet come.
static void evict(void *owner, const void *entry) {
    state_remove(((join_t *)owner)->meetings, entry);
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
        state_each_in_order(self->meetings, flush_meeting, self);
}

static void save(void *owner, const void *entry, buffer_t *out) {
    const join_t *self = owner;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        const held_rows_t *held = &((const meeting_t *)entry)->sides[side];
        pack_array(out, held->end - held->begin);
        for (size_t i = held->begin; i < held->end; i++) {
            pack_array(out, 3);
            pack_integer(out, held->rows[i].time);
            pack_integer(out, held->rows[i].status);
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
            int64_t status = unpack_integer(in);
            in->failed |= status < HELD_UNMATCHED || status > HELD_REJECTED;
            row.status = in->failed ? HELD_UNMATCHED : (held_status_t)status;
            row.values = row_clone(self->pairing.schemas[side], unpack_row(in, self->pairing.schemas[side], &arena));
            hold_row(self, &((meeting_t *)entry)->sides[side], row);
            arena_reset(&arena);
        }
    arena_free(&arena);
}

static size_t weigh(void *owner, const void *entry) {
    (void)owner;
    const held_rows_t *sides = ((const meeting_t *)entry)->sides;
    return held_rows_weigh(&sides[SIDE_LEFT]) + held_rows_weigh(&sides[SIDE_RIGHT]);
}

static void release(void *owner, void *entry) {
    (void)owner;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        held_rows_free(&((meeting_t *)entry)->sides[side]);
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

static void replan_join(void *object, const plan_node_t *node) {
    join_t *self = object;
    self->lag = output_lag(context_host(self->pairing.ctx)->plan, node, self->range);
}

static void *open_join(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    static const state_class_t kind = {
        .save = save, .load = load, .release = release, .fire = sweep, .spills = true, .weigh = weigh, .evict = evict};
    const join_config_t *config = node->config;
    join_t *self = memory_zalloc(1, sizeof *self);
    self->range = &config->range;
    self->kept = config->kept;
    self->is_timed = time_min(self->kept[SIDE_LEFT], self->kept[SIDE_RIGHT]) != TIME_NEVER;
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

static bool show(const exhibit_t *exhibit, void *instance, const void *entry, showing_t *showing) {
    return join_exhibit_show(exhibit, ((const meeting_t *)entry)->sides, ((join_t *)instance)->is_timed, showing);
}

static const exhibit_t *exhibit_join(const plan_node_t *node, arena_t *arena) {
    exhibit_t *exhibit = join_exhibit_new(node, arena);
    exhibit->show = show;
    return exhibit;
}

static const operator_t join_operator = {.name = "join",
                                         .traits = OPERATOR_KEYED | OPERATOR_FLUSHES,
                                         .open = open_join,
                                         .replan = replan_join,
                                         .close = close_join,
                                         .record = on_record,
                                         .hold = hold,
                                         .end = on_end,
                                         .poll = on_start,
                                         .exhibit = exhibit_join};

static const char *describe_kept(arena_t *arena, const join_config_t *config, size_t side) {
    int64_t reach = reach_of(&config->range, side);
    if (reach == TIME_NEVER)
        return "for ever";
    const char *text = arena_printf(arena, "for %s", duration_label(time_max(reach, 0)).text);
    int64_t grace = config->kept[side] - time_max(reach, 0);
    return grace > 0 ? arena_printf(arena, "%s (and %s for stragglers)", text, duration_label(grace).text) : text;
}

plan_node_t *join_plan(plan_t *plan, const char *owner, const plan_node_t *left, const plan_node_t *right,
                       const join_spec_t *spec, const join_range_t *range) {
    arena_t *arena = plan->arena;
    const join_config_t config = {
        *spec, *range, {time_kept(spec->kind, range, SIDE_LEFT), time_kept(spec->kind, range, SIDE_RIGHT)}};
    plan_node_t *node = plan_add(plan, owner, &join_operator, arena_copy(arena, &config, sizeof config), spec->schema);
    plan_connect(plan, node, left)->keys = spec->left_keys;
    plan_connect(plan, node, right)->keys = spec->right_keys;
    node->detail = pairing_describe(arena, spec, left->schema, right->schema);
    node->bound = arena_printf(arena, "left rows %s, right rows %s", describe_kept(arena, &config, SIDE_LEFT),
                               describe_kept(arena, &config, SIDE_RIGHT));
    node->signature = arena_printf(arena, "keys (%s) = (%s); rows (%s) and (%s)",
                                   columns_describe(arena, left->schema, spec->left_keys),
                                   columns_describe(arena, right->schema, spec->right_keys),
                                   schema_describe(arena, left->schema), schema_describe(arena, right->schema));
    return node;
}
