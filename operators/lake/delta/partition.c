// Partition values, which the log holds as strings. An empty one is NULL, whatever the type.
#include "operators/lake/delta/table.h"

#include "operators/formats/json/scan.h"
#include "runtime/text/number.h"
#include "runtime/text/render.h"
#include "runtime/text/scan.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

#include <math.h>

const char *delta_spell_partition(arena_t *arena, const type_t *type, value_t value) {
    if (value.null || (type_is_text(type) && !value.size))
        return NULL;
    buffer_t out = {0};
    if (type->kind == TYPE_TIMESTAMP) {
        // With no zone, Spark would read it in its own.
        timestamp_write_rfc3339(value.integer, &out);
    } else if (type->kind == TYPE_BINARY) {
        for (size_t i = 0; i < value.size; i++)
            buffer_printf(&out, "\\u%04X", (unsigned char)value.text[i]);
    } else if (type->kind == TYPE_STRING) {
        for (size_t i = 0; i < value.size; i++)
            buffer_append_text(&out, value.text[i] ? (text_t){&value.text[i], 1} : TEXT("\uFFFD"));
    } else {
        render_sql(type, value, &out);
    }
    return arena_take_string(arena, &out);
}

// delta-rs spells each byte as the six characters \u00XX, and Spark writes the bytes themselves.
static text_t read_bytes(text_t spelt, arena_t *arena) {
    char *bytes = arena_alloc(arena, spelt.size);
    size_t size = 0;
    for (text_t rest = spelt; rest.size; scan_take(&rest, 2)) {
        if (!scan_prefix(&rest, TEXT("\\u00")) || rest.size < 2 || json_hex_digit(rest.data[0]) < 0 ||
            json_hex_digit(rest.data[1]) < 0)
            return (text_t){memcpy(bytes, spelt.data, spelt.size), spelt.size};
        bytes[size++] = (char)(16 * json_hex_digit(rest.data[0]) + json_hex_digit(rest.data[1]));
    }
    return (text_t){bytes, size};
}

static bool read_real(text_t spelt, double *real_p) {
    if (real_parse(spelt, real_p))
        return true;
    double sign = scan_minus(&spelt) ? -1 : 1;
    *real_p = text_is(spelt, "nan") ? NAN : sign * INFINITY;
    return text_is(spelt, "nan") || text_is(spelt, "inf") || text_is(spelt, "infinity");
}

bool delta_read_partition(arena_t *arena, const type_t *type, const char *spelt, value_t *value_p) {
    *value_p = VALUE_NULL;
    if (!spelt || !*spelt)
        return true;
    text_t text = text_of(spelt);
    *value_p = value_integer(0);
    switch (type->kind) {
    case TYPE_BOOLEAN:
        value_p->integer = text_is(text, "true");
        return value_p->integer || text_is(text, "false");
    case TYPE_INT:
        return integer_parse(text, &value_p->integer) && value_p->integer == (int32_t)value_p->integer;
    case TYPE_BIGINT:
        return integer_parse(text, &value_p->integer);
    case TYPE_DOUBLE:
        return read_real(text, &value_p->real);
    case TYPE_DATE:
        return date_parse(text, &value_p->integer);
    case TYPE_TIMESTAMP:
        return timestamp_parse(text, NULL, &value_p->integer);
    case TYPE_STRING:
        *value_p = value_text(text_of(arena_string(arena, text)));
        return utf8_is_valid(text);
    case TYPE_BINARY:
        *value_p = value_text(read_bytes(text, arena));
        return true;
    default:
        return false;
    }
}
