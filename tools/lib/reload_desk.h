// Where a job's reloads wait: the control actor and callers bring them, and the keeper takes them in turn.
#pragma once

#include "actors/control/request.h"

#include <stdatomic.h>

typedef struct reload_desk reload_desk_t;

#define RELOAD_REFUSED_IN_CLUSTER "a member of a [cluster] cannot reload; restart the members one at a time"

// What the command is told. Each item of the answer begins with one of these.
enum { RELOAD_FINDINGS = 'f', RELOAD_PAUSE = 'p' };

typedef struct {
    buffer_t findings; // Lines for the command's standard error.
    tocsin_error_t err;
    int64_t pause;
} reload_outcome_t;

typedef struct {
    arena_t arena;
    strings_t reset;  // The nodes to reset, as the user wrote them.
    const char *text; // The new topology, or NULL to read the file.
    reload_outcome_t outcome;
    atomic_bool is_answered;
    atomic_int holders; // Its maker and the desk. A reload whose client has gone is still carried out.
} reload_ticket_t;

// NULL with errno set.
reload_desk_t *reload_desk_new(void);
// Does nothing if *self_p is NULL.
void reload_desk_destroy(reload_desk_t **self_p);
// Readable while a ticket is waiting.
int reload_desk_descriptor(const reload_desk_t *self);
// From any thread. The ticket's maker still releases it.
bool reload_desk_bring(reload_desk_t *self, reload_ticket_t *ticket, tocsin_error_t *err);
// The oldest, or NULL.
reload_ticket_t *reload_desk_take(reload_desk_t *self);

reload_ticket_t *reload_ticket_new(void);
void reload_ticket_release(void *ticket);
// NULL until it is answered.
const reload_outcome_t *reload_ticket_outcome(const reload_ticket_t *self);
// Takes the findings, and clears *self_p.
void reload_ticket_answer(reload_ticket_t **self_p, reload_outcome_t *outcome);
