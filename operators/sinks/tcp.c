// JSON lines or MessagePack to a TCP peer. A row counts as delivered once the kernel has taken it.
#include "operators/kafka/cluster/spec.h"
#include "operators/net/dialer.h"
#include "operators/registry.h"
#include "operators/sinks/outbox.h"
#include "operators/sinks/tenure.h"
#include "runtime/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum { REPLY_SIZE = 16 << 10, REPLIES_AT_CLOSE = 1024, LEAST_MESSAGE_MIB = 4 };

static const char *const format_choices[] = {"json", "msgpack", NULL};

typedef struct {
    const char *connect;
    int format;
    int delivery;
} tcp_sink_keys_t;

typedef struct {
    outbox_t outbox;
    dialer_t dialer;
    bool was_cut; // The connection went, perhaps in the middle of a line.
} sender_t;

static void lose_connection(sender_t *self, const char *why) {
    dialer_drop(&self->dialer, why);
    self->was_cut = true;
    vitals_set(self->outbox.vitals, VITAL_DISCONNECTED, 1);
    context_wake_at(self->outbox.ctx, self->dialer.wake_at);
}

static size_t write_socket(outbox_t *outbox, text_t bytes) {
    sender_t *self = (sender_t *)outbox;
    if (!self->dialer.is_connected)
        return 0;
    ssize_t sent = send(self->dialer.descriptor, bytes.data, bytes.size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        lose_connection(self, strerror(errno));
    else if (sent != (ssize_t)bytes.size)
        context_watch(outbox->ctx, self->dialer.descriptor, POLLIN | POLLOUT);
    return sent > 0 ? (size_t)sent : 0;
}

// Reading shows that the peer has gone before a row is written to nobody.
static void discard_replies(sender_t *self) {
    char reply[REPLY_SIZE];
    ssize_t got = recv(self->dialer.descriptor, reply, sizeof reply, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        lose_connection(self, got ? strerror(errno) : "the peer closed it");
}

static void poll_sender(void *state) {
    sender_t *self = state;
    context_t *ctx = self->outbox.ctx;
    if (tenure_is_over(ctx))
        return;
    if (self->dialer.is_connected)
        discard_replies(self);
    if (!dialer_connect(&self->dialer)) {
        context_wake_at(ctx, self->dialer.wake_at);
        return;
    }
    if (self->was_cut)
        outbox_rewind(&self->outbox);
    self->was_cut = false;
    vitals_set(self->outbox.vitals, VITAL_DISCONNECTED, 0);
    context_wake_at(ctx, TIME_NEVER);
    context_watch(ctx, self->dialer.descriptor, POLLIN);
    outbox_send(&self->outbox);
}

static void close_sender(void *state) {
    sender_t *self = state;
    // Closing with a reply unread would reset the connection, and discard what the kernel has yet to send.
    char reply[REPLY_SIZE];
    for (int count = 0; self->dialer.is_connected && count < REPLIES_AT_CLOSE; count++)
        if (recv(self->dialer.descriptor, reply, sizeof reply, 0) <= 0)
            break;
    dialer_close(&self->dialer);
    outbox_free(&self->outbox);
    free(self);
}

static void *open_sender(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    const tcp_sink_keys_t *keys = node->config;
    sender_t *self = memory_zalloc(1, sizeof *self);
    outbox_init(&self->outbox, node, ctx);
    outbox_set_format(&self->outbox, format_find(format_choices[keys->format]));
    self->outbox.write = write_socket;
    vitals_set(self->outbox.vitals, VITAL_DISCONNECTED, 1);
    if (dialer_open(&self->dialer, ctx, node->owner, keys->connect, err) && outbox_restore(&self->outbox, err))
        return self;
    close_sender(self);
    return NULL;
}

static const operator_t sender_operator = {
    .name = "tcp",
    .traits = OPERATOR_SINK,
    .open = open_sender,
    .close = close_sender,
    .record = outbox_record,
    .end = outbox_end,
    .poll = poll_sender,
    .flush = outbox_flush,
    .snapshot = outbox_save,
    .committed = outbox_committed,
};

static plan_node_t *plan_sender(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    const tcp_sink_keys_t *keys = request->config;
    if (!address_check(keys->connect, "connect", problems))
        return NULL;
    if (plan->cluster && plan->cluster->max_message < LEAST_MESSAGE_MIB << 20) {
        problems_error(problems, NULL, PROBLEM_WHOLE,
                       "a tcp sink stores its unsent rows as one message, so 'max_message' under [cluster] must be at "
                       "least %d MiB",
                       LEAST_MESSAGE_MIB);
        return NULL;
    }
    const void *kept = arena_copy(plan->arena, keys, sizeof *keys);
    plan_node_t *node = outbox_plan(plan, request, &sender_operator, kept, keys->delivery, problems);
    if (!node)
        return NULL;
    // They suit any address, but a stream cannot change its format part way.
    node->signature = arena_printf(plan->arena, "unsent rows as %s", format_choices[keys->format]);
    node->bound = "1 MiB of unsent rows, then it pushes back";
    node->detail = arena_printf(plan->arena, "tcp connect %s", keys->connect);
    return node;
}

static const option_t options[] = {
    {.name = "connect",
     .type = OPTION_STRING,
     .offset = offsetof(tcp_sink_keys_t, connect),
     .required = true,
     .help = "The \"host:port\" to send to. A lost connection is retried."},
    {.name = "format",
     .type = OPTION_CHOICE,
     .offset = offsetof(tcp_sink_keys_t, format),
     .fallback = "json",
     .choices = format_choices,
     .help = "How rows are written: JSON lines, or MessagePack maps end to end."},
    OUTBOX_DELIVERY_OPTION(tcp_sink_keys_t),
    {0},
};

const sink_type_t tcp_sink = {
    .name = "tcp",
    .help = "Sends JSON lines or MessagePack over a TCP connection.",
    .options = options,
    .config_size = sizeof(tcp_sink_keys_t),
    .plan = plan_sender,
};
