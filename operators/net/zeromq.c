#include "operators/net/zeromq.h"

#include "operators/net/address.h"
#include "runtime/memory.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

#define MONITOR_ENDPOINT "inproc://monitor"
// Where libzmq looks for its authenticator.
#define GATE_ENDPOINT "inproc://zeromq.zap.01"
#define REDIAL_PAUSE SECOND

enum {
    NEWS_PER_POLL = 64,
    RECONNECT_LEAST_MS = 20,
    RECONNECT_MOST_MS = 1000,
    PROBE_AFTER_S = 30,
    PROBE_EVERY_S = 10,
    PROBE_COUNT = 3,
    HANDSHAKE_FAILED =
        ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH,
    WATCHED_EVENTS = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED |
                     ZMQ_EVENT_HANDSHAKE_SUCCEEDED | HANDSHAKE_FAILED,
};

// The frames of a ZAP request.
enum { ZAP_VERSION, ZAP_ID, ZAP_DOMAIN, ZAP_ADDRESS, ZAP_IDENTITY, ZAP_MECHANISM, ZAP_KEY, ZAP_FRAMES };

typedef struct {
    char data[96];
    size_t size;
} frame_t;

void zeromq_set(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static int get(void *socket, int option) {
    int value = 0;
    while (zmq_getsockopt(socket, option, &value, &(size_t){sizeof value}) != 0 && errno == EINTR)
        continue;
    return value;
}

int zeromq_events(const zeromq_t *self) {
    return get(self->socket, ZMQ_EVENTS);
}

static bool fail(const zeromq_t *self, const char *verb, tocsin_error_t *err) {
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot %s %s: %s", verb, zeromq_endpoint(self->keys),
                            zmq_strerror(errno));
}

static bool add_socket(zeromq_t *self, void **socket_p, int type, tocsin_error_t *err) {
    *socket_p = zmq_socket(self->context, type);
    if (!*socket_p)
        return fail(self, "make a socket for", err);
    zeromq_set(*socket_p, ZMQ_LINGER, 0);
    return watchset_add(&self->watchset, get(*socket_p, ZMQ_FD), err);
}

static bool open_monitor(zeromq_t *self, tocsin_error_t *err) {
    if (!add_socket(self, &self->monitor, ZMQ_PAIR, err))
        return false;
    // A full monitor would block the I/O thread.
    zeromq_set(self->monitor, ZMQ_RCVHWM, 0);
    return (zmq_socket_monitor(self->socket, MONITOR_ENDPOINT, WATCHED_EVENTS) == 0 &&
            zmq_connect(self->monitor, MONITOR_ENDPOINT) == 0) ||
           fail(self, "monitor", err);
}

static bool set_text(const zeromq_t *self, int option, const char *text) {
    return zmq_setsockopt(self->socket, option, text, strlen(text)) == 0;
}

static bool secure_server(zeromq_t *self, tocsin_error_t *err) {
    if (zmq_setsockopt(self->socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) != 0 ||
        !set_text(self, ZMQ_CURVE_SECRETKEY, self->keys->curve_secret_key))
        return fail(self, "use CURVE on", err);
    if (!self->keys->curve_allowed_keys.count)
        return true;
    return add_socket(self, &self->gate, ZMQ_REP, err) &&
           ((zmq_bind(self->gate, GATE_ENDPOINT) == 0 && set_text(self, ZMQ_ZAP_DOMAIN, "tocsin")) ||
            fail(self, "check the keys of peers of", err));
}

// With no key of its own, a client makes one up for this run.
static bool secure_client(zeromq_t *self, tocsin_error_t *err) {
    char public_key[41], made_up[41];
    const char *secret_key = self->keys->curve_secret_key;
    return ((secret_key ? zmq_curve_public(public_key, secret_key) : zmq_curve_keypair(public_key, made_up)) == 0 &&
            set_text(self, ZMQ_CURVE_SERVERKEY, self->keys->curve_server_key) &&
            set_text(self, ZMQ_CURVE_PUBLICKEY, public_key) &&
            set_text(self, ZMQ_CURVE_SECRETKEY, secret_key ? secret_key : made_up)) ||
           fail(self, "use CURVE with", err);
}

bool zeromq_open(zeromq_t *self, context_t *ctx, const char *node, const zeromq_keys_t *keys, int type,
                 tocsin_error_t *err) {
    *self = (zeromq_t){.ctx = ctx, .node = node, .keys = keys, .context = zmq_ctx_new(), .redial_at = TIME_NEVER};
    if (!self->context)
        return fail(self, "make a context for", err);
    if (!watchset_open(&self->watchset, err) || !add_socket(self, &self->socket, type, err) || !open_monitor(self, err))
        return false;
    zeromq_set(self->socket, ZMQ_RECONNECT_IVL, RECONNECT_LEAST_MS);
    zeromq_set(self->socket, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MOST_MS);
    zeromq_set(self->socket, ZMQ_TCP_KEEPALIVE, 1);
    zeromq_set(self->socket, ZMQ_TCP_KEEPALIVE_IDLE, PROBE_AFTER_S);
    zeromq_set(self->socket, ZMQ_TCP_KEEPALIVE_INTVL, PROBE_EVERY_S);
    zeromq_set(self->socket, ZMQ_TCP_KEEPALIVE_CNT, PROBE_COUNT);
    if (keys->curve_server_key)
        return secure_client(self, err);
    return !keys->curve_secret_key || secure_server(self, err);
}

static bool is_abandoned(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strlen(path));
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool is_refused = connect(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
    close(probe);
    return is_refused;
}

// libzmq would delete whatever is at the path: a file, or the socket of a program that is running.
static bool bind_ipc(zeromq_t *self, const char *path, tocsin_error_t *err) {
    struct stat status;
    if (lstat(path, &status) == 0 && !(S_ISSOCK(status.st_mode) && is_abandoned(path)))
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot bind %s: %s", self->keys->bind,
                                S_ISSOCK(status.st_mode) ? "another program is using it"
                                                         : "something that is not a socket is there");
    if (zmq_bind(self->socket, self->keys->bind) != 0)
        return fail(self, "bind", err);
    self->ipc_inode = lstat(path, &status) == 0 ? status.st_ino : 0;
    return true;
}

// libzmq binds no host by name, and would only retry in silence a name that does not exist.
static bool spell_tcp_endpoint(zeromq_t *self, const char *address, tocsin_error_t *err) {
    if (strncmp(address, "*:", 2) == 0) {
        buffer_printf(&self->endpoint, "tcp://%s", address);
        return true;
    }
    struct addrinfo *found = address_resolve(address, SOCK_STREAM, err);
    if (!found)
        return false;
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found; other && chosen->ai_family != AF_INET; other = other->ai_next)
        chosen = other->ai_family == AF_INET ? other : chosen;
    zeromq_set(self->socket, ZMQ_IPV6, chosen->ai_family == AF_INET6);
    buffer_printf(&self->endpoint, "tcp://%s", address_label(chosen->ai_addr, chosen->ai_addrlen).text);
    freeaddrinfo(found);
    return true;
}

bool zeromq_start(zeromq_t *self, tocsin_error_t *err) {
    const char *endpoint = zeromq_endpoint(self->keys);
    const char *path = zeromq_ipc_path(endpoint);
    context_watch(self->ctx, self->watchset.descriptor, POLLIN);
    if (path)
        buffer_append_string(&self->endpoint, endpoint);
    else if (!spell_tcp_endpoint(self, zeromq_tcp_address(endpoint), err))
        return false;
    if (self->keys->connect)
        return zmq_connect(self->socket, buffer_string(&self->endpoint)) == 0 || fail(self, "connect to", err);
    if (path)
        return bind_ipc(self, path, err);
    return zmq_bind(self->socket, buffer_string(&self->endpoint)) == 0 || fail(self, "bind", err);
}

void zeromq_close(zeromq_t *self) {
    struct stat status;
    const char *path = self->ipc_inode ? zeromq_ipc_path(self->keys->bind) : NULL;
    if (path && lstat(path, &status) == 0 && status.st_ino == self->ipc_inode)
        unlink(path);
    if (self->socket)
        zmq_socket_monitor(self->socket, NULL, 0);
    void *sockets[] = {self->socket, self->monitor, self->gate};
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        if (sockets[i])
            zmq_close(sockets[i]);
    while (self->context && zmq_ctx_term(self->context) != 0 && errno == EINTR)
        continue;
    watchset_close(&self->watchset);
    buffer_free(&self->endpoint);
}

// Takes one message, and keeps the start of its first `count` frames.
static bool receive_frames(void *socket, frame_t *frames, size_t count) {
    size_t index = 0;
    do {
        frame_t surplus, *frame = index < count ? &frames[index] : &surplus;
        int size = zmq_recv(socket, frame->data, sizeof frame->data, ZMQ_DONTWAIT);
        if (size < 0)
            return false;
        frame->size = (size_t)time_min(size, sizeof frame->data);
        index++;
    } while (get(socket, ZMQ_RCVMORE));
    return true;
}

static bool is_allowed(const zeromq_t *self, const frame_t *given) {
    strings_t allowed = self->keys->curve_allowed_keys;
    uint8_t key[ZEROMQ_KEY_SIZE];
    for (size_t i = 0; given->size == sizeof key && i < allowed.count; i++)
        if (zeromq_key_decode(allowed.items[i], key) && memcmp(key, given->data, sizeof key) == 0)
            return true;
    return false;
}

static bool judge_peer(zeromq_t *self) {
    frame_t request[ZAP_FRAMES] = {0};
    if (!self->gate || !receive_frames(self->gate, request, ZAP_FRAMES))
        return false;
    bool is_welcome = is_allowed(self, &request[ZAP_KEY]);
    if (!is_welcome)
        log_limited(&self->refusal_limit, LOG_LEVEL_WARNING, self->node,
                    "turned %.*s away: its key is not in curve_allowed_keys", TEXT_ARGS(request[ZAP_ADDRESS]));
    const text_t reply[] = {TEXT("1.0"),
                            {request[ZAP_ID].data, request[ZAP_ID].size},
                            text_of(is_welcome ? "200" : "400"),
                            TEXT(""),
                            TEXT(""),
                            TEXT("")};
    for (size_t i = 0; i < COUNT_OF(reply); i++)
        zmq_send(self->gate, reply[i].data, reply[i].size, ZMQ_DONTWAIT | (i + 1 < COUNT_OF(reply) ? ZMQ_SNDMORE : 0));
    return true;
}

static void complain(zeromq_t *self, const char *what) {
    if (!self->has_complained)
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->node, "%s %s; retrying", what, self->keys->connect);
    self->has_complained = true;
}

static void note_handshake(zeromq_t *self) {
    if (self->has_complained)
        log_limited(&self->log_limit, LOG_LEVEL_INFO, self->node, "connected to %s", self->keys->connect);
    self->has_peer = true;
    self->has_complained = false;
}

static void note_disconnection(zeromq_t *self) {
    if (self->keys->connect) {
        if (self->has_peer)
            complain(self, "lost the connection to");
        self->redial_at = clock_read(CLOCK_MONOTONIC) + REDIAL_PAUSE;
    }
    self->connections -= self->connections > 0;
    self->has_peer &= self->connections > 0;
}

static bool hear_news(zeromq_t *self) {
    frame_t news = {0};
    uint16_t event = 0;
    if (!receive_frames(self->monitor, &news, 1))
        return false;
    memcpy(&event, news.data, sizeof event);
    if (event == ZMQ_EVENT_CONNECTED || event == ZMQ_EVENT_ACCEPTED) {
        self->connections++;
        self->redial_at = TIME_NEVER;
    } else if (event == ZMQ_EVENT_CONNECT_RETRIED) {
        complain(self, "cannot connect to");
        self->redial_at = TIME_NEVER;
    } else if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        note_handshake(self);
    } else if (event == ZMQ_EVENT_DISCONNECTED) {
        note_disconnection(self);
    } else if (event != ZMQ_EVENT_HANDSHAKE_FAILED_AUTH || self->keys->connect) {
        log_limited(&self->handshake_limit, LOG_LEVEL_WARNING, self->node,
                    "a handshake on %s failed: check the peer's socket type and CURVE keys",
                    zeromq_endpoint(self->keys));
    }
    return true;
}

void zeromq_serve(zeromq_t *self) {
    bool has_more = true;
    for (int count = 0; has_more && count < NEWS_PER_POLL; count++) {
        has_more = judge_peer(self);
        has_more |= hear_news(self);
    }
    // An overdue redial waits for the caller, and must not keep the watch ready meanwhile.
    bool is_due = self->redial_at != TIME_NEVER && self->redial_at <= clock_read(CLOCK_MONOTONIC);
    watchset_ring_at(&self->watchset, has_more ? TIME_MIN : is_due ? TIME_NEVER : self->redial_at);
}

void zeromq_redial(zeromq_t *self) {
    if (self->redial_at == TIME_NEVER || self->redial_at > clock_read(CLOCK_MONOTONIC))
        return;
    self->redial_at = TIME_NEVER;
    zmq_disconnect(self->socket, buffer_string(&self->endpoint));
    tocsin_error_t err;
    if (zmq_connect(self->socket, buffer_string(&self->endpoint)) != 0 && !fail(self, "connect to", &err))
        context_fail(self->ctx, "%s", err.message);
    watchset_ring_at(&self->watchset, TIME_MIN);
}
