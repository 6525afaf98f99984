// One TCP connection of a source: a stream with a watermark of its own.
#pragma once

#include "operators/net/address.h"
#include "operators/sources/intake.h"
#include "operators/sources/stream.h"

typedef struct {
    int descriptor; // Borrowed.
    address_label_t peer;
    track_t track;
    stream_t *stream;
    intake_t *intake;
    buffer_t context; // What the decoder had learnt before the records that are being journalled.
    int error;        // The errno that ended it, or zero.
} connection_t;

typedef enum {
    CONNECTION_EMPTY,   // A read found nothing.
    CONNECTION_SERVED,  // It has admitted what one read gave.
    CONNECTION_YIELDED, // It holds records still, and has asked for a poll.
    CONNECTION_OVER,    // It has ended, or cannot be decoded.
} connection_status_t;

// It must not move in memory until it is freed.
void connection_init(connection_t *self, intake_t *intake, int descriptor, address_label_t peer);
// Outside `close`, call timeline_leave first.
void connection_free(connection_t *self);
// Whether input has arrived that is not yet a row or a dead letter.
bool connection_has_unread(const connection_t *self);
// Admits what it holds, and then what one read gives.
connection_status_t connection_serve(connection_t *self);
