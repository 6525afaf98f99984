// DISTINCT: a bag of the rows seen. An aggregate that can take a row back follows the bag as it changes; any other
// is run over the bag, in its order, for each result.
#include "operators/aggregates/bag.h"
#include "operators/aggregates/table.h"

typedef struct {
    const aggregate_t *inner;
    const type_t *row_type; // The input's, or a STRUCT of several.
    bool is_followed;
} distinct_plan_t;

typedef struct {
    bag_t rows;
    int64_t inner[]; // If it is followed.
} distinct_t;

typedef struct {
    const distinct_plan_t *plan;
    void *state;
} target_t;

static value_t row_of(const distinct_plan_t *plan, const value_t *inputs) {
    return plan->inner->input_count == 1 ? inputs[0] : value_items(inputs, plan->inner->input_count);
}

static void add_to_inner(void *context, value_t row, int64_t count) {
    (void)count;
    const target_t *target = context;
    const aggregate_t *inner = target->plan->inner;
    inner->accumulator.add(inner, target->state, inner->input_count == 1 ? &row : row.items);
}

static void add_row(void *context, value_t row, int64_t count) {
    const target_t *target = context;
    distinct_t *self = target->state;
    if (bag_add(&self->rows, target->plan->row_type, row, count) && target->plan->is_followed)
        add_to_inner(&(target_t){target->plan, self->inner}, row, 1);
}

// Every aggregate for which DISTINCT matters passes over a NULL.
static void add_distinct(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    if (!inputs->null)
        add_row(&(target_t){aggregate->data, state}, row_of(aggregate->data, inputs), 1);
}

static void remove_distinct(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    const distinct_plan_t *plan = aggregate->data;
    distinct_t *self = state;
    if (!inputs->null && bag_remove(&self->rows, plan->row_type, row_of(plan, inputs)) && plan->is_followed)
        plan->inner->accumulator.remove(plan->inner, self->inner, inputs);
}

static void merge_distinct(const aggregate_t *aggregate, void *state, const void *later) {
    bag_each(&((const distinct_t *)later)->rows, add_row, &(target_t){aggregate->data, state});
}

static value_t distinct_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    const distinct_plan_t *plan = aggregate->data;
    const aggregate_t *inner = plan->inner;
    const distinct_t *self = state;
    if (plan->is_followed)
        return inner->accumulator.result(inner, self->inner, eval);
    void *whole = arena_zalloc(&eval->scratch, 1, inner->accumulator.size);
    bag_each(&self->rows, add_to_inner, &(target_t){plan, whole});
    value_t result = value_copy(inner->type, inner->accumulator.result(inner, whole, eval), &eval->scratch);
    accumulator_clear(inner, whole);
    return result;
}

static void save_distinct(const aggregate_t *aggregate, const void *state, buffer_t *out) {
    const distinct_plan_t *plan = aggregate->data;
    bag_save(&((const distinct_t *)state)->rows, plan->row_type, out);
}

static void load_distinct(const aggregate_t *aggregate, void *state, unpacker_t *in) {
    const distinct_plan_t *plan = aggregate->data;
    bag_read(in, plan->row_type, add_row, &(target_t){plan, state});
}

static size_t weigh_distinct(const aggregate_t *aggregate, const void *state) {
    const distinct_plan_t *plan = aggregate->data;
    const distinct_t *self = state;
    return bag_weigh(&self->rows) + (plan->is_followed ? accumulator_weigh(plan->inner, self->inner) : 0);
}

static void release_distinct(const aggregate_t *aggregate, void *state) {
    const distinct_plan_t *plan = aggregate->data;
    distinct_t *self = state;
    bag_free(&self->rows);
    if (plan->is_followed)
        accumulator_clear(plan->inner, self->inner);
}

const aggregate_t *aggregate_distinct(const aggregate_t *inner, arena_t *arena) {
    field_t fields[AGGREGATE_MAX_INPUTS] = {0};
    for (size_t i = 0; i < inner->input_count; i++)
        fields[i] = (field_t){.name = "", .type = aggregate_input_type(inner, i)};
    distinct_plan_t *plan = ARENA_NEW(arena, distinct_plan_t, 1);
    plan->inner = inner;
    plan->row_type = inner->input_count == 1 ? fields[0].type : type_struct(arena, fields, inner->input_count);
    plan->is_followed = inner->accumulator.remove != NULL;
    aggregate_t *self = arena_copy(arena, inner, sizeof *inner);
    self->data = plan;
    self->accumulator = (accumulator_t){.size = sizeof(distinct_t) + (plan->is_followed ? inner->accumulator.size : 0),
                                        .add = add_distinct,
                                        .remove = remove_distinct,
                                        .merge = merge_distinct,
                                        .result = distinct_result,
                                        .save = save_distinct,
                                        .load = load_distinct,
                                        .weigh = weigh_distinct,
                                        .release = release_distinct};
    return self;
}
