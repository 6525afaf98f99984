// A place in a file that can be recognised later, under any name: by the inode, and by a fingerprint of what comes
// before the place. The device is left out, as its number can change when the machine restarts.
#pragma once

#include "runtime/pack.h"

typedef struct {
    uint64_t inode;
    int64_t offset;
    uint64_t fingerprint;
} bookmark_t;

bookmark_t bookmark_at(int descriptor, uint64_t inode, int64_t offset);
// Whether the open file is the one that was marked, and still has the same bytes before the mark.
bool bookmark_matches(const bookmark_t *self, int descriptor, uint64_t inode);
void bookmark_save(const bookmark_t *self, buffer_t *out);
bookmark_t bookmark_load(unpacker_t *in);
