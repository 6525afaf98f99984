// Records from a TCP peer that it connects to, or from the clients that it listens for.
#include "operators/net/dialer.h"
#include "operators/sources/connection.h"
#include "operators/sources/listener.h"
#include "runtime/memory.h"

#include <poll.h>
#include <stdlib.h>

typedef struct {
    const char *connect;
    const char *listen;
    int64_t max_connections;
    intake_keys_t intake;
} tcp_keys_t;

typedef struct {
    intake_t intake;
    source_t *source;
    listener_t *listener; // Or NULL, and then:
    dialer_t dialer;
    connection_t connection;
} tcp_t;

static bool define_tcp(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    const tcp_keys_t *keys = config;
    intake_define(facts);
    if (!keys->connect == !keys->listen)
        return problems_error(problems, keys->listen ? "listen" : NULL, PROBLEM_WHOLE,
                              "a tcp source takes either connect or listen");
    const char *key = keys->listen ? "listen" : "connect";
    const char *address = keys->listen ? keys->listen : keys->connect;
    facts->detail = arena_printf(arena, "tcp %s %s", key, address);
    return address_check(address, key, problems);
}

static void close_tcp(void *state) {
    tcp_t *self = state;
    listener_destroy(&self->listener);
    intake_abandon(&self->intake, connection_has_unread(&self->connection), "connections with input");
    connection_free(&self->connection);
    dialer_close(&self->dialer);
    intake_close(&self->intake);
    free(self);
}

static bool start(tcp_t *self, const tcp_keys_t *keys, tocsin_error_t *err) {
    if (!keys->listen)
        return dialer_open(&self->dialer, self->source->ctx, self->source->name, keys->connect, err);
    self->listener = listener_new(&self->intake, keys->listen, (size_t)keys->max_connections, err);
    return self->listener != NULL;
}

static void *open_tcp(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    const tcp_keys_t *keys = config;
    tcp_t *self = memory_zalloc(1, sizeof *self);
    *self = (tcp_t){.source = source, .dialer.descriptor = -1};
    timeline_set_connected(&source->timeline, !keys->connect);
    if (intake_open(&self->intake, source, &keys->intake, restored, err) && start(self, keys, err))
        return self;
    close_tcp(self);
    return NULL;
}

static void adjust_tcp(void *state, const void *config) {
    tcp_t *self = state;
    const tcp_keys_t *keys = config;
    self->intake.keys = keys->intake;
    if (self->listener)
        listener_set_limit(self->listener, (size_t)keys->max_connections);
}

static bool dial(tcp_t *self) {
    dialer_t *dialer = &self->dialer;
    if (!dialer_connect(dialer)) {
        source_wake_at(self->source, dialer->wake_at);
        return false;
    }
    timeline_set_connected(&self->source->timeline, true);
    connection_init(&self->connection, &self->intake, dialer->descriptor,
                    address_label(dialer->target->ai_addr, dialer->target->ai_addrlen));
    return true;
}

static void hang_up(tcp_t *self) {
    timeline_leave(&self->source->timeline, &self->connection.track);
    timeline_set_connected(&self->source->timeline, false);
    dialer_drop(&self->dialer, self->connection.error ? strerror(self->connection.error) : "the peer closed it");
    connection_free(&self->connection);
    source_wake_at(self->source, self->dialer.wake_at);
}

static bool read_peer(tcp_t *self) {
    if (!self->dialer.is_connected && !dial(self))
        return false;
    context_watch(self->source->ctx, self->dialer.descriptor, POLLIN);
    connection_status_t status = connection_serve(&self->connection);
    if (status == CONNECTION_OVER)
        hang_up(self);
    return status == CONNECTION_EMPTY;
}

static bool poll_tcp(void *state) {
    tcp_t *self = state;
    if (!intake_begin(&self->intake)) {
        context_watch(self->source->ctx, -1, 0);
        return false;
    }
    bool is_caught_up = self->listener ? listener_poll(self->listener) : read_peer(self);
    return intake_end(&self->intake) && is_caught_up;
}

static const option_t options[] = {
    {.name = "connect",
     .type = OPTION_STRING,
     .offset = offsetof(tcp_keys_t, connect),
     .help = "The \"host:port\" to read from. A lost connection is retried."},
    {.name = "listen",
     .type = OPTION_STRING,
     .offset = offsetof(tcp_keys_t, listen),
     .help = "The \"host:port\" that senders connect to. With no host it is loopback."},
    {.name = "max_connections",
     .type = OPTION_INTEGER,
     .offset = offsetof(tcp_keys_t, max_connections),
     .fallback = "512",
     .min = "1",
     .max = "65536",
     .help = "Further senders are turned away, and counted."},
    INTAKE_OPTIONS(tcp_keys_t),
    {0},
};

static const connector_t connector = {
    .define = define_tcp,
    .open = open_tcp,
    .close = close_tcp,
    .poll = poll_tcp,
    .snapshot = intake_snapshot,
    .committed = intake_committed,
    .adjust = adjust_tcp,
};

const source_type_t tcp_source = {
    .name = "tcp",
    .help = "Reads records from TCP connections.",
    .options = options,
    .config_size = sizeof(tcp_keys_t),
    .connector = &connector,
    .adjustable = (const char *const[]){"max_connections", "max_journal", NULL},
};
