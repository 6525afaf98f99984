// Percentiles: exact ones from a bag of every value, and approximate ones from a bag of buckets.
//
// The sketch gives each value a code, an integer in the same order, and puts codes that differ only in their low
// `shift` bits in one bucket, which is known by its greatest member. It starts exact, and drops one more bit whenever
// it has too many buckets. So its state depends on the values alone, not on their order or on how they were merged.
#include "operators/aggregates/bag.h"
#include "operators/aggregates/table.h"

#include <math.h>

enum { DEFAULT_BUCKETS = 10000, FEWEST_BUCKETS = 1000, MOST_BUCKETS = 1000000, WIDEST_SHIFT = 62 };

typedef value_t percentile_t(const aggregate_t *aggregate, const void *state, double fraction);

typedef struct {
    value_t fractions; // A DOUBLE, or an ARRAY of them if the result is one.
    size_t bucket_limit;
} parameters_t;

static value_t each_fraction(const aggregate_t *aggregate, const void *state, percentile_t *find, eval_t *eval) {
    value_t fractions = ((const parameters_t *)aggregate->data)->fractions;
    if (aggregate->type->kind != TYPE_ARRAY)
        return find(aggregate, state, fractions.real);
    value_t *items = ARENA_NEW(&eval->scratch, value_t, fractions.size);
    for (size_t i = 0; i < fractions.size; i++)
        items[i] = find(aggregate, state, fractions.items[i].real);
    return fractions.size ? value_items(items, fractions.size) : VALUE_NULL;
}

// Sets `type`, and the parameters that it returns; or returns NULL.
static parameters_t *bind_fractions(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    parameters_t *parameters = ARENA_NEW(arena, parameters_t, 1);
    self->data = parameters;
    self->type = aggregate_input_type(self, 0);
    parameters->fractions = value_real(0.5);
    if (self->input_count == 1)
        return parameters;
    bool is_array = aggregate_input_type(self, 1)->kind == TYPE_ARRAY;
    const type_t *type = is_array ? type_array(arena, &type_double) : &type_double;
    if (!aggregate_constant(self, 1, type, arena, &parameters->fractions, err))
        return NULL;
    value_t all = is_array ? parameters->fractions : value_items(&parameters->fractions, 1);
    for (size_t i = 0; i < all.size; i++)
        if (all.items[i].null || isnan(all.items[i].real) || all.items[i].real < 0 || all.items[i].real > 1) {
            expr_refuse(err, 1, "a percentage is from 0 to 1: the 99th percentile is 0.99");
            return NULL;
        }
    self->type = is_array ? type_array(arena, self->type) : self->type;
    return parameters;
}

// Exact

static value_t interpolate(const aggregate_t *aggregate, const void *state, double fraction) {
    (void)aggregate;
    double position = (double)(bag_total(state) - 1) * fraction;
    double below = floor(position);
    double above = ceil(position);
    value_t low = bag_at(state, (int64_t)below);
    value_t high = bag_at(state, (int64_t)above);
    if (real_compare(low.real, high.real) == 0)
        return low;
    return value_real((above - position) * low.real + (position - below) * high.real);
}

static value_t exact_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    return bag_total(state) ? each_fraction(aggregate, state, interpolate, eval) : VALUE_NULL;
}

static bool bind_exact(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    if (!aggregate_cast_input(self, 0, &type_double, arena, err) || !bind_fractions(self, arena, err))
        return false;
    self->input_count = 1;
    self->accumulator = bag_accumulator(exact_result);
    return true;
}

// Approximate

typedef struct {
    bag_t buckets;
    int64_t shift;
    int64_t least; // The code of the least value, which its bucket would hide.
} sketch_t;

// A double's bits are in its order once those of a negative one are turned over. This is its own inverse.
static int64_t turn(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static int64_t encode(const type_t *type, value_t value) {
    double real = type->kind == TYPE_DOUBLE ? value.real : (double)value.integer;
    return turn(value_real(isnan(real) ? NAN : real).integer);
}

static value_t decode(const type_t *type, int64_t code) {
    value_t value = value_integer(turn(code));
    if (type->kind == TYPE_DOUBLE)
        return value;
    return value_integer(fabs(value.real) < 0x1p63 ? (int64_t)value.real : (value.real < 0 ? INT64_MIN : INT64_MAX));
}

static void add_code(void *object, value_t code, int64_t count) {
    sketch_t *self = object;
    int64_t mask = -(INT64_C(1) << self->shift);
    value_t *greatest =
        self->shift ? bag_at_least(&self->buckets, &type_bigint, value_integer(code.integer & mask)) : NULL;
    if (greatest && (greatest->integer & mask) == (code.integer & mask)) {
        greatest->integer = code.integer > greatest->integer ? code.integer : greatest->integer;
        code = *greatest;
    }
    bag_add(&self->buckets, &type_bigint, code, count);
}

static void widen(sketch_t *self, int64_t shift) {
    bag_t narrow = self->buckets;
    self->buckets = (bag_t){0};
    self->shift = shift;
    bag_each(&narrow, add_code, self);
    bag_free(&narrow);
}

// The narrowest buckets that would join two neighbours. No narrower ones are worth trying.
typedef struct {
    int64_t shift;
    value_t previous;
} closest_t;

static void note_distance(void *context, value_t code, int64_t count) {
    (void)count;
    closest_t *self = context;
    if (!self->previous.null) {
        int64_t shift = 64 - __builtin_clzll((uint64_t)(code.integer ^ self->previous.integer));
        self->shift = shift < self->shift ? shift : self->shift;
    }
    self->previous = code;
}

static void fit(const aggregate_t *aggregate, sketch_t *self) {
    while (self->buckets.size > ((const parameters_t *)aggregate->data)->bucket_limit) {
        closest_t closest = {WIDEST_SHIFT, VALUE_NULL};
        bag_each(&self->buckets, note_distance, &closest);
        widen(self, closest.shift);
    }
}

static void note_least(sketch_t *self, int64_t code) {
    if (self->buckets.size == 0 || code < self->least)
        self->least = code;
}

static void add_to_sketch(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    if (inputs->null)
        return;
    int64_t code = encode(aggregate_input_type(aggregate, 0), inputs[0]);
    note_least(state, code);
    add_code(state, value_integer(code), 1);
    fit(aggregate, state);
}

static void merge_sketches(const aggregate_t *aggregate, void *state, const void *later) {
    sketch_t *self = state;
    const sketch_t *other = later;
    if (other->buckets.size == 0)
        return;
    note_least(self, other->least);
    if (other->shift > self->shift)
        widen(self, other->shift);
    bag_each(&other->buckets, add_code, self);
    fit(aggregate, self);
}

static value_t nearest_rank(const aggregate_t *aggregate, const void *state, double fraction) {
    const sketch_t *self = state;
    int64_t rank = (int64_t)ceil(fraction * (double)bag_total(&self->buckets));
    return decode(aggregate_input_type(aggregate, 0),
                  rank <= 1 ? self->least : bag_at(&self->buckets, rank - 1).integer);
}

static value_t sketch_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    return ((const sketch_t *)state)->buckets.size ? each_fraction(aggregate, state, nearest_rank, eval) : VALUE_NULL;
}

static void save_sketch(const aggregate_t *aggregate, const void *state, buffer_t *out) {
    (void)aggregate;
    const sketch_t *self = state;
    pack_integer(out, self->shift);
    pack_integer(out, self->least);
    bag_save(&self->buckets, &type_bigint, out);
}

static void load_sketch(const aggregate_t *aggregate, void *state, unpacker_t *in) {
    (void)aggregate;
    sketch_t *self = state;
    self->shift = unpack_integer(in);
    self->least = unpack_integer(in);
    in->failed |= self->shift < 0 || self->shift > WIDEST_SHIFT;
    bag_read(in, &type_bigint, add_code, self);
}

static size_t weigh_sketch(const aggregate_t *aggregate, const void *state) {
    (void)aggregate;
    return bag_weigh(&((const sketch_t *)state)->buckets);
}

static void release_sketch(const aggregate_t *aggregate, void *state) {
    (void)aggregate;
    bag_free(&((sketch_t *)state)->buckets);
}

static bool bind_sketch(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    const type_t *input = aggregate_input_type(self, 0);
    bool keeps_type = type_is_integral(input) && input->kind != TYPE_BOOLEAN;
    if (!keeps_type && !aggregate_cast_input(self, 0, &type_double, arena, err))
        return false;
    parameters_t *parameters = bind_fractions(self, arena, err);
    value_t accuracy = value_integer(DEFAULT_BUCKETS);
    if (!parameters || (self->input_count > 2 && !aggregate_constant(self, 2, &type_bigint, arena, &accuracy, err)))
        return false;
    if (accuracy.integer <= 0)
        return expr_refuse(err, 2, "the accuracy must be positive: the default is %d", DEFAULT_BUCKETS);
    size_t limit = accuracy.integer < MOST_BUCKETS ? (size_t)accuracy.integer : MOST_BUCKETS;
    parameters->bucket_limit = limit > FEWEST_BUCKETS ? limit : FEWEST_BUCKETS;
    self->input_count = 1;
    self->accumulator = (accumulator_t){.size = sizeof(sketch_t),
                                        .add = add_to_sketch,
                                        .merge = merge_sketches,
                                        .result = sketch_result,
                                        .save = save_sketch,
                                        .load = load_sketch,
                                        .weigh = weigh_sketch,
                                        .release = release_sketch,
                                        .is_sketch = true};
    return true;
}

const aggregate_function_t aggregate_percentiles[] = {
    {"median", NULL, "(x DOUBLE) DOUBLE", "The exact middle value, or the mean of the middle two.", 1, 1,
     .bind = bind_exact},
    {"percentile", NULL, "(x DOUBLE, percentage DOUBLE or ARRAY<DOUBLE>) DOUBLE or ARRAY<DOUBLE>",
     "The exact percentile, between two values if need be. It keeps every different value.", 2, 2, .bind = bind_exact},
    {"percentile_approx", "approx_percentile",
     "(x number or time, percentage DOUBLE or ARRAY<DOUBLE>, accuracy INT?) as x, or an ARRAY",
     "The least value with that share of the rows at or below it. Exact up to `accuracy` (10,000) different values; "
     "then at most 1% too high, for positive values that span up to 11 powers of ten.",
     2, 3, .bind = bind_sketch},
    {0},
};
