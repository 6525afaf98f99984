#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "runtime/time/clock.h"
#include "tools/parquet/column.h"

#include <inttypes.h>

typedef __int128 wide_t;

// Later releases have it, and older headers do not.
enum { DUCKDB_TIME_IN_NANOSECONDS = 39 };

// About 146,000 years from 1970, which leaves room for arithmetic and leaves out DuckDB's infinities.
#define FARTHEST_TIME (INT64_C(1) << 62)

#define ITEM(type) (((const type *)self->data)[index])

const type_t *scalar_type(duckdb_type id) {
    switch (id) {
    case DUCKDB_TYPE_BOOLEAN:
        return &type_boolean;
    case DUCKDB_TYPE_TINYINT:
    case DUCKDB_TYPE_SMALLINT:
    case DUCKDB_TYPE_INTEGER:
    case DUCKDB_TYPE_UTINYINT:
    case DUCKDB_TYPE_USMALLINT:
        return &type_int;
    case DUCKDB_TYPE_BIGINT:
    case DUCKDB_TYPE_UINTEGER:
    case DUCKDB_TYPE_UBIGINT:
        return &type_bigint;
    case DUCKDB_TYPE_FLOAT:
    case DUCKDB_TYPE_DOUBLE:
        return &type_double;
    case DUCKDB_TYPE_TIMESTAMP:
    case DUCKDB_TYPE_TIMESTAMP_TZ:
    case DUCKDB_TYPE_TIMESTAMP_S:
    case DUCKDB_TYPE_TIMESTAMP_MS:
    case DUCKDB_TYPE_TIMESTAMP_NS:
        return &type_timestamp;
    case DUCKDB_TYPE_DATE:
        return &type_date;
    case DUCKDB_TYPE_INTERVAL:
        return &type_interval;
    case DUCKDB_TYPE_BLOB:
        return &type_binary;
    default:
        return &type_string;
    }
}

// Lends an empty buffer, whose text `keep` moves to the row's scratch.
static buffer_t *draft(void) {
    static buffer_t text;
    text.size = 0;
    return &text;
}

static text_t keep(const buffer_t *text, converter_t *converter) {
    return (text_t){arena_string(converter->scratch, buffer_text(text)), text->size};
}

static bool convert_draft(const column_t *self, buffer_t *text, converter_t *converter, value_t *value_p) {
    memset(buffer_reserve(text, FORMAT_PADDING), 0, FORMAT_PADDING);
    text_t padded = {arena_copy(converter->scratch, text->data, text->size + FORMAT_PADDING), text->size};
    return convert_text(converter, self->target, padded, value_p);
}

bool scalar_convert(const column_t *self, converter_t *converter, value_t *value_p) {
    buffer_t *text = draft();
    render_plain(self->own, *value_p, text);
    return convert_draft(self, text, converter, value_p);
}

static wide_t load_integer(const column_t *self, size_t index) {
    switch (self->storage) {
    case DUCKDB_TYPE_TINYINT:
        return ITEM(int8_t);
    case DUCKDB_TYPE_SMALLINT:
        return ITEM(int16_t);
    case DUCKDB_TYPE_INTEGER:
    case DUCKDB_TYPE_DATE:
        return ITEM(int32_t);
    case DUCKDB_TYPE_UTINYINT:
        return ITEM(uint8_t);
    case DUCKDB_TYPE_USMALLINT:
        return ITEM(uint16_t);
    case DUCKDB_TYPE_UINTEGER:
        return ITEM(uint32_t);
    case DUCKDB_TYPE_UBIGINT:
        return ITEM(uint64_t);
    case DUCKDB_TYPE_HUGEINT:
        return ITEM(duckdb_hugeint).upper * ((wide_t)1 << 64) + ITEM(duckdb_hugeint).lower;
    default:
        return ITEM(int64_t);
    }
}

static void write_decimal(wide_t number, int scale, buffer_t *out) {
    char digits[320];
    int count = 0;
    for (wide_t rest = number; rest || count <= scale; rest /= 10)
        digits[count++] = (char)('0' + (number < 0 ? -(rest % 10) : rest % 10));
    if (number < 0)
        buffer_append_char(out, '-');
    while (count--) {
        buffer_append_char(out, digits[count]);
        if (count && count == scale)
            buffer_append_char(out, '.');
    }
}

// An integer or a DECIMAL keeps every digit until it meets its target.
static bool read_exact(const column_t *self, size_t index, converter_t *converter, value_t *value_p) {
    static const double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    wide_t number = load_integer(self, index);
    type_kind_t kind = self->target->kind;
    if (!self->scale &&
        ((kind == TYPE_BIGINT && number == (int64_t)number) || (kind == TYPE_INT && number == (int32_t)number))) {
        *value_p = value_integer((int64_t)number);
        return true;
    }
    // Both sides of this division are exact, so it is rounded correctly.
    if (kind == TYPE_DOUBLE && self->scale <= 15 && number < INT64_C(1) << 53 && number > -(INT64_C(1) << 53)) {
        *value_p = value_real((double)(int64_t)number / tens[self->scale]);
        return true;
    }
    buffer_t *text = draft();
    write_decimal(number, self->scale, text);
    return convert_draft(self, text, converter, value_p);
}

static bool read_instant(const column_t *self, size_t index, converter_t *converter, value_t *value_p) {
    int64_t stored = (int64_t)load_integer(self, index);
    int64_t unit = self->id == DUCKDB_TYPE_DATE           ? DAY
                   : self->id == DUCKDB_TYPE_TIMESTAMP_S  ? SECOND
                   : self->id == DUCKDB_TYPE_TIMESTAMP_MS ? MILLISECOND
                                                          : 1;
    wide_t time = self->id == DUCKDB_TYPE_TIMESTAMP_NS ? floor_divide(stored, 1000) : (wide_t)stored * unit;
    if (time > FARTHEST_TIME || time < -FARTHEST_TIME)
        return convert_refuse(converter, self->target, text_of(arena_printf(converter->scratch, "%" PRId64, stored)),
                              "it is out of range");
    bool is_direct = self->target->kind == TYPE_DATE || self->target->kind == TYPE_TIMESTAMP;
    bool is_date = (is_direct ? self->target : self->own)->kind == TYPE_DATE;
    *value_p = value_integer(is_date ? floor_divide((int64_t)time, DAY) : (int64_t)time);
    return is_direct || scalar_convert(self, converter, value_p);
}

static bool read_text(const column_t *self, size_t index, converter_t *converter, value_t *value_p) {
    const duckdb_string_t *string = &ITEM(duckdb_string_t);
    size_t size = string->value.inlined.length;
    bool is_inlined = size <= sizeof string->value.inlined.inlined;
    text_t text = {is_inlined ? string->value.inlined.inlined : string->value.pointer.ptr, size};
    *value_p = value_text(text);
    // DuckDB has checked a VARCHAR.
    if (self->target->kind == TYPE_BINARY ||
        (self->target->kind == TYPE_STRING && (self->id == DUCKDB_TYPE_VARCHAR || utf8_is_valid(text))))
        return true;
    buffer_t *repaired = draft();
    utf8_write_repaired(text, repaired);
    return convert_draft(self, repaired, converter, value_p);
}

static value_t spell_uuid(duckdb_hugeint uuid, converter_t *converter) {
    // DuckDB flips the top bit, so that they sort as numbers.
    uint64_t high = (uint64_t)uuid.upper ^ UINT64_C(1) << 63;
    buffer_t *text = draft();
    buffer_printf(text, "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64, high >> 32,
                  high >> 16 & 0xffff, high & 0xffff, uuid.lower >> 48, uuid.lower & UINT64_C(0xffffffffffff));
    return value_text(keep(text, converter));
}

static value_t spell_time(int64_t time, converter_t *converter) {
    buffer_t *text = draft();
    buffer_printf(text, "%02" PRId64 ":%02" PRId64 ":%02" PRId64, time / HOUR, time / MINUTE % 60, time / SECOND % 60);
    if (time % SECOND)
        buffer_printf(text, ".%06" PRId64, time % SECOND);
    return value_text(keep(text, converter));
}

static bool read_interval(const column_t *self, duckdb_interval interval, converter_t *converter, value_t *value_p) {
    wide_t duration = (wide_t)interval.days * DAY + interval.micros;
    if (self->target->kind == TYPE_MONTHS && !duration) {
        *value_p = value_integer(interval.months);
        return true;
    }
    if (interval.months || duration != (int64_t)duration)
        return convert_refuse(
            converter, self->target,
            text_of(arena_printf(converter->scratch, "%d months %d days", interval.months, interval.days)), NULL);
    *value_p = value_integer((int64_t)duration);
    return self->target->kind == TYPE_INTERVAL || scalar_convert(self, converter, value_p);
}

bool scalar_read(const column_t *self, size_t index, converter_t *converter, value_t *value_p) {
    type_kind_t kind = self->own->kind;
    if (kind == TYPE_INT || kind == TYPE_BIGINT || self->id == DUCKDB_TYPE_DECIMAL)
        return read_exact(self, index, converter, value_p);
    if (kind == TYPE_TIMESTAMP || kind == TYPE_DATE)
        return read_instant(self, index, converter, value_p);
    switch ((int)self->id) {
    case DUCKDB_TYPE_VARCHAR:
    case DUCKDB_TYPE_BLOB:
        return read_text(self, index, converter, value_p);
    case DUCKDB_TYPE_INTERVAL:
        return read_interval(self, ITEM(duckdb_interval), converter, value_p);
    case DUCKDB_TYPE_BOOLEAN:
        *value_p = value_integer(ITEM(uint8_t) != 0);
        break;
    case DUCKDB_TYPE_FLOAT:
        *value_p = value_real(ITEM(float));
        break;
    case DUCKDB_TYPE_DOUBLE:
        *value_p = value_real(ITEM(double));
        break;
    case DUCKDB_TYPE_UUID:
        *value_p = spell_uuid(ITEM(duckdb_hugeint), converter);
        break;
    case DUCKDB_TYPE_TIME:
        *value_p = spell_time(ITEM(int64_t), converter);
        break;
    case DUCKDB_TIME_IN_NANOSECONDS:
        *value_p = spell_time(ITEM(int64_t) / 1000, converter);
        break;
    case DUCKDB_TYPE_TIME_TZ:
        // Parquet's are in UTC, so the offset in the low bits is zero.
        *value_p = spell_time((int64_t)(ITEM(uint64_t) >> 24), converter);
        break;
    default:
        return convert_refuse(
            converter, self->target, TEXT("..."),
            "it has over 38 digits, or is of a type that Tocsin does not know; leave it out of the schema");
    }
    return self->target->kind == kind || scalar_convert(self, converter, value_p);
}
