// "host:port", "[::1]:port", or a port alone, which means loopback.
#pragma once

#include "runtime/option.h"

#include <netdb.h>

// Checks the spelling of a key's value, and looks nothing up. False after reporting problems.
bool address_check(const char *address, const char *key, problems_t *problems);
// It may block on a name, so call it only in `open`. The caller frees the result with freeaddrinfo.
struct addrinfo *address_resolve(const char *address, int socket_type, tocsin_error_t *err);
// A non-blocking socket that is bound, and listens if it is SOCK_STREAM. Only in `open`. -1 on failure.
int address_listen(const char *address, int socket_type, tocsin_error_t *err);

typedef struct {
    char text[80];
} address_label_t;

// In numbers, and as address_resolve reads it.
address_label_t address_label(const struct sockaddr *address, socklen_t size);
// Sends each write at once, and finds out within a minute that a peer has vanished without a word.
void address_tune_tcp(int descriptor);
