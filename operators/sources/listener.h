// A listening TCP socket and its clients, behind one descriptor for the operator to watch.
#pragma once

#include "operators/sources/intake.h"

typedef struct listener listener_t;

listener_t *listener_new(intake_t *intake, const char *address, size_t max_connections, tocsin_error_t *err);
void listener_destroy(listener_t **self_p);
// As a connector's `poll`.
bool listener_poll(listener_t *self);
// Clients that are over a lower limit stay.
void listener_set_limit(listener_t *self, size_t max_connections);
