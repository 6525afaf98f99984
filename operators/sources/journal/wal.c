#include "operators/sources/journal/wal.h"

#include "operators/sources/journal/segment.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"
#include "runtime/time/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct wal {
    char *path;
    int folder;
    syncer_t *syncer;
    segment_t *segments; // In order.
    size_t count;
    int64_t position;
    int64_t backlog_end;

    int reading;           // A descriptor, or -1.
    int64_t reading_start; // Of its segment.

    int writing; // The last segment, or -1 once it is sealed. The syncer owns it.
    buffer_t unwritten;
    size_t entry_at; // In `unwritten`.
};

static void add_segment(wal_t *self, segment_t segment) {
    self->segments = memory_resize(self->segments, self->count + 1, sizeof segment);
    size_t slot = self->count++;
    for (; slot && self->segments[slot - 1].start > segment.start; slot--)
        self->segments[slot] = self->segments[slot - 1];
    self->segments[slot] = segment;
}

static bool add_listed(wal_t *self, DIR *listing) {
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            return errno == 0;
        int64_t start = 0;
        struct stat status;
        if (!segment_parse_name(entry->d_name, &start))
            continue;
        if (fstatat(self->folder, entry->d_name, &status, 0) != 0)
            return false;
        add_segment(self, (segment_t){start, start + status.st_size});
    }
}

static bool list_segments(wal_t *self) {
    DIR *listing = opendir(self->path);
    if (!listing)
        return false;
    bool ok = add_listed(self, listing);
    closedir(listing);
    return ok;
}

// A new folder is no more durable than its name. It holds events as they came, so it is for its owner alone.
static bool open_folder(wal_t *self) {
    bool is_new = mkdir(self->path, 0700) == 0;
    if (is_new || errno == EEXIST)
        self->folder = open(self->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->folder < 0 || !is_new)
        return self->folder >= 0;
    int parent = openat(self->folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = parent >= 0 && (fsync(parent) == 0 || errno == EINVAL);
    if (parent >= 0)
        close(parent);
    return ok;
}

static bool load(wal_t *self, int64_t from, tocsin_error_t *err) {
    if (!open_folder(self) || !list_segments(self))
        return tocsin_error_system(err, "cannot open the journal %s", self->path);
    self->position = from != WAL_EARLIEST ? from : self->count ? self->segments[0].start : 0;
    if (!wal_trim(self, self->position, err))
        return false;
    self->backlog_end = self->count ? self->segments[self->count - 1].end : self->position;
    // A crash can leave a file with nothing in it, whose name the next one needs.
    if (self->count && self->segments[self->count - 1].start == self->backlog_end)
        unlinkat(self->folder, segment_name(self->segments[--self->count].start).text, 0);
    self->syncer = syncer_new(self->folder, err);
    return self->syncer != NULL;
}

wal_t *wal_open(const char *path, int64_t from, tocsin_error_t *err) {
    wal_t *self = memory_zalloc(1, sizeof *self);
    *self = (wal_t){.path = memory_strdup(path), .folder = -1, .reading = -1, .writing = -1};
    if (!load(self, from, err))
        wal_destroy(&self);
    return self;
}

static void stop_reading(wal_t *self) {
    if (self->reading >= 0)
        close(self->reading);
    self->reading = -1;
}

void wal_destroy(wal_t **self_p) {
    wal_t *self = *self_p;
    if (!self)
        return;
    syncer_destroy(&self->syncer);
    stop_reading(self);
    if (self->folder >= 0)
        close(self->folder);
    buffer_free(&self->unwritten);
    free(self->segments);
    free(self->path);
    free(self);
    *self_p = NULL;
}

bool wal_has_backlog(const wal_t *self) {
    return self->position < self->backlog_end;
}

static wal_status_t read_segment(wal_t *self, const segment_t *segment, buffer_t *payload, tocsin_error_t *err) {
    if (self->reading < 0 || self->reading_start != segment->start) {
        stop_reading(self);
        self->reading = openat(self->folder, segment_name(segment->start).text, O_RDONLY | O_CLOEXEC);
        self->reading_start = segment->start;
    }
    int64_t from = self->position;
    segment_status_t status =
        self->reading < 0 ? SEGMENT_FAILED : segment_read(segment, self->reading, &self->position, payload);
    if (status == SEGMENT_ENTRY)
        return WAL_ENTRY;
    if (status == SEGMENT_FAILED) {
        tocsin_error_system(err, "cannot read %s/%s", self->path, segment_name(segment->start).text);
        return WAL_FAILED;
    }
    tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s/%s %s: %s at byte %" PRId64 " cannot be replayed", self->path,
                     segment_name(segment->start).text,
                     status == SEGMENT_TORN ? "ends with a write that was never finished" : "is damaged",
                     size_label(self->position - from).text, from - segment->start);
    return status == SEGMENT_TORN ? WAL_TORN : WAL_LOST;
}

wal_status_t wal_read(wal_t *self, buffer_t *payload, tocsin_error_t *err) {
    if (!wal_has_backlog(self)) {
        stop_reading(self);
        return WAL_END;
    }
    size_t index = 0;
    while (index < self->count && self->segments[index].end <= self->position)
        index++;
    int64_t next = index < self->count ? self->segments[index].start : self->backlog_end;
    if (next <= self->position)
        return read_segment(self, &self->segments[index], payload, err);
    tocsin_error_set(err, TOCSIN_ERROR_RUN, "a file of %s is missing or cut short: %s before %s cannot be replayed",
                     self->path, size_label(next - self->position).text, segment_name(next).text);
    self->position = next;
    return WAL_LOST;
}

buffer_t *wal_begin_entry(wal_t *self) {
    self->entry_at = self->unwritten.size;
    buffer_reserve(&self->unwritten, SEGMENT_HEADER_SIZE);
    self->unwritten.size += SEGMENT_HEADER_SIZE;
    return &self->unwritten;
}

void wal_end_entry(wal_t *self) {
    size_t size = self->unwritten.size - self->entry_at;
    segment_stamp(self->unwritten.data + self->entry_at, size - SEGMENT_HEADER_SIZE, self->position);
    self->position += (int64_t)size;
}

static bool start_segment(wal_t *self, int64_t start) {
    self->writing = openat(self->folder, segment_name(start).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (self->writing < 0)
        return false;
    syncer_add_file(self->syncer, self->writing);
    add_segment(self, (segment_t){start, start});
    return true;
}

static bool write_out(wal_t *self) {
    if (self->writing < 0 && !start_segment(self, self->position - (int64_t)self->unwritten.size))
        return false;
    while (self->unwritten.size) {
        ssize_t written = write(self->writing, self->unwritten.data, self->unwritten.size);
        if (written < 0 && errno != EINTR)
            return false;
        buffer_consume(&self->unwritten, written > 0 ? (size_t)written : 0);
    }
    self->segments[self->count - 1].end = self->position;
    syncer_request(self->syncer, self->position);
    return true;
}

bool wal_flush(wal_t *self, tocsin_error_t *err) {
    errno = syncer_error(self->syncer);
    if (errno)
        return tocsin_error_system(err, "cannot sync the journal %s", self->path);
    return !self->unwritten.size || write_out(self) ||
           tocsin_error_system(err, "cannot write to the journal %s", self->path);
}

syncer_t *wal_syncer(const wal_t *self) {
    return self->syncer;
}

int64_t wal_position(const wal_t *self) {
    return self->position;
}

int64_t wal_size(const wal_t *self) {
    int64_t first = self->count ? self->segments[0].start : self->position - (int64_t)self->unwritten.size;
    return time_max(self->position, self->backlog_end) - first;
}

void wal_seal(wal_t *self) {
    self->writing = -1;
}

bool wal_trim(wal_t *self, int64_t position, tocsin_error_t *err) {
    while (self->count > (self->writing >= 0) && self->segments[0].end <= position) {
        segment_name_t name = segment_name(self->segments[0].start);
        if (unlinkat(self->folder, name.text, 0) != 0 && errno != ENOENT)
            return tocsin_error_system(err, "cannot delete %s/%s", self->path, name.text);
        memmove(self->segments, self->segments + 1, --self->count * sizeof *self->segments);
    }
    return true;
}
