#include "operators/lake/sink/segment.h"

#include "runtime/memory.h"
#include "runtime/pack.h"
#include "runtime/state/tree.h"
#include "runtime/text/ddl.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "TOCSIN\0\1"

// Little-endian.
typedef struct {
    char magic[8];
    uint64_t size, rows;
    uint8_t replaces, is_published, unused[6];
} head_t;

void segments_add(segments_t *self, segment_t segment) {
    self->items = memory_resize(self->items, self->count + 1, sizeof segment);
    self->items[self->count++] = segment;
}

void segments_remove(segments_t *self, size_t index) {
    self->count--;
    memmove(self->items + index, self->items + index + 1, (self->count - index) * sizeof *self->items);
}

segment_label_t segment_label(const segment_t *self) {
    segment_label_t name;
    snprintf(name.text, sizeof name.text, "%016" PRId64 "-%016" PRIx64, self->number, self->writer);
    return name;
}

void segment_write_head(const lake_target_t *target, bool replaces, buffer_t *out) {
    head_t head = {.replaces = replaces};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    buffer_append(out, &head, sizeof head);
    buffer_t columns = {0};
    schema_write(target->schema, &columns);
    pack_bytes(out, text_of(target->folder));
    pack_bool(out, target->is_delta);
    pack_string(out, buffer_text(&columns));
    pack_array(out, target->partition_by.count);
    for (size_t i = 0; i < target->partition_by.count; i++)
        pack_string(out, text_of(target->partition_by.items[i]));
    buffer_free(&columns);
}

static int open_in(const char *spool, const segment_t *segment, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", spool, segment_label(segment).text);
    return open(path, O_RDWR | O_CLOEXEC | flags, 0600);
}

static void unlink_in(const char *spool, const segment_t *segment) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", spool, segment_label(segment).text);
    unlink(path);
}

bool segment_create(segment_t *self, const char *spool, tocsin_error_t *err) {
    const char *folder = spool ? spool : tree_temporary_parent();
    self->descriptor = open_in(folder, self, O_CREAT | O_EXCL);
    if (self->descriptor < 0)
        return tocsin_error_system(err, "cannot spool rows in %s", folder);
    if (!spool)
        unlink_in(folder, self);
    return true;
}

bool segment_append(const segment_t *self, text_t bytes, tocsin_error_t *err) {
    while (bytes.size) {
        ssize_t written = write(self->descriptor, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR)
            return tocsin_error_system(err, "cannot add rows to its spool");
        bytes = text_after(bytes, written < 0 ? 0 : (size_t)written);
    }
    return true;
}

static bool amend(const segment_t *self, const void *bytes, size_t size, off_t offset, tocsin_error_t *err) {
    return pwrite(self->descriptor, bytes, size, offset) == (ssize_t)size ||
           tocsin_error_system(err, "cannot write to its spool");
}

bool segment_note_committed(const segment_t *self, extent_t extent, tocsin_error_t *err) {
    uint64_t fields[] = {htole64((uint64_t)extent.size), htole64((uint64_t)extent.rows)};
    return amend(self, fields, sizeof fields, offsetof(head_t, size), err);
}

bool segment_note_published(const segment_t *self, tocsin_error_t *err) {
    return amend(self, "\1", 1, offsetof(head_t, is_published), err) &&
           (fdatasync(self->descriptor) == 0 || tocsin_error_system(err, "cannot sync its spool"));
}

void segment_remove(const segment_t *self, const char *spool) {
    if (spool)
        unlink_in(spool, self);
    close(self->descriptor);
}

// Recovery

static bool parse_name(const char *name, segment_t *segment) {
    char *end = NULL;
    segment->number = strtoll(name, &end, 10);
    segment->writer = *end == '-' ? strtoull(end + 1, NULL, 16) : 0;
    return strcmp(name, segment_label(segment).text) == 0;
}

static bool find_extent(segment_t *self, const char *spool, segments_t stored, tocsin_error_t *err) {
    head_t head = {0};
    struct stat status;
    if (pread(self->descriptor, &head, sizeof head, 0) < 0 || fstat(self->descriptor, &status) != 0)
        return tocsin_error_system(err, "cannot read %s/%s", spool, segment_label(self).text);
    self->extent = (extent_t){(int64_t)le64toh(head.size), (int64_t)le64toh(head.rows)};
    self->replaces = head.replaces;
    for (const segment_t *known = stored.items; known && known < stored.items + stored.count; known++)
        if (known->writer == self->writer && known->number == self->number && known->extent.size > self->extent.size)
            self->extent = known->extent;
    if (self->extent.size == 0)
        return true;
    if (memcmp(head.magic, MAGIC, sizeof head.magic) != 0 || self->extent.size < (int64_t)sizeof head ||
        self->extent.size > status.st_size)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                "%s/%s is damaged, or from a newer release; remove it to go on without its rows", spool,
                                segment_label(self).text);
    return segment_note_committed(self, self->extent, err);
}

static int compare_numbers(const void *left, const void *right) {
    int64_t first = ((const segment_t *)left)->number, second = ((const segment_t *)right)->number;
    return (first > second) - (first < second);
}

bool segments_recover(segments_t *self, const char *spool, segments_t stored, tocsin_error_t *err) {
    DIR *names = opendir(spool);
    if (!names)
        return tocsin_error_system(err, "cannot read %s", spool);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(names));) {
        segment_t segment = {0};
        if (!parse_name(entry->d_name, &segment))
            continue;
        segment.descriptor = open_in(spool, &segment, 0);
        if (segment.descriptor < 0)
            ok = tocsin_error_system(err, "cannot open %s/%s", spool, entry->d_name);
        else if (!(ok = find_extent(&segment, spool, stored, err)))
            close(segment.descriptor);
        else if (segment.extent.size)
            segments_add(self, segment);
        else
            segment_remove(&segment, spool);
    }
    closedir(names);
    if (self->count)
        qsort(self->items, self->count, sizeof *self->items, compare_numbers);
    return ok;
}

// Reading

static void unmap(void *whole) {
    const text_t *text = whole;
    munmap((void *)text->data, text->size);
}

bool segment_view(const segment_t *self, const schema_t *likely, arena_t *arena, segment_view_t *view,
                  tocsin_error_t *err) {
    text_t whole = {.size = (size_t)self->extent.size};
    struct stat status;
    if (fstat(self->descriptor, &status) != 0 || status.st_size < self->extent.size)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "%s in its spool was cut short", segment_label(self).text);
    whole.data = mmap(NULL, whole.size, PROT_READ, MAP_SHARED, self->descriptor, 0);
    if (whole.data == MAP_FAILED)
        return tocsin_error_system(err, "cannot read its spool");
    arena_defer(arena, unmap, arena_copy(arena, &whole, sizeof whole));

    unpacker_t in = {.rest = text_after(whole, sizeof(head_t))};
    lake_target_t target = {.folder = arena_string(arena, unpack_bytes(&in))};
    target.is_delta = unpack_bool(&in);
    text_t columns = unpack_string(&in);
    size_t count = unpack_array(&in);
    const char **names = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = arena_string(arena, unpack_string(&in));
    target.partition_by = (strings_t){names, count};
    target.schema = text_equal(columns, text_of(schema_describe(arena, likely)))
                        ? likely
                        : ddl_parse_schema(columns, &(size_t){0}, arena, err);
    *view = (segment_view_t){in.rest, target, whole.data[offsetof(head_t, is_published)]};
    return (!in.failed && target.schema) ||
           tocsin_error_set(err, TOCSIN_ERROR_STATE, "%s in its spool is damaged", segment_label(self).text);
}
