// A sorted multiset of values of one type. A zeroed bag is empty. Each step takes logarithmic time whatever the
// values are, and no answer depends on the order in which they came.
#pragma once

#include "operators/aggregates/accumulator.h"

typedef struct {
    struct bag_node *root;
    size_t size; // The different values.
} bag_t;

typedef void bag_visitor_t(void *context, value_t value, int64_t count);

// Copies the value. True if it is new.
bool bag_add(bag_t *self, const type_t *type, value_t value, int64_t count);
// Takes it out once. True if that was the last of it.
bool bag_remove(bag_t *self, const type_t *type, value_t value);
// With repeats.
int64_t bag_total(const bag_t *self);
// The value that has `position` others before it, with repeats. That is less than the total.
value_t bag_at(const bag_t *self, int64_t position);
// The least of the most frequent values, or NULL.
value_t bag_mode(const bag_t *self);
// The least value that is not below `floor`, or NULL. It may be changed in ways that keep the order.
value_t *bag_at_least(bag_t *self, const type_t *type, value_t floor);
// In ascending order.
void bag_each(const bag_t *self, bag_visitor_t *visit, void *context);
void bag_save(const bag_t *self, const type_t *type, buffer_t *out);
// Visits what bag_save wrote.
void bag_read(unpacker_t *in, const type_t *type, bag_visitor_t *visit, void *context);
// From a sample.
size_t bag_weigh(const bag_t *self);
void bag_free(bag_t *self);

// An accumulator whose state is a bag of its input's values other than NULL.
accumulator_t bag_accumulator(value_t (*result)(const aggregate_t *aggregate, const void *state, eval_t *eval));
