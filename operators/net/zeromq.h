// A ZeroMQ socket that faces other programs, with its authentication and the news of its connections. It has a context
// of its own: its I/O thread and its ZAP handler are no part of the actors' pipes, and closing it waits for its output.
#pragma once

#include "operators/net/watchset.h"
#include "operators/net/zeromq_keys.h"
#include "runtime/context.h"
#include "runtime/log.h"

#include <sys/types.h>

typedef struct {
    context_t *ctx;
    const char *node;
    const zeromq_keys_t *keys;
    void *context, *socket;
    void *monitor, *gate;
    watchset_t watchset;
    buffer_t endpoint; // As libzmq is given it.
    ino_t ipc_inode;   // Of the file that it bound, or zero.

    int connections;
    bool has_peer;     // One of those has finished its handshake.
    int64_t redial_at; // By the monotonic clock, or TIME_NEVER.
    bool has_complained;
    log_limit_t log_limit, refusal_limit, handshake_limit;
} zeromq_t;

// Makes `socket`, of that ZeroMQ type. The caller sets its options, and then starts it. Close it after a failure too.
bool zeromq_open(zeromq_t *self, context_t *ctx, const char *node, const zeromq_keys_t *keys, int type,
                 tocsin_error_t *err);
void zeromq_set(void *socket, int option, int value);
// Binds or connects, and sets the operator's watch.
bool zeromq_start(zeromq_t *self, tocsin_error_t *err);
// A zeroed one can be closed.
void zeromq_close(zeromq_t *self);

// Answers handshakes and follows connections. Call it first in each poll.
void zeromq_serve(zeromq_t *self);
// The socket's ZMQ_EVENTS. The watch fires only for what happens after this call, or after a receive that found
// nothing: a caller that leaves work undone must ask for a poll itself.
int zeromq_events(const zeromq_t *self);
// Connects again if libzmq has given up, as it does after a refused key or an oversized message. That discards what
// the socket holds, so a source calls it only when it has found nothing.
void zeromq_redial(zeromq_t *self);
