#include "actors/spread.h"

static bool is_single(const plan_t *plan, const plan_node_t *node) {
    if (node->traits & (OPERATOR_SOURCE | OPERATOR_SINK | OPERATOR_ALONE) || node == plan->dead_letters ||
        node->max_keys)
        return true;
    for (size_t port = 0; node->traits & OPERATOR_KEYED && port < node->input_count; port++)
        if (node->inputs[port].keys.count == 0)
            return true;
    return node->input_count == 0;
}

// The column of the anchor's input that a column of `node` repeats, or -1.
static int trace_column(const plan_node_t *node, int column, const plan_node_t *anchor) {
    // `copies` says nothing about rows that came by another input.
    for (; node->copies && node->input_count == 1; node = node->inputs[0].from) {
        column = node->copies[column];
        if (column < 0 || node == anchor)
            return column;
    }
    return -1;
}

static bool has_keys_of(const plan_input_t *input, const plan_node_t *anchor) {
    columns_t keys = anchor->inputs[0].keys;
    if (input->keys.count != keys.count)
        return false;
    for (size_t i = 0; i < keys.count; i++)
        if (trace_column(input->from, input->keys.indexes[i], anchor) != keys.indexes[i])
            return false;
    return true;
}

static const plan_node_t *find_anchor(const plan_t *plan, const spread_t *spreads, const plan_node_t *node) {
    if (is_single(plan, node))
        return NULL;
    bool is_keyed = node->traits & OPERATOR_KEYED;
    const plan_node_t *anchor = spreads[node->inputs[0].from->index].anchor;
    for (size_t port = 0; port < node->input_count; port++) {
        const plan_input_t *input = &node->inputs[port];
        if (!anchor || spreads[input->from->index].anchor != anchor || (is_keyed && !has_keys_of(input, anchor)))
            return is_keyed ? node : NULL;
    }
    return anchor;
}

const spread_t *spread_plan(const plan_t *plan, arena_t *arena) {
    spread_t *spreads = ARENA_NEW(arena, spread_t, plan->node_count);
    for (size_t i = 0; i < plan->node_count; i++)
        spreads[i].anchor = find_anchor(plan, spreads, plan->nodes[i]);

    // Lanes race into the next exchange, so a stage stays whole if anything beyond that exchange minds order.
    bool *stays_whole = ARENA_NEW(arena, bool, plan->node_count);
    for (size_t i = plan->node_count; i-- > 0;) {
        const plan_node_t *node = plan->nodes[i];
        spread_t *spread = &spreads[i];
        spread->leads_to_order = node->traits & OPERATOR_MINDS_ORDER;
        for (size_t c = 0; c < node->consumer_count; c++) {
            const spread_t *next = &spreads[node->consumers[c]->index];
            spread->leads_to_order |= next->leads_to_order;
            spread->leads_to_race |= next->leads_to_race;
            if (spread->anchor && next->anchor != spread->anchor && next->leads_to_order)
                stays_whole[spread->anchor->index] = true;
        }
        spread->leads_to_race |= spread->leads_to_order && node->input_count > 1 && node != plan->dead_letters;
    }

    for (size_t i = 0; i < plan->node_count; i++) {
        const plan_node_t *anchor = spreads[i].anchor;
        spreads[i].instances = anchor && !stays_whole[anchor->index] ? plan->parallelism : 1;
    }
    return spreads;
}
