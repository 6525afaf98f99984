// IP addresses and networks.
#pragma once

#include "runtime/text.h"

#include <stdint.h>

// In network order. An IPv4 address is held as the IPv6 address that maps it, ::ffff:a.b.c.d.
typedef struct {
    uint8_t bytes[16];
} address_t;

// Spaces around it, and an IPv6 zone such as %eth0, are ignored. An IPv4 part with a leading zero is refused, since
// programs disagree on whether it is octal.
bool address_parse(text_t text, address_t *address_p);
// "10.0.0.0/8", "2001:db8::/32", or a bare address, which is a network of one. The prefix is out of 128 bits, so an
// IPv4 /8 gives 104. Bits after it are cleared.
bool network_parse(text_t text, address_t *masked_p, int *prefix_bits_p);
// With the bits after the prefix cleared.
address_t address_mask(address_t self, int prefix_bits);
