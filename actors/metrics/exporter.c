#include "actors/metrics/exporter.h"

#include "actors/actor.h"
#include "actors/metrics/exposition.h"
#include "runtime/memory.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CONNECTION_MEMORY = 32 << 10, // For a request's headers.
    // Room for those that have been cut off and that the library has yet to close. Without it, callers wait.
    CLOSING_CONNECTIONS = 16,
};

#define PLAIN_TEXT "text/plain; charset=utf-8"

typedef struct {
    int socket;
    int64_t deadline; // By the monotonic clock.
} caller_t;

struct exporter {
    actor_t actor;
    atomic_bool is_ending;
    observed_t observed;
    plan_metrics_t limits;
    struct MHD_Daemon *daemon;
    caller_t *callers; // The oldest first.
    size_t caller_count;
};

// Connections

static void forget_caller(exporter_t *self, size_t index) {
    self->caller_count--;
    memmove(&self->callers[index], &self->callers[index + 1], (self->caller_count - index) * sizeof(caller_t));
}

static void cut_off_oldest(exporter_t *self) {
    shutdown(self->callers[0].socket, SHUT_RDWR);
    forget_caller(self, 0);
}

// The oldest makes way, so that connections which say nothing cannot keep a probe out and get a sound job restarted.
static void note_connection(void *state, struct MHD_Connection *connection, void **context_p,
                            enum MHD_ConnectionNotificationCode event) {
    (void)context_p;
    exporter_t *self = state;
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        if (self->caller_count == (size_t)self->limits.max_connections)
            cut_off_oldest(self);
        self->callers[self->caller_count++] =
            (caller_t){socket, time_add(clock_read(CLOCK_MONOTONIC), self->limits.timeout)};
        return;
    }
    for (size_t i = 0; i < self->caller_count; i++)
        if (self->callers[i].socket == socket)
            forget_caller(self, i);
}

// The library's own timeout starts again with each byte, so it would let a trickle hold a connection for ever.
// Returns the time until the next deadline.
static int64_t cut_off_overdue(exporter_t *self) {
    int64_t now = clock_read(CLOCK_MONOTONIC);
    while (self->caller_count && self->callers[0].deadline <= now)
        cut_off_oldest(self);
    return self->caller_count ? self->callers[0].deadline - now : TIME_NEVER;
}

// Requests

// Frees the body. A connection serves one request, so that none is left to time out between scrapes.
static enum MHD_Result send_answer(struct MHD_Connection *connection, unsigned status, const char *type,
                                   buffer_t *body) {
    struct MHD_Response *response = MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_MUST_COPY);
    buffer_free(body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status) {
    buffer_t body = {0};
    buffer_append_string(&body, "Tocsin serves GET /metrics, /healthz and /readyz here.\n");
    return send_answer(connection, status, PLAIN_TEXT, &body);
}

static enum MHD_Result serve(void *state, struct MHD_Connection *connection, const char *url, const char *method,
                             const char *version, const char *piece, size_t *size_p, void **request_p) {
    (void)version, (void)piece;
    exporter_t *self = state;
    // A body is discarded first: closing on unread bytes would reset the connection, and lose the answer.
    if (!*request_p || *size_p) {
        *request_p = self;
        *size_p = 0;
        return MHD_YES;
    }
    bool wants_metrics = strcmp(url, "/metrics") == 0, wants_readiness = strcmp(url, "/readyz") == 0;
    if (!wants_metrics && !wants_readiness && strcmp(url, "/healthz") != 0)
        return refuse(connection, MHD_HTTP_NOT_FOUND);
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED);

    arena_t arena = {0};
    buffer_t body = {0};
    const stats_t *stats = observed_take_stats(self->observed, &arena);
    unsigned status = MHD_HTTP_OK;
    if (wants_metrics)
        exposition_write(stats, &body);
    else if (!(wants_readiness ? exposition_write_readiness : exposition_write_health)(stats, &body))
        status = MHD_HTTP_SERVICE_UNAVAILABLE;
    arena_free(&arena);
    return send_answer(connection, status, wants_metrics ? EXPOSITION_TYPE : PLAIN_TEXT, &body);
}

// The actor

static void run(void *owner) {
    exporter_t *self = owner;
    int descriptor = MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    while (!atomic_load(&self->is_ending)) {
        // The library looks at its listener again only in the run after the one that made room.
        MHD_run(self->daemon);
        MHD_run(self->daemon);
        int64_t timeout = cut_off_overdue(self);
        // Its descriptor does not show the work that it already knows of.
        MHD_UNSIGNED_LONG_LONG wait = 0;
        if (MHD_get_timeout(self->daemon, &wait) == MHD_YES && wait == 0)
            timeout = 0;
        struct pollfd watches[2] = {{.fd = descriptor, .events = POLLIN}};
        tocsin_error_t ignored; // There is nothing to do about it but look again.
        bell_wait(&self->actor.bell, watches, 1, timeout, &ignored);
    }
}

exporter_t *exporter_new(int listener, const plan_metrics_t *limits, tocsin_error_t *err) {
    exporter_t *self = memory_zalloc(1, sizeof *self);
    self->limits = *limits;
    self->callers = memory_zalloc((size_t)limits->max_connections, sizeof(caller_t));
    self->daemon = MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, serve, self, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)limits->max_connections + CLOSING_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_MEMORY, MHD_OPTION_NOTIFY_CONNECTION, note_connection, self, MHD_OPTION_END);
    if (!self->daemon)
        tocsin_error_system(err, "cannot serve HTTP on %s", limits->listen);
    if (!self->daemon || !actor_open(&self->actor, "metrics", NULL, err))
        exporter_destroy(&self);
    return self;
}

void exporter_start(exporter_t *self, observed_t observed) {
    self->observed = observed;
    atomic_store(&self->is_ending, false);
    actor_start(&self->actor, run, self);
}

void exporter_stop(exporter_t *self) {
    atomic_store(&self->is_ending, true);
    if (self->observed.job || self->observed.lineup)
        bell_ring(&self->actor.bell);
    actor_join(&self->actor);
}

int exporter_copy_listener(const exporter_t *self) {
    return fcntl(MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_LISTEN_FD)->listen_fd, F_DUPFD_CLOEXEC, 0);
}

void exporter_destroy(exporter_t **self_p) {
    exporter_t *self = *self_p;
    if (!self)
        return;
    exporter_stop(self);
    if (self->daemon) {
        // The library might shut the socket down, and with it a copy.
        int listener = MHD_quiesce_daemon(self->daemon);
        MHD_stop_daemon(self->daemon);
        close(listener);
    }
    actor_close(&self->actor);
    free(self->callers);
    free(self);
    *self_p = NULL;
}
