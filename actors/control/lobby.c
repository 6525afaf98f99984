#include "actors/control/lobby.h"

#include <assert.h>

// The most that visits take of one turn, but for a slice of each.
#define LONGEST_SHARE (5 * MILLISECOND)

// What `arrivals` points to once the lobby is closed.
static guest_t closed_door;

void lobby_admit(lobby_t *self, guest_t *guest) {
    guest->next = atomic_load(&self->arrivals);
    while (guest->next != &closed_door)
        if (atomic_compare_exchange_weak(&self->arrivals, &guest->next, guest))
            return;
    atomic_store(&guest->state, GUEST_TURNED_OUT);
}

// Arrivals are stacked, and join the end of the queue in the order that they came.
static void take_arrivals(lobby_t *self, guest_t *replacement) {
    guest_t **end = &self->guests;
    while (*end)
        end = &(*end)->next;
    for (guest_t *guest = atomic_exchange(&self->arrivals, replacement), *next; guest; guest = next) {
        next = guest->next;
        guest->status = VISIT_MORE;
        guest->next = *end;
        *end = guest;
    }
}

static void stop_listening(guest_t *guest) {
    if (guest->listen)
        chain_remove_outlet(guest->chain, guest->visit.node, guest->hears_rejects, guest);
    guest->listen = NULL;
    guest->is_deaf = false;
}

static void see_out(guest_t *guest, guest_state_t state) {
    stop_listening(guest);
    if (guest->has_stepped && guest->visitor->leave)
        guest->visitor->leave(&guest->visit);
    bell_t *bell = guest->control_bell;
    atomic_store(&guest->state, state);
    bell_ring(bell);
}

static bool can_step(const guest_t *guest) {
    return guest->status == VISIT_MORE && visit_has_room(&guest->visit);
}

static void step(guest_t *guest, chain_t *chain) {
    guest->chain = chain;
    guest->visit.context = chain_context(chain, guest->visit.node);
    guest->visit.instance = chain_instance(chain, guest->visit.node);
    guest->has_stepped = true;
    visit_status_t status = guest->visitor->step(&guest->visit);
    if (status == VISIT_STAY)
        atomic_store(&guest->has_stayed, true);
    if (guest->status != VISIT_DONE)
        guest->status = status;
}

// Only now, so that no result waits for the system call.
static void announce_items(guest_t *guest) {
    answer_t *answer = guest->answer;
    if (guest->has_sent && (atomic_exchange(&answer->is_awaited, false) || atomic_load(&answer->size) >= ANSWER_CHUNK))
        bell_ring(guest->control_bell);
    guest->has_sent = false;
}

static bool can_go_on(const guest_t *guest) {
    return !atomic_load(&guest->answer->has_failed) && can_step(guest);
}

// Visits get as long as the records have just had. So a saturated actor gives them about half of its time, and one
// that keeps up holds a record back for a single slice.
static int64_t share_ends_at(const lobby_t *self) {
    if (!self->left_at)
        return 0;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    return now + time_min(now - self->left_at, LONGEST_SHARE);
}

bool lobby_serve(lobby_t *self, chain_t *chain) {
    if (atomic_load(&self->arrivals))
        take_arrivals(self, NULL);
    int64_t until = share_ends_at(self);
    bool has_more = false, broke_off = false;
    for (guest_t **link = &self->guests, *guest; (guest = *link);) {
        if (guest->is_deaf)
            stop_listening(guest);
        if (can_go_on(guest)) {
            do
                step(guest, chain);
            while (can_go_on(guest) && clock_read(CLOCK_MONOTONIC) < until);
            broke_off |= can_go_on(guest);
            // It may have emitted rows or moved a deadline, which the next turn publishes.
            has_more = true;
        }
        if (guest->status == VISIT_DONE || atomic_load(&guest->answer->has_failed)) {
            *link = guest->next;
            see_out(guest, GUEST_LEFT);
        } else {
            announce_items(guest);
            link = &guest->next;
        }
    }
    self->left_at = broke_off ? clock_read(CLOCK_MONOTONIC) : 0;
    return has_more;
}

void lobby_dismiss(lobby_t *self, const plan_node_t *node) {
    for (guest_t **link = &self->guests, *guest; (guest = *link);) {
        if (guest->visit.node == node && guest->has_stepped) {
            *link = guest->next;
            visit_fail(&guest->visit, TOCSIN_ERROR_RUN, "a reload has closed '%s'; try again", node->owner);
            see_out(guest, GUEST_LEFT);
        } else {
            link = &guest->next;
        }
    }
}

void lobby_close(lobby_t *self) {
    take_arrivals(self, &closed_door);
    for (guest_t *guest; (guest = self->guests);) {
        self->guests = guest->next;
        see_out(guest, guest->status == VISIT_DONE ? GUEST_LEFT : GUEST_TURNED_OUT);
    }
}

bool visit_has_room(const visit_t *self) {
    return atomic_load(&((const guest_t *)self)->answer->size) < ANSWER_FULL;
}

bool visit_can_hear(const visit_t *self) {
    return atomic_load(&((const guest_t *)self)->answer->size) < ANSWER_BRIM;
}

void visit_send(visit_t *self, text_t item) {
    guest_t *guest = (guest_t *)self;
    answer_add(guest->answer, item);
    guest->has_sent = true;
}

void visit_count_missed(visit_t *self, int64_t count) {
    atomic_fetch_add_explicit(&((guest_t *)self)->answer->missed, count, memory_order_relaxed);
}

static void pass_record(void *object, const record_t *record) {
    guest_t *guest = object;
    if (!guest->is_deaf)
        guest->listen(&guest->visit, record);
}

static const struct expr *pass_condition(void *object, arena_t *arena) {
    guest_t *guest = object;
    return guest->condition(&guest->visit, arena);
}

void visit_listen(visit_t *self, bool rejects, void (*record)(visit_t *visit, const record_t *record)) {
    guest_t *guest = (guest_t *)self;
    assert(!guest->listen);
    guest->listen = record;
    guest->hears_rejects = rejects;
    chain_outlet(guest->chain, self->node, rejects, (receiver_t){.self = guest, .record = pass_record});
}

void visit_narrow(visit_t *self, const struct expr *(*condition)(visit_t *visit, arena_t *arena)) {
    guest_t *guest = (guest_t *)self;
    guest->condition = condition;
    chain_narrow_outlet(guest->chain, self->node, pass_condition);
}

void visit_doze(visit_t *self) {
    guest_t *guest = (guest_t *)self;
    guest->status = VISIT_MORE;
    guest->is_deaf = true;
}

void visit_finish(visit_t *self) {
    guest_t *guest = (guest_t *)self;
    guest->status = VISIT_DONE;
    guest->is_deaf = true;
}

void visit_fail(visit_t *self, tocsin_code_t code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    answer_fail(((guest_t *)self)->answer, code, format, arguments);
    va_end(arguments);
    visit_finish(self);
}
