#include "operators/net/zeromq_keys.h"

#include "operators/net/address.h"

#include <sys/un.h>
#include <zmq.h>

enum { Z85_SIZE = 40 };

bool zeromq_key_decode(const char *text, uint8_t key[ZEROMQ_KEY_SIZE]) {
    // libzmq looks a character up in its table before it has checked the range.
    for (const char *at = text; *at; at++)
        if (*at <= ' ' || *at >= 0x7f)
            return false;
    return strlen(text) == Z85_SIZE && zmq_z85_decode(key, text);
}

static bool check_key(const char *text, const char *name, problems_t *problems) {
    uint8_t key[ZEROMQ_KEY_SIZE];
    return !text || zeromq_key_decode(text, key) ||
           problems_error(problems, name, PROBLEM_WHOLE, "a CURVE key is %d characters of Z85", Z85_SIZE);
}

static bool check_endpoint(const zeromq_keys_t *self, problems_t *problems) {
    if (!self->connect == !self->bind)
        return problems_error(problems, self->bind ? "bind" : NULL, PROBLEM_WHOLE,
                              "a zmq socket takes either connect or bind");
    const char *key = self->bind ? "bind" : "connect";
    const char *path = zeromq_ipc_path(zeromq_endpoint(self));
    if (path) {
        size_t limit = sizeof((struct sockaddr_un){0}.sun_path) - 1;
        return (path[0] == '/' && strlen(path) <= limit) ||
               problems_error(problems, key, PROBLEM_WHOLE,
                              "an ipc path is absolute, and at most %zu bytes: \"ipc:///run/tocsin/events\"", limit);
    }
    const char *address = zeromq_tcp_address(zeromq_endpoint(self));
    if (strstr(address, "://"))
        return problems_error(problems, key, PROBLEM_WHOLE, "an endpoint is \"tcp://host:port\" or \"ipc:///path\"");
    if (self->connect && address[0] == '*')
        return problems_error(problems, key, PROBLEM_WHOLE, "the host '*' goes with bind; name the peer's host");
    return address_check(address, key, problems);
}

// A key that would have no effect must not leave a socket open that its owner believes is guarded.
static bool check_roles(const zeromq_keys_t *self, problems_t *problems) {
    // An empty list is told from an absent one by its items.
    bool has_list = self->curve_allowed_keys.items || self->curve_allowed_keys.count;
    if (self->bind && self->curve_server_key)
        return problems_error(problems, "curve_server_key", PROBLEM_WHOLE,
                              "the side that binds is the server: give it curve_secret_key instead");
    if (has_list && !(self->bind && self->curve_secret_key))
        return problems_error(problems, "curve_allowed_keys", PROBLEM_WHOLE,
                              "curve_allowed_keys needs bind and curve_secret_key");
    if (has_list && !self->curve_allowed_keys.count)
        return problems_error(problems, "curve_allowed_keys", PROBLEM_WHOLE, "an empty list would allow no peer");
    if (self->connect && self->curve_secret_key && !self->curve_server_key)
        return problems_error(problems, "curve_secret_key", PROBLEM_WHOLE,
                              "with connect, curve_secret_key needs the peer's public key as curve_server_key");
    if (self->bind && self->curve_secret_key && !has_list)
        problems_warning(problems, "curve_secret_key", PROBLEM_WHOLE,
                         "without curve_allowed_keys, any peer that knows the public key may connect");
    return true;
}

bool zeromq_keys_check(const zeromq_keys_t *self, problems_t *problems) {
    bool ok = check_endpoint(self, problems) && check_roles(self, problems);
    ok &= check_key(self->curve_secret_key, "curve_secret_key", problems);
    ok &= check_key(self->curve_server_key, "curve_server_key", problems);
    for (size_t i = 0; i < self->curve_allowed_keys.count; i++)
        if (!check_key(self->curve_allowed_keys.items[i], "curve_allowed_keys", problems))
            return false;
    return ok;
}

const char *zeromq_keys_describe(const zeromq_keys_t *self, const char *socket, arena_t *arena) {
    const char *endpoint = zeromq_endpoint(self);
    return arena_printf(arena, "zmq %s %s %s%s", socket, self->bind ? "bind" : "connect", endpoint ? endpoint : "",
                        self->curve_secret_key || self->curve_server_key ? " with CURVE" : "");
}
