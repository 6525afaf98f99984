// A signature and a version, then blocks. Each block's checksum is seeded with the one before, so none can be lost,
// repeated or moved, and the last block says that it is the last.
#include "runtime/state/savepoint.h"

#include "runtime/pack.h"
#include "runtime/time/clock.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

// The first byte and the line ending expose a transfer as text.
#define MAGIC TEXT("\x89TOCSIN-SP\r\n")
#define EPOCH_KEY TEXT("\0epoch")
#define ORIGIN_KEY TEXT("\0restored")

enum { MAGIC_SIZE = 12, BLOCK_SIZE = 64 << 10 };

typedef enum { BLOCK_HEADING = 1, BLOCK_PAIRS, BLOCK_END } block_kind_t;

// Little-endian, like the checksum that follows the payload.
typedef struct {
    uint32_t size;
    uint32_t inverse; // So that a damaged size is not allocated.
} block_lead_t;

static int64_t integer_in(text_t value) {
    return unpack_integer(&(unpacker_t){.rest = value});
}

// Leaves the number as it is if there is none.
static bool read_number(store_t *store, text_t key, int64_t *number_p, tocsin_error_t *err) {
    buffer_t value = {0};
    bool found = false;
    bool ok = store->get(store, key, &value, &found, err);
    if (ok && found)
        *number_p = integer_in(buffer_text(&value));
    buffer_free(&value);
    return ok;
}

bool savepoint_read_epoch(store_t *store, int64_t *epoch_p, tocsin_error_t *err) {
    *epoch_p = 0;
    return read_number(store, EPOCH_KEY, epoch_p, err);
}

void savepoint_mark_origin(batch_t *batch, int64_t epoch) {
    buffer_t value = {0};
    pack_integer(&value, epoch);
    batch_put(batch, ORIGIN_KEY, buffer_text(&value));
    buffer_free(&value);
}

bool savepoint_is_origin_of(store_t *store) {
    tocsin_error_t ignored; // A start has read this part of the store already.
    int64_t origin = -1, epoch = 0;
    return store && read_number(store, ORIGIN_KEY, &origin, &ignored) && origin >= 0 &&
           savepoint_read_epoch(store, &epoch, &ignored) && origin == epoch;
}

// Writing

typedef struct {
    savepoint_outlet_t *put;
    void *outlet;
    buffer_t block; // With room for its lead.
    uint64_t checksum;
    int64_t keys;
} encoder_t;

static void begin_block(encoder_t *self, block_kind_t kind) {
    self->block.size = 0;
    buffer_append(&self->block, &(block_lead_t){0}, sizeof(block_lead_t));
    pack_integer(&self->block, kind);
}

static bool end_block(encoder_t *self, tocsin_error_t *err) {
    text_t payload = text_after(buffer_text(&self->block), sizeof(block_lead_t));
    if (payload.size > UINT32_MAX)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "a stored value is too large for a savepoint");
    block_lead_t lead = {htole32((uint32_t)payload.size), ~htole32((uint32_t)payload.size)};
    memcpy(self->block.data, &lead, sizeof lead);
    self->checksum = XXH3_64bits_withSeed(payload.data, payload.size, self->checksum);
    buffer_append(&self->block, &(uint64_t){htole64(self->checksum)}, sizeof(uint64_t));
    return self->put(self->outlet, buffer_text(&self->block), err);
}

static bool add_pair(void *encoder, text_t key, text_t value, tocsin_error_t *err) {
    encoder_t *self = encoder;
    if (self->block.size >= BLOCK_SIZE) {
        if (!end_block(self, err))
            return false;
        begin_block(self, BLOCK_PAIRS);
    }
    pack_bytes(&self->block, key);
    pack_bytes(&self->block, value);
    self->keys++;
    return true;
}

static bool write_start(encoder_t *self, const char *job, tocsin_error_t *err) {
    buffer_append_text(&self->block, MAGIC);
    buffer_append(&self->block, &(uint32_t){htole32(SAVEPOINT_FORMAT)}, sizeof(uint32_t));
    if (!self->put(self->outlet, buffer_text(&self->block), err))
        return false;
    begin_block(self, BLOCK_HEADING);
    pack_string(&self->block, text_of(job));
    pack_integer(&self->block, clock_read(CLOCK_REALTIME));
    return end_block(self, err);
}

bool savepoint_write(store_t *store, const char *job, savepoint_outlet_t *put, void *outlet, tocsin_error_t *err) {
    encoder_t self = {.put = put, .outlet = outlet, .checksum = SAVEPOINT_FORMAT};
    bool ok = write_start(&self, job, err);
    begin_block(&self, BLOCK_PAIRS);
    ok = ok && store->scan(store, TEXT(""), add_pair, &self, err) && end_block(&self, err);
    begin_block(&self, BLOCK_END);
    pack_integer(&self.block, self.keys);
    ok = ok && end_block(&self, err);
    buffer_free(&self.block);
    return ok;
}

// Reading

typedef struct {
    int descriptor;
    const char *path;
    savepoint_info_t *info;
    int64_t at, block_at;
    uint64_t checksum;
    buffer_t bytes;
} decoder_t;

static bool damaged(const decoder_t *self, tocsin_error_t *err) {
    return tocsin_error_set(err, TOCSIN_ERROR_STATE, "the savepoint %s is damaged at or after byte %" PRId64,
                            self->path, self->block_at);
}

// Replaces `bytes` with the next of the file.
static bool take(decoder_t *self, size_t size, tocsin_error_t *err) {
    self->bytes.size = 0;
    bool is_there = (int64_t)size <= self->info->bytes - self->at;
    char *room = buffer_reserve(&self->bytes, is_there ? size : 0);
    while (is_there && self->bytes.size < size) {
        ssize_t got = pread(self->descriptor, room + self->bytes.size, size - self->bytes.size, self->at);
        if (got < 0 && errno != EINTR)
            return tocsin_error_system(err, "cannot read the savepoint %s", self->path);
        is_there = got != 0;
        self->bytes.size += (size_t)time_max(got, 0);
        self->at += time_max(got, 0);
    }
    return is_there || tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                        "the savepoint %s is cut short: it ends unfinished at byte %" PRId64,
                                        self->path, self->info->bytes);
}

static bool read_block(decoder_t *self, unpacker_t *payload, tocsin_error_t *err) {
    block_lead_t lead;
    uint64_t checksum = 0;
    self->block_at = self->at;
    if (!take(self, sizeof lead, err))
        return false;
    memcpy(&lead, self->bytes.data, sizeof lead);
    size_t size = le32toh(lead.size);
    if (lead.size != (uint32_t)~lead.inverse)
        return damaged(self, err);
    if (!take(self, size + sizeof checksum, err))
        return false;
    memcpy(&checksum, self->bytes.data + size, sizeof checksum);
    self->checksum = XXH3_64bits_withSeed(self->bytes.data, size, self->checksum);
    *payload = (unpacker_t){.rest = {self->bytes.data, size}};
    return le64toh(checksum) == self->checksum || damaged(self, err);
}

bool savepoint_is_one(int descriptor) {
    char start[MAGIC_SIZE];
    return pread(descriptor, start, sizeof start, 0) == sizeof start &&
           text_equal((text_t){start, sizeof start}, MAGIC);
}

static bool read_start(decoder_t *self, tocsin_error_t *err) {
    struct stat status;
    if (fstat(self->descriptor, &status) != 0)
        return tocsin_error_system(err, "cannot read the savepoint %s", self->path);
    if (!S_ISREG(status.st_mode) || !savepoint_is_one(self->descriptor))
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "%s is not a savepoint, %s", self->path,
                                S_ISREG(status.st_mode) ? "or its start is damaged" : "which is a regular file");
    self->info->bytes = status.st_size;
    self->at = self->block_at = MAGIC_SIZE;
    uint32_t format = 0;
    if (!take(self, sizeof format, err))
        return false;
    memcpy(&format, self->bytes.data, sizeof format);
    self->checksum = le32toh(format);
    if (self->checksum > SAVEPOINT_FORMAT)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                "the savepoint %s has format %" PRIu64
                                ", from a newer release; this one reads format %d. Upgrade to start from it",
                                self->path, self->checksum, SAVEPOINT_FORMAT);
    unpacker_t in = {0};
    if (!read_block(self, &in, err))
        return false;
    bool is_heading = unpack_integer(&in) == BLOCK_HEADING;
    text_t job = unpack_string(&in);
    snprintf(self->info->job, sizeof self->info->job, "%.*s", TEXT_ARGS(job));
    self->info->taken_at = unpack_integer(&in);
    return (is_heading && !in.failed) || damaged(self, err);
}

static bool read_pairs(decoder_t *self, unpacker_t *in, store_visitor_t *visit, void *visitor, tocsin_error_t *err) {
    while (in->rest.size) {
        text_t key = unpack_bytes(in);
        text_t value = unpack_bytes(in);
        if (in->failed)
            return damaged(self, err);
        self->info->keys++;
        if (text_equal(key, EPOCH_KEY))
            self->info->epoch = integer_in(value);
        if (visit && !visit(visitor, key, value, err))
            return false;
    }
    return true;
}

bool savepoint_read(int descriptor, const char *path, savepoint_info_t *info, store_visitor_t *visit, void *visitor,
                    tocsin_error_t *err) {
    *info = (savepoint_info_t){0};
    decoder_t self = {.descriptor = descriptor, .path = path, .info = info};
    unpacker_t in = {0};
    int64_t kind = BLOCK_PAIRS;
    bool ok = read_start(&self, err);
    while (ok && (ok = read_block(&self, &in, err)) && (kind = unpack_integer(&in)) == BLOCK_PAIRS)
        ok = read_pairs(&self, &in, visit, visitor, err);
    if (ok && (kind != BLOCK_END || unpack_integer(&in) != info->keys || in.failed || self.at != info->bytes))
        ok = damaged(&self, err);
    buffer_free(&self.bytes);
    return ok;
}
