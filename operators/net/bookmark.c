#include "operators/net/bookmark.h"

#include <unistd.h>
#include <xxhash.h>

enum { SAMPLE_SIZE = 1024 };

static uint64_t hash_range(int descriptor, int64_t start, size_t size, uint64_t seed) {
    char sample[SAMPLE_SIZE];
    ssize_t got = size ? pread(descriptor, sample, size, start) : 0;
    return got > 0 ? XXH3_64bits_withSeed(sample, (size_t)got, seed) : seed;
}

// The first bytes alone would not tell apart two files with the same long header.
bookmark_t bookmark_at(int descriptor, uint64_t inode, int64_t offset) {
    size_t size = offset < SAMPLE_SIZE ? (size_t)offset : SAMPLE_SIZE;
    uint64_t fingerprint = hash_range(descriptor, 0, size, 0);
    if (offset > SAMPLE_SIZE)
        fingerprint = hash_range(descriptor, offset - SAMPLE_SIZE, SAMPLE_SIZE, fingerprint);
    return (bookmark_t){inode, offset, fingerprint};
}

bool bookmark_matches(const bookmark_t *self, int descriptor, uint64_t inode) {
    return self->inode == inode && bookmark_at(descriptor, inode, self->offset).fingerprint == self->fingerprint;
}

void bookmark_save(const bookmark_t *self, buffer_t *out) {
    pack_integer(out, (int64_t)self->inode);
    pack_integer(out, self->offset);
    pack_integer(out, (int64_t)self->fingerprint);
}

bookmark_t bookmark_load(unpacker_t *in) {
    bookmark_t self;
    self.inode = (uint64_t)unpack_integer(in);
    self.offset = unpack_integer(in);
    self.fingerprint = (uint64_t)unpack_integer(in);
    if (self.offset < 0) {
        in->failed = true;
        self.offset = 0;
    }
    return self;
}
