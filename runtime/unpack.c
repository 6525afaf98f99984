// msgpack-c's reader allocates whatever a header claims, so bytes that may be damaged are read here instead.
#include "runtime/pack.h"

// The first byte of an item. Forms that differ only in width follow one another.
enum {
    TAG_FIXMAP = 0x80,
    TAG_FIXARRAY = 0x90,
    TAG_FIXSTR = 0xa0,
    TAG_NIL = 0xc0,
    TAG_UNUSED = 0xc1,
    TAG_FALSE = 0xc2,
    TAG_TRUE = 0xc3,
    TAG_BIN8 = 0xc4,
    TAG_EXT8 = 0xc7,
    TAG_FLOAT32 = 0xca,
    TAG_FLOAT64 = 0xcb,
    TAG_UINT8 = 0xcc,
    TAG_INT8 = 0xd0,
    TAG_FIXEXT1 = 0xd4,
    TAG_STR8 = 0xd9,
    TAG_ARRAY16 = 0xdc,
    TAG_MAP16 = 0xde,
    TAG_NEGATIVE = 0xe0,
};

static int fail(unpacker_t *self) {
    self->failed = true;
    return 0;
}

static unsigned peek(const unpacker_t *self) {
    return self->failed || !self->rest.size ? TAG_UNUSED : (unsigned char)self->rest.data[0];
}

static inline text_t take(unpacker_t *self, size_t size) {
    if (self->failed || size > self->rest.size) {
        fail(self);
        return TEXT("");
    }
    text_t taken = {self->rest.data, size};
    self->rest = text_after(self->rest, size);
    return taken;
}

// Takes the tag, and the big-endian number of `width` bytes after it.
static inline uint64_t take_header(unpacker_t *self, size_t width) {
    text_t bytes = take(self, 1 + width);
    uint64_t number = 0;
    for (size_t i = 1; i < bytes.size; i++)
        number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

static bool is_among(unsigned tag, unsigned first, unsigned count) {
    return tag - first < count;
}

static size_t width_of(unsigned tag, unsigned narrowest) {
    return (size_t)1 << (tag - narrowest);
}

bool unpack_nil(unpacker_t *self) {
    if (peek(self) != TAG_NIL)
        return false;
    take(self, 1);
    return true;
}

bool unpack_bool(unpacker_t *self) {
    unsigned tag = peek(self);
    if (tag != TAG_FALSE && tag != TAG_TRUE)
        return fail(self);
    take(self, 1);
    return tag == TAG_TRUE;
}

int64_t unpack_integer(unpacker_t *self) {
    unsigned tag = peek(self);
    if (tag < TAG_FIXMAP || tag >= TAG_NEGATIVE) {
        take(self, 1);
        return (int8_t)tag;
    }
    if (is_among(tag, TAG_UINT8, 4)) {
        uint64_t number = take_header(self, width_of(tag, TAG_UINT8));
        return number <= INT64_MAX ? (int64_t)number : fail(self);
    }
    if (!is_among(tag, TAG_INT8, 4))
        return fail(self);
    size_t width = width_of(tag, TAG_INT8);
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return (int64_t)((take_header(self, width) ^ sign) - sign);
}

double unpack_real(unpacker_t *self) {
    unsigned tag = peek(self);
    if (tag == TAG_FLOAT64) {
        uint64_t bits = take_header(self, sizeof bits);
        double real = 0;
        memcpy(&real, &bits, sizeof real);
        return real;
    }
    if (tag == TAG_FLOAT32) {
        uint32_t bits = (uint32_t)take_header(self, sizeof bits);
        float real = 0;
        memcpy(&real, &bits, sizeof real);
        return real;
    }
    // Some writers shorten a whole number.
    return (double)unpack_integer(self);
}

text_t unpack_string(unpacker_t *self) {
    unsigned tag = peek(self);
    if (is_among(tag, TAG_FIXSTR, 32)) {
        take(self, 1);
        return take(self, tag - TAG_FIXSTR);
    }
    return take(self, is_among(tag, TAG_STR8, 3) ? take_header(self, width_of(tag, TAG_STR8)) : (size_t)fail(self));
}

text_t unpack_bytes(unpacker_t *self) {
    unsigned tag = peek(self);
    return take(self, is_among(tag, TAG_BIN8, 3) ? take_header(self, width_of(tag, TAG_BIN8)) : (size_t)fail(self));
}

static size_t take_count(unpacker_t *self, unsigned short_tag, unsigned long_tag, size_t items_each) {
    unsigned tag = peek(self);
    size_t count = 0;
    if (is_among(tag, short_tag, 16)) {
        take(self, 1);
        count = tag - short_tag;
    } else if (is_among(tag, long_tag, 2)) {
        count = take_header(self, 2 * width_of(tag, long_tag));
    } else {
        fail(self);
    }
    return count <= self->rest.size / items_each ? count : (size_t)fail(self);
}

size_t unpack_array(unpacker_t *self) {
    return take_count(self, TAG_FIXARRAY, TAG_ARRAY16, 1);
}

size_t unpack_map(unpacker_t *self) {
    return take_count(self, TAG_FIXMAP, TAG_MAP16, 2);
}

// Passes over a scalar or a container's header, and returns the number of items inside.
static size_t skip_header(unpacker_t *self) {
    unsigned tag = peek(self);
    if (is_among(tag, TAG_FIXARRAY, 16) || is_among(tag, TAG_ARRAY16, 2))
        return unpack_array(self);
    if (is_among(tag, TAG_FIXMAP, 16) || is_among(tag, TAG_MAP16, 2))
        return 2 * unpack_map(self);
    if (is_among(tag, TAG_FIXSTR, 32) || is_among(tag, TAG_STR8, 3))
        unpack_string(self);
    else if (is_among(tag, TAG_BIN8, 3))
        unpack_bytes(self);
    else if (is_among(tag, TAG_EXT8, 3))
        take(self, 1 + take_header(self, width_of(tag, TAG_EXT8)));
    else if (is_among(tag, TAG_FIXEXT1, 5))
        take(self, 2 + width_of(tag, TAG_FIXEXT1));
    else if (is_among(tag, TAG_UINT8, 4))
        take_header(self, width_of(tag, TAG_UINT8));
    else if (tag == TAG_NIL || tag == TAG_FALSE || tag == TAG_TRUE)
        take(self, 1);
    else
        unpack_real(self);
    return 0;
}

text_t unpack_skip(unpacker_t *self) {
    text_t start = self->rest;
    for (size_t pending = 1; pending && !self->failed; pending--)
        pending += skip_header(self);
    return self->failed ? TEXT("") : (text_t){start.data, start.size - self->rest.size};
}

static value_t unpack_items(unpacker_t *self, const type_t *type, arena_t *arena) {
    size_t count = type->kind == TYPE_MAP ? 2 * unpack_map(self) : unpack_array(self);
    if (count > UINT32_MAX || (type->kind == TYPE_STRUCT && count != type->field_count))
        fail(self);
    if (self->failed)
        return VALUE_NULL;
    value_t *items = arena_alloc(arena, count * sizeof *items);
    for (size_t i = 0; i < count && !self->failed; i++)
        items[i] = unpack_value(self, type_of_item(type, i), arena);
    return value_items(items, count);
}

value_t unpack_value(unpacker_t *self, const type_t *type, arena_t *arena) {
    value_t value = VALUE_NULL;
    if (unpack_nil(self))
        return value;
    switch (type->kind) {
    case TYPE_NULL:
        fail(self);
        break;
    case TYPE_BOOLEAN:
        value = value_integer(unpack_bool(self));
        break;
    case TYPE_DOUBLE:
        value = value_real(unpack_real(self));
        break;
    case TYPE_STRING:
        value = value_text(unpack_string(self));
        break;
    case TYPE_BINARY:
        value = value_text(unpack_bytes(self));
        break;
    case TYPE_ARRAY:
    case TYPE_MAP:
    case TYPE_STRUCT:
        value = unpack_items(self, type, arena);
        break;
    default:
        value = value_integer(unpack_integer(self));
        if ((type->kind == TYPE_INT || type->kind == TYPE_DATE) && value.integer != (int32_t)value.integer)
            fail(self);
    }
    return self->failed ? VALUE_NULL : value;
}

const value_t *unpack_row(unpacker_t *self, const schema_t *schema, arena_t *arena) {
    value_t row = unpack_items(self, schema, arena);
    if (!self->failed)
        return row.items;
    value_t *nulls = ARENA_NEW(arena, value_t, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++)
        nulls[i] = VALUE_NULL;
    return nulls;
}
