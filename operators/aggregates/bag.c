// An AVL tree. Each node sums up its subtree, so that a percentile or the mode is one descent.
#include "operators/aggregates/bag.h"

#include "runtime/memory.h"

#include <stdlib.h>

typedef struct bag_node {
    struct bag_node *children[2]; // The lesser, and the greater.
    value_t value;                // What it borrows follows the node.
    int64_t count;
    int64_t total;
    int64_t top_count;
    int64_t height;
} node_t;

static int64_t height_of(const node_t *node) {
    return node ? node->height : 0;
}

static int64_t total_of(const node_t *node) {
    return node ? node->total : 0;
}

static node_t *sum_up(node_t *node) {
    node->total = node->top_count = node->count;
    node->height = 1;
    for (int side = 0; side < 2; side++) {
        const node_t *child = node->children[side];
        if (!child)
            continue;
        node->total += child->total;
        node->top_count = child->top_count > node->top_count ? child->top_count : node->top_count;
        node->height = child->height >= node->height ? child->height + 1 : node->height;
    }
    return node;
}

static node_t *raise_child(node_t *node, int side) {
    node_t *child = node->children[side];
    node->children[side] = child->children[!side];
    child->children[!side] = sum_up(node);
    return sum_up(child);
}

static node_t *balance(node_t *node) {
    for (int side = 0; side < 2; side++) {
        node_t *child = node->children[side];
        if (!child || child->height <= height_of(node->children[!side]) + 1)
            continue;
        const node_t *inner = child->children[!side];
        if (inner && inner->height > height_of(child->children[side]))
            node->children[side] = raise_child(child, !side);
        return raise_child(node, side);
    }
    return sum_up(node);
}

static node_t *insert(bag_t *self, node_t *node, const type_t *type, value_t value, int64_t count) {
    if (!node) {
        node = memory_alloc(sizeof *node + value_borrowed_size(type, value));
        char *space = (char *)(node + 1);
        *node = (node_t){.value = value_copy_into(type, value, &space)};
        self->size++;
    } else {
        int order = value_compare(type, value, node->value);
        if (order) {
            node->children[order > 0] = insert(self, node->children[order > 0], type, value, count);
            return balance(node);
        }
    }
    node->count += count;
    return sum_up(node);
}

bool bag_add(bag_t *self, const type_t *type, value_t value, int64_t count) {
    size_t before = self->size;
    if (type->kind == TYPE_DOUBLE && value.real == 0)
        value.real = 0; // Or which of 0.0 and -0.0 stood for both would depend on which came first.
    self->root = insert(self, self->root, type, value, count);
    return self->size != before;
}

static node_t *detach_least(node_t *node, node_t **least_p) {
    if (!node->children[0]) {
        *least_p = node;
        return node->children[1];
    }
    node->children[0] = detach_least(node->children[0], least_p);
    return balance(node);
}

static node_t *take_out(bag_t *self, node_t *node, const type_t *type, value_t value) {
    if (!node)
        return NULL;
    int order = value_compare(type, value, node->value);
    if (order)
        node->children[order > 0] = take_out(self, node->children[order > 0], type, value);
    if (order || --node->count > 0)
        return balance(node);
    node_t *lesser = node->children[0];
    node_t *greater = node->children[1];
    free(node);
    self->size--;
    if (!greater)
        return lesser;
    node_t *heir = NULL;
    greater = detach_least(greater, &heir);
    heir->children[0] = lesser;
    heir->children[1] = greater;
    return balance(heir);
}

bool bag_remove(bag_t *self, const type_t *type, value_t value) {
    size_t before = self->size;
    self->root = take_out(self, self->root, type, value);
    return self->size != before;
}

int64_t bag_total(const bag_t *self) {
    return total_of(self->root);
}

value_t bag_at(const bag_t *self, int64_t position) {
    for (const node_t *node = self->root; node;) {
        int64_t before = total_of(node->children[0]);
        if (position < before) {
            node = node->children[0];
        } else if (position < before + node->count) {
            return node->value;
        } else {
            position -= before + node->count;
            node = node->children[1];
        }
    }
    return VALUE_NULL;
}

value_t bag_mode(const bag_t *self) {
    for (const node_t *node = self->root; node;) {
        bool is_lesser = node->children[0] && node->children[0]->top_count == node->top_count;
        if (!is_lesser && node->count == node->top_count)
            return node->value;
        node = node->children[!is_lesser];
    }
    return VALUE_NULL;
}

value_t *bag_at_least(bag_t *self, const type_t *type, value_t floor) {
    value_t *found = NULL;
    for (node_t *node = self->root; node;) {
        bool is_below = value_compare(type, node->value, floor) < 0;
        found = is_below ? found : &node->value;
        node = node->children[is_below];
    }
    return found;
}

static void visit_subtree(const node_t *node, bag_visitor_t *visit, void *context) {
    for (; node; node = node->children[1]) {
        visit_subtree(node->children[0], visit, context);
        visit(context, node->value, node->count);
    }
}

void bag_each(const bag_t *self, bag_visitor_t *visit, void *context) {
    visit_subtree(self->root, visit, context);
}

// Where a visitor puts values: in a bag or a buffer.
typedef struct {
    void *into;
    const type_t *type;
} target_t;

static void save_value(void *context, value_t value, int64_t count) {
    const target_t *target = context;
    pack_value(target->into, target->type, value);
    pack_integer(target->into, count);
}

void bag_save(const bag_t *self, const type_t *type, buffer_t *out) {
    pack_map(out, self->size);
    bag_each(self, save_value, &(target_t){out, type});
}

void bag_read(unpacker_t *in, const type_t *type, bag_visitor_t *visit, void *context) {
    arena_t scratch = {0};
    int64_t total = 0;
    for (size_t left = unpack_map(in); left && !in->failed; left--) {
        value_t value = unpack_value(in, type, &scratch);
        int64_t count = unpack_integer(in);
        in->failed |= value.null || count <= 0 || __builtin_add_overflow(total, count, &total);
        if (!in->failed)
            visit(context, value, count);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
}

static void free_subtree(node_t *node) {
    if (node) {
        free_subtree(node->children[0]);
        free_subtree(node->children[1]);
        free(node);
    }
}

size_t bag_weigh(const bag_t *self) {
    size_t sampled = 0;
    size_t bytes = 0;
    for (const node_t *node = self->root; node; node = node->children[sampled++ % 2])
        bytes += memory_weight(node);
    return sampled ? bytes / sampled * self->size : 0;
}

void bag_free(bag_t *self) {
    free_subtree(self->root);
    *self = (bag_t){0};
}

static void add_input(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    if (!inputs->null)
        bag_add(state, aggregate->inputs[0]->type, inputs[0], 1);
}

static void remove_input(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    if (!inputs->null)
        bag_remove(state, aggregate->inputs[0]->type, inputs[0]);
}

static void add_value(void *context, value_t value, int64_t count) {
    const target_t *target = context;
    bag_add(target->into, target->type, value, count);
}

static void merge_bags(const aggregate_t *aggregate, void *state, const void *later) {
    bag_each(later, add_value, &(target_t){state, aggregate->inputs[0]->type});
}

static void save_bag(const aggregate_t *aggregate, const void *state, buffer_t *out) {
    bag_save(state, aggregate->inputs[0]->type, out);
}

static void load_bag(const aggregate_t *aggregate, void *state, unpacker_t *in) {
    const type_t *type = aggregate->inputs[0]->type;
    bag_read(in, type, add_value, &(target_t){state, type});
}

static size_t weigh_bag(const aggregate_t *aggregate, const void *state) {
    (void)aggregate;
    return bag_weigh(state);
}

static void release_bag(const aggregate_t *aggregate, void *state) {
    (void)aggregate;
    bag_free(state);
}

accumulator_t bag_accumulator(value_t (*result)(const aggregate_t *aggregate, const void *state, eval_t *eval)) {
    return (accumulator_t){.size = sizeof(bag_t),
                           .add = add_input,
                           .remove = remove_input,
                           .merge = merge_bags,
                           .result = result,
                           .save = save_bag,
                           .load = load_bag,
                           .weigh = weigh_bag,
                           .release = release_bag};
}
