// Where `reload` requests wait: the control actor brings them, and the thread that runs the job takes them in turn.
// Like signals it belongs to the process.
#pragma once

#include "actors/control/request.h"

typedef struct reload_ticket reload_ticket_t;

// What the command is told. Each item of the answer begins with one of these.
enum { RELOAD_FINDINGS = 'f', RELOAD_PAUSE = 'p' };

typedef struct {
    buffer_t findings; // Lines for the command's standard error.
    tocsin_error_t err;
    int64_t pause;
} reload_outcome_t;

// Returns a descriptor that becomes readable when a request has come, or -1 with errno set.
int reload_desk_open(void);
// Once the job is gone.
void reload_desk_close(void);
// The oldest, or NULL.
reload_ticket_t *reload_desk_take(void);
// The nodes to reset, as the user wrote them.
strings_t reload_ticket_reset(const reload_ticket_t *self);
// Takes the findings, and clears *self_p.
void reload_ticket_answer(reload_ticket_t **self_p, reload_outcome_t *outcome);
