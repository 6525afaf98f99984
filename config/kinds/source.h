// The two halves of defining a source, for a command that puts other input in its place.
#pragma once

#include "config/node.h"

typedef struct {
    const source_type_t *type;
    void *config; // Filled from the type's options.
    source_keys_t keys;
    format_keys_t format_keys;
} source_settings_t;

// False after errors.
bool source_node_read(node_t *node, source_settings_t *settings);
// Makes `planned`, which has the columns of `spec`, the node's rows.
void source_node_adopt(node_t *node, const source_spec_t *spec, const plan_node_t *planned);
