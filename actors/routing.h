// The second half of a layout: the routes and pipes between nodes that have been placed.
#pragma once

#include "actors/layout.h"

void routing_connect(layout_t *layout);
// How rows would reach that input from other tasks.
route_kind_t routing_kind(const layout_t *layout, const plan_node_t *node, size_t port);
