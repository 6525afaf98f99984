// What passes between a client's DEALER and a job's ROUTER. Each message is one frame, of one MessagePack array:
//
//   call   [version, id, name, arguments as bytes]
//   reply  [version, id, status, missed, error code, error message, items as bytes]
//
// A call gets replies until one has a status other than REPLY_MORE. The items are MessagePack byte strings, end to
// end. Every version begins both arrays with its number. A client has one call at a time: another ends the first.
#pragma once

#include "runtime/pack.h"
#include "runtime/time/clock.h"

enum { PROTOCOL_VERSION = 1, PROTOCOL_CALL_LIMIT = 1024 * 1024 };

// An open call gets a reply at least this often, by which each side knows that the other is there.
#define PROTOCOL_HEARTBEAT (250 * MILLISECOND)

typedef struct {
    int64_t id;
    text_t name;
    text_t arguments;
} protocol_call_t;

typedef enum { REPLY_MORE, REPLY_DONE, REPLY_FAILED, REPLY_JOB_ENDED, REPLY_RELOADED, REPLY_STATUSES } reply_status_t;

typedef struct {
    int64_t id; // 0 if the call's could not be read.
    reply_status_t status;
    int64_t missed;
    tocsin_code_t code;
    text_t message;
    text_t items;
} protocol_reply_t;

void protocol_pack_call(const protocol_call_t *call, buffer_t *out);
void protocol_pack_reply(const protocol_reply_t *reply, buffer_t *out);
// These borrow from the frame.
bool protocol_unpack_call(text_t frame, protocol_call_t *call, tocsin_error_t *err);
bool protocol_unpack_reply(text_t frame, protocol_reply_t *reply, tocsin_error_t *err);
