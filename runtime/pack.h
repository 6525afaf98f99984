// MessagePack, for whatever leaves memory.
#pragma once

#include "runtime/value.h"

void pack_nil(buffer_t *out);
void pack_bool(buffer_t *out, bool truth);
void pack_integer(buffer_t *out, int64_t integer);
void pack_real(buffer_t *out, double real);
void pack_string(buffer_t *out, text_t string);
void pack_bytes(buffer_t *out, text_t bytes);
void pack_array(buffer_t *out, size_t count);
void pack_map(buffer_t *out, size_t count);
// The header that goes before the items of an ARRAY, MAP or STRUCT.
void pack_container(buffer_t *out, const type_t *type, value_t value);
// The stored form, which only its type can read back: a STRUCT is an array, and a time is an integer.
void pack_value(buffer_t *out, const type_t *type, value_t value);
void pack_row(buffer_t *out, const schema_t *schema, const value_t *row);

// Reads bytes that may be damaged. After the first fault `failed` stays set and every read gives zero, so a
// caller checks once, at the end. No count exceeds the bytes that remain. Text is borrowed from the input.
typedef struct {
    text_t rest;
    bool failed;
} unpacker_t;

// Takes the next item only if it is nil.
bool unpack_nil(unpacker_t *self);
bool unpack_bool(unpacker_t *self);
int64_t unpack_integer(unpacker_t *self);
double unpack_real(unpacker_t *self);
text_t unpack_string(unpacker_t *self);
text_t unpack_bytes(unpacker_t *self);
size_t unpack_array(unpacker_t *self);
size_t unpack_map(unpacker_t *self);
// Passes over one whole item, and lends its bytes.
text_t unpack_skip(unpacker_t *self);
// NULL after a fault.
value_t unpack_value(unpacker_t *self, const type_t *type, arena_t *arena);
// All NULLs after a fault.
const value_t *unpack_row(unpacker_t *self, const schema_t *schema, arena_t *arena);
