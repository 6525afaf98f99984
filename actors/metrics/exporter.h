// Serves /metrics, /healthz and /readyz from an actor of its own, which sleeps while nobody asks. It wakes no other
// actor and never logs, so it answers whatever the job is stuck on.
#pragma once

#include "actors/control/lineup.h"

typedef struct exporter exporter_t;

// Takes a socket that listens, even on failure. Callers wait in its backlog until the start.
exporter_t *exporter_new(int listener, const plan_metrics_t *limits, tocsin_error_t *err);
void exporter_start(exporter_t *self, observed_t observed);
// Callers wait again, until it is started for the job that a reload has made.
void exporter_stop(exporter_t *self);
// Another descriptor of its socket, for an exporter with other limits. -1 with errno set.
int exporter_copy_listener(const exporter_t *self);
// Before the job is destroyed.
void exporter_destroy(exporter_t **self_p);
