// MessagePack from outside, which msgpack-c cannot be given: it allocates whatever a header claims. Nothing here
// allocates. Find a value's end with a walk, check it, and only then read its items.
#pragma once

#include "runtime/type.h"

#include <stdint.h>

typedef enum {
    WIRE_NIL,
    WIRE_BOOLEAN,
    WIRE_INTEGER,
    WIRE_HUGE, // An integer beyond int64_t: `integer` has its bits.
    WIRE_REAL,
    WIRE_STRING,
    WIRE_BINARY,
    WIRE_TIMESTAMP,
    WIRE_EXTENSION,
    WIRE_ARRAY,
    WIRE_MAP,
    WIRE_INVALID, // The byte 0xc1.
} wire_kind_t;

typedef struct {
    wire_kind_t kind;
    union {
        int64_t integer;
        double real;
    };
    text_t payload; // Of a string, a binary or an extension.
    uint64_t items; // Those that follow as its contents: twice a map's entries.
} wire_item_t;

enum { WIRE_LONGEST_HEAD = 9 };

// Reads an item up to its payload, which may lie beyond the input. Returns the bytes read, or 0 if more are needed.
size_t wire_read_head(text_t input, wire_item_t *item_p);
// Takes the next item of a whole value, with its payload and without its contents.
wire_item_t wire_next(text_t *rest);
// Takes the next item of a whole value, with all that is in it.
text_t wire_take(text_t *rest);
// As wire_take, but returns why the item is unfit, or NULL. `depth` containers are around it.
const char *wire_check(text_t *rest, size_t depth);
// False if it is malformed, or outside the years 0 to 9999.
bool wire_read_time(wire_item_t timestamp, int64_t *time_p);

// Finds the end of one value, in pieces of any size and at any depth. A zeroed walk is at the start of one.
typedef struct {
    uint64_t items_left;
    uint64_t bytes_left;
    char head[WIRE_LONGEST_HEAD]; // What there was of one at the end of the last piece.
    size_t head_size;
} wire_walk_t;

typedef enum { WIRE_WHOLE, WIRE_UNFINISHED, WIRE_DAMAGED } wire_end_t;

// Sets the bytes that it used. Unless the value is unfinished, the walk is then at the start of the next.
wire_end_t wire_walk(wire_walk_t *self, text_t piece, size_t *taken_p);
