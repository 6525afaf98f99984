// The record that ends each of a changelog's transactions. It tells whether a copy was made from this very log.
#pragma once

#include "runtime/pack.h"

#define SEAL_KEY TEXT("\0seal")

enum { CHANGELOG_FORMAT = 1 };

typedef struct {
    int64_t lineage; // Drawn at random for a partition's first transaction. 0: there is no seal.
    int64_t serial;  // Counts its transactions.
    int64_t offset;  // Where it lies, which the record does not hold.
} seal_t;

static inline void seal_pack(buffer_t *out, const seal_t *seal) {
    pack_integer(out, CHANGELOG_FORMAT);
    pack_integer(out, seal->lineage);
    pack_integer(out, seal->serial);
}

// Returns the format, or 0 if it is damaged.
static inline int64_t seal_unpack(unpacker_t *in, seal_t *seal) {
    int64_t format = unpack_integer(in);
    if (format != CHANGELOG_FORMAT)
        return format;
    seal->lineage = unpack_integer(in);
    seal->serial = unpack_integer(in);
    return in->failed ? 0 : format;
}
