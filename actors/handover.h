// A reload: a running job hands its operators, its store and its control socket to a job with another plan.
//
// At a standstill the new plan is opened beside the old. An instance whose identity is unchanged moves over as it is,
// with its state, sockets and clients. The others are opened from the standstill's checkpoint, as at a start. Until
// all have opened nothing is written or moved, so the old job can simply go on.
//
// Every call is on the thread that started the job.
#pragma once

#include "actors/job.h"

typedef struct handover handover_t;

// Checks what it can while the job runs, and then asks it to come to a standstill. NULL if the plan is refused. The
// plan and `options` outlive the handover.
handover_t *handover_begin(job_t *job, const plan_t *plan, const job_options_t *options, tocsin_error_t *err);
// Becomes readable when handover_open need not wait. If the job ends instead, it may not.
int handover_descriptor(const handover_t *self);
// Waits for the standstill, and opens the new plan. After a failure the job goes on, or has ended by itself.
bool handover_open(handover_t *self, tocsin_error_t *err);
// After that: starts the new job, and returns it. Nobody may be reading the old one, which is now the handover's.
job_t *handover_commit(handover_t *self);
// For how long the sources were not read.
int64_t handover_pause(const handover_t *self);
// Logs what became of the state of the nodes that were edited or removed, and appends the same lines.
void handover_report(const handover_t *self, buffer_t *out);
// After handover_open, and handover_commit if that succeeded. Closes the operators that are no longer wanted.
void handover_destroy(handover_t **self_p);

// For observers, until a reload succeeds.
void job_note_refused_reload(job_t *job);
// Whether any of the job's operators was opened under that plan, which must then be kept.
bool job_needs_plan(const job_t *job, const plan_t *plan);
