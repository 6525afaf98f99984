// Aggregates that keep their values: as a list, as a set, or to find the most frequent.
#include "operators/aggregates/bag.h"
#include "operators/aggregates/table.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    buffer_t packed; // A rank and a value for each row.
    size_t count;
} list_t;

typedef struct {
    int64_t rank;
    size_t position;
    value_t value;
} listed_t;

static void add_ranked(const aggregate_t *aggregate, void *state, const value_t *inputs, int64_t rank) {
    list_t *self = state;
    if (inputs->null)
        return;
    pack_integer(&self->packed, rank);
    pack_value(&self->packed, aggregate->type->element, inputs[0]);
    self->count++;
}

static void add_listed(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    add_ranked(aggregate, state, inputs, 0);
}

static void merge_lists(const aggregate_t *aggregate, void *state, const void *later) {
    (void)aggregate;
    list_t *self = state;
    const list_t *other = later;
    buffer_append_text(&self->packed, buffer_text(&other->packed));
    self->count += other->count;
}

static int compare_listed(const void *left_p, const void *right_p) {
    const listed_t *left = left_p;
    const listed_t *right = right_p;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    return (left->position > right->position) - (left->position < right->position);
}

static value_t list_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    const list_t *self = state;
    unpacker_t in = {.rest = buffer_text(&self->packed)};
    listed_t *rows = ARENA_NEW(&eval->scratch, listed_t, self->count);
    bool is_sorted = true;
    for (size_t i = 0; i < self->count; i++) {
        rows[i] = (listed_t){.rank = unpack_integer(&in), .position = i};
        rows[i].value = unpack_value(&in, aggregate->type->element, &eval->scratch);
        is_sorted &= i == 0 || rows[i - 1].rank <= rows[i].rank;
    }
    if (!is_sorted)
        qsort(rows, self->count, sizeof *rows, compare_listed);
    value_t *items = ARENA_NEW(&eval->scratch, value_t, self->count);
    for (size_t i = 0; i < self->count; i++)
        items[i] = rows[i].value;
    return value_items(items, self->count);
}

static void save_list(const aggregate_t *aggregate, const void *state, buffer_t *out) {
    (void)aggregate;
    const list_t *self = state;
    pack_map(out, self->count);
    buffer_append_text(out, buffer_text(&self->packed));
}

static void load_list(const aggregate_t *aggregate, void *state, unpacker_t *in) {
    arena_t scratch = {0};
    for (size_t left = unpack_map(in); left && !in->failed; left--) {
        int64_t rank = unpack_integer(in);
        value_t value = unpack_value(in, aggregate->type->element, &scratch);
        add_ranked(aggregate, state, &value, rank);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
}

static size_t weigh_list(const aggregate_t *aggregate, const void *state) {
    (void)aggregate;
    return memory_weight(((const list_t *)state)->packed.data);
}

static void release_list(const aggregate_t *aggregate, void *state) {
    (void)aggregate;
    buffer_free(&((list_t *)state)->packed);
}

static bool set_array_type(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    self->type = type_array(arena, aggregate_input_type(self, 0));
    return type_depth(self->type) <= TYPE_MAX_DEPTH ||
           expr_refuse(err, 0, "the result of %s would nest more than %d deep", self->function->name, TYPE_MAX_DEPTH);
}

static bool bind_list(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    self->accumulator = (accumulator_t){.size = sizeof(list_t),
                                        .add = add_listed,
                                        .add_ranked = add_ranked,
                                        .merge = merge_lists,
                                        .result = list_result,
                                        .save = save_list,
                                        .load = load_list,
                                        .weigh = weigh_list,
                                        .release = release_list,
                                        .minds_order = true};
    return set_array_type(self, arena, err);
}

static void append_item(void *context, value_t value, int64_t count) {
    (void)count;
    value_t **next_p = context;
    *(*next_p)++ = value;
}

static value_t set_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)aggregate;
    const bag_t *bag = state;
    value_t *items = ARENA_NEW(&eval->scratch, value_t, bag->size);
    value_t *next = items;
    bag_each(bag, append_item, (void *)&next);
    return value_items(items, bag->size);
}

static bool bind_set(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    self->accumulator = bag_accumulator(set_result);
    return set_array_type(self, arena, err) && aggregate_check_ordered(self, 0, err);
}

static value_t mode_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)aggregate, (void)eval;
    return bag_mode(state);
}

static bool bind_mode(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    value_t deterministic = {0}; // It always is.
    if (self->input_count > 1 && !aggregate_constant(self, 1, &type_boolean, arena, &deterministic, err))
        return false;
    self->input_count = 1;
    self->type = aggregate_input_type(self, 0);
    self->accumulator = bag_accumulator(mode_result);
    return aggregate_check_ordered(self, 0, err);
}

const aggregate_function_t aggregate_collections[] = {
    {"collect_list", "array_agg", "(x ANY) ARRAY", "The values, in the order of their rows.", 1, 1, .bind = bind_list},
    {"collect_set", NULL, "(x ANY) ARRAY", "The different values, in ascending order.", 1, 1, bind_set,
     .ignores_duplicates = true},
    {"mode", NULL, "(x ANY, deterministic BOOLEAN?) as x", "The most frequent value; of equals, the least.", 1, 2,
     .bind = bind_mode},
    {0},
};
