// What a job and `tocsin-parquet` say to each other. A message is a run of MessagePack items, of which the first is
// its kind. The job asks, and every request but WIRE_CLOSE has one reply.
#pragma once

#include "runtime/pack.h"

// The line that the program writes once it listens. The number changes whenever a message does.
#define WIRE_GREETING "tocsin-parquet " TOCSIN_VERSION " (protocol 1)\n"
#define WIRE_SOCKET_NAME "socket"

typedef enum {
    WIRE_DESCRIBE, // path, time column or nil -> type, rows, earliest
    WIRE_OPEN,     // slot, path, type, a boolean for each column, first row -> what tells this file from another
    WIRE_READ,     // slot -> count, and the rows to the message's end
    WIRE_CLOSE,    // slot
    WIRE_WRITE,    // path, type -> nothing
    WIRE_ROWS,     // rows to the message's end -> nothing; or no rows -> the file's size
    WIRE_DONE,
    WIRE_FAILED, // code, message, whether the process is of no more use
} wire_kind_t;

void wire_pack_type(buffer_t *out, const type_t *type);
// After a fault, `failed` is set.
const type_t *wire_unpack_type(unpacker_t *in, arena_t *arena);

// Removes the folder in which the two met, with its socket.
void wire_remove_folder(const char *folder);
