#include "actors/describe.h"

#include "actors/routing.h"

void describe_input(const layout_t *layout, const plan_node_t *node, size_t port, buffer_t *out) {
    const plan_input_t *input = &node->inputs[port];
    route_kind_t kind = routing_kind(layout, node, port);
    if (input->rejects)
        buffer_append_string(out, "dead letters, ");
    if (layout_is_fused(layout, node, port)) {
        buffer_append_string(out, "fused");
    } else if (input->keys.count > 0 && (kind == ROUTE_HASH || layout->placements[node->index].count == 1)) {
        for (size_t i = 0; i < input->keys.count; i++)
            buffer_printf(out, "%s %s", i ? "," : "exchange by",
                          plan_input_schema(input)->fields[input->keys.indexes[i]].name);
    } else {
        buffer_append_string(out, kind == ROUTE_GATHER ? "gather" : "pipe");
    }
}
