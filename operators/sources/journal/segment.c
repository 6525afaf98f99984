#include "operators/sources/journal/segment.h"

#include "runtime/time/clock.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

// The last byte is the version.
static const char magic[4] = {'\xf7', 'T', 'J', '1'};

enum { SEARCH_SIZE = 64 << 10 };

// Little-endian. With a checksum of its own, a damaged size cannot pass for a torn tail.
typedef struct {
    char magic[sizeof magic];
    uint32_t size;
    uint64_t payload_sum;
    uint64_t header_sum; // Seeded with the position, so that an entry is sound only in its own place.
} header_t;

static_assert(sizeof(header_t) == SEGMENT_HEADER_SIZE, "a header has no padding");

segment_name_t segment_name(int64_t start) {
    segment_name_t name;
    snprintf(name.text, sizeof name.text, "%018" PRId64 ".journal", start);
    return name;
}

bool segment_parse_name(const char *name, int64_t *start_p) {
    *start_p = strtoll(name, NULL, 10);
    return *start_p >= 0 && *start_p < INT64_MAX / 2 && strcmp(name, segment_name(*start_p).text) == 0;
}

static uint64_t sum_header(const header_t *header, int64_t position) {
    return htole64(XXH3_64bits_withSeed(header, offsetof(header_t, header_sum), (uint64_t)position));
}

void segment_stamp(char *entry, size_t size, int64_t position) {
    header_t header = {.size = htole32((uint32_t)size),
                       .payload_sum = htole64(XXH3_64bits(entry + sizeof header, size))};
    memcpy(header.magic, magic, sizeof magic);
    header.header_sum = sum_header(&header, position);
    memcpy(entry, &header, sizeof header);
}

static bool parse_header(const char *bytes, int64_t position, header_t *header) {
    memcpy(header, bytes, sizeof *header);
    return memcmp(header->magic, magic, sizeof magic) == 0 && header->header_sum == sum_header(header, position);
}

static bool read_range(const segment_t *self, int descriptor, int64_t position, size_t size, buffer_t *out) {
    out->size = 0;
    buffer_reserve(out, size);
    while (out->size < size) {
        ssize_t got =
            pread(descriptor, out->data + out->size, size - out->size, position - self->start + (int64_t)out->size);
        if (got == 0)
            errno = EIO;
        if (got <= 0 && errno != EINTR)
            return false;
        out->size += got > 0 ? (size_t)got : 0;
    }
    return true;
}

// After a power cut a file may have grown by bytes that were never written, which read as zeros.
static segment_status_t find_header(const segment_t *self, int descriptor, int64_t *position_p, buffer_t *window) {
    bool is_blank = true;
    while (*position_p < self->end) {
        size_t size = (size_t)time_min(self->end - *position_p, SEARCH_SIZE + SEGMENT_HEADER_SIZE);
        if (!read_range(self, descriptor, *position_p, size, window))
            return SEGMENT_FAILED;
        for (size_t at = 0; at < size && at < SEARCH_SIZE; at++, ++*position_p) {
            header_t header;
            if (size - at >= sizeof header && parse_header(window->data + at, *position_p, &header))
                return SEGMENT_DAMAGED;
            is_blank &= window->data[at] == 0;
        }
    }
    return is_blank ? SEGMENT_TORN : SEGMENT_DAMAGED;
}

segment_status_t segment_read(const segment_t *self, int descriptor, int64_t *position_p, buffer_t *payload) {
    int64_t start = *position_p + SEGMENT_HEADER_SIZE;
    header_t header = {0};
    if (start <= self->end) {
        if (!read_range(self, descriptor, *position_p, sizeof header, payload))
            return SEGMENT_FAILED;
        if (!parse_header(payload->data, *position_p, &header))
            return find_header(self, descriptor, position_p, payload);
    }
    int64_t size = le32toh(header.size);
    *position_p = time_min(start + size, self->end);
    if (start + size > self->end)
        return SEGMENT_TORN;
    if (!read_range(self, descriptor, start, (size_t)size, payload))
        return SEGMENT_FAILED;
    return le64toh(header.payload_sum) == XXH3_64bits(payload->data, payload->size) ? SEGMENT_ENTRY : SEGMENT_DAMAGED;
}
