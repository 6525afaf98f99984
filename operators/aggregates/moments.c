// Variance, covariance and correlation. States hold means and sums of deviations from them (Welford's update, and
// Chan's merge), so values that are large and close together lose no precision.
#include "operators/aggregates/table.h"

#include <math.h>

enum { SAMPLE = 1, ROOT = 2, CORRELATION = 4 };

typedef struct {
    double count;
    double mean;
    double squares;
} spread_t;

typedef struct {
    spread_t x, y;
    double products;
} joint_t;

static void merge_spread(spread_t *self, const spread_t *other) {
    if (self->count == 0) {
        *self = *other;
    } else if (other->count > 0) {
        double delta = other->mean - self->mean;
        double share = delta / (self->count + other->count);
        self->squares += other->squares + delta * share * self->count * other->count;
        self->mean += share * other->count;
        self->count += other->count;
    }
}

static void add_to_spread(spread_t *self, double value) {
    self->count++;
    double delta = value - self->mean;
    double share = delta / self->count;
    self->mean += share;
    self->squares += delta * (delta - share);
}

static value_t per_row(const aggregate_t *aggregate, double total, double count) {
    double divisor = aggregate->variant & SAMPLE ? count - 1 : count;
    if (divisor <= 0)
        return VALUE_NULL;
    return value_real(aggregate->variant & ROOT ? sqrt(total / divisor) : total / divisor);
}

static void add_single(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    (void)aggregate;
    if (!inputs->null)
        add_to_spread(state, inputs->real);
}

static void merge_singles(const aggregate_t *aggregate, void *state, const void *later) {
    (void)aggregate;
    merge_spread(state, later);
}

static value_t single_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)eval;
    const spread_t *self = state;
    return per_row(aggregate, self->squares, self->count);
}

static void add_pair(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    (void)aggregate;
    joint_t *self = state;
    if (inputs[0].null || inputs[1].null)
        return;
    double delta = inputs[0].real - self->x.mean;
    add_to_spread(&self->x, inputs[0].real);
    add_to_spread(&self->y, inputs[1].real);
    self->products += delta * (inputs[1].real - self->y.mean);
}

static void merge_pairs(const aggregate_t *aggregate, void *state, const void *later) {
    (void)aggregate;
    joint_t *self = state;
    const joint_t *other = later;
    self->products += other->products;
    if (self->x.count > 0 && other->x.count > 0) {
        double weight = self->x.count * other->x.count / (self->x.count + other->x.count);
        self->products += (other->x.mean - self->x.mean) * (other->y.mean - self->y.mean) * weight;
    }
    merge_spread(&self->x, &other->x);
    merge_spread(&self->y, &other->y);
}

static value_t pair_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    const joint_t *self = state;
    if (!(aggregate->variant & CORRELATION))
        return per_row(aggregate, self->products, self->x.count);
    if (self->x.count < 2)
        return VALUE_NULL;
    double scale = sqrt(self->x.squares * self->y.squares);
    if (scale == 0)
        return eval_fail(eval, "division by zero: an argument of corr does not vary");
    return value_real(self->products / scale);
}

static bool bind_moments(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    static const accumulator_t of_singles = {ACCUMULATOR_OF_WORDS(spread_t), .add = add_single, .merge = merge_singles,
                                             .result = single_result, .minds_order = true};
    static const accumulator_t of_pairs = {ACCUMULATOR_OF_WORDS(joint_t), .add = add_pair, .merge = merge_pairs,
                                           .result = pair_result, .minds_order = true};
    self->type = &type_double;
    self->accumulator = self->input_count == 1 ? of_singles : of_pairs;
    for (size_t i = 0; i < self->input_count; i++)
        if (!aggregate_cast_input(self, i, &type_double, arena, err))
            return false;
    return true;
}

const aggregate_function_t aggregate_moments[] = {
    {"var_samp", "variance", "(x DOUBLE) DOUBLE", "The sample variance.", 1, 1, bind_moments, .variant = SAMPLE},
    {"var_pop", NULL, "(x DOUBLE) DOUBLE", "The population variance.", 1, 1, .bind = bind_moments},
    {"stddev_samp", "stddev std", "(x DOUBLE) DOUBLE", "The sample standard deviation.", 1, 1, bind_moments,
     .variant = SAMPLE | ROOT},
    {"stddev_pop", NULL, "(x DOUBLE) DOUBLE", "The population standard deviation.", 1, 1, bind_moments,
     .variant = ROOT},
    {"covar_samp", NULL, "(x DOUBLE, y DOUBLE) DOUBLE", "The sample covariance.", 2, 2, bind_moments,
     .variant = SAMPLE},
    {"covar_pop", NULL, "(x DOUBLE, y DOUBLE) DOUBLE", "The population covariance.", 2, 2, .bind = bind_moments},
    {"corr", NULL, "(x DOUBLE, y DOUBLE) DOUBLE", "Pearson's correlation. It is an error if x or y does not vary.", 2,
     2, bind_moments, .variant = CORRELATION},
    {0},
};
