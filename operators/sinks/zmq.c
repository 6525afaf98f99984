// A message for each row, on a ZeroMQ PUSH or PUB socket.
//
// PUB drops messages in silence, so the socket is an XPUB. That tells of subscriptions, and can refuse a message that a
// subscriber has no room for.
#include "operators/net/zeromq.h"
#include "operators/registry.h"
#include "operators/sinks/outbox.h"
#include "operators/sinks/tenure.h"
#include "runtime/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <zmq.h>

enum {
    SEND_SIZE = 64 << 10, // This much goes out without waiting for the chain to run dry.
    CONGESTED_SIZE = 1 << 20,
    QUEUED_PER_PEER = 1000,
    LINGER_MS = 2000,
    LARGEST_SUBSCRIPTION = 64 << 10,
};

// How long a subscriber with no room may hold up the others.
#define SUBSCRIBER_PATIENCE SECOND
// libzmq gives no signal when it has written a message, so a checkpoint or the job's end looks this often.
#define WRITTEN_CHECK (5 * MILLISECOND)

typedef enum { SOCKET_PUSH, SOCKET_PUB } socket_choice_t;
typedef enum { WRITES_JSON, WRITES_MSGPACK } format_choice_t;

static const char *const socket_choices[] = {"push", "pub", NULL};
static const char *const format_choices[] = {"json", "msgpack", NULL};

typedef struct {
    zeromq_keys_t zeromq;
    int socket;
    int format;
    const char *topic;
    int delivery;
} zmq_sink_keys_t;

typedef struct {
    context_t *ctx;
    const zmq_sink_keys_t *keys;
    const schema_t *schema;
    const format_t *format;
    vitals_t *vitals;
    zeromq_t link;
    int64_t subscriptions; // Those that its messages can match.

    buffer_t queue; // Each row's size, and then its bytes.
    size_t sent;    // Of `queue`.
    int64_t rows;
    int64_t stalled_at; // Or TIME_NEVER.
    bool is_congested, has_ended;

    // A pushed message that libzmq has yet to write would be lost in a crash, so it holds its epoch. Those from before
    // and after a marker are counted apart.
    _Atomic int64_t unwritten[2];
    size_t generation;
    int64_t owed; // Rows of `queue` from before the marker.
    bool holds_epoch;
    log_limit_t slow_limit, unheard_limit;
} pusher_t;

static bool publishes(const pusher_t *self) {
    return self->keys->socket == SOCKET_PUB;
}

static void hear_subscriptions(pusher_t *self) {
    zmq_msg_t news;
    zmq_msg_init(&news);
    while (zmq_msg_recv(&news, self->link.socket, ZMQ_DONTWAIT) >= 0) {
        text_t text = {zmq_msg_data(&news), zmq_msg_size(&news)};
        const char *topic = self->keys->topic;
        if (!text.size || (unsigned char)text.data[0] > 1)
            continue;
        text_t prefix = text_after(text, 1);
        if (!topic || (prefix.size <= strlen(topic) && text_equal(prefix, (text_t){topic, prefix.size})))
            self->subscriptions = time_max(0, self->subscriptions + (text.data[0] ? 1 : -1));
    }
    zmq_msg_close(&news);
}

static void count_drop(pusher_t *self, log_limit_t *limit, const char *why) {
    vitals_add(self->vitals, VITAL_DROPPED, 1);
    log_limited(limit, LOG_LEVEL_WARNING, self->link.node, "%s", why);
}

// On libzmq's I/O thread.
static void release_message(void *data, void *unwritten) {
    free(data);
    atomic_fetch_sub((_Atomic int64_t *)unwritten, 1);
}

static bool push(pusher_t *self, text_t row) {
    _Atomic int64_t *unwritten = &self->unwritten[self->owed ? !self->generation : self->generation];
    zmq_msg_t message;
    char *data = memcpy(memory_alloc(row.size + 1), row.data, row.size);
    if (zmq_msg_init_data(&message, data, row.size, release_message, (void *)unwritten) != 0) {
        free(data);
        return false;
    }
    atomic_fetch_add(unwritten, 1);
    bool is_sent = zmq_msg_send(&message, self->link.socket, ZMQ_DONTWAIT) >= 0;
    zmq_msg_close(&message);
    return is_sent;
}

static bool publish(const pusher_t *self, text_t row) {
    const char *topic = self->keys->topic;
    // Once a message's first frame is taken, so is the rest.
    return (!topic || zmq_send(self->link.socket, topic, strlen(topic), ZMQ_DONTWAIT | ZMQ_SNDMORE) >= 0) &&
           zmq_send(self->link.socket, row.data, row.size, ZMQ_DONTWAIT) >= 0;
}

// libzmq then leaves that subscriber out until it has room again, and does not say for how many messages.
static bool publish_to_the_rest(pusher_t *self, text_t row) {
    count_drop(self, &self->slow_limit, "a subscriber is not keeping up, and misses rows until it does");
    zeromq_set(self->link.socket, ZMQ_XPUB_NODROP, 0);
    bool is_sent = publish(self, row);
    zeromq_set(self->link.socket, ZMQ_XPUB_NODROP, 1);
    return is_sent;
}

static bool offer(pusher_t *self, text_t row) {
    return publishes(self) ? publish(self, row) : push(self, row);
}

// False if the row must wait.
static bool send_row(pusher_t *self, text_t row) {
    if (publishes(self) && !self->subscriptions) {
        count_drop(self, &self->unheard_limit, "a row was published with no subscriber to receive it");
        return true;
    }
    bool is_sent = offer(self, row);
    if (!is_sent) {
        // A send may refuse on old news, and the watch is silent until the socket has taken in the new.
        zeromq_events(&self->link);
        is_sent = offer(self, row);
    }
    if (!is_sent && publishes(self) && context_now(self->ctx) >= time_add(self->stalled_at, SUBSCRIBER_PATIENCE))
        is_sent = publish_to_the_rest(self, row);
    vitals_add(self->vitals, VITAL_OUT, is_sent);
    return is_sent;
}

static void send_queue(pusher_t *self) {
    if (publishes(self))
        hear_subscriptions(self);
    while (self->rows && !tenure_is_over(self->ctx)) {
        size_t size = 0;
        memcpy(&size, self->queue.data + self->sent, sizeof size);
        if (!send_row(self, (text_t){self->queue.data + self->sent + sizeof size, size})) {
            self->stalled_at = time_min(self->stalled_at, context_now(self->ctx));
            break;
        }
        self->sent += sizeof size + size;
        self->rows--;
        self->owed -= self->owed > 0;
        self->stalled_at = TIME_NEVER;
    }
    if (self->sent >= self->queue.size - self->sent) {
        buffer_consume(&self->queue, self->sent);
        self->sent = 0;
    }
}

// Tells the runtime how things stand.
static void report(pusher_t *self) {
    size_t waiting = self->queue.size - self->sent;
    vitals_set(self->vitals, VITAL_QUEUED, self->rows);
    vitals_set(self->vitals, VITAL_QUEUED_BYTES, (int64_t)waiting);
    self->is_congested = waiting >= (self->is_congested ? CONGESTED_SIZE / 2 : CONGESTED_SIZE);
    context_set_congested(self->ctx, self->is_congested);
    self->holds_epoch &= self->owed || self->unwritten[!self->generation];
    context_set_epoch_held(self->ctx, self->holds_epoch);
    bool is_draining = self->has_ended && (self->rows || self->unwritten[0] || self->unwritten[1]);
    context_set_draining(self->ctx, is_draining);
    int64_t wake_at = publishes(self) ? time_add(self->stalled_at, SUBSCRIBER_PATIENCE) : TIME_NEVER;
    if ((self->holds_epoch && !self->owed) || (is_draining && !self->rows))
        wake_at = context_now(self->ctx) + WRITTEN_CHECK;
    context_wake_at(self->ctx, wake_at);
}

static void flush_pusher(void *state) {
    pusher_t *self = state;
    if (!self->rows || self->stalled_at != TIME_NEVER)
        return;
    send_queue(self);
    report(self);
}

static void take_record(void *state, size_t port, const record_t *record) {
    (void)port;
    pusher_t *self = state;
    size_t size = 0, start = self->queue.size;
    buffer_append(&self->queue, &size, sizeof size);
    self->format->encode(self->schema, record->values, &self->queue);
    // A message needs no newline after its JSON.
    self->queue.size -= self->keys->format == WRITES_JSON;
    size = self->queue.size - start - sizeof size;
    memcpy(self->queue.data + start, &size, sizeof size);
    self->rows++;
    if (self->stalled_at != TIME_NEVER)
        report(self);
    else if (self->queue.size >= SEND_SIZE)
        flush_pusher(self);
}

static void poll_pusher(void *state) {
    pusher_t *self = state;
    zeromq_serve(&self->link);
    zeromq_redial(&self->link);
    zeromq_events(&self->link);
    // It is usual for a publisher that binds to have no subscriber.
    bool needs_peer = self->keys->zeromq.connect || !publishes(self);
    vitals_set(self->vitals, VITAL_DISCONNECTED, needs_peer && !self->link.has_peer);
    send_queue(self);
    report(self);
}

static void end_pusher(void *state) {
    pusher_t *self = state;
    self->has_ended = true;
    flush_pusher(self);
    report(self);
}

static void snapshot_pusher(void *state, buffer_t *out) {
    (void)out;
    pusher_t *self = state;
    flush_pusher(self);
    self->generation = !self->generation;
    self->owed = self->rows;
    self->holds_epoch = true;
    report(self);
}

static void close_pusher(void *state) {
    pusher_t *self = state;
    tenure_report_unwritten(self->ctx, self->link.node, self->rows + self->unwritten[0] + self->unwritten[1]);
    if (self->link.socket && tenure_is_over(self->ctx))
        zeromq_set(self->link.socket, ZMQ_LINGER, 0);
    zeromq_close(&self->link);
    buffer_free(&self->queue);
    free(self);
}

static bool open_socket(pusher_t *self, const char *name, tocsin_error_t *err) {
    if (!zeromq_open(&self->link, self->ctx, name, &self->keys->zeromq, publishes(self) ? ZMQ_XPUB : ZMQ_PUSH, err))
        return false;
    void *socket = self->link.socket;
    zeromq_set(socket, ZMQ_SNDHWM, QUEUED_PER_PEER);
    zeromq_set(socket, ZMQ_LINGER, LINGER_MS);
    // Otherwise rows would count as sent while there is nobody to send them to.
    zeromq_set(socket, ZMQ_IMMEDIATE, 1);
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){LARGEST_SUBSCRIPTION}, sizeof(int64_t));
    if (publishes(self))
        zeromq_set(socket, ZMQ_XPUB_NODROP, 1);
    return zeromq_start(&self->link, err);
}

static void *open_pusher(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    pusher_t *self = memory_zalloc(1, sizeof *self);
    self->ctx = ctx;
    self->keys = node->config;
    self->schema = plan_input_schema(&node->inputs[0]);
    self->format = format_find(format_choices[self->keys->format]);
    self->vitals = context_vitals(ctx);
    self->stalled_at = TIME_NEVER;
    if (open_socket(self, node->owner, err))
        return self;
    close_pusher(self);
    return NULL;
}

static const operator_t pusher_operator = {
    .name = "zmq",
    .traits = OPERATOR_SINK,
    .open = open_pusher,
    .close = close_pusher,
    .record = take_record,
    .end = end_pusher,
    .poll = poll_pusher,
    .flush = flush_pusher,
    .snapshot = snapshot_pusher,
};

static plan_node_t *plan_pusher(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    const zmq_sink_keys_t *keys = arena_copy(plan->arena, request->config, sizeof *keys);
    bool ok = zeromq_keys_check(&keys->zeromq, problems);
    if (keys->topic && keys->socket != SOCKET_PUB)
        ok = problems_error(problems, "topic", PROBLEM_WHOLE, "a topic goes with socket = \"pub\"");
    if (plan->cluster && keys->zeromq.bind)
        ok = problems_error(problems, "bind", PROBLEM_WHOLE,
                            "in a cluster each partition has a socket of its own, and they cannot all bind one "
                            "address; have the peer bind, and use 'connect'");
    plan_node_t *node = ok ? outbox_plan(plan, request, &pusher_operator, keys, keys->delivery, problems) : NULL;
    if (node)
        node->detail = zeromq_keys_describe(&keys->zeromq, socket_choices[keys->socket], plan->arena);
    return node;
}

#define KEY(field, kind) .name = #field, .type = (kind), .offset = offsetof(zmq_sink_keys_t, field)

static const option_t options[] = {
    ZEROMQ_OPTIONS(zmq_sink_keys_t),
    {KEY(socket, OPTION_CHOICE), .fallback = "push", .choices = socket_choices,
     .help = "push gives each row to one peer, and waits for one; pub gives it to all that are subscribed just then."},
    {KEY(format, OPTION_CHOICE), .fallback = "json", .choices = format_choices, .help = "How a row is written."},
    {KEY(topic, OPTION_STRING), .help = "For pub: a frame to send before each row, for subscribers to filter by."},
    OUTBOX_DELIVERY_OPTION(zmq_sink_keys_t),
    {0},
};

const sink_type_t zmq_sink = {
    .name = "zmq",
    .help = "Sends each row as a ZeroMQ message.",
    .options = options,
    .config_size = sizeof(zmq_sink_keys_t),
    .plan = plan_pusher,
};
