#include "operators/formats/convert.h"

#include "operators/formats/input.h"
#include "runtime/memory.h"
#include "runtime/text/number.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

#include <math.h>
#include <openssl/evp.h>

bool convert_refuse(converter_t *self, const type_t *type, text_t text, const char *hint) {
    self->refused.type = type;
    self->refused.text = text;
    self->refused.hint = hint;
    return false;
}

decode_status_t convert_explain(const converter_t *self, const char *column, decoding_t *decoding) {
    text_t shown = utf8_prefix(self->refused.text, 60);
    const char *hint = self->refused.hint;
    return decoding_fail(decoding, DECODE_BAD, "column '%s': cannot read '%.*s%s' as %s%s%s", column, TEXT_ARGS(shown),
                         shown.size < self->refused.text.size ? "..." : "",
                         type_name(self->refused.type, decoding->scratch), hint ? ": " : "", hint ? hint : "");
}

int convert_find_field(const type_t *type, text_t name, bool *is_exact_p) {
    int found = -1;
    *is_exact_p = false;
    for (size_t i = 0; i < type->field_count && !*is_exact_p; i++) {
        if (text_is(name, type->fields[i].name)) {
            *is_exact_p = text_equal(name, text_of(type->fields[i].name));
            found = *is_exact_p || found < 0 ? (int)i : found;
        }
    }
    return found;
}

static bool read_boolean(text_t text, int64_t *truth_p) {
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "f", "t", "n", "y"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text_is(text, words[i])) {
            *truth_p = (int64_t)(i % 2);
            return true;
        }
    }
    return false;
}

static bool read_real(text_t text, double *real_p) {
    if (real_parse(text, real_p))
        return true;
    text_t word = text_after(text, text.data[0] == '-' || text.data[0] == '+');
    *real_p = text_is(text, "nan") ? NAN : text.data[0] == '-' ? -INFINITY : INFINITY;
    return text_is(text, "nan") || text_is(word, "infinity") || text_is(word, "inf");
}

static bool read_integer(converter_t *self, const type_t *type, text_t text, int64_t *integer_p) {
    double real = 0;
    if (!integer_parse(text, integer_p)) {
        if (!real_parse(text, &real))
            return convert_refuse(self, type, text, NULL);
        if (real != trunc(real))
            return convert_refuse(self, type, text, "it has a fraction");
        // Beyond this a double may not be the number that was written.
        if (fabs(real) >= 0x1p53)
            return convert_refuse(self, type, text, "it is out of range");
        *integer_p = (int64_t)real;
    }
    return type->kind == TYPE_BIGINT || *integer_p == (int32_t)*integer_p ||
           convert_refuse(self, type, text, "it is out of range");
}

static bool read_time(converter_t *self, const type_t *type, text_t text, int64_t *time_p) {
    stamp_status_t status = stamp_read(&self->stamps, text, self->now, type->kind == TYPE_DATE, time_p);
    if (status == STAMP_AMBIGUOUS)
        return convert_refuse(self, type, text,
                              "the order of day and month is ambiguous; set time_format, such as \"dd/MM/yyyy\" or "
                              "\"MM/dd/yyyy\"");
    if (status == STAMP_INVALID)
        return convert_refuse(self, type, text,
                              self->stamps.rules->pattern ? "it does not match time_format"
                                                          : "if it is a valid time, set time_format or time_unit");
    if (type->kind != TYPE_DATE)
        return true;
    *time_p /= DAY;
    double number = 0;
    return *time_p || self->stamps.rules->unit_ns || self->stamps.rules->pattern || !real_parse(text, &number) ||
           number == 0 || convert_refuse(self, type, text, CONVERT_SERIAL_DAY_HINT);
}

static bool read_interval(const type_t *type, text_t text, int64_t *interval_p) {
    int64_t months = 0, duration = 0;
    if (!interval_parse(text, &months, &duration))
        return type->kind == TYPE_INTERVAL && duration_parse(text, interval_p);
    *interval_p = type->kind == TYPE_MONTHS ? months : duration;
    return (type->kind == TYPE_MONTHS ? duration : months) == 0;
}

static bool read_base64(text_t text, arena_t *scratch, value_t *value_p) {
    unsigned char *bytes = arena_alloc(scratch, text.size);
    int size = text.size % 4 ? -1 : EVP_DecodeBlock(bytes, (const unsigned char *)text.data, (int)text.size);
    if (size < 3)
        return false;
    size -= (text.data[text.size - 1] == '=') + (text.data[text.size - 2] == '=');
    *value_p = value_text((text_t){(const char *)bytes, (size_t)size});
    return true;
}

static bool read_nested(converter_t *self, const type_t *type, text_t text, value_t *value_p) {
    json_t json;
    if (!json_parse(text, &json) || json_is_string(json))
        return convert_refuse(self, type, text, NULL);
    return convert_json(self, type, json, value_p);
}

bool convert_text(converter_t *self, const type_t *type, text_t text, value_t *value_p) {
    if (type->kind == TYPE_STRING) {
        *value_p = value_text(text);
        return true;
    }
    text = text_trim(text);
    *value_p = (value_t){.null = !text.size || text_is(text, "null") || type->kind == TYPE_NULL};
    if (value_p->null)
        return true;
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return read_boolean(text, &value_p->integer) || convert_refuse(self, type, text, NULL);
    case TYPE_INT:
    case TYPE_BIGINT:
        return read_integer(self, type, text, &value_p->integer);
    case TYPE_DOUBLE:
        return read_real(text, &value_p->real) || convert_refuse(self, type, text, NULL);
    case TYPE_TIMESTAMP:
    case TYPE_DATE:
        return read_time(self, type, text, &value_p->integer);
    case TYPE_INTERVAL:
    case TYPE_MONTHS:
        return read_interval(type, text, &value_p->integer) || convert_refuse(self, type, text, NULL);
    case TYPE_BINARY:
        return read_base64(text, self->scratch, value_p) || convert_refuse(self, type, text, "expected base64");
    default:
        return read_nested(self, type, text, value_p);
    }
}
