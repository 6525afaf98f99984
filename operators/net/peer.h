// Who sent something, for a source that hears from a peer with each record.
#pragma once

#include "operators/net/address.h"

// A zeroed one is ready.
typedef struct {
    struct sockaddr_storage address;
    socklen_t size;
    address_label_t label;
    text_t name; // "203.0.113.7:514"
    text_t host; // The same without the port.
} peer_t;

// Spells the address out, unless it is the same as before.
static inline void peer_set(peer_t *self, const void *address, socklen_t size) {
    if (self->name.data && size == self->size && memcmp(address, &self->address, size) == 0)
        return;
    memcpy(&self->address, address, self->size = size);
    self->label = address_label(address, size);
    self->name = self->host = text_of(self->label.text);
    const char *colon = strrchr(self->label.text, ':');
    if (colon)
        self->host.size = (size_t)(colon - self->label.text);
}
