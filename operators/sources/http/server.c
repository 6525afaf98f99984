#include "operators/sources/http/server.h"

#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

enum {
    CONNECTION_MEMORY = 64 << 10, // For a request's headers, and one read of its body.
    RUNS_AT_CLOSE = 8,
};

static void set_deadline(http_server_t *self, http_client_t *client) {
    client->deadline = time_add(self->now, self->timeout);
    self->review_at = time_min(self->review_at, client->deadline);
}

void http_server_keep(http_server_t *self, http_client_t *client, text_t piece) {
    buffer_append_text(&client->body, piece);
    self->buffered += piece.size;
}

void http_server_discard_body(http_server_t *self, http_client_t *client) {
    self->buffered -= client->body.size;
    buffer_free(&client->body);
}

const char *http_client_header(const http_client_t *self, const char *name) {
    return MHD_lookup_connection_value(self->connection, MHD_HEADER_KIND, name);
}

// At its own limit the library would leave callers waiting, uncounted.
static enum MHD_Result admit_client(void *state, const struct sockaddr *address, socklen_t size) {
    http_server_t *self = state;
    if (self->count < self->max_connections)
        return MHD_YES;
    vitals_add(self->source->vitals, VITAL_DROPPED, 1);
    log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->source->name, "turned %s away: max_connections is %zu",
                address_label(address, size).text, self->max_connections);
    return MHD_NO;
}

static http_client_t *add_client(http_server_t *self, struct MHD_Connection *connection) {
    const struct sockaddr *address =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    http_client_t *client = memory_zalloc(1, sizeof *client);
    client->connection = connection;
    peer_set(&client->peer, address,
             address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in));
    client->slot = self->count++;
    self->clients[client->slot] = client;
    set_deadline(self, client);
    return client;
}

static void remove_client(http_server_t *self, http_client_t *client) {
    self->clients[client->slot] = self->clients[--self->count];
    self->clients[client->slot]->slot = client->slot;
    http_server_discard_body(self, client);
    buffer_free(&client->answer);
    free(client);
}

static void note_connection(void *state, struct MHD_Connection *connection, void **client_p,
                            enum MHD_ConnectionNotificationCode event) {
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *client_p = add_client(state, connection);
    else if (*client_p)
        remove_client(state, *client_p);
}

static void end_request(void *state, struct MHD_Connection *connection, void **client_p,
                        enum MHD_RequestTerminationCode why) {
    (void)connection, (void)why;
    http_server_t *self = state;
    http_client_t *client = *client_p;
    if (!client)
        return;
    if (!client->status) {
        vitals_add(self->source->vitals, VITAL_DROPPED, 1);
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->source->name,
                    "a request from %s was cut off, or not whole within the timeout of %s; none of it was taken",
                    client->peer.label.text, duration_label(self->timeout).text);
    }
    http_server_discard_body(self, client);
    client->status = 0;
    client->answer.size = 0;
    set_deadline(self, client);
}

static enum MHD_Result send_answer(http_client_t *client) {
    static const struct {
        unsigned status;
        const char *name, *value;
    } headers[] = {
        {0, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json"},
        {0, "X-Content-Type-Options", "nosniff"},
        {MHD_HTTP_UNAUTHORIZED, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer"},
        {MHD_HTTP_METHOD_NOT_ALLOWED, MHD_HTTP_HEADER_ALLOW, "POST"},
        {MHD_HTTP_TOO_MANY_REQUESTS, MHD_HTTP_HEADER_RETRY_AFTER, "1"},
        {MHD_HTTP_SERVICE_UNAVAILABLE, MHD_HTTP_HEADER_RETRY_AFTER, "1"},
    };
    struct MHD_Response *response =
        MHD_create_response_from_buffer(client->answer.size, client->answer.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (!headers[i].status || headers[i].status == client->status)
            MHD_add_response_header(response, headers[i].name, headers[i].value);
    enum MHD_Result result = MHD_queue_response(client->connection, client->status, response);
    MHD_destroy_response(response);
    return result;
}

// An answer before the body closes the connection, and a client that is still sending may never see it. So only one
// that has asked whether to send is answered early.
static enum MHD_Result begin_request(http_server_t *self, http_client_t *client, const char *method) {
    set_deadline(self, client);
    self->handler->begin(self->owner, client, method);
    return client->status && http_client_header(client, MHD_HTTP_HEADER_EXPECT) ? send_answer(client) : MHD_YES;
}

static enum MHD_Result serve(void *state, struct MHD_Connection *connection, const char *url, const char *method,
                             const char *version, const char *piece, size_t *size_p, void **client_p) {
    (void)url, (void)version;
    http_server_t *self = state;
    http_client_t *client = *client_p;
    if (!client) {
        *client_p = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        return begin_request(self, *client_p, method);
    }
    if (*size_p) {
        if (!client->status)
            self->handler->receive(self->owner, client, (text_t){piece, *size_p});
        *size_p = 0;
        return MHD_YES;
    }
    if (!client->status)
        self->handler->finish(self->owner, client);
    http_server_discard_body(self, client);
    if (!client->is_held)
        return send_answer(client);
    client->deadline = TIME_NEVER;
    MHD_suspend_connection(connection);
    return MHD_YES;
}

void http_server_release(http_server_t *self, http_client_t *client) {
    client->is_held = false;
    set_deadline(self, client);
    MHD_resume_connection(client->connection);
}

bool http_server_open(http_server_t *self, const char *address, tocsin_error_t *err) {
    self->clients = memory_zalloc(self->max_connections, sizeof(http_client_t *));
    self->review_at = TIME_NEVER;
    int socket = watchset_open(&self->watchset, err) ? address_listen(address, SOCK_STREAM, err) : -1;
    if (socket < 0)
        return false;
    // The daemon owns the socket.
    self->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, admit_client, self, serve, self,
                                    MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_CONNECTION_LIMIT,
                                    (unsigned)self->max_connections + 1, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                                    (size_t)CONNECTION_MEMORY, MHD_OPTION_NOTIFY_CONNECTION, note_connection, self,
                                    MHD_OPTION_NOTIFY_COMPLETED, end_request, self, MHD_OPTION_END);
    if (!self->daemon)
        return tocsin_error_system(err, "cannot serve HTTP on %s", address);
    return watchset_add(&self->watchset, MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, err);
}

// The library's own timeout starts again with each byte, so it would let a trickle hold a connection for ever.
static void end_overdue_clients(http_server_t *self) {
    self->review_at = TIME_NEVER;
    for (size_t slot = 0; slot < self->count; slot++) {
        http_client_t *client = self->clients[slot];
        if (client->deadline <= self->now) {
            shutdown(MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                     SHUT_RDWR);
            client->deadline = TIME_NEVER;
        }
        self->review_at = time_min(self->review_at, client->deadline);
    }
}

bool http_server_run(http_server_t *self) {
    self->now = clock_read(CLOCK_MONOTONIC);
    MHD_run(self->daemon);
    if (self->now >= self->review_at)
        end_overdue_clients(self);
    // Its descriptor does not show the work that it already knows of.
    MHD_UNSIGNED_LONG_LONG wait = 0;
    bool has_more = MHD_get_timeout(self->daemon, &wait) == MHD_YES && wait == 0;
    watchset_ring_at(&self->watchset, has_more ? TIME_MIN : self->review_at);
    return !has_more;
}

void http_server_close(http_server_t *self) {
    if (self->daemon) {
        // For the answers that are ready.
        for (int run = 0; run < RUNS_AT_CLOSE; run++)
            http_server_run(self);
        MHD_stop_daemon(self->daemon);
    }
    watchset_close(&self->watchset);
    free(self->clients);
}
