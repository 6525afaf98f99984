// The actor that serves a job's control socket. It sleeps with no timer while nobody is attached.
#pragma once

#include "actors/actor.h"
#include "actors/control/lineup.h"

#define CONTROL_NAME "control"

typedef struct control control_t;

// For a job, or else a member. Binds the socket and lists it in the runtime folder. Calls wait until it is started.
// NULL, after a warning, if it cannot.
control_t *control_new(job_t *job, lineup_t *lineup, const char *name);
actor_t *control_actor(control_t *self);
void control_start(control_t *self);
// Once every other actor is gone. Waits until its thread is gone too.
void control_join(control_t *self);
// Once it has been joined: it can be started again for the job that a reload has made.
void control_move(control_t *self, job_t *job);
// With the lineup locked to write: a partition's job has come, or has ended.
void control_note_change(control_t *self, job_t *job, bool has_come);
// Removes the job from the runtime folder, and only then tells the clients that remain how it ended, so that `stop`
// returns when a new job can start. Does nothing if *self_p is NULL.
void control_destroy(control_t **self_p, const tocsin_error_t *failure);
