// An outgoing TCP connection that is made without blocking, and made again when it is lost.
#pragma once

#include "operators/net/address.h"
#include "runtime/context.h"
#include "runtime/log.h"

typedef struct {
    context_t *ctx;
    const char *node;
    const char *address;
    struct addrinfo *targets;
    const struct addrinfo *target; // The one being tried, or to try next.

    int descriptor;
    bool is_connected;
    int64_t connected_at;
    int64_t wake_at; // While it is not connected: when to try again, or to give up this attempt.
    int64_t pause;
    bool has_complained;
    log_limit_t log_limit;
} dialer_t;

// Looks the address up, once. It borrows the strings.
bool dialer_open(dialer_t *self, context_t *ctx, const char *node, const char *address, tocsin_error_t *err);
void dialer_close(dialer_t *self);
// Takes the next step, and says whether it is connected. If not, it has set the operator's watch, and the caller asks
// for a poll at `wake_at`.
bool dialer_connect(dialer_t *self);
// Gives up the connection. The caller asks for a poll at `wake_at`.
void dialer_drop(dialer_t *self, const char *why);
