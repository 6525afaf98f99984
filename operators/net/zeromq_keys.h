// The keys that the zmq source and sink share: where the socket is, and its CURVE keys.
#pragma once

#include "runtime/arena.h"
#include "runtime/option.h"

enum { ZEROMQ_KEY_SIZE = 32 };

typedef struct {
    const char *connect, *bind;
    const char *curve_secret_key;
    const char *curve_server_key;
    strings_t curve_allowed_keys;
} zeromq_keys_t;

#define ZEROMQ_KEY(keys, field, kind) .name = #field, .type = (kind), .offset = offsetof(keys, zeromq.field)

// Their entries in the option table of `keys`, which has them as its field `zeromq`.
#define ZEROMQ_OPTIONS(keys)                                                                                           \
    {ZEROMQ_KEY(keys, connect, OPTION_STRING),                                                                         \
     .help = "The peer's \"tcp://host:port\" or \"ipc:///path\". A lost connection is retried."},                      \
        {ZEROMQ_KEY(keys, bind, OPTION_STRING),                                                                        \
         .help = "The endpoint that peers connect to. With no host it is loopback."},                                  \
        {ZEROMQ_KEY(keys, curve_secret_key, OPTION_STRING), .secret = true,                                            \
         .help = "This side's CURVE secret key, in Z85. With bind it turns encryption on."},                           \
        {ZEROMQ_KEY(keys, curve_server_key, OPTION_STRING), .secret = true,                                            \
         .help = "With connect: the peer's CURVE public key, which turns encryption on."},                             \
        {ZEROMQ_KEY(keys, curve_allowed_keys, OPTION_STRINGS), .secret = true,                                         \
         .help = "With bind: the CURVE public keys of the peers that may connect."}

// False after reporting problems.
bool zeromq_keys_check(const zeromq_keys_t *self, problems_t *problems);
// "zmq pull bind tcp://127.0.0.1:5555"
const char *zeromq_keys_describe(const zeromq_keys_t *self, const char *socket, arena_t *arena);

// False unless it is 40 characters of Z85.
bool zeromq_key_decode(const char *text, uint8_t key[ZEROMQ_KEY_SIZE]);

static inline const char *zeromq_endpoint(const zeromq_keys_t *self) {
    return self->bind ? self->bind : self->connect;
}

// What follows "ipc://", or NULL.
static inline const char *zeromq_ipc_path(const char *endpoint) {
    return strncmp(endpoint, "ipc://", strlen("ipc://")) == 0 ? endpoint + strlen("ipc://") : NULL;
}

// The "host:port" of any other endpoint.
static inline const char *zeromq_tcp_address(const char *endpoint) {
    return endpoint + (strncmp(endpoint, "tcp://", strlen("tcp://")) == 0 ? strlen("tcp://") : 0);
}
