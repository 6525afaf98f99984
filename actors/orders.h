// Orders from the control actor to the supervisor. Each gets a ticket, and is obeyed once the supervisor has finished
// with that ticket or a later one. So orders that come together are served together, and none is ever queued.
#pragma once

#include "actors/layout.h"
#include "actors/worker.h"

// Zeroed is ready.
typedef struct {
    bell_t *listener, *keeper; // Rung, unless NULL, when an order has been obeyed. They are set before any is given.
    _Atomic uint64_t given[ORDER_KINDS];
    _Atomic uint64_t obeyed[ORDER_KINDS];
    atomic_bool wants_pause;
    atomic_bool is_paused;

    // The supervisor's own: the pause or resume under way.
    uint64_t braking_ticket; // 0 if there is none.
    bool is_pausing;
    size_t brakes_due;
    int64_t settle_until;
} orders_t;

// The control actor's side. The caller then rings the supervisor. A stop is never obeyed: the job ends instead.

uint64_t orders_give(orders_t *self, order_t order);
bool orders_are_obeyed(const orders_t *self, order_t order, uint64_t ticket);

// The supervisor's side

bool orders_are_waiting(const orders_t *self, order_t order);
void orders_obey(orders_t *self, order_t order, uint64_t ticket);
// Moves a pause or a resume along, and says when to call again.
int64_t orders_work_brakes(orders_t *self, const layout_t *layout, worker_t *workers, int64_t now);
