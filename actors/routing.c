#include "actors/routing.h"

route_kind_t routing_kind(const layout_t *layout, const plan_node_t *node, size_t port) {
    const spread_t *to = &layout->spreads[node->index];
    if (to->instances > 1)
        return to->anchor == node ? ROUTE_HASH : ROUTE_FORWARD;
    return layout->spreads[node->inputs[port].from->index].instances > 1 ? ROUTE_GATHER : ROUTE_FORWARD;
}

static bool is_same_route(const route_t *left, const route_t *right) {
    if (left->from != right->from || left->rejects != right->rejects || left->kind != right->kind ||
        left->keys.count != right->keys.count || !placement_equal(left->to, right->to))
        return false;
    for (size_t i = 0; i < left->keys.count; i++)
        if (left->keys.indexes[i] != right->keys.indexes[i])
            return false;
    return true;
}

static route_t *find_or_add_route(layout_t *layout, const plan_node_t *node, size_t port) {
    const plan_input_t *input = &node->inputs[port];
    route_t wanted = {
        .from = input->from,
        .rejects = input->rejects,
        .kind = routing_kind(layout, node, port),
        .schema = plan_input_schema(input),
        .to = layout->placements[node->index],
    };
    if (wanted.kind == ROUTE_HASH)
        wanted.keys = input->keys;
    for (size_t i = 0; i < layout->route_count; i++)
        if (is_same_route(&layout->routes[i], &wanted))
            return &layout->routes[i];
    wanted.sent = ARENA_NEW(&layout->arena, bool, wanted.schema->field_count);
    layout->routes = arena_grow(&layout->arena, layout->routes, layout->route_count, sizeof(wanted));
    layout->routes[layout->route_count] = wanted;
    return &layout->routes[layout->route_count++];
}

// How far the route's rows may leave their order, now that it has this target too. Under `max_keys`, each row and each
// window that closes bears on which key is evicted.
static void allow_shortcuts(route_t *route, const plan_node_t *node, const plan_input_t *input) {
    bool is_strict = route->races || node->max_keys;
    bool is_first = route->target_count == 1;
    int column = input->overtakes_by && !is_strict ? *input->overtakes_by : -1;
    route->overtakes_by = is_first || route->overtakes_by == column ? column : -1;
    // Lanes that each hear one sender can be restored to another's watermark.
    bool hears_all = route->kind == ROUTE_HASH || route->to.count == 1;
    route->combiner = is_first && hears_all && !is_strict ? input->combiner : NULL;
}

static void add_target(layout_t *layout, const plan_node_t *node, size_t port) {
    const plan_input_t *input = &node->inputs[port];
    route_t *route = find_or_add_route(layout, node, port);
    route->targets = arena_grow(&layout->arena, route->targets, route->target_count, sizeof(*route->targets));
    route->targets[route->target_count++] = (route_target_t){node, port};
    route->races |= layout->spreads[node->index].leads_to_race;
    allow_shortcuts(route, node, input);
    for (size_t i = 0; i < route->schema->field_count; i++)
        route->sent[i] |= input->reads ? input->reads[i] : !route->schema->fields[i].hidden;
    for (size_t i = 0; i < input->keys.count; i++)
        route->sent[input->keys.indexes[i]] = true;
}

static void list_pipe(layout_t *layout, pipe_list_t *list, size_t pipe) {
    list->items = arena_grow(&layout->arena, list->items, list->count, sizeof(*list->items));
    list->items[list->count++] = pipe;
}

static layout_pipe_t *find_or_add_pipe(layout_t *layout, size_t from, size_t to) {
    pipe_list_t *outputs = &layout->tasks[from].outputs;
    for (size_t i = 0; i < outputs->count; i++)
        if (layout->pipes[outputs->items[i]].to == to)
            return &layout->pipes[outputs->items[i]];
    list_pipe(layout, outputs, layout->pipe_count);
    list_pipe(layout, &layout->tasks[to].inputs, layout->pipe_count);
    layout->pipes = arena_grow(&layout->arena, layout->pipes, layout->pipe_count, sizeof(*layout->pipes));
    layout->pipes[layout->pipe_count] = (layout_pipe_t){.from = from, .to = to};
    return &layout->pipes[layout->pipe_count++];
}

static void add_channels(layout_t *layout, size_t index) {
    const route_t *route = &layout->routes[index];
    placement_t from = layout->placements[route->from->index];
    for (size_t from_lane = 0; from_lane < from.count; from_lane++) {
        for (size_t to_lane = 0; to_lane < route->to.count; to_lane++) {
            if (route->kind == ROUTE_FORWARD && from_lane != to_lane)
                continue;
            layout_pipe_t *pipe = find_or_add_pipe(layout, from.tasks[from_lane], route->to.tasks[to_lane]);
            pipe->channels = arena_grow(&layout->arena, pipe->channels, pipe->channel_count, sizeof(channel_t));
            pipe->channels[pipe->channel_count++] = (channel_t){index, from_lane, to_lane};
        }
    }
}

void routing_connect(layout_t *layout) {
    for (size_t i = 0; i < layout->plan->node_count; i++) {
        const plan_node_t *node = layout->plan->nodes[i];
        for (size_t port = 0; port < node->input_count; port++)
            if (!layout_is_fused(layout, node, port))
                add_target(layout, node, port);
    }
    for (size_t i = 0; i < layout->route_count; i++)
        add_channels(layout, i);
}
