#include "operators/net/address.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HIGHEST_PORT = 65535, PROBE_AFTER_S = 30, PROBE_EVERY_S = 10, PROBE_COUNT = 3 };

typedef struct {
    char host[256];
    const char *port;
} parts_t;

// Returns what is wrong, or NULL.
static const char *split(const char *address, parts_t *parts) {
    const char *colon = strrchr(address, ':');
    text_t host = {address, colon ? (size_t)(colon - address) : 0};
    parts->port = colon ? colon + 1 : address;
    size_t digits = strspn(parts->port, "0123456789");
    long port = parts->port[digits] ? 0 : strtol(parts->port, NULL, 10);
    if (port < 1 || port > HIGHEST_PORT)
        return "it must end with a port from 1 to 65535";
    if (memchr(host.data, '/', host.size))
        return "it takes no scheme or path";
    if (host.size >= 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        host = (text_t){host.data + 1, host.size - 2};
    else if (memchr(host.data, ':', host.size))
        return "an IPv6 host goes in brackets";
    if (host.size >= sizeof parts->host)
        return "the host's name is too long";
    if (!host.size)
        host = TEXT("127.0.0.1");
    snprintf(parts->host, sizeof parts->host, "%.*s", TEXT_ARGS(host));
    return NULL;
}

bool address_check(const char *address, const char *key, problems_t *problems) {
    parts_t parts;
    const char *fault = split(address, &parts);
    return !fault || problems_error(problems, key, PROBLEM_WHOLE, "'%s' is not \"host:port\": %s", address, fault);
}

struct addrinfo *address_resolve(const char *address, int socket_type, tocsin_error_t *err) {
    parts_t parts;
    struct addrinfo *found = NULL;
    const char *fault = split(address, &parts);
    if (!fault) {
        struct addrinfo hints = {.ai_socktype = socket_type, .ai_flags = AI_NUMERICSERV};
        int result = getaddrinfo(parts.host, parts.port, &hints, &found);
        if (result == 0)
            return found;
        fault = result == EAI_SYSTEM ? strerror(errno) : gai_strerror(result);
    }
    tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot look up %s: %s", address, fault);
    return NULL;
}

static void set_option(int descriptor, int level, int name, int value) {
    setsockopt(descriptor, level, name, &value, sizeof value);
}

int address_listen(const char *address, int socket_type, tocsin_error_t *err) {
    struct addrinfo *found = address_resolve(address, socket_type, err);
    if (!found)
        return -1;
    // Of a name with both kinds of address, such as localhost, senders are likelier to try IPv4.
    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    chosen = chosen ? chosen : found;
    int descriptor = socket(chosen->ai_family, socket_type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor >= 0 && socket_type == SOCK_STREAM)
        set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
    if (descriptor < 0 || bind(descriptor, chosen->ai_addr, chosen->ai_addrlen) != 0 ||
        (socket_type == SOCK_STREAM && listen(descriptor, SOMAXCONN) != 0)) {
        tocsin_error_system(err, "cannot listen on %s", address);
        if (descriptor >= 0)
            close(descriptor);
        descriptor = -1;
    }
    freeaddrinfo(found);
    return descriptor;
}

address_label_t address_label(const struct sockaddr *address, socklen_t size) {
    address_label_t label = {"unknown"};
    char host[64], port[8];
    if (getnameinfo(address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        snprintf(label.text, sizeof label.text, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return label;
}

void address_tune_tcp(int descriptor) {
    set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_S);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_S);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPCNT, PROBE_COUNT);
}
