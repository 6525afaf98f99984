// The layout of an undo log: a heading, then a record for each stretch of bytes that the sink wrote end to end. Both
// have one size, which divides a sector, so that a power cut tears neither. Numbers are little-endian.
#pragma once

#include <endian.h>
#include <stdint.h>

#define UNDO_MAGIC "tocsin undo 1\n"

enum { UNDO_RECORD_SIZE = 128, UNDO_BOOT_SIZE = 104, UNDO_LEAD_SIZE = 80 };

typedef struct {
    char magic[16];
    uint64_t committed;        // A position that a checkpoint is known to cover.
    char boot[UNDO_BOOT_SIZE]; // The kernel's boot id. Under another, the last writes to the log may have been lost.
} undo_heading_t;

// A position counts the bytes of rows that the sink has ever written, in whatever file.
typedef struct {
    uint64_t inode, offset, fingerprint; // The bookmark of its start.
    uint64_t position, size;
    uint64_t lead_size;
    char lead[UNDO_LEAD_SIZE]; // Its first bytes.
} undo_stretch_t;

_Static_assert(sizeof(undo_heading_t) == UNDO_RECORD_SIZE && sizeof(undo_stretch_t) == UNDO_RECORD_SIZE, "one size");

// To the stored byte order, or back.
static inline undo_stretch_t undo_stretch_swapped(undo_stretch_t self) {
    uint64_t *numbers[] = {&self.inode, &self.offset, &self.fingerprint, &self.position, &self.size, &self.lead_size};
    for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
        *numbers[i] = htole64(*numbers[i]);
    return self;
}

// For this boot.
undo_heading_t undo_heading(int64_t committed);
