// The `file` source with `follow = true`.
#pragma once

#include "operators/sources/connector.h"

// It has no `define`: the file source hands over to it.
extern const connector_t follow_connector;
