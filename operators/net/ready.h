// Readiness of a descriptor that cannot be made non-blocking, because other processes share it.
#pragma once

#include <poll.h>
#include <stdbool.h>

// Whether a read (POLLIN) or a small write (POLLOUT) would return at once, if only with an error.
static inline bool descriptor_is_ready(int descriptor, short events) {
    struct pollfd watch = {.fd = descriptor, .events = events};
    return poll(&watch, 1, 0) > 0;
}
