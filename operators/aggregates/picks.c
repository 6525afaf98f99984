// Aggregates that keep one row's value: the least, the greatest, the first or the last.
#include "operators/aggregates/table.h"

#include "runtime/memory.h"

#include <stdlib.h>

enum { LOW = -1, HIGH = 1 };

// The least or greatest number, which needs no memory of its own.

typedef struct {
    union {
        int64_t integer;
        double real;
    };
    int64_t is_set;
} extreme_t;

static void add_integer(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    extreme_t *self = state;
    if (inputs->null)
        return;
    if (!self->is_set ||
        (aggregate->variant == LOW ? inputs->integer < self->integer : inputs->integer > self->integer))
        *self = (extreme_t){.integer = inputs->integer, .is_set = true};
}

static void add_real(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    extreme_t *self = state;
    if (!inputs->null && (!self->is_set || real_compare(inputs->real, self->real) == aggregate->variant))
        *self = (extreme_t){.real = inputs->real, .is_set = true};
}

static value_t extreme_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)aggregate, (void)eval;
    const extreme_t *self = state;
    return self->is_set ? value_integer(self->integer) : VALUE_NULL;
}

static void merge_extremes(const aggregate_t *aggregate, void *state, const void *later) {
    value_t other = extreme_result(aggregate, later, NULL);
    aggregate->accumulator.add(aggregate, state, &other);
}

// A copy of the inputs of the best row so far. Its memory is used again for a better row.

typedef struct {
    value_t *inputs; // And then what they borrow. NULL before the first row.
    size_t capacity;
    int64_t rank;
} pick_t;

static void keep(const aggregate_t *aggregate, pick_t *self, const value_t *inputs, int64_t rank) {
    size_t count = aggregate->input_count;
    size_t size = count * sizeof(value_t);
    for (size_t i = 0; i < count; i++)
        size += value_borrowed_size(aggregate_input_type(aggregate, i), inputs[i]);
    if (!self->inputs || size > self->capacity) {
        self->inputs = memory_resize(self->inputs, size, 1);
        self->capacity = size;
    }
    char *space = (char *)(self->inputs + count);
    for (size_t i = 0; i < count; i++)
        self->inputs[i] = value_copy_into(aggregate_input_type(aggregate, i), inputs[i], &space);
    self->rank = rank;
}

// The last input decides. Of equals the later row wins, as in Spark.
static void add_by_value(const aggregate_t *aggregate, void *state, const value_t *inputs, int64_t rank) {
    pick_t *self = state;
    size_t by = aggregate->input_count - 1;
    if (inputs[by].null)
        return;
    int order = aggregate->variant;
    if (self->inputs)
        order = value_compare(aggregate_input_type(aggregate, by), inputs[by], self->inputs[by]);
    if (order ? (order > 0) == (aggregate->variant == HIGH) : by > 0 && rank >= self->rank)
        keep(aggregate, self, inputs, rank);
}

static void add_by_order(const aggregate_t *aggregate, void *state, const value_t *inputs, int64_t rank) {
    pick_t *self = state;
    if (inputs->null && aggregate->ignore_nulls)
        return;
    if (!self->inputs || (rank >= self->rank) == (aggregate->variant == HIGH))
        keep(aggregate, self, inputs, rank);
}

static void add_pick(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    aggregate->accumulator.add_ranked(aggregate, state, inputs, 0);
}

static void merge_picks(const aggregate_t *aggregate, void *state, const void *later) {
    const pick_t *other = later;
    if (other->inputs)
        aggregate->accumulator.add_ranked(aggregate, state, other->inputs, other->rank);
}

static value_t pick_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)aggregate, (void)eval;
    const pick_t *self = state;
    return self->inputs ? self->inputs[0] : VALUE_NULL;
}

static void save_pick(const aggregate_t *aggregate, const void *state, buffer_t *out) {
    const pick_t *self = state;
    if (!self->inputs) {
        pack_nil(out);
        return;
    }
    pack_array(out, 1 + aggregate->input_count);
    pack_integer(out, self->rank);
    for (size_t i = 0; i < aggregate->input_count; i++)
        pack_value(out, aggregate_input_type(aggregate, i), self->inputs[i]);
}

static void load_pick(const aggregate_t *aggregate, void *state, unpacker_t *in) {
    if (unpack_nil(in))
        return;
    arena_t scratch = {0};
    value_t inputs[AGGREGATE_MAX_INPUTS] = {0};
    in->failed |= unpack_array(in) != 1 + aggregate->input_count;
    int64_t rank = unpack_integer(in);
    for (size_t i = 0; i < aggregate->input_count; i++)
        inputs[i] = unpack_value(in, aggregate_input_type(aggregate, i), &scratch);
    keep(aggregate, state, inputs, rank);
    arena_free(&scratch);
}

static size_t weigh_pick(const aggregate_t *aggregate, const void *state) {
    (void)aggregate;
    return memory_weight(((const pick_t *)state)->inputs);
}

static void release_pick(const aggregate_t *aggregate, void *state) {
    (void)aggregate;
    free(((pick_t *)state)->inputs);
}

static const accumulator_t pick_accumulator = {.size = sizeof(pick_t),
                                               .add = add_pick,
                                               .merge = merge_picks,
                                               .result = pick_result,
                                               .save = save_pick,
                                               .load = load_pick,
                                               .weigh = weigh_pick,
                                               .release = release_pick,
                                               .is_small = true,
                                               .minds_order = true};

static bool bind_by_value(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    (void)arena;
    self->type = aggregate_input_type(self, 0);
    self->accumulator = pick_accumulator;
    self->accumulator.add_ranked = add_by_value;
    self->accumulator.minds_order = self->input_count > 1;
    return aggregate_check_ordered(self, self->input_count - 1, err);
}

static bool bind_extreme(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    self->type = aggregate_input_type(self, 0);
    bool is_real = self->type->kind == TYPE_DOUBLE;
    if (!is_real && !type_is_integral(self->type))
        return bind_by_value(self, arena, err);
    self->accumulator = (accumulator_t){ACCUMULATOR_OF_WORDS(extreme_t), .add = is_real ? add_real : add_integer,
                                        .merge = merge_extremes, .result = extreme_result};
    return true;
}

static bool bind_by_order(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    value_t ignore_nulls = {0};
    if (self->input_count > 1 && !aggregate_constant(self, 1, &type_boolean, arena, &ignore_nulls, err))
        return false;
    self->ignore_nulls |= value_is_true(ignore_nulls);
    self->input_count = 1;
    self->type = aggregate_input_type(self, 0);
    self->accumulator = pick_accumulator;
    self->accumulator.add_ranked = add_by_order;
    return true;
}

const aggregate_function_t aggregate_picks[] = {
    {"min", NULL, "(x ANY) the same", "The least value.", 1, 1, bind_extreme, LOW, .ignores_duplicates = true},
    {"max", NULL, "(x ANY) the same", "The greatest value.", 1, 1, bind_extreme, HIGH, .ignores_duplicates = true},
    {"min_by", NULL, "(x ANY, y ANY) as x", "The x of the row with the least y; of equals, the last.", 2, 2,
     bind_by_value, LOW, .ignores_duplicates = true},
    {"max_by", NULL, "(x ANY, y ANY) as x", "The x of the row with the greatest y; of equals, the last.", 2, 2,
     bind_by_value, HIGH, .ignores_duplicates = true},
    {"first", "first_value any_value", "(x ANY, ignore_nulls BOOLEAN?) as x", "The first row's value.", 1, 2,
     bind_by_order, LOW, .ignores_duplicates = true, .takes_ignore_nulls = true},
    {"last", "last_value", "(x ANY, ignore_nulls BOOLEAN?) as x", "The last row's value.", 1, 2, bind_by_order, HIGH,
     .ignores_duplicates = true, .takes_ignore_nulls = true},
    {0},
};
