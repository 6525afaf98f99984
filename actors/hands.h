// The actors that serve a job's crew.
#pragma once

#include "actors/actor.h"
#include "runtime/crew/crew.h"
#include "runtime/plan.h"

typedef struct hands hands_t;

typedef struct {
    char text[32];
} hand_name_t;

// One fewer than `parallelism`, or none if no operator would use them.
size_t hands_needed(const plan_t *plan);
hand_name_t hands_name(size_t index);

// `count` is at least one. NULL with the error set.
hands_t *hands_start(size_t count, tocsin_error_t *err);
crew_t *hands_crew(const hands_t *self);
const actor_t *hands_actor(const hands_t *self, size_t index);
// The operators have been closed. Waits until the threads are gone. Does nothing if *self_p is NULL.
void hands_destroy(hands_t **self_p);
