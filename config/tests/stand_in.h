// What a command needs to load a topology that must not touch the world: `test`, and `run --replay`.
#pragma once

#include "config/kinds/source.h"
#include "config/topology.h"
#include "operators/sources/connector.h"

// A `prepare` hook: the sections that store, serve or join something are left unread.
void stand_in_isolate(const topology_hooks_t *hooks, topology_t *topology);
// The source as it would run, though the secrets and unset variables of its connection are not needed. It is not
// planned. NULL after errors.
const source_spec_t *stand_in_read_source(node_t *node, source_settings_t *settings);
// Plans the source with its own columns, format and time, and input from `config`'s connector.
source_spec_t *stand_in_plan_source(node_t *node, const source_spec_t *real, const source_config_t *config);
// Defines a sink as one that drops its rows.
bool stand_in_define_sink(node_t *node);
// Adds a node that reads every column of `input`, and does nothing.
void stand_in_discard(plan_t *plan, const char *owner, const plan_node_t *input);
// Before a table is defined: one from Kafka then needs none of the secrets or variables that say how to reach it.
void stand_in_unplug_table(node_t *node);
