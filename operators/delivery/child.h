// A request as one run of a command, with the body on its standard input.
#pragma once

#include "operators/delivery/delivery.h"

transport_t *child_transport_open(const delivery_spec_t *spec, context_t *ctx, tocsin_error_t *err);
