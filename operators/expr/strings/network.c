#include "operators/expr/strings/network.h"

#include "operators/expr/groups.h"
#include "operators/expr/strings/kit.h"
#include "operators/expr/strings/prepared.h"
#include "runtime/text/scan.h"

#include <arpa/inet.h>

enum { IPV4_BITS = 32, IPV6_BITS = 128 };

typedef struct {
    address_t masked;
    int prefix_bits;
} network_t;

static bool parse_ipv4(text_t rest, address_t *address_p) {
    *address_p = (address_t){{[10] = 0xff, [11] = 0xff}};
    for (int i = 12; i < 16; i++) {
        int part = 0;
        if (!scan_char(&rest, '0') && (!scan_digits(&rest, 1, 3, &part) || part > UINT8_MAX))
            return false;
        if (i < 15 && !scan_char(&rest, '.'))
            return false;
        address_p->bytes[i] = (uint8_t)part;
    }
    return rest.size == 0;
}

static bool parse_ipv6(text_t text, address_t *address_p) {
    size_t zone = text_find(text, TEXT("%"), 0);
    if (zone != TEXT_NOT_FOUND && zone + 1 < text.size)
        text.size = zone;
    char terminated[INET6_ADDRSTRLEN];
    if (!text.size || text.size >= sizeof terminated || memchr(text.data, '\0', text.size))
        return false;
    memcpy(terminated, text.data, text.size);
    terminated[text.size] = '\0';
    return inet_pton(AF_INET6, terminated, address_p->bytes) == 1;
}

// How many bits the address was written with, or 0 if it is bad.
static int parse_either(text_t text, address_t *address_p) {
    if (!text.size)
        return 0;
    return parse_ipv4(text, address_p) ? IPV4_BITS : parse_ipv6(text, address_p) ? IPV6_BITS : 0;
}

bool address_parse(text_t text, address_t *address_p) {
    return parse_either(text_trim(text), address_p);
}

address_t address_mask(address_t self, int prefix_bits) {
    size_t whole = (size_t)prefix_bits / 8;
    if (whole < sizeof self.bytes) {
        self.bytes[whole] &= (uint8_t)(0xff00 >> prefix_bits % 8);
        memset(self.bytes + whole + 1, 0, sizeof self.bytes - whole - 1);
    }
    return self;
}

static bool is_not_slash(char byte) {
    return byte != '/';
}

bool network_parse(text_t text, address_t *masked_p, int *prefix_bits_p) {
    text_t rest = text_trim(text);
    address_t address;
    int width = parse_either(scan_while(&rest, is_not_slash), &address);
    int bits = width;
    if (!width || (scan_char(&rest, '/') && !scan_digits(&rest, 1, 3, &bits)) || rest.size || bits > width)
        return false;
    *prefix_bits_p = IPV6_BITS - width + bits;
    *masked_p = address_mask(address, *prefix_bits_p);
    return true;
}

static const void *prepare_network(text_t source, int option, arena_t *arena, tocsin_error_t *err) {
    (void)option;
    network_t *network = ARENA_NEW(arena, network_t, 1);
    if (!network_parse(source, &network->masked, &network->prefix_bits))
        return prepared_refuse(err, "expected a network such as '10.0.0.0/8' or '2001:db8::/32'");
    return network;
}

static bool bind_match(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (!prepared_bind(call, 1, prepare_network, arena, err))
        return false;
    call->never_fails = call->data != NULL;
    return true;
}

static value_t apply_match(const expr_t *call, const value_t *args, eval_t *eval) {
    network_t network;
    if (call->data)
        network = *(const network_t *)call->data;
    else if (!network_parse(value_as_text(args[1]), &network.masked, &network.prefix_bits))
        return eval_fail(eval, "cidr_match: %s is not a network", eval_quote(eval, &type_string, args[1]));
    address_t address;
    if (!address_parse(value_as_text(args[0]), &address))
        return value_integer(false);
    address = address_mask(address, network.prefix_bits);
    return value_integer(memcmp(&address, &network.masked, sizeof address) == 0);
}

const function_t network_functions[] = {
    {"cidr_match", NULL, "(ip STRING, cidr STRING) BOOLEAN",
     "Whether the IPv4 or IPv6 address is in the network. A bad address is in none; a bad network is an error.",
     .apply = apply_match, .bind = bind_match},
    {0},
};
