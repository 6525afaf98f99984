#include "tools/cli/reload_desk.h"

#include "runtime/memory.h"
#include "tools/cli/requests.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LOOK (2 * MILLISECOND)

enum { MOST_WAITING = 16 };

struct reload_ticket {
    arena_t arena;
    strings_t reset;
    reload_outcome_t outcome;
    atomic_bool is_answered;
    atomic_int holders; // The request and the desk. A reload whose client has gone is still carried out.
};

// A ring, with one thread at each end.
static struct {
    int bell;
    reload_ticket_t *waiting[MOST_WAITING];
    atomic_size_t brought, taken;
} desk;

static void release(void *ticket) {
    reload_ticket_t *self = ticket;
    if (atomic_fetch_sub(&self->holders, 1) > 1)
        return;
    arena_free(&self->arena);
    buffer_free(&self->outcome.findings);
    free(self);
}

int reload_desk_open(void) {
    return desk.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
}

void reload_desk_close(void) {
    for (reload_ticket_t *ticket; (ticket = reload_desk_take());)
        release(ticket);
    close(desk.bell);
}

reload_ticket_t *reload_desk_take(void) {
    if (eventfd_read(desk.bell, &(eventfd_t){0}) != 0 || atomic_load(&desk.taken) == atomic_load(&desk.brought))
        return NULL;
    reload_ticket_t *ticket = desk.waiting[atomic_load(&desk.taken) % MOST_WAITING];
    atomic_fetch_add(&desk.taken, 1);
    return ticket;
}

strings_t reload_ticket_reset(const reload_ticket_t *self) {
    return self->reset;
}

void reload_ticket_answer(reload_ticket_t **self_p, reload_outcome_t *outcome) {
    reload_ticket_t *self = *self_p;
    self->outcome = *outcome;
    outcome->findings = (buffer_t){0};
    atomic_store(&self->is_answered, true);
    release(self);
    *self_p = NULL;
}

// On the control actor

static void await_answer(request_t *request, void *ticket) {
    const reload_ticket_t *self = ticket;
    if (!atomic_load(&self->is_answered)) {
        request_after(request, LOOK, await_answer, ticket);
        return;
    }
    buffer_t item = {0};
    buffer_append_char(&item, RELOAD_FINDINGS);
    buffer_append_text(&item, buffer_text(&self->outcome.findings));
    request_send(request, buffer_text(&item));
    item.size = 0;
    buffer_append_char(&item, RELOAD_PAUSE);
    pack_integer(&item, self->outcome.pause);
    request_send(request, buffer_text(&item));
    buffer_free(&item);
    if (self->outcome.err.code != TOCSIN_OK)
        request_fail(request, self->outcome.err.code, "%s", self->outcome.err.message);
}

void reload_serve(request_t *request, unpacker_t *arguments) {
    reload_ticket_t *self = memory_zalloc(1, sizeof *self);
    atomic_store(&self->holders, 1);
    arena_defer(request_arena(request), release, self);
    const char **names = NULL;
    for (size_t left = unpack_array(arguments); left > 0 && !arguments->failed; left--) {
        names = arena_grow(&self->arena, names, self->reset.count, sizeof *names);
        names[self->reset.count++] = arena_string(&self->arena, unpack_string(arguments));
    }
    self->reset.items = names;
    size_t brought = atomic_load(&desk.brought);
    if (arguments->failed)
        return;
    if (brought - atomic_load(&desk.taken) == MOST_WAITING) {
        request_fail(request, TOCSIN_ERROR_RUN, "%d reloads are waiting already", MOST_WAITING);
        return;
    }
    atomic_store(&self->holders, 2);
    desk.waiting[brought % MOST_WAITING] = self;
    atomic_fetch_add(&desk.brought, 1);
    eventfd_write(desk.bell, 1);
    request_outlive_plan(request);
    await_answer(request, self);
}
