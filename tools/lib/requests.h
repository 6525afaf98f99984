// The requests that the program's jobs serve beside the built-in ones.
#pragma once

#include "actors/control/request.h"

#define SAVEPOINT_REFUSED_IN_CLUSTER "a [cluster] job has no savepoints: its state is in its changelog topic"

extern const request_kind_t requests_of_program[];

// The job's side of each, in served/.
void tap_serve(request_t *request, unpacker_t *arguments);
void state_serve(request_t *request, unpacker_t *arguments);
void alerts_serve(request_t *request, unpacker_t *arguments);
void why_serve(request_t *request, unpacker_t *arguments);
void savepoint_serve(request_t *request, unpacker_t *arguments);
void silence_serve(request_t *request, unpacker_t *arguments);
// In reload_desk.c.
void reload_serve(request_t *request, unpacker_t *arguments);
