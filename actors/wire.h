// One direction of an inproc PAIR, bounded in bytes.
//
// Asking libzmq whether a socket is ready takes two system calls, and a receiver that once finds its socket empty must
// be woken through libzmq's mailbox, which takes seven. So both ends share a count of what is in the pipe: the
// receiver reads only what it knows is there, the sender writes only what it knows will fit, and each rings the other's
// bell. A hop then costs one write and one return from ppoll.
#pragma once

#include "actors/bell.h"
#include "actors/frame.h"

#include <zmq.h>

// A wire that holds this much takes no more.
enum { WIRE_FULL = 512 * 1024 };

typedef struct {
    void *sender; // The sockets, which the wire does not own.
    void *receiver;
    bell_t *sender_bell;
    bell_t *receiver_bell;
    atomic_size_t sent;
    atomic_size_t received;
    atomic_bool wants_room;
    zmq_msg_t lent;
} wire_t;

// Each end's socket is set before that end is used.
void wire_init(wire_t *self, bell_t *sender_bell, bell_t *receiver_bell);
void wire_close(wire_t *self);
// False if it is full: the sender's bell then rings when it is half empty.
bool wire_send(wire_t *self, text_t frame);
// Lends the next frame until the next call.
bool wire_receive(wire_t *self, text_t *frame);
conduit_t wire_conduit(wire_t *self);
// From any thread: about how many bytes are in it.
size_t wire_held(const wire_t *self);
