#include "operators/lake/source/logbook.h"

#include "runtime/memory.h"

#include <stdlib.h>

// The first that is not below the file.
static size_t place_of(const logbook_t *self, uint64_t file) {
    size_t low = 0;
    for (size_t span = self->count; span;) {
        size_t half = span / 2;
        bool is_below = self->marks[low + half].file < file;
        low += is_below ? half + 1 : 0;
        span = is_below ? span - half - 1 : half;
    }
    return low;
}

const logbook_mark_t *logbook_find(const logbook_t *self, uint64_t file) {
    size_t place = place_of(self, file);
    return place < self->count && self->marks[place].file == file ? &self->marks[place] : NULL;
}

static void mark(logbook_t *self, uint64_t file, int64_t next_row) {
    size_t place = place_of(self, file);
    if (place == self->count || self->marks[place].file != file) {
        if (self->count == self->capacity) {
            self->capacity = 2 * self->capacity + 16;
            self->marks = memory_resize(self->marks, self->capacity, sizeof *self->marks);
        }
        memmove(self->marks + place + 1, self->marks + place, (self->count++ - place) * sizeof *self->marks);
    }
    self->marks[place] = (logbook_mark_t){file, next_row};
}

static void forget(logbook_t *self, uint64_t file) {
    size_t place = place_of(self, file);
    if (logbook_find(self, file))
        memmove(self->marks + place, self->marks + place + 1, (--self->count - place) * sizeof *self->marks);
}

void logbook_enter(logbook_t *self, const parcel_t *parcel) {
    switch (parcel->kind) {
    case PARCEL_ROW:
    case PARCEL_BAD_ROW:
        mark(self, parcel->file, parcel->number + 1);
        break;
    case PARCEL_FILE_READ:
    case PARCEL_BAD_FILE:
    case PARCEL_FILE_PASSED:
        mark(self, parcel->file, LOGBOOK_READ);
        break;
    case PARCEL_FILE_FORGOTTEN:
        forget(self, parcel->file);
        break;
    case PARCEL_BEGUN:
        self->has_begun = true;
        break;
    case PARCEL_SNAPSHOT:
    case PARCEL_VERSION:
    case PARCEL_SKIPPED_VERSION:
        self->has_begun = true;
        self->table = parcel->file;
        self->version = parcel->number;
        self->is_in_snapshot = parcel->kind == PARCEL_SNAPSHOT;
        self->count = 0;
        break;
    }
}

void logbook_init(logbook_t *self, unpacker_t *stored) {
    *self = (logbook_t){.version = -1};
    if (!stored)
        return;
    self->has_begun = unpack_bool(stored);
    self->table = (uint64_t)unpack_integer(stored);
    self->version = unpack_integer(stored);
    self->is_in_snapshot = unpack_bool(stored);
    stored->failed |= self->version < (self->is_in_snapshot ? 0 : -1) || self->version == INT64_MAX;
    for (size_t left = unpack_map(stored); left && !stored->failed; left--) {
        uint64_t file = (uint64_t)unpack_integer(stored);
        int64_t next_row = unpack_integer(stored);
        stored->failed |= next_row < LOGBOOK_READ || next_row > INT64_MAX / 2;
        mark(self, file, next_row);
    }
}

void logbook_free(logbook_t *self) {
    free(self->marks);
}

void logbook_save(const logbook_t *self, buffer_t *out) {
    pack_bool(out, self->has_begun);
    pack_integer(out, (int64_t)self->table);
    pack_integer(out, self->version);
    pack_bool(out, self->is_in_snapshot);
    pack_map(out, self->count);
    for (size_t i = 0; i < self->count; i++) {
        pack_integer(out, (int64_t)self->marks[i].file);
        pack_integer(out, self->marks[i].next_row);
    }
}
