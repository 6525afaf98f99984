#include "operators/net/dialer.h"

#include "operators/net/ready.h"

#include <errno.h>
#include <unistd.h>

#define SHORTEST_PAUSE (20 * MILLISECOND)
#define LONGEST_PAUSE SECOND
#define CONNECT_TIMEOUT (10 * SECOND)

bool dialer_open(dialer_t *self, context_t *ctx, const char *node, const char *address, tocsin_error_t *err) {
    *self = (dialer_t){.ctx = ctx, .node = node, .address = address, .descriptor = -1, .wake_at = TIME_MIN};
    self->pause = SHORTEST_PAUSE;
    self->target = self->targets = address_resolve(address, SOCK_STREAM, err);
    return self->targets != NULL;
}

void dialer_close(dialer_t *self) {
    if (self->descriptor >= 0)
        close(self->descriptor);
    if (self->targets)
        freeaddrinfo(self->targets);
}

static void hang_up(dialer_t *self) {
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->descriptor = -1;
    self->is_connected = false;
    context_watch(self->ctx, -1, 0);
}

static void back_off(dialer_t *self, const char *what, const char *why) {
    if (!self->has_complained)
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->node, "%s %s: %s; retrying", what, self->address, why);
    self->has_complained = true;
    self->wake_at = context_now(self->ctx) + self->pause;
    self->pause = time_min(2 * self->pause, LONGEST_PAUSE);
}

static bool fail_attempt(dialer_t *self, int error) {
    hang_up(self);
    self->target = self->target->ai_next;
    self->wake_at = TIME_MIN;
    if (!self->target) {
        self->target = self->targets;
        back_off(self, "cannot connect to", strerror(error));
    }
    return false;
}

// With nobody listening on a local port, the kernel may pick that same port as ours, and join the socket to itself.
static bool is_joined_to_itself(const dialer_t *self) {
    struct sockaddr_storage own;
    socklen_t size = sizeof own;
    return getsockname(self->descriptor, (struct sockaddr *)&own, &size) == 0 && size == self->target->ai_addrlen &&
           memcmp(&own, self->target->ai_addr, size) == 0;
}

static bool finish_attempt(dialer_t *self, int64_t now) {
    int error = 0;
    socklen_t size = sizeof error;
    if (getsockopt(self->descriptor, SOL_SOCKET, SO_ERROR, &error, &size) != 0)
        error = errno;
    // A peer that accepted, sent and reset has left bytes to read: the loss is noticed after them.
    if ((error && error != ECONNRESET && error != EPIPE) || is_joined_to_itself(self))
        return fail_attempt(self, error ? error : ECONNREFUSED);
    if (self->has_complained)
        log_limited(&self->log_limit, LOG_LEVEL_INFO, self->node, "connected to %s", self->address);
    self->has_complained = false;
    self->is_connected = true;
    self->connected_at = now;
    return true;
}

bool dialer_connect(dialer_t *self) {
    if (self->is_connected)
        return true;
    int64_t now = context_now(self->ctx);
    if (self->descriptor < 0) {
        // A longer wait than any pause means that the clock was set back.
        if (now < self->wake_at && self->wake_at - now <= LONGEST_PAUSE)
            return false;
        self->descriptor = socket(self->target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (self->descriptor < 0)
            return fail_attempt(self, errno);
        address_tune_tcp(self->descriptor);
        if (connect(self->descriptor, self->target->ai_addr, self->target->ai_addrlen) != 0 && errno != EINPROGRESS)
            return fail_attempt(self, errno);
        self->wake_at = now + CONNECT_TIMEOUT;
    }
    if (descriptor_is_ready(self->descriptor, POLLOUT))
        return finish_attempt(self, now);
    if (now >= self->wake_at)
        return fail_attempt(self, ETIMEDOUT);
    context_watch(self->ctx, self->descriptor, POLLOUT);
    return false;
}

void dialer_drop(dialer_t *self, const char *why) {
    hang_up(self);
    // A peer that accepts and closes at once is backed away from, like one that refuses.
    if (context_now(self->ctx) - self->connected_at >= LONGEST_PAUSE)
        self->pause = SHORTEST_PAUSE;
    back_off(self, "lost the connection to", why);
}
