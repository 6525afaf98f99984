// Counts, sums and means.
#include "operators/aggregates/table.h"

// Counts

static bool has_no_null(const aggregate_t *aggregate, const value_t *inputs) {
    for (size_t i = 0; i < aggregate->input_count; i++)
        if (inputs[i].null)
            return false;
    return true;
}

static void add_count(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    *(int64_t *)state += has_no_null(aggregate, inputs);
}

static void remove_count(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    *(int64_t *)state -= has_no_null(aggregate, inputs);
}

static void add_count_if(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    (void)aggregate;
    *(int64_t *)state += value_is_true(inputs[0]);
}

static void remove_count_if(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    (void)aggregate;
    *(int64_t *)state -= value_is_true(inputs[0]);
}

static void merge_counts(const aggregate_t *aggregate, void *state, const void *later) {
    (void)aggregate;
    *(int64_t *)state += *(const int64_t *)later;
}

static value_t count_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)aggregate, (void)eval;
    return value_integer(*(const int64_t *)state);
}

static bool bind_count(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    (void)arena, (void)err;
    self->type = &type_bigint;
    self->accumulator = (accumulator_t){ACCUMULATOR_OF_WORDS(int64_t), .add = add_count, .remove = remove_count,
                                        .merge = merge_counts, .result = count_result};
    return true;
}

static bool bind_count_if(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    bind_count(self, arena, err);
    self->accumulator.add = add_count_if;
    self->accumulator.remove = remove_count_if;
    return aggregate_cast_input(self, 0, &type_boolean, arena, err);
}

// Sums

enum { MEAN = 1, TRY = 2 };

// No number of 64-bit values can overflow it, so only a result can be out of range, and the order of rows is moot.
__extension__ typedef __int128 wide_t __attribute__((aligned(8)));

typedef struct {
    wide_t total;
    int64_t count;
} integer_sum_t;

typedef struct {
    double total;
    int64_t count;
} real_sum_t;

static void add_integer(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    (void)aggregate;
    integer_sum_t *sum = state;
    if (!inputs->null) {
        sum->total += inputs->integer;
        sum->count++;
    }
}

static void remove_integer(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    (void)aggregate;
    integer_sum_t *sum = state;
    if (!inputs->null) {
        sum->total -= inputs->integer;
        sum->count--;
    }
}

static void merge_integers(const aggregate_t *aggregate, void *state, const void *later) {
    (void)aggregate;
    integer_sum_t *sum = state;
    const integer_sum_t *other = later;
    sum->total += other->total;
    sum->count += other->count;
}

static value_t integer_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    const integer_sum_t *sum = state;
    if (sum->count == 0)
        return VALUE_NULL;
    if (aggregate->type->kind == TYPE_DOUBLE)
        return value_real((double)sum->total / (double)sum->count);
    wide_t total = sum->total;
    if (aggregate->variant & MEAN) // Halves round away from zero.
        total = (total + (total < 0 ? -sum->count : sum->count) / 2) / sum->count;
    if (aggregate->type->kind == TYPE_MONTHS ? total == (int32_t)total : total == (int64_t)total)
        return value_integer((int64_t)total);
    if (aggregate->variant & TRY)
        return VALUE_NULL;
    return eval_fail(eval, "the sum overflows %s; try_sum gives NULL instead",
                     type_name(aggregate->type, &eval->scratch));
}

static void add_real(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    (void)aggregate;
    real_sum_t *sum = state;
    if (!inputs->null) {
        sum->total += inputs->real;
        sum->count++;
    }
}

static void merge_reals(const aggregate_t *aggregate, void *state, const void *later) {
    (void)aggregate;
    real_sum_t *sum = state;
    const real_sum_t *other = later;
    sum->total += other->total;
    sum->count += other->count;
}

static value_t real_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)eval;
    const real_sum_t *sum = state;
    if (sum->count == 0)
        return VALUE_NULL;
    return value_real(aggregate->variant & MEAN ? sum->total / (double)sum->count : sum->total);
}

static bool bind_sum(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    const type_t *input = aggregate_input_type(self, 0);
    bool is_interval = input->kind == TYPE_INTERVAL || input->kind == TYPE_MONTHS;
    if (is_interval || input->kind == TYPE_INT || input->kind == TYPE_BIGINT) {
        const type_t *of_numbers = self->variant & MEAN ? &type_double : &type_bigint;
        self->type = is_interval ? input : of_numbers;
        self->accumulator =
            (accumulator_t){ACCUMULATOR_OF_WORDS(integer_sum_t), .add = add_integer, .remove = remove_integer,
                            .merge = merge_integers, .result = integer_result};
        return true;
    }
    self->type = &type_double;
    self->accumulator = (accumulator_t){ACCUMULATOR_OF_WORDS(real_sum_t), .add = add_real, .merge = merge_reals,
                                        .result = real_result, .minds_order = true};
    return aggregate_cast_input(self, 0, &type_double, arena, err);
}

const aggregate_function_t aggregate_sums[] = {
    {"count", NULL, "(* or x ANY...) BIGINT", "The rows, or those in which no argument is NULL.", 0,
     AGGREGATE_MAX_INPUTS, .bind = bind_count},
    {"count_if", NULL, "(condition BOOLEAN) BIGINT", "The rows for which the condition is true.", 1, 1,
     .bind = bind_count_if},
    {"sum", NULL, "(x number or interval) BIGINT, DOUBLE or interval", "The total. Overflow is an error.", 1, 1,
     .bind = bind_sum},
    {"try_sum", NULL, "(x number or interval) BIGINT, DOUBLE or interval", "The total, or NULL if it overflows.", 1, 1,
     .bind = bind_sum, .variant = TRY},
    {"avg", "mean try_avg", "(x number or interval) DOUBLE or interval", "The mean.", 1, 1, .bind = bind_sum,
     .variant = MEAN},
    {0},
};
