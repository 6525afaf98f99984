#include "tools/lib/reload_desk.h"

#include "runtime/memory.h"
#include "tools/lib/requests.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LOOK (2 * MILLISECOND)

enum { MOST_WAITING = 16 };

struct reload_desk {
    int bell;
    pthread_mutex_t lock;
    reload_ticket_t *waiting[MOST_WAITING]; // A ring.
    size_t brought, taken;
};

reload_ticket_t *reload_ticket_new(void) {
    reload_ticket_t *self = memory_zalloc(1, sizeof *self);
    atomic_store(&self->holders, 1);
    return self;
}

void reload_ticket_release(void *ticket) {
    reload_ticket_t *self = ticket;
    if (atomic_fetch_sub(&self->holders, 1) > 1)
        return;
    arena_free(&self->arena);
    buffer_free(&self->outcome.findings);
    free(self);
}

reload_desk_t *reload_desk_new(void) {
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    if (bell < 0)
        return NULL;
    reload_desk_t *self = memory_alloc(sizeof *self);
    *self = (reload_desk_t){.bell = bell, .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void reload_desk_destroy(reload_desk_t **self_p) {
    reload_desk_t *self = *self_p;
    if (!self)
        return;
    for (reload_ticket_t *ticket; (ticket = reload_desk_take(self));)
        reload_ticket_release(ticket);
    close(self->bell);
    free(self);
    *self_p = NULL;
}

int reload_desk_descriptor(const reload_desk_t *self) {
    return self->bell;
}

bool reload_desk_bring(reload_desk_t *self, reload_ticket_t *ticket, tocsin_error_t *err) {
    pthread_mutex_lock(&self->lock);
    bool has_room = self->brought - self->taken < MOST_WAITING;
    if (has_room) {
        atomic_fetch_add(&ticket->holders, 1);
        self->waiting[self->brought++ % MOST_WAITING] = ticket;
        eventfd_write(self->bell, 1);
    }
    pthread_mutex_unlock(&self->lock);
    return has_room || tocsin_error_set(err, TOCSIN_ERROR_RUN, "%d reloads are waiting already", MOST_WAITING);
}

reload_ticket_t *reload_desk_take(reload_desk_t *self) {
    pthread_mutex_lock(&self->lock);
    bool has_one = eventfd_read(self->bell, &(eventfd_t){0}) == 0;
    reload_ticket_t *ticket = has_one ? self->waiting[self->taken++ % MOST_WAITING] : NULL;
    pthread_mutex_unlock(&self->lock);
    return ticket;
}

const reload_outcome_t *reload_ticket_outcome(const reload_ticket_t *self) {
    return atomic_load(&self->is_answered) ? &self->outcome : NULL;
}

void reload_ticket_answer(reload_ticket_t **self_p, reload_outcome_t *outcome) {
    reload_ticket_t *self = *self_p;
    self->outcome = *outcome;
    outcome->findings = (buffer_t){0};
    atomic_store(&self->is_answered, true);
    reload_ticket_release(self);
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
    if (request_plan(request)->cluster) {
        request_fail(request, TOCSIN_ERROR_USAGE, RELOAD_REFUSED_IN_CLUSTER);
        return;
    }
    reload_ticket_t *self = reload_ticket_new();
    arena_defer(request_arena(request), reload_ticket_release, self);
    const char **names = NULL;
    for (size_t left = unpack_array(arguments); left > 0 && !arguments->failed; left--) {
        names = arena_grow(&self->arena, names, self->reset.count, sizeof *names);
        names[self->reset.count++] = arena_string(&self->arena, unpack_string(arguments));
    }
    self->reset.items = names;
    if (arguments->failed)
        return;
    tocsin_error_t err;
    if (!reload_desk_bring(request_desk(request), self, &err)) {
        request_fail(request, err.code, "%s", err.message);
        return;
    }
    request_outlive_plan(request);
    await_answer(request, self);
}
