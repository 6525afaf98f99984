#include "operators/sources/content/raw.h"

#include "operators/net/ready.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LEAST_HOLE = 4,             // Fewer zeros may be text in a wide encoding.
    HOLE_SEARCH_SIZE = 1 << 20, // Of zeros that are stored, and so have to be read.
};

// False if there are only zeros so far.
static bool find_origin(raw_t *self) {
    char block[4096];
    self->origin = 0;
    if (pread(self->descriptor, block, LEAST_HOLE, 0) < LEAST_HOLE || memcmp(block, "\0\0\0\0", LEAST_HOLE) != 0)
        return true;
    int64_t start = lseek(self->descriptor, 0, SEEK_DATA);
    if (start < 0)
        return errno != ENXIO;
    for (int64_t at = start; at < start + HOLE_SEARCH_SIZE;) {
        ssize_t got = pread(self->descriptor, block, sizeof block, at);
        if (got <= 0)
            return got < 0;
        for (ssize_t index = 0; index < got; index++, at++) {
            if (block[index]) {
                self->origin = at;
                return true;
            }
        }
    }
    return true;
}

// The check comes with the read and after it, so that bytes written after a truncation never pass as the old file's.
static ssize_t read_checked(raw_t *self, char *out, size_t size, content_status_t *status_p) {
    char before[TRAIL_SAMPLE];
    ssize_t overlap = (ssize_t)trail_sample_size(self->trail.length);
    struct iovec parts[] = {{before, (size_t)overlap}, {out, size}};
    ssize_t got = preadv(self->descriptor, parts, 2, self->origin + self->trail.length - overlap);
    if (got < 0)
        return got;
    bool is_intact = got >= overlap && memcmp(before, self->trail.tail, (size_t)overlap) == 0;
    if (is_intact && self->trail.length > overlap)
        is_intact = pread(self->descriptor, before, TRAIL_SAMPLE, self->origin) == TRAIL_SAMPLE &&
                    memcmp(before, self->trail.head, TRAIL_SAMPLE) == 0;
    if (!is_intact) {
        *status_p = CONTENT_CHANGED;
        return 0;
    }
    trail_extend(&self->trail, (text_t){out, (size_t)(got - overlap)});
    return got - overlap;
}

static ssize_t read_when_ready(raw_t *self, char *out, size_t size) {
    if (!size)
        return 0;
    if (!descriptor_is_ready(self->descriptor, POLLIN)) {
        errno = EAGAIN;
        return -1;
    }
    ssize_t got = read(self->descriptor, out, size);
    // A terminal reports its end only once.
    if (!got)
        self->limit = self->trail.length;
    return got;
}

static ssize_t read_unchecked(raw_t *self, char *out, size_t size) {
    ssize_t got = self->may_block ? read_when_ready(self, out, size)
                  : self->is_pipe ? read(self->descriptor, out, size)
                                  : pread(self->descriptor, out, size, self->trail.length);
    self->trail.length += got > 0 ? got : 0;
    return got;
}

size_t raw_read(raw_t *self, char *out, size_t size, content_status_t *status_p) {
    content_status_t status = CONTENT_DRY;
    ssize_t got = 0;
    if (!self->is_followed || self->trail.length || find_origin(self)) {
        int64_t left = self->limit - self->origin - self->trail.length;
        if (left < (int64_t)size)
            size = left > 0 ? (size_t)left : 0;
        got = self->is_followed ? read_checked(self, out, size, &status) : read_unchecked(self, out, size);
    }
    if (got > 0)
        return (size_t)got;
    if (got < 0)
        status = errno == EINTR ? CONTENT_MORE : errno == EAGAIN ? CONTENT_WAIT : CONTENT_FAILED;
    *status_p = status;
    return 0;
}

content_status_t raw_seek(raw_t *self, int64_t length) {
    if (!self->is_followed) {
        self->trail.length = length;
        return CONTENT_MORE;
    }
    struct stat status;
    if (fstat(self->descriptor, &status) != 0)
        return CONTENT_FAILED;
    int64_t available = status.st_size > self->origin ? status.st_size - self->origin : 0;
    self->trail.length = length < available ? length : available;
    ssize_t size = (ssize_t)trail_sample_size(self->trail.length);
    if (pread(self->descriptor, self->trail.head, (size_t)size, self->origin) != size ||
        pread(self->descriptor, self->trail.tail, (size_t)size, self->origin + self->trail.length - size) != size)
        return CONTENT_CHANGED;
    return length <= available ? CONTENT_MORE : CONTENT_DRY;
}
