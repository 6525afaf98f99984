#include "operators/sources/connection.h"

#include <errno.h>

void connection_init(connection_t *self, source_t *source, int descriptor, address_label_t peer) {
    *self = (connection_t){.descriptor = descriptor, .peer = peer};
    self->stream = stream_new(source, &self->track, self->peer.text);
    source_set_hidden(source, self->stream->decoding.row, HIDDEN_PEER, value_text(text_of(self->peer.text)));
    timeline_join(&source->timeline, &self->track, TIME_MIN);
}

void connection_free(connection_t *self) {
    stream_destroy(&self->stream);
}

connection_status_t connection_serve(connection_t *self) {
    stream_t *stream = self->stream;
    stream_status_t status = stream_drain(stream);
    if (status == STREAM_HUNGRY) {
        if (stream_read(stream, self->descriptor) < 0) {
            if (errno == EAGAIN)
                return CONNECTION_EMPTY;
            self->error = errno;
            stream_break_off(stream, strerror(errno));
            return CONNECTION_OVER;
        }
        status = stream_drain(stream);
    }
    if (status == STREAM_UNUSABLE) {
        self->error = EPROTO;
        stream_break_off(stream, stream->decoding.error);
    }
    return status == STREAM_HUNGRY    ? CONNECTION_SERVED
           : status == STREAM_YIELDED ? CONNECTION_YIELDED
                                      : CONNECTION_OVER;
}
