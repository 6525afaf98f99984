#include "actors/wire.h"

#include "runtime/log.h"

#include <errno.h>
#include <stdlib.h>

// What libzmq and malloc add to a frame, so that small ones count too.
enum { FRAME_OVERHEAD = 128 };

void wire_init(wire_t *self, bell_t *sender_bell, bell_t *receiver_bell) {
    *self = (wire_t){.sender_bell = sender_bell, .receiver_bell = receiver_bell};
    zmq_msg_init(&self->lent);
}

void wire_close(wire_t *self) {
    zmq_msg_close(&self->lent);
}

// The sockets outlive both ends, so only a lack of memory can fail a call, and that aborts as it does elsewhere.
static bool is_interrupted(int result) {
    if (result < 0 && errno != EINTR) {
        log_write(LOG_LEVEL_ERROR, NULL, "a pipe between actors failed: %s", zmq_strerror(errno));
        abort();
    }
    return result < 0;
}

static size_t held(const wire_t *self) {
    return atomic_load(&self->sent) - atomic_load(&self->received);
}

size_t wire_held(const wire_t *self) {
    // In this order, so that a third thread cannot see more received than sent.
    size_t received = atomic_load(&self->received);
    return atomic_load(&self->sent) - received;
}

bool wire_send(wire_t *self, text_t frame) {
    if (held(self) >= WIRE_FULL) {
        atomic_store(&self->wants_room, true);
        // The receiver may have emptied it before it could see the flag.
        if (held(self) >= WIRE_FULL)
            return false;
    }
    while (is_interrupted(zmq_send(self->sender, frame.data, frame.size, 0)))
        continue;
    atomic_fetch_add(&self->sent, frame.size + FRAME_OVERHEAD);
    bell_ring(self->receiver_bell);
    return true;
}

bool wire_receive(wire_t *self, text_t *frame) {
    if (held(self) == 0)
        return false;
    while (is_interrupted(zmq_msg_recv(&self->lent, self->receiver, 0)))
        continue;
    *frame = (text_t){zmq_msg_data(&self->lent), zmq_msg_size(&self->lent)};
    atomic_fetch_add(&self->received, frame->size + FRAME_OVERHEAD);
    if (atomic_load(&self->wants_room) && held(self) <= WIRE_FULL / 2 && atomic_exchange(&self->wants_room, false))
        bell_ring(self->sender_bell);
    return true;
}

static bool send_frame(void *self, text_t frame) {
    return wire_send(self, frame);
}

static bool receive_frame(void *self, text_t *frame) {
    return wire_receive(self, frame);
}

conduit_t wire_conduit(wire_t *self) {
    return (conduit_t){self, send_frame, receive_frame};
}
