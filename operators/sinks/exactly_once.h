// What exactly-once delivery asks of a topology.
#pragma once

#include "operators/sinks/sink.h"

// False after reporting why this sink cannot have it: the job has no checkpoints, or a source cannot replay.
bool exactly_once_check(const plan_t *plan, const sink_request_t *request, problems_t *problems);
