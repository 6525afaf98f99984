// Where visits wait for a worker, and how it serves them. While there are none it costs a turn three loads.
#pragma once

#include "actors/bell.h"
#include "actors/control/answer.h"
#include "actors/control/request.h"

typedef enum {
    GUEST_PRESENT,
    GUEST_LEFT,
    GUEST_TURNED_OUT, // The worker quit first.
} guest_state_t;

// A visit, as its request and its worker see it. The worker does not touch it once its state has changed.
typedef struct guest {
    visit_t visit; // First, so that a visit can find it.
    const visitor_t *visitor;
    answer_t *answer;
    bell_t *control_bell;
    _Atomic guest_state_t state;
    atomic_bool has_stayed; // It has become a listener, and nobody is waiting for its end.

    // The worker's own.
    struct guest *next;
    chain_t *chain;
    visit_status_t status;
    bool has_stepped;
    bool has_sent; // In this turn.
    bool hears_rejects;
    bool is_deaf; // Its outlet goes at the end of this turn.
    void (*listen)(visit_t *visit, const record_t *record);
    const struct expr *(*condition)(visit_t *visit, arena_t *arena);
} guest_t;

// A zeroed lobby is open and empty.
typedef struct {
    _Atomic(guest_t *) arrivals;
    guest_t *guests;
    int64_t left_at; // When the last turn broke off a visit that could have gone on, by the monotonic clock. Else 0.
} lobby_t;

// From the control actor, which then rings the worker's bell.
void lobby_admit(lobby_t *self, guest_t *guest);
// At the end of a worker's turn. True if a visit has more to do at once.
bool lobby_serve(lobby_t *self, chain_t *chain);
// While the worker is parked, before a reload closes that node's instance: fails the visits that have begun there.
void lobby_dismiss(lobby_t *self, const plan_node_t *node);
// Before the chain is destroyed. Whoever comes later is turned out at once.
void lobby_close(lobby_t *self);
