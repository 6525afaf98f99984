#include "config/sql/logical.h"

#include "config/sql/timing.h"

static void add_input(compiler_t *c, logical_t *self, logical_t *input) {
    APPEND(c, self->inputs, input);
    if (input->height >= self->height)
        self->height = input->height + 1;
    // One level of SQL takes a few operators.
    compiler_check_depth(c, self->height / 4, self->offset);
}

logical_t *logical_new(compiler_t *c, logical_kind_t kind, logical_t *input, size_t offset) {
    logical_t *self = ARENA_NEW(c->arena, logical_t, 1);
    compiler_spend(c, 50, offset);
    *self = (logical_t){.kind = kind, .offset = offset};
    if (!input)
        return self;
    add_input(c, self, input);
    self->columns = idset_union(c, input->columns, (idset_t){0});
    compiler_spend(c, input->times.count, offset);
    for (size_t i = 0; i < input->times.count; i++)
        APPEND(c, self->times, input->times.items[i]);
    self->is_static = input->is_static;
    self->is_shuffled = input->is_shuffled;
    self->time_is_arrival = input->time_is_arrival;
    self->is_live = input->is_live;
    self->replays = input->replays;
    self->is_alerts = input->is_alerts;
    self->window_size = input->window_size;
    self->mode = input->mode;
    return self;
}

void logical_attach(compiler_t *c, logical_t *self, logical_t *input) {
    add_input(c, self, input);
    if (input->is_static)
        return;
    self->is_shuffled |= input->is_shuffled;
    self->time_is_arrival &= input->time_is_arrival;
    self->is_live |= input->is_live;
    self->replays &= input->replays;
    self->is_alerts &= input->is_alerts;
    self->window_size = time_max(self->window_size, input->window_size);
}

int logical_make(compiler_t *c, logical_t *self, const char *name, const type_t *type) {
    int id = column_new(c, name, type, self->offset);
    APPEND(c, self->made, id);
    idset_add(c, &self->columns, id);
    return id;
}

logical_t *logical_extend(compiler_t *c, logical_t *input, definitions_t definitions) {
    if (!definitions.count)
        return input;
    logical_t *self = logical_new(c, LOGICAL_EXTEND, input, input->offset);
    self->definitions = definitions;
    for (size_t i = 0; i < definitions.count; i++) {
        time_column_t time;
        idset_add(c, &self->columns, definitions.items[i].id);
        if (timing_of(self, definitions.items[i].value, &time))
            APPEND(c, self->times, (time_column_t){definitions.items[i].id, time.clock, time.as});
    }
    return self;
}

logical_t *logical_filter(compiler_t *c, logical_t *input, exprs_t conjuncts) {
    if (!conjuncts.count)
        return input;
    logical_t *self = logical_new(c, LOGICAL_FILTER, input, input->offset);
    self->conjuncts = conjuncts;
    return self;
}

logical_t *logical_keyed(compiler_t *c, logical_kind_t kind, logical_t *input, ids_t keys, size_t offset) {
    logical_t *self = logical_new(c, kind, input, offset);
    self->columns = (idset_t){0};
    self->times = (time_columns_t){0};
    for (size_t i = 0; i < keys.count; i++)
        if (!idset_has(self->columns, keys.items[i])) {
            idset_add(c, &self->columns, keys.items[i]);
            APPEND(c, self->keys, keys.items[i]);
        }
    for (size_t i = 0; kind == LOGICAL_DISTINCT && i < input->times.count; i++)
        if (idset_has(self->columns, input->times.items[i].id))
            APPEND(c, self->times, input->times.items[i]);
    return self;
}

bool logical_is_batch(const compiler_t *c, const logical_t *self) {
    return self->is_static || (c->query->is_batch && c->query->mode == OUTPUT_APPEND);
}

static void check_lookup(compiler_t *c, join_kind_t kind, const logical_t *left, size_t offset) {
    if (left->is_static && kind != JOIN_INNER && kind != JOIN_RIGHT)
        compiler_unsupported(c, offset, "an outer, semi or anti join that keeps a table's rows against a stream",
                             "a later row could always match. Put the stream on the left; to notice a key that sends "
                             "nothing, use an alert with `absent` and `expect`");
    if (!left->is_static && (kind == JOIN_RIGHT || kind == JOIN_FULL))
        compiler_unsupported(c, offset, "an outer join that keeps a table's rows against a stream",
                             "a later row could always match. Use JOIN or LEFT JOIN");
}

// A row that must be emitted for having no match needs a time after which none can come.
static void check_range(compiler_t *c, const logical_t *self) {
    bool keeps_left = self->join == JOIN_LEFT || self->join == JOIN_FULL || self->join == JOIN_ANTI;
    bool keeps_right = self->join == JOIN_RIGHT || self->join == JOIN_FULL;
    if (logical_is_batch(c, self) ||
        ((!keeps_left || self->range.highest != TIME_NEVER) && (!keeps_right || self->range.lowest != TIME_MIN)))
        return;
    compiler_fail(c, self->offset,
                  "this join of two streams could never tell that a row has no match: %s, such as "
                  "b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 MINUTE",
                  self->clocks[0] < 0 || self->clocks[1] < 0
                      ? "both sides need their `event_time` column or `_arrival`, and ON a range between them"
                      : "give ON a range between the two event times");
}

// Gives a side a column with the very time of its clock.
static logical_t *with_time(compiler_t *c, logical_t *side, int clock, int *column_p) {
    definitions_t definitions = {0};
    *column_p = clock < 0 ? -1 : column_for(c, &definitions, timing_exact(c, side, clock), side->offset);
    return logical_extend(c, side, definitions);
}

static logical_t *join_streams(compiler_t *c, logical_t *left, logical_t *right, exprs_t conjuncts, size_t offset) {
    int clocks[2];
    join_range_t range = timing_choose_clocks(c, left, right, conjuncts, clocks);
    left = with_time(c, left, clocks[0], &range.left_time);
    right = with_time(c, right, clocks[1], &range.right_time);
    logical_t *self = logical_new(c, LOGICAL_JOIN, left, offset);
    logical_attach(c, self, right);
    self->range = range;
    self->times = (time_columns_t){0};
    for (size_t side = 0; side < 2; side++) {
        time_columns_t times = self->inputs.items[side]->times;
        self->clocks[side] = clocks[side];
        for (size_t i = 0; i < times.count; i++)
            if (times.items[i].clock == clocks[side])
                APPEND(c, self->times, times.items[i]);
    }
    return self;
}

logical_t *logical_join(compiler_t *c, join_kind_t kind, logical_t *left, logical_t *right, exprs_t conjuncts,
                        size_t offset) {
    if (left->is_static != right->is_static)
        check_lookup(c, kind, left, offset);
    if (left->is_static && (!right->is_static || kind == JOIN_RIGHT))
        return logical_join(c, kind == JOIN_RIGHT ? JOIN_LEFT : kind, right, left, conjuncts, offset);
    logical_t *self = NULL;
    if (right->is_static) {
        self = logical_new(c, LOGICAL_JOIN, left, offset);
        logical_attach(c, self, right);
        self->clocks[0] = self->clocks[1] = -1;
        self->range = (join_range_t){.left_time = -1, .right_time = -1, .lowest = TIME_MIN, .highest = TIME_NEVER};
    } else {
        self = join_streams(c, left, right, conjuncts, offset);
    }
    self->join = kind;
    self->conjuncts = conjuncts;
    if (kind != JOIN_SEMI && kind != JOIN_ANTI)
        self->columns = idset_union(c, self->columns, self->inputs.items[1]->columns);
    if (!right->is_static)
        check_range(c, self);
    return self;
}
