#include "config/whereabouts.h"

#include "operators/relational/select.h"

static traces_t no_traces(arena_t *arena, const schema_t *schema, size_t count) {
    traces_t traces = {ARENA_NEW(arena, int, schema->field_count + 1), count};
    for (size_t i = 0; i < schema->field_count; i++)
        traces.places[i] = -1;
    return traces;
}

traces_t traces_of(arena_t *arena, const schema_t *schema, columns_t columns) {
    traces_t traces = no_traces(arena, schema, columns.count);
    for (size_t i = 0; i < columns.count; i++)
        traces.places[columns.indexes[i]] = (int)i;
    return traces;
}

columns_t traces_columns(arena_t *arena, const schema_t *schema, traces_t traces) {
    int *indexes = ARENA_NEW(arena, int, traces.count + 1);
    size_t count = 0;
    for (bool is_found = true; count < traces.count && is_found; count += is_found) {
        is_found = false;
        for (size_t column = 0; column < schema->field_count && !is_found; column++)
            if ((is_found = traces.places[column] == (int)count))
                indexes[count] = (int)column;
    }
    return (columns_t){indexes, count};
}

// The column of its only input that a column of the node repeats, or -1.
static int copied_column(const plan_node_t *node, size_t column) {
    if (node->input_count != 1)
        return -1;
    if (node->traits & OPERATOR_RUNS_ANYWHERE)
        return (int)column;
    return node->copies ? node->copies[column] : -1;
}

static traces_t follow(arena_t *arena, const plan_node_t *node, traces_t before) {
    traces_t traces = no_traces(arena, node->schema, before.count);
    for (size_t column = 0; before.count && column < node->schema->field_count; column++)
        if (copied_column(node, column) >= 0)
            traces.places[column] = before.places[copied_column(node, column)];
    return traces;
}

// Whether a replay may give a computed column another value. Unless the step says what it is made from, any column of
// the input counts.
static bool is_suspect(arena_t *arena, const plan_node_t *node, size_t column, const bool *before) {
    const select_spec_t *select = select_spec_of(node);
    const explode_spec_t *explode = explode_spec_of(node);
    if (explode)
        return before[explode->column];
    if (node->traits & OPERATOR_READS_TABLE || (select && expr_is_volatile(select->columns[column])))
        return true;
    size_t width = node->inputs->from->schema->field_count;
    bool *reads = ARENA_NEW(arena, bool, width + 1);
    if (select)
        expr_mark_columns(select->columns[column], reads);
    for (size_t i = 0; i < width; i++)
        if (before[i] && (reads[i] || !select))
            return true;
    return false;
}

static bool *follow_doubt(arena_t *arena, const plan_node_t *node, const bool *before) {
    bool *may_differ = ARENA_NEW(arena, bool, node->schema->field_count + 1);
    for (size_t column = 0; column < node->schema->field_count; column++) {
        int copied = copied_column(node, column);
        may_differ[column] = copied >= 0 ? before[copied] : is_suspect(arena, node, column, before);
    }
    return may_differ;
}

static scatter_t mix(scatter_t one, scatter_t other) {
    if (one == other && (one == GATHERED || one == OWN))
        return one;
    return one >= OWN || other >= OWN ? PARTLY_OWN : SCATTERED;
}

whereabouts_t whereabouts_after(arena_t *arena, const plan_node_t *node, const whereabouts_t *all) {
    whereabouts_t self = all[node->inputs->from->index];
    for (size_t port = 1; port < node->input_count; port++) {
        const whereabouts_t *other = &all[node->inputs[port].from->index];
        self.scatter = mix(self.scatter, other->scatter);
        self.idle_lag = time_max(self.idle_lag, other->idle_lag);
        self.is_in_order &= other->is_in_order && !(node->traits & OPERATOR_KEYED);
        self.feed = NULL;
    }
    self.keys = follow(arena, node, self.keys);
    self.ties = follow(arena, node, self.ties);
    if (node->traits & OPERATOR_EMITS_IN_ORDER) {
        self.is_in_order = true;
        if (node->inputs->keys.count)
            self.ties = follow(arena, node, traces_of(arena, node->inputs->from->schema, node->inputs->keys));
    }
    if (node->traits & (OPERATOR_KEYED | OPERATOR_ALONE))
        self.feed = NULL;
    self.may_differ = self.feed ? follow_doubt(arena, node, self.may_differ) : NULL;
    return self;
}

// Whether some place among the node's keys holds that one of the deciding columns, in every input.
static bool is_keyed_by(const plan_node_t *node, const whereabouts_t *all, int decider) {
    for (size_t key = 0; key < node->inputs->keys.count; key++) {
        size_t agreeing = 0;
        for (const plan_input_t *input = node->inputs; input < node->inputs + node->input_count; input++)
            agreeing += all[input->from->index].keys.places[input->keys.indexes[key]] == decider;
        if (agreeing == node->input_count)
            return true;
    }
    return false;
}

bool whereabouts_are_hashed(const plan_input_t *input, const whereabouts_t *all) {
    const whereabouts_t *self = &all[input->from->index];
    if (input->keys.count == 0)
        return self->scatter == GATHERED;
    bool is_same = self->scatter == SCATTERED_BY_HOP && self->keys.count == input->keys.count;
    for (size_t i = 0; is_same && i < input->keys.count; i++)
        is_same = self->keys.places[input->keys.indexes[i]] == (int)i;
    return is_same;
}

bool whereabouts_suit(const plan_node_t *node, const whereabouts_t *all) {
    const whereabouts_t *first = &all[node->inputs->from->index];
    for (size_t port = 1; port < node->input_count; port++) {
        const whereabouts_t *other = &all[node->inputs[port].from->index];
        if (other->scatter != first->scatter || other->keys.count != first->keys.count)
            return false;
    }
    if (first->scatter == GATHERED || first->scatter == OWN)
        return true;
    if (node->traits & OPERATOR_LISTS_KEYS)
        return whereabouts_are_hashed(node->inputs, all);
    bool suits = first->scatter == SCATTERED_BY_SOURCE || first->scatter == SCATTERED_BY_HOP;
    for (size_t i = 0; suits && i < first->keys.count; i++)
        suits = is_keyed_by(node, all, (int)i);
    return suits;
}
