// Messages from a ZeroMQ PULL or SUB socket.
#include "operators/net/zeromq.h"
#include "operators/sources/intake.h"
#include "runtime/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <zmq.h>

enum {
    FRAMES_PER_POLL = 256,
    BYTES_PER_POLL = 1 << 20,
    QUEUED_PER_PEER = 1000,
    // libzmq drops the peer of a larger frame, which then cannot be a dead letter. So this is well above max_record.
    LEAST_FRAME_LIMIT = 16 << 20,
};

typedef enum { SOCKET_PULL, SOCKET_SUB } socket_choice_t;

static const char *const socket_choices[] = {"pull", "sub", NULL};

typedef struct {
    zeromq_keys_t zeromq;
    int socket;
    strings_t topics;
    intake_keys_t intake;
} zmq_keys_t;

typedef struct {
    intake_t intake;
    source_t *source;
    const zmq_keys_t *keys;
    zeromq_t link;
    buffer_t padded;
    bool is_mid_message;
} puller_t;

static bool define_puller(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    const zmq_keys_t *keys = config;
    intake_define(facts);
    facts->detail = zeromq_keys_describe(&keys->zeromq, socket_choices[keys->socket], arena);
    bool ok = zeromq_keys_check(&keys->zeromq, problems);
    if (keys->topics.count && keys->socket != SOCKET_SUB)
        return problems_error(problems, "topics", PROBLEM_WHOLE, "topics go with socket = \"sub\"");
    return ok;
}

// Peers refill the queue as it empties, so this stops at what one of them can have had waiting.
static int64_t discard_unread(const puller_t *self) {
    int64_t count = 0;
    while (count < QUEUED_PER_PEER && zmq_recv(self->link.socket, NULL, 0, ZMQ_DONTWAIT) >= 0) {
        int has_more = 0;
        zmq_getsockopt(self->link.socket, ZMQ_RCVMORE, &has_more, &(size_t){sizeof has_more});
        count += !has_more;
    }
    return count;
}

static void close_puller(void *state) {
    puller_t *self = state;
    if (self->link.socket)
        intake_abandon(&self->intake, discard_unread(self), "messages");
    zeromq_close(&self->link);
    intake_close(&self->intake);
    buffer_free(&self->padded);
    free(self);
}

static bool open_socket(puller_t *self, tocsin_error_t *err) {
    const zmq_keys_t *keys = self->keys;
    bool subscribes = keys->socket == SOCKET_SUB;
    if (!zeromq_open(&self->link, self->source->ctx, self->source->name, &keys->zeromq, subscribes ? ZMQ_SUB : ZMQ_PULL,
                     err))
        return false;
    void *socket = self->link.socket;
    int64_t limit = time_max(2 * self->source->config->keys.max_record, LEAST_FRAME_LIMIT);
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &limit, sizeof limit);
    zeromq_set(socket, ZMQ_RCVHWM, QUEUED_PER_PEER);
    if (subscribes && !keys->topics.count)
        zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0);
    for (size_t i = 0; i < keys->topics.count; i++)
        zmq_setsockopt(socket, ZMQ_SUBSCRIBE, keys->topics.items[i], strlen(keys->topics.items[i]));
    return zeromq_start(&self->link, err);
}

static void *open_puller(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    puller_t *self = memory_zalloc(1, sizeof *self);
    self->source = source;
    self->keys = config;
    timeline_set_connected(&source->timeline, !self->keys->zeromq.connect);
    if (intake_open(&self->intake, source, &self->keys->intake, restored, err) && open_socket(self, err))
        return self;
    close_puller(self);
    return NULL;
}

static void take_frame(puller_t *self, zmq_msg_t *frame) {
    bool is_topic = self->keys->socket == SOCKET_SUB && !self->is_mid_message && zmq_msg_more(frame);
    self->is_mid_message = zmq_msg_more(frame);
    if (is_topic)
        return;
    self->padded.size = 0;
    buffer_append(&self->padded, zmq_msg_data(frame), zmq_msg_size(frame));
    memset(buffer_reserve(&self->padded, FORMAT_PADDING), 0, FORMAT_PADDING);
    const char *endpoint = zeromq_endpoint(&self->keys->zeromq);
    const char *peer = zeromq_ipc_path(endpoint) ? NULL : zmq_msg_gets(frame, "Peer-Address");
    bundle_t bundle = {.kind = BUNDLE_MESSAGE,
                       .arrival = self->source->now,
                       .peer = text_of(peer ? peer : endpoint),
                       .bytes = buffer_text(&self->padded)};
    intake_take(&self->intake, &bundle, bundle.peer);
}

typedef enum { FOUND_NOTHING, FOUND_ALL, FOUND_A_SHARE, FOUND_NO_ROOM } found_t;

static found_t take_frames(puller_t *self) {
    size_t bytes = 0;
    for (int count = 0; count < FRAMES_PER_POLL && bytes < BYTES_PER_POLL; count++) {
        if (context_must_yield(self->source->ctx))
            return FOUND_NO_ROOM;
        zmq_msg_t frame;
        zmq_msg_init(&frame);
        int size = zmq_msg_recv(&frame, self->link.socket, ZMQ_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            return count ? FOUND_ALL : FOUND_NOTHING;
        if (size < 0 && errno != EINTR)
            context_fail(self->source->ctx, "cannot receive a message: %s", zmq_strerror(errno));
        if (size >= 0) {
            // Messages that have come show that there was a peer, even if it has left since.
            timeline_set_connected(&self->source->timeline, true);
            take_frame(self, &frame);
            bytes += (size_t)size;
        }
        zmq_msg_close(&frame);
    }
    return FOUND_A_SHARE;
}

// Handshakes go on. Messages stay in the socket, which pushes back on their senders.
static void turn_away_puller(void *state) {
    puller_t *self = state;
    zeromq_serve(&self->link);
    zeromq_events(&self->link);
}

static bool poll_puller(void *state) {
    puller_t *self = state;
    source_t *source = self->source;
    if (!intake_begin(&self->intake)) {
        turn_away_puller(self);
        return false;
    }
    zeromq_serve(&self->link);
    found_t found = take_frames(self);
    intake_end(&self->intake);
    // Peers are read in turn, so one that gave nothing to a whole share had nothing.
    if (found != FOUND_NO_ROOM)
        intake_caught_up(&self->intake, source->now);
    if (found == FOUND_A_SHARE || found == FOUND_NO_ROOM) {
        source_wake_at(source, TIME_MIN);
        return false;
    }
    timeline_set_connected(&source->timeline, self->keys->zeromq.bind || self->link.has_peer);
    zeromq_redial(&self->link);
    return found == FOUND_NOTHING;
}

static const option_t options[] = {
    ZEROMQ_OPTIONS(zmq_keys_t),
    {.name = "socket",
     .type = OPTION_CHOICE,
     .offset = offsetof(zmq_keys_t, socket),
     .fallback = "pull",
     .choices = socket_choices,
     .help = "pull pushes back on its senders; sub loses what its publishers drop."},
    {.name = "topics",
     .type = OPTION_STRINGS,
     .offset = offsetof(zmq_keys_t, topics),
     .help = "For sub: the prefixes to subscribe to. By default, everything."},
    INTAKE_OPTIONS(zmq_keys_t),
    {0},
};

static const connector_t connector = {
    .define = define_puller,
    .open = open_puller,
    .close = close_puller,
    .poll = poll_puller,
    .turn_away = turn_away_puller,
    .snapshot = intake_snapshot,
    .committed = intake_committed,
};

const source_type_t zmq_source = {
    .name = "zmq",
    .help = "Reads records from ZeroMQ messages.",
    .options = options,
    .config_size = sizeof(zmq_keys_t),
    .connector = &connector,
};
