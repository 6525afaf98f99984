#include "actors/orders.h"

#include "runtime/log.h"

// Once the sources have stopped, the rows in the pipes get this long to reach their sinks.
#define SETTLING (100 * MILLISECOND)
#define SETTLING_LOOK MILLISECOND

// A pause and a resume share their tickets, since the later one overrides the other.
static order_t counter_of(order_t order) {
    return order == ORDER_RESUME ? ORDER_PAUSE : order;
}

uint64_t orders_give(orders_t *self, order_t order) {
    if (counter_of(order) == ORDER_PAUSE)
        atomic_store(&self->wants_pause, order == ORDER_PAUSE);
    return atomic_fetch_add(&self->given[counter_of(order)], 1) + 1;
}

bool orders_are_obeyed(const orders_t *self, order_t order, uint64_t ticket) {
    return atomic_load(&self->obeyed[counter_of(order)]) >= ticket;
}

bool orders_are_waiting(const orders_t *self, order_t order) {
    return !orders_are_obeyed(self, order, atomic_load(&self->given[counter_of(order)]));
}

void orders_obey(orders_t *self, order_t order, uint64_t ticket) {
    if (atomic_exchange(&self->obeyed[counter_of(order)], ticket) == ticket)
        return;
    if (self->listener)
        bell_ring(self->listener);
    if (self->keeper)
        bell_ring(self->keeper);
}

static void begin_braking(orders_t *self, const layout_t *layout, worker_t *workers) {
    self->braking_ticket = atomic_load(&self->given[ORDER_PAUSE]);
    self->is_pausing = atomic_load(&self->wants_pause);
    self->settle_until = TIME_NEVER;
    for (size_t i = 0; i < layout->task_count; i++)
        if (layout->tasks[i].inputs.count == 0) {
            actor_command(&workers[i].actor, (message_t){.kind = MESSAGE_BRAKE, .status = self->is_pausing});
            self->brakes_due++;
        }
}

// Twice over, as one may wake another that has been looked at and then fall asleep itself.
static bool all_sleep(const layout_t *layout, const worker_t *workers) {
    for (size_t i = 0; i < 2 * layout->task_count; i++)
        if (!bell_is_asleep(&workers[i % layout->task_count].actor.bell))
            return false;
    return true;
}

static void log_change(const orders_t *self, const plan_t *plan) {
    log_write(LOG_LEVEL_INFO, NULL, self->is_pausing ? "paused on request: sources read nothing" : "resumed");
    bool has_hop = false;
    for (size_t i = 0; i < plan->node_count; i++)
        has_hop |= (plan->nodes[i]->traits & OPERATOR_RELAYS) != 0;
    if (self->is_pausing && has_hop)
        log_write(LOG_LEVEL_WARNING, NULL,
                  "until it resumes, no window closes and no deadline fires behind a repartition, on any member");
}

int64_t orders_work_brakes(orders_t *self, const layout_t *layout, worker_t *workers, int64_t now) {
    if (!self->braking_ticket && orders_are_waiting(self, ORDER_PAUSE))
        begin_braking(self, layout, workers);
    if (!self->braking_ticket || self->brakes_due > 0)
        return TIME_NEVER;
    self->settle_until = time_min(self->settle_until, now + SETTLING);
    if (self->is_pausing && now < self->settle_until && !all_sleep(layout, workers))
        return now + SETTLING_LOOK;
    if (atomic_exchange(&self->is_paused, self->is_pausing) != self->is_pausing)
        log_change(self, layout->plan);
    orders_obey(self, ORDER_PAUSE, self->braking_ticket);
    self->braking_ticket = 0;
    return orders_are_waiting(self, ORDER_PAUSE) ? now : TIME_NEVER;
}
