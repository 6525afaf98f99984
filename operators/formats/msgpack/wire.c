#include "operators/formats/msgpack/wire.h"

#include "operators/formats/input.h"
#include "runtime/text/scan.h"
#include "runtime/text/utf8.h"

enum { FIRST_TAG = 0xc0, FIRST_SIGNED = 0xd0, FIRST_NEGATIVE = 0xe0, TIMESTAMP_TYPE = 0xff };

// From FIRST_TAG on. `width` bytes hold a number or a size; `fixed` is the size where there are none.
static const struct {
    uint8_t kind, width, fixed;
} tags[FIRST_NEGATIVE - FIRST_TAG] = {
    {WIRE_NIL, 0, 0},        {WIRE_INVALID, 0, 0},   {WIRE_BOOLEAN, 0, 0},   {WIRE_BOOLEAN, 0, 1},
    {WIRE_BINARY, 1, 0},     {WIRE_BINARY, 2, 0},    {WIRE_BINARY, 4, 0},    {WIRE_EXTENSION, 1, 0},
    {WIRE_EXTENSION, 2, 0},  {WIRE_EXTENSION, 4, 0}, {WIRE_REAL, 4, 0},      {WIRE_REAL, 8, 0},
    {WIRE_INTEGER, 1, 0},    {WIRE_INTEGER, 2, 0},   {WIRE_INTEGER, 4, 0},   {WIRE_INTEGER, 8, 0},
    {WIRE_INTEGER, 1, 0},    {WIRE_INTEGER, 2, 0},   {WIRE_INTEGER, 4, 0},   {WIRE_INTEGER, 8, 0},
    {WIRE_EXTENSION, 0, 1},  {WIRE_EXTENSION, 0, 2}, {WIRE_EXTENSION, 0, 4}, {WIRE_EXTENSION, 0, 8},
    {WIRE_EXTENSION, 0, 16}, {WIRE_STRING, 1, 0},    {WIRE_STRING, 2, 0},    {WIRE_STRING, 4, 0},
    {WIRE_ARRAY, 2, 0},      {WIRE_ARRAY, 4, 0},     {WIRE_MAP, 2, 0},       {WIRE_MAP, 4, 0},
};

static inline uint64_t load_big_endian(const char *at, size_t width) {
    uint64_t number = 0;
    for (size_t i = 0; i < width; i++)
        number = number << 8 | (unsigned char)at[i];
    return number;
}

static double real_from_bits(uint64_t bits, size_t width) {
    if (width == sizeof(float)) {
        union {
            uint32_t bits;
            float real;
        } narrow = {(uint32_t)bits};
        return (double)narrow.real;
    }
    return (wire_item_t){.integer = (int64_t)bits}.real;
}

static size_t read_tagged(text_t input, unsigned tag, wire_item_t *item) {
    wire_kind_t kind = item->kind = tags[tag - FIRST_TAG].kind;
    size_t width = tags[tag - FIRST_TAG].width, size = 1 + width + (kind == WIRE_EXTENSION);
    if (input.size < size)
        return 0;
    uint64_t number = width ? load_big_endian(input.data + 1, width) : tags[tag - FIRST_TAG].fixed;
    if (kind == WIRE_ARRAY || kind == WIRE_MAP) {
        item->items = number << (kind == WIRE_MAP);
    } else if (kind == WIRE_STRING || kind == WIRE_BINARY || kind == WIRE_EXTENSION) {
        item->payload = (text_t){input.data + size, number};
        if (kind == WIRE_EXTENSION && (unsigned char)input.data[size - 1] == TIMESTAMP_TYPE)
            item->kind = WIRE_TIMESTAMP;
    } else if (kind == WIRE_REAL) {
        item->real = real_from_bits(number, width);
    } else if (tag >= FIRST_SIGNED && width) {
        uint64_t sign = UINT64_C(1) << (8 * width - 1);
        item->integer = (int64_t)((number ^ sign) - sign);
    } else {
        item->integer = (int64_t)number;
        item->kind = item->integer < 0 ? WIRE_HUGE : kind;
    }
    return size;
}

static inline size_t read_head(text_t input, wire_item_t *item) {
    *item = (wire_item_t){.payload.data = input.data};
    if (!input.size)
        return 0;
    unsigned tag = (unsigned char)input.data[0];
    if (tag < 0x80 || tag >= FIRST_NEGATIVE) {
        item->kind = WIRE_INTEGER;
        item->integer = tag < 0x80 ? (int64_t)tag : (int64_t)tag - 0x100;
    } else if (tag >= FIRST_TAG) {
        return read_tagged(input, tag, item);
    } else if (tag >= 0xa0) {
        item->kind = WIRE_STRING;
        item->payload = (text_t){input.data + 1, tag & 0x1f};
    } else {
        item->kind = tag >= 0x90 ? WIRE_ARRAY : WIRE_MAP;
        item->items = (uint64_t)(tag & 0xf) << (tag < 0x90);
    }
    return 1;
}

size_t wire_read_head(text_t input, wire_item_t *item_p) {
    return read_head(input, item_p);
}

wire_item_t wire_next(text_t *rest) {
    wire_item_t item;
    size_t size = read_head(*rest, &item);
    scan_take(rest, size + item.payload.size);
    return item;
}

text_t wire_take(text_t *rest) {
    const char *start = rest->data;
    for (uint64_t left = 1; left; left--)
        left += wire_next(rest).items;
    return (text_t){start, (size_t)(rest->data - start)};
}

const char *wire_check(text_t *rest, size_t depth) {
    wire_item_t item = wire_next(rest);
    if (item.kind == WIRE_STRING)
        return input_is_ascii(item.payload) || utf8_is_valid(item.payload) ? NULL : "a string is not valid UTF-8";
    if (item.kind != WIRE_ARRAY && item.kind != WIRE_MAP)
        return NULL;
    _Static_assert(TYPE_MAX_DEPTH == 32, "the message gives the limit");
    const char *fault = depth < TYPE_MAX_DEPTH ? NULL : "values nest more than 32 deep";
    for (uint64_t i = 0; i < item.items && !fault; i++)
        fault = wire_check(rest, depth + 1);
    return fault;
}

bool wire_read_time(wire_item_t timestamp, int64_t *time_p) {
    const char *at = timestamp.payload.data;
    uint64_t nanoseconds = 0;
    int64_t seconds = 0;
    if (timestamp.payload.size == 12) {
        nanoseconds = load_big_endian(at, 4);
        seconds = (int64_t)load_big_endian(at + 4, 8);
    } else if (timestamp.payload.size == 8 || timestamp.payload.size == 4) {
        uint64_t both = load_big_endian(at, timestamp.payload.size);
        nanoseconds = both >> 34;
        seconds = (int64_t)(both & ((UINT64_C(1) << 34) - 1));
    } else {
        return false;
    }
    if (nanoseconds >= 1000000000 || seconds < -62167219200 || seconds >= 253402300800)
        return false;
    *time_p = seconds * SECOND + (int64_t)(nanoseconds / 1000);
    return true;
}

// Takes a head that may have begun in an earlier piece. False if it does not end in this one, which is then used up.
static inline bool take_head(wire_walk_t *self, text_t *rest, wire_item_t *item_p) {
    if (!self->head_size && scan_take(rest, read_head(*rest, item_p)).size)
        return true;
    while (rest->size) {
        self->head[self->head_size++] = scan_take(rest, 1).data[0];
        if (wire_read_head((text_t){self->head, self->head_size}, item_p)) {
            self->head_size = 0;
            return true;
        }
    }
    return false;
}

static wire_end_t walk(wire_walk_t *self, text_t *rest) {
    if (!self->items_left && !self->bytes_left)
        self->items_left = 1;
    for (;;) {
        self->bytes_left -= scan_take(rest, self->bytes_left < rest->size ? self->bytes_left : rest->size).size;
        if (!self->items_left && !self->bytes_left)
            return WIRE_WHOLE;
        wire_item_t item;
        if (!rest->size || !take_head(self, rest, &item))
            return WIRE_UNFINISHED;
        if (item.kind == WIRE_INVALID || __builtin_add_overflow(self->items_left - 1, item.items, &self->items_left)) {
            *self = (wire_walk_t){0};
            return WIRE_DAMAGED;
        }
        self->bytes_left = item.payload.size;
    }
}

wire_end_t wire_walk(wire_walk_t *self, text_t piece, size_t *taken_p) {
    text_t rest = piece;
    wire_end_t end = walk(self, &rest);
    *taken_p = piece.size - rest.size;
    return end;
}
