// A job in the foreground, with its exporter and its topologies, through any number of reloads.
#pragma once

#include "actors/job.h"
#include "config/topology.h"

typedef struct reloader reloader_t;

// Starts the job. NULL with the error set. It borrows the first topology, and owns those that it loads.
reloader_t *reloader_start(const topology_t *topology, const job_options_t *options, tocsin_error_t *err);
// Destroys the job. Does nothing if *self_p is NULL.
void reloader_destroy(reloader_t **self_p);
// These two are lent until the next call of reloader_work.
job_t *reloader_job(const reloader_t *self);
const topology_t *reloader_topology(const reloader_t *self);

// For SIGHUP. Those that come while a reload is under way make one more.
void reloader_ask(reloader_t *self);
// Becomes readable when there is work. Each call of reloader_work may change it.
int reloader_descriptor(const reloader_t *self);
// Begins a reload, or finishes one. Call it too when the job has ended. True if the job has been replaced.
bool reloader_work(reloader_t *self);
