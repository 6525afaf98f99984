// The insides of a request, for request.c and request_jobs.c alone.
#pragma once

#include "actors/control/serving.h"
#include "actors/job_parts.h"

typedef struct call_out {
    guest_t guest;
    job_t *job;
    worker_t *worker;
    bool is_admitted;
    int64_t seen_stuck_at; // By the monotonic clock, or 0.
    struct call_out *next;
} call_out_t;

typedef struct {
    job_t *job;
    uint64_t ticket; // Of the request's order, once that is given.
} part_t;

// One call of request_visit.
typedef struct {
    const plan_node_t *node;
    const visitor_t *visitor;
    void *shared;
} round_t;

struct request {
    const plan_t *plan;
    const job_options_t *options;
    bell_t *bell;
    arena_t arena;
    answer_t answer;
    part_t *parts; // In their partitions' order.
    size_t part_count;
    call_out_t *visits; // Those that have yet to be collected.
    call_out_t **visits_end;
    bool has_order, is_order_given, outlives_plan;
    order_t order;
    void (*next)(request_t *request, void *shared);
    void *next_shared;
    int64_t next_at; // By the monotonic clock, or 0.

    // For a member.
    lineup_t *lineup;
    bool outlives_partitions;
    void (*changed)(request_t *request, void *shared); // NULL unless it follows partitions.
    void *changed_shared;
    round_t *rounds; // Since then.
    size_t round_count;
};

void request_add_part(request_t *self, job_t *job);
// Visits the instances in one job, and returns their number.
size_t request_call_on(request_t *self, job_t *job, round_t round);
