// A request's life, as the control actor drives it. It knows nothing of sockets.
#pragma once

#include "actors/bell.h"
#include "actors/control/answer.h"
#include "actors/control/lineup.h"
#include "actors/control/protocol.h"
#include "actors/control/request.h"

extern const request_kind_t requests_built_in[];

// Runs the call's handler. `bell` is rung whenever the request may have moved on.
request_t *request_new(job_t *job, bell_t *bell, const protocol_call_t *call);
// The same for a member. Its lineup is locked for this call and those that follow.
request_t *request_new_of_member(lineup_t *lineup, bell_t *bell, const protocol_call_t *call);
// Only once it is over, or the workers are gone. Does nothing if *self_p is NULL.
void request_destroy(request_t **self_p);
// Collects the visits that have left, and runs what comes next. True once it is over: no worker has any part of it.
bool request_advance(request_t *self);
// When it next has something to do by itself, by the monotonic clock, or TIME_NEVER.
int64_t request_due_at(const request_t *self);
answer_t *request_answer(request_t *self);
// Replaces the contents of `items`, and wakes the visits that were waiting for room.
void request_take_items(request_t *self, buffer_t *items);
// Once the old job's workers are gone. False if it cannot go on, and is then over.
bool request_move(request_t *self, job_t *job);
// A partition's job has started; or has ended, and is about to be destroyed.
void request_gain_job(request_t *self, job_t *job);
void request_lose_job(request_t *self, job_t *job);
// Whether it is waiting for the job to stop.
bool request_awaits_stop(const request_t *self);
