#include "actors/control/protocol.h"

#include <inttypes.h>

enum { CALL_FIELDS = 4, REPLY_FIELDS = 7 };

void protocol_pack_call(const protocol_call_t *call, buffer_t *out) {
    pack_array(out, CALL_FIELDS);
    pack_integer(out, PROTOCOL_VERSION);
    pack_integer(out, call->id);
    pack_string(out, call->name);
    pack_bytes(out, call->arguments);
}

void protocol_pack_reply(const protocol_reply_t *reply, buffer_t *out) {
    pack_array(out, REPLY_FIELDS);
    pack_integer(out, PROTOCOL_VERSION);
    pack_integer(out, reply->id);
    pack_integer(out, reply->status);
    pack_integer(out, reply->missed);
    pack_integer(out, reply->code);
    pack_string(out, reply->message);
    pack_bytes(out, reply->items);
}

// False only for another version: other faults are left in the unpacker.
static bool unpack_head(unpacker_t *in, size_t fields, const char *sender, tocsin_error_t *err) {
    size_t count = unpack_array(in);
    int64_t version = unpack_integer(in);
    if (!in->failed && version != PROTOCOL_VERSION)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                                "the %s speaks version %" PRId64 " of the control protocol, not version %d; use the "
                                "release of tocsin that started the job",
                                sender, version, PROTOCOL_VERSION);
    in->failed |= count != fields;
    return true;
}

bool protocol_unpack_call(text_t frame, protocol_call_t *call, tocsin_error_t *err) {
    unpacker_t in = {.rest = frame};
    *call = (protocol_call_t){0};
    if (!unpack_head(&in, CALL_FIELDS, "client", err))
        return false;
    call->id = unpack_integer(&in);
    call->name = unpack_string(&in);
    call->arguments = unpack_bytes(&in);
    return (!in.failed && in.rest.size == 0) || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the request is malformed");
}

bool protocol_unpack_reply(text_t frame, protocol_reply_t *reply, tocsin_error_t *err) {
    unpacker_t in = {.rest = frame};
    if (!unpack_head(&in, REPLY_FIELDS, "job", err))
        return false;
    reply->id = unpack_integer(&in);
    int64_t status = unpack_integer(&in);
    reply->missed = unpack_integer(&in);
    int64_t code = unpack_integer(&in);
    reply->message = unpack_string(&in);
    reply->items = unpack_bytes(&in);
    if (in.failed || status < 0 || status >= REPLY_STATUSES)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "the job's answer is malformed");
    reply->status = (reply_status_t)status;
    reply->code = code == TOCSIN_ERROR_USAGE || code == TOCSIN_ERROR_STATE ? (tocsin_code_t)code : TOCSIN_ERROR_RUN;
    return true;
}
