#include "operators/sinks/turn.h"

#include "operators/net/lines.h"
#include "operators/net/ready.h"

#include <errno.h>
#include <limits.h>
#include <sys/file.h>

#define RETRY MILLISECOND
#define PATIENCE SECOND

bool turn_take(turn_t *self, int descriptor, context_t *ctx) {
    // Some file systems have no locks.
    if (self->is_held || flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
        *self = (turn_t){.is_held = true};
        return true;
    }
    // The holder is waiting for the pipe's reader.
    if (!descriptor_is_ready(descriptor, POLLOUT)) {
        self->refused_since = 0;
        context_watch(ctx, descriptor, POLLOUT);
        return false;
    }
    int64_t now = clock_read(CLOCK_MONOTONIC);
    self->refused_since = self->refused_since ? self->refused_since : now;
    if (now - self->refused_since >= PATIENCE)
        return true;
    context_wake_at(ctx, context_now(ctx) + RETRY);
    return false;
}

void turn_end(turn_t *self, int descriptor) {
    if (self->is_held)
        flock(descriptor, LOCK_UN);
    self->is_held = false;
}

text_t turn_portion(text_t lines) {
    if (lines.size <= PIPE_BUF)
        return lines;
    size_t size = lines_whole_size((text_t){lines.data, PIPE_BUF});
    const char *end = size ? NULL : memchr(lines.data, '\n', lines.size);
    return (text_t){lines.data, size ? size : end ? (size_t)(end - lines.data) + 1 : lines.size};
}
