#include "operators/sinks/claim.h"

#include "operators/formats/msgpack/wire.h"
#include "runtime/text/scan.h"
#include "runtime/time/clock.h"

#include <fcntl.h>
#include <unistd.h>

enum { BLOCK_SIZE = 16 << 10, SECTOR_SIZE = 512, LONGEST_LEAD = 64 };

bool claim_write(const char *path, const bookmark_t *start, tocsin_error_t *err) {
    buffer_t note = {0};
    bookmark_save(start, &note);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool ok = (descriptor >= 0 && write(descriptor, note.data, note.size) == (ssize_t)note.size) ||
              tocsin_error_system(err, "cannot write %s", path);
    if (descriptor >= 0)
        close(descriptor);
    buffer_free(&note);
    return ok;
}

bool claim_read(const char *path, bookmark_t *start) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    char note[64];
    ssize_t size = read(descriptor, note, sizeof note);
    close(descriptor);
    unpacker_t in = {.rest = {note, size > 0 ? (size_t)size : 0}};
    *start = bookmark_load(&in);
    return !in.failed;
}

typedef struct {
    int64_t row_start;
    int64_t line_start;
    bool has_comma;
} tail_t;

static bool scan(int descriptor, int64_t from, int64_t size, bool is_quoted, tail_t *tail) {
    *tail = (tail_t){from, from, false};
    bool in_quotes = false;
    char block[BLOCK_SIZE];
    for (int64_t offset = from; offset < size;) {
        ssize_t got = pread(descriptor, block, sizeof block, offset);
        if (got <= 0)
            return false;
        for (ssize_t index = 0; index < got && offset < size; index++) {
            offset++;
            in_quotes ^= is_quoted && block[index] == '"';
            tail->has_comma |= block[index] == ',';
            if (block[index] == '\n')
                tail->line_start = offset;
            if (block[index] == '\n' && !in_quotes)
                *tail = (tail_t){offset, offset, false};
        }
    }
    return true;
}

static bool starts_with(int descriptor, int64_t offset, text_t lead) {
    char start[LONGEST_LEAD];
    ssize_t got = pread(descriptor, start, lead.size < sizeof start ? lead.size : sizeof start, offset);
    return got > 0 && memcmp(start, lead.data, (size_t)got) == 0;
}

int64_t claim_find_torn_row(int descriptor, int64_t from, int64_t size, row_shape_t shape) {
    tail_t tail;
    if (!scan(descriptor, from, size, shape.is_quoted, &tail) || tail.row_start == size)
        return size;
    if (shape.lead.size)
        return starts_with(descriptor, tail.row_start, shape.lead) ? tail.row_start : size;
    // A crash cuts a write between two blocks. An open quote elsewhere may be a stray one of another writer's, with
    // whole rows after it.
    bool is_ours = size % SECTOR_SIZE == 0 || (tail.has_comma && tail.row_start == tail.line_start);
    return is_ours ? tail.row_start : size;
}

// The end of the last whole map or array. A file that cannot be read is taken to be whole.
static int64_t find_whole_end(int descriptor, int64_t from, int64_t size) {
    char block[BLOCK_SIZE];
    wire_walk_t walk = {0};
    int64_t whole_end = from;
    for (int64_t offset = from; offset < size;) {
        ssize_t got = pread(descriptor, block, (size_t)time_min(BLOCK_SIZE, size - offset), offset);
        if (got <= 0)
            return size;
        for (text_t rest = {block, (size_t)got}; rest.size;) {
            wire_item_t first;
            if (offset == whole_end && wire_read_head(rest, &first) && first.kind != WIRE_MAP &&
                first.kind != WIRE_ARRAY)
                return whole_end;
            size_t taken = 0;
            wire_end_t end = wire_walk(&walk, rest, &taken);
            if (end == WIRE_DAMAGED)
                return whole_end;
            offset += (int64_t)scan_take(&rest, taken).size;
            whole_end = end == WIRE_WHOLE ? offset : whole_end;
        }
    }
    return whole_end;
}

// Damage further back also leaves the walk unfinished, but then there are good rows to lose.
static bool has_later_row(int descriptor, int64_t from, int64_t size, text_t lead) {
    char block[BLOCK_SIZE];
    lead.size = lead.size < LONGEST_LEAD ? lead.size : LONGEST_LEAD;
    for (int64_t offset = from + 1; offset < size; offset += BLOCK_SIZE - LONGEST_LEAD) {
        ssize_t got = pread(descriptor, block, sizeof block, offset);
        if (got <= 0 || memmem(block, (size_t)got, lead.data, lead.size))
            return true;
    }
    return false;
}

int64_t claim_find_torn_map(int descriptor, int64_t from, int64_t size, text_t lead, bool *is_ours_p) {
    int64_t end = find_whole_end(descriptor, from, size);
    // A power cut can leave zeros where the rows were.
    *is_ours_p = end == size ||
                 ((starts_with(descriptor, end, lead) || (from && starts_with(descriptor, end, TEXT("\0\0\0\0")))) &&
                  !has_later_row(descriptor, end, size, lead));
    return end;
}
