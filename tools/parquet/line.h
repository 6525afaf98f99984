// The companion's end of its conversation with a job: see operators/lake/companion/process.h.
#pragma once

#include "operators/lake/companion/wire.h"

// Listens in `folder`, which it makes, and greets the job. From then on the process ends when the job does.
bool line_open(const char *folder, tocsin_error_t *err);
// Waits for a request, which is lent until the next.
wire_kind_t line_receive(unpacker_t *request);
// An empty reply of that kind, to be added to and sent.
buffer_t *line_begin(wire_kind_t kind);
void line_send(void);
// For what only a fault in one of the two programs can cause.
_Noreturn void line_abandon(const char *why);
