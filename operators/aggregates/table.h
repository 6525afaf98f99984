// The aggregate table: one entry gives the analyzer a name, the operators an accumulator and the docs a reference.
#pragma once

#include "operators/aggregates/accumulator.h"
#include "operators/expr/function.h"

typedef struct aggregate_function {
    const char *name;
    const char *aliases; // Separated by spaces, or NULL.
    const char *signature;
    const char *help;
    size_t least, most; // Of arguments.
    // Starts with the arguments as `inputs`. It casts them, drops the constant parameters, and sets `type` and
    // `accumulator`.
    bool (*bind)(aggregate_t *self, arena_t *arena, expr_error_t *err);
    int variant;
    bool ignores_duplicates; // So DISTINCT changes nothing.
    bool takes_ignore_nulls;
} aggregate_function_t;

// Each list ends with a zeroed entry.
extern const aggregate_function_t aggregate_sums[], aggregate_bits[], aggregate_picks[], aggregate_moments[],
    aggregate_collections[], aggregate_percentiles[], aggregate_cardinalities[];
// All of those, and then NULL.
extern const aggregate_function_t *const aggregate_tables[];

// For `bind`. Those that return a bool refuse an input that does not fit.

bool aggregate_cast_input(aggregate_t *self, size_t position, const type_t *type, arena_t *arena, expr_error_t *err);
bool aggregate_check_ordered(const aggregate_t *self, size_t position, expr_error_t *err);
// The value of a parameter that must be a constant of that type, and not NULL.
bool aggregate_constant(aggregate_t *self, size_t position, const type_t *type, arena_t *arena, value_t *value_p,
                        expr_error_t *err);
// The same aggregate over each different row once.
const aggregate_t *aggregate_distinct(const aggregate_t *inner, arena_t *arena);

static inline const type_t *aggregate_input_type(const aggregate_t *self, size_t position) {
    return self->inputs[position]->type;
}

// `save` and `load` of a state that is only 64-bit integers and doubles: it is stored bit for bit.
void accumulator_save_words(const aggregate_t *aggregate, const void *state, buffer_t *out);
void accumulator_load_words(const aggregate_t *aggregate, void *state, unpacker_t *in);

#define ACCUMULATOR_OF_WORDS(state_type)                                                                               \
    .size = sizeof(state_type), .save = accumulator_save_words, .load = accumulator_load_words, .is_small = true
