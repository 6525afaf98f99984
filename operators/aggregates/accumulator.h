// An aggregate's running state, for GROUP BY and OVER. The caller owns `size` bytes, aligned to 8. Zeroed bytes are
// the state of no rows. A state may point to memory of its own but never into itself, so memcpy moves it.
#pragma once

#include "operators/aggregates/aggregate.h"

typedef struct accumulator accumulator_t;

// `inputs` has a value for each of aggregate_inputs. The functions deal with NULLs, and copy what they keep.
typedef void accumulator_step_t(const aggregate_t *aggregate, void *state, const value_t *inputs);

struct accumulator {
    size_t size; // A multiple of 8.
    accumulator_step_t *add;
    // Only where the result picks or lists rows by their order: `add`, for states whose rows interleave and that will
    // be merged. Rows count in the order of their ranks, and then as they came. `add` gives every row rank 0.
    void (*add_ranked)(const aggregate_t *aggregate, void *state, const value_t *inputs, int64_t rank);
    // Takes back a row that was added. NULL unless that is exact, whichever row it is.
    accumulator_step_t *remove;
    // Adds the rows of `later`, which is left as it is. They count as coming after those of `state`.
    void (*merge)(const aggregate_t *aggregate, void *state, const void *later);
    // Borrows from the state and from `eval->scratch`. Overflow sets `eval->failed`, and the state stays usable.
    value_t (*result)(const aggregate_t *aggregate, const void *state, eval_t *eval);
    // Always the same number of items, so that the state of an aggregate that was removed can be passed over.
    void (*save)(const aggregate_t *aggregate, const void *state, buffer_t *out);
    // Fills a zeroed state, which can be released even if `in->failed` is set.
    void (*load)(const aggregate_t *aggregate, void *state, unpacker_t *in);
    // Frees what the state points to. NULL if it points to nothing.
    void (*release)(const aggregate_t *aggregate, void *state);
    // About how many bytes that is, found in constant time. It comes with `release`.
    size_t (*weigh)(const aggregate_t *aggregate, const void *state);

    bool is_small;    // It holds a few numbers or values however many rows it has seen, so a merge is cheap.
    bool is_sketch;   // It is not small, but has a limit.
    bool minds_order; // Its result may depend on the order of rows, if only by rounding.
};

// The other fields are for the accumulator's own functions.
struct aggregate {
    accumulator_t accumulator;
    const struct aggregate_function *function;
    const type_t *type;
    const expr_t **inputs;
    size_t input_count;
    bool ignore_nulls;
    int variant;      // Which of the functions that share this accumulator it is.
    const void *data; // What was prepared when it was bound.
};

enum { AGGREGATE_MAX_INPUTS = 16 };

static inline const accumulator_t *aggregate_accumulator(const aggregate_t *self) {
    return &self->accumulator;
}

// Makes a state that of no rows again.
static inline void accumulator_clear(const aggregate_t *aggregate, void *state) {
    if (aggregate->accumulator.release)
        aggregate->accumulator.release(aggregate, state);
    memset(state, 0, aggregate->accumulator.size);
}

static inline size_t accumulator_weigh(const aggregate_t *aggregate, const void *state) {
    return aggregate->accumulator.weigh ? aggregate->accumulator.weigh(aggregate, state) : 0;
}

// Runs `add` or `remove` with a call's columns of a row, if the row passes the call's filter.
static inline void accumulator_apply(const aggregate_call_t *call, accumulator_step_t *step, void *state,
                                     const value_t *row) {
    if (call->filter >= 0 && !value_is_true(row[call->filter]))
        return;
    size_t count = call->aggregate->input_count;
    if (count <= 1) {
        step(call->aggregate, state, count ? &row[call->inputs[0]] : row);
        return;
    }
    value_t inputs[AGGREGATE_MAX_INPUTS];
    for (size_t i = 0; i < count; i++)
        inputs[i] = row[call->inputs[i]];
    step(call->aggregate, state, inputs);
}
