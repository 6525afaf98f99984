// POSTs on libcurl's multi interface.
#pragma once

#include "operators/delivery/delivery.h"

// Checks the URLs and headers, and then does as delivery_plan. `path` may be NULL; else each URL is a base for it.
plan_node_t *http_sink_plan(plan_t *plan, const sink_request_t *request, const recipient_t *recipient, const char *path,
                            problems_t *problems);
transport_t *http_transport_open(const delivery_spec_t *spec, context_t *ctx, tocsin_error_t *err);
