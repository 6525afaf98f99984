// One life of `tocsin-parquet`, and the exchange of messages with it.
//
// Its standard input, output and error are one socket, the lifeline: each side learns of the other's death when that
// closes. It makes a private folder under a name that it is given, and listens there. The folder goes as soon as the
// two have met, or else is removed by whichever of them outlives the other.
#pragma once

#include "runtime/buffer.h"

#include <sys/types.h>
#include <zmq.h>

typedef struct {
    int cancel; // Readable once every wait is to fail.
    bool is_background;
    void *context;

    pid_t pid; // Or 0 while it does not run.
    int lifeline;
    void *socket;
    char folder[96];
    char said[400]; // The start of what it has written.
    zmq_msg_t reply;
} process_t;

typedef enum {
    PROCESS_OK,
    PROCESS_LOST,   // It died or hung, and another might not.
    PROCESS_FAILED, // There is no use in trying again.
} process_status_t;

// Appends the program's path.
bool process_find(buffer_t *path, tocsin_error_t *err);

// After a failure of either of these it does not run.
process_status_t process_start(process_t *self, tocsin_error_t *err);
// The reply is lent until the next call.
process_status_t process_ask(process_t *self, text_t request, text_t *reply_p, tocsin_error_t *err);
// For a request that has no reply.
void process_tell(process_t *self, text_t request);
// Does nothing if it does not run.
void process_stop(process_t *self);
