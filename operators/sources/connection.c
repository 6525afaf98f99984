#include "operators/sources/connection.h"

#include <errno.h>
#include <sys/ioctl.h>

void connection_init(connection_t *self, intake_t *intake, int descriptor, address_label_t peer) {
    source_t *source = intake->source;
    *self = (connection_t){.descriptor = descriptor, .peer = peer, .intake = intake};
    self->stream = stream_new(source, &self->track, self->peer.text);
    source_set_hidden(source, self->stream->decoding.row, HIDDEN_PEER, value_text(text_of(self->peer.text)));
    timeline_join(&source->timeline, &self->track, TIME_MIN);
    self->track.name = self->peer.text;
}

void connection_free(connection_t *self) {
    stream_destroy(&self->stream);
    buffer_free(&self->context);
}

bool connection_has_unread(const connection_t *self) {
    if (!self->stream)
        return false;
    int waiting = 0;
    ioctl(self->descriptor, FIONREAD, &waiting);
    return waiting > 0 || self->stream->has_row || self->stream->start < self->stream->end;
}

// The records that were taken are journalled with what their decoder knew, so that they can be read with no others.
static stream_status_t drain(connection_t *self) {
    stream_t *stream = self->stream;
    if (!self->intake->keys.durable)
        return stream_drain(stream);
    // The rest of an oversized record would read as the start of another.
    while (stream->is_skipping && stream->start < stream->end)
        stream_next(stream);
    size_t from = stream->start;
    int64_t watermark = stream->source->timeline.watermark;
    if (stream_offset(stream) > 0)
        stream_tell(stream, &self->context);
    stream_status_t status = stream_drain(stream);
    bundle_t bundle = {BUNDLE_STREAM,
                       stream->arrival,
                       text_of(self->peer.text),
                       buffer_text(&self->context),
                       {stream->data + from, stream->start - from}};
    if (bundle.bytes.size)
        intake_note(self->intake, &bundle, watermark);
    return status;
}

connection_status_t connection_serve(connection_t *self) {
    stream_t *stream = self->stream;
    stream_status_t status = drain(self);
    if (status == STREAM_HUNGRY) {
        if (stream_read(stream, self->descriptor) < 0) {
            if (errno == EAGAIN)
                return CONNECTION_EMPTY;
            self->error = errno;
            stream_break_off(stream, strerror(errno));
            return CONNECTION_OVER;
        }
        status = drain(self);
    }
    if (status == STREAM_UNUSABLE) {
        self->error = EPROTO;
        stream_break_off(stream, stream->decoding.error);
    }
    return status == STREAM_HUNGRY    ? CONNECTION_SERVED
           : status == STREAM_YIELDED ? CONNECTION_YIELDED
                                      : CONNECTION_OVER;
}
