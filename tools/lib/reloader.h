// A running job, with its exporter and its topologies, through any number of reloads.
#pragma once

#include "actors/metrics/exporter.h"
#include "config/topology.h"

typedef struct reloader reloader_t;

// Loads a topology of that job's, and appends what is wrong with it. Warnings are logged too.
topology_t *reloader_load(tocsin_job_t *owner, topology_origin_t origin, buffer_t *findings);
// The nodes that --reset-state gave, as the topology spells them, which is how their state is stored.
bool reloader_find_reset(const topology_t *topology, strings_t given, arena_t *arena, strings_t *names_p,
                         tocsin_error_t *err);
// Before the job starts, so that a port in use costs no input and touches no state. It makes none if no metrics are
// served. `listener` is a socket to take, or -1.
bool reloader_open_exporter(const plan_metrics_t *metrics, int listener, exporter_t **exporter_p, tocsin_error_t *err);

// Starts the job. NULL with the error set. It borrows the first topology, and owns those that it loads.
reloader_t *reloader_start(tocsin_job_t *owner, tocsin_error_t *err);
// Destroys the job. Does nothing if *self_p is NULL.
void reloader_destroy(reloader_t **self_p);
// It is lent until the next call of reloader_work.
job_t *reloader_job(const reloader_t *self);

// For SIGHUP. Those that come while a reload is under way make one more.
void reloader_ask(reloader_t *self);
// Becomes readable when there is work. Each call of reloader_work may change it.
int reloader_descriptor(const reloader_t *self);
// Begins a reload, or finishes one. Call it too when the job has ended. True if the job has been replaced.
bool reloader_work(reloader_t *self);
