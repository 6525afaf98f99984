#include "operators/sources/listener.h"

#include "operators/sources/connection.h"
#include "runtime/log.h"
#include "runtime/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { ACCEPTS_PER_POLL = 64, READS_PER_POLL = 16 };

// A connection that cannot be accepted stays ready, so the listening socket is left alone for this long.
#define ACCEPT_PAUSE (100 * MILLISECOND)

typedef struct {
    connection_t connection;
    size_t slot;
    uint64_t ready_in; // The last turn in which it had input.
} client_t;

struct listener {
    source_t *source;
    intake_t *intake;
    int socket, poller;
    client_t **clients;
    size_t count, limit;
    client_t *unfinished; // It yielded with records in hand, which no descriptor would signal.
    struct epoll_event *events;
    uint64_t turn;
    int64_t resume_at; // Or TIME_NEVER while it accepts.
    log_limit_t log_limit;
};

static bool watch(const listener_t *self, int descriptor, client_t *client) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};
    return epoll_ctl(self->poller, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

void listener_set_limit(listener_t *self, size_t max_connections) {
    size_t most = max_connections > self->count ? max_connections : self->count;
    self->limit = max_connections;
    self->clients = memory_resize(self->clients, most, sizeof *self->clients);
    self->events = memory_resize(self->events, most + 1, sizeof *self->events);
}

listener_t *listener_new(intake_t *intake, const char *address, size_t max_connections, tocsin_error_t *err) {
    source_t *source = intake->source;
    listener_t *self = memory_zalloc(1, sizeof *self);
    *self = (listener_t){.source = source, .intake = intake, .poller = -1, .resume_at = TIME_NEVER};
    listener_set_limit(self, max_connections);
    self->socket = address_listen(address, SOCK_STREAM, err);
    if (self->socket >= 0) {
        self->poller = epoll_create1(EPOLL_CLOEXEC);
        if (self->poller >= 0 && watch(self, self->socket, NULL))
            return self;
        tocsin_error_system(err, "cannot listen on %s", address);
    }
    listener_destroy(&self);
    return NULL;
}

static void free_client(client_t *client) {
    close(client->connection.descriptor);
    connection_free(&client->connection);
    free(client);
}

// Those that the kernel has accepted for it, and that have sent something.
static int64_t count_waiting_callers(const listener_t *self) {
    int64_t count = 0;
    for (int tries = 0; tries < SOMAXCONN; tries++) {
        int descriptor = accept4(self->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor < 0)
            break;
        count += recv(descriptor, &(char){0}, 1, MSG_PEEK) > 0;
        close(descriptor);
    }
    return count;
}

void listener_destroy(listener_t **self_p) {
    listener_t *self = *self_p;
    if (!self)
        return;
    int64_t unread = self->socket >= 0 ? count_waiting_callers(self) : 0;
    for (size_t slot = 0; slot < self->count; slot++) {
        unread += connection_has_unread(&self->clients[slot]->connection);
        free_client(self->clients[slot]);
    }
    intake_abandon(self->intake, unread, "connections with input");
    if (self->socket >= 0)
        close(self->socket);
    if (self->poller >= 0)
        close(self->poller);
    free(self->clients);
    free(self->events);
    free(self);
    *self_p = NULL;
}

static void add_client(listener_t *self, int descriptor, address_label_t peer) {
    client_t *client = memory_zalloc(1, sizeof *client);
    if (self->count >= self->limit || !watch(self, descriptor, client)) {
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->source->name, "turned %s away: %s", peer.text,
                    self->count >= self->limit ? "max_connections are open" : strerror(errno));
        vitals_add(self->source->vitals, VITAL_DROPPED, 1);
        close(descriptor);
        free(client);
        return;
    }
    address_tune_tcp(descriptor);
    connection_init(&client->connection, self->intake, descriptor, peer);
    client->ready_in = self->turn;
    client->slot = self->count++;
    self->clients[client->slot] = client;
}

// At the limit, it first lets the next turn find the clients that have left.
static void accept_clients(listener_t *self) {
    for (int count = 0; count < ACCEPTS_PER_POLL && (!count || self->count < self->limit); count++) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int descriptor = accept4(self->socket, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor >= 0) {
            add_client(self, descriptor, address_label((struct sockaddr *)&peer, size));
            continue;
        }
        if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
            log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->source->name, "cannot accept a connection: %s",
                        strerror(errno));
            epoll_ctl(self->poller, EPOLL_CTL_DEL, self->socket, NULL);
            self->resume_at = self->source->now + ACCEPT_PAUSE;
        }
        return;
    }
}

static void serve(listener_t *self, client_t *client) {
    connection_status_t status = connection_serve(&client->connection);
    self->unfinished = status == CONNECTION_YIELDED ? client : NULL;
    if (status != CONNECTION_OVER)
        return;
    timeline_leave(&self->source->timeline, &client->connection.track);
    self->clients[client->slot] = self->clients[--self->count];
    self->clients[client->slot]->slot = client->slot;
    epoll_ctl(self->poller, EPOLL_CTL_DEL, client->connection.descriptor, NULL);
    free_client(client);
}

// Every client with input has been listed, so the others have none.
static void prove_others_caught_up(listener_t *self, size_t ready) {
    for (size_t index = 0; index < ready; index++)
        if (self->events[index].data.ptr)
            ((client_t *)self->events[index].data.ptr)->ready_in = self->turn;
    for (size_t slot = 0; slot < self->count; slot++)
        if (self->clients[slot]->ready_in != self->turn)
            timeline_caught_up(&self->source->timeline, &self->clients[slot]->connection.track, self->source->now);
}

// Newcomers join before anyone is read, so that they hold the watermark; at the limit they wait for leavers instead.
static void serve_ready(listener_t *self, size_t ready) {
    bool has_caller = false;
    for (size_t index = 0; index < ready; index++)
        has_caller |= !self->events[index].data.ptr;
    bool was_full = self->count >= self->limit;
    if (has_caller && !was_full)
        accept_clients(self);
    // Level-triggered events keep their order, so the start rotates.
    size_t start = ready ? self->turn * READS_PER_POLL % ready : 0;
    for (size_t index = 0; index < ready && index < READS_PER_POLL && !self->unfinished; index++) {
        client_t *client = self->events[(start + index) % ready].data.ptr;
        if (client)
            serve(self, client);
    }
    if (has_caller && was_full)
        accept_clients(self);
}

bool listener_poll(listener_t *self) {
    source_t *source = self->source;
    context_watch(source->ctx, self->poller, POLLIN);
    self->turn++;
    if (source->now >= self->resume_at)
        self->resume_at = watch(self, self->socket, NULL) ? TIME_NEVER : source->now + ACCEPT_PAUSE;
    if (self->unfinished)
        serve(self, self->unfinished);
    int ready = self->unfinished ? -1 : epoll_wait(self->poller, self->events, (int)self->count + 1, 0);
    if (ready >= 0 && timeline_wants_proof(&source->timeline, source->now))
        prove_others_caught_up(self, (size_t)ready);
    if (ready > 0)
        serve_ready(self, (size_t)ready);
    source_wake_at(source, self->resume_at);
    return ready == 0 && self->resume_at == TIME_NEVER;
}
