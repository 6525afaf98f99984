#include "operators/expr/conversion.h"

#include "operators/expr/coerce.h"
#include "operators/expr/literals.h"
#include "runtime/memory.h"
#include "runtime/text/number.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

#include <math.h>

#define CONVERTER(name) static value_t name(const conversion_t *self, value_t value, eval_t *eval)

__attribute__((cold)) static value_t reject(const conversion_t *self, value_t value, eval_t *eval, const char *why) {
    if (self->lenient)
        return VALUE_NULL;
    return eval_fail(eval, "cannot cast %s to %s: %s; try_cast gives NULL instead", eval_quote(eval, self->from, value),
                     type_name(self->to, &eval->scratch), why);
}

CONVERTER(overflow) {
    return reject(self, value, eval, "it is out of range");
}

CONVERTER(malformed) {
    return reject(self, value, eval, "it is malformed");
}

static value_t in_range(const conversion_t *self, value_t value, int64_t result, eval_t *eval) {
    bool is_narrow = self->to->kind == TYPE_INT || self->to->kind == TYPE_MONTHS;
    return is_narrow && result != (int32_t)result ? overflow(self, value, eval) : value_integer(result);
}

static value_t truncate_real(const conversion_t *self, value_t value, double real, eval_t *eval) {
    return real >= -0x1p63 && real <= 0x1p63 ? in_range(self, value, real == 0x1p63 ? INT64_MAX : (int64_t)real, eval)
                                             : overflow(self, value, eval);
}

CONVERTER(keep) {
    (void)self, (void)eval;
    return value;
}

CONVERTER(narrow) {
    return in_range(self, value, value.integer, eval);
}

CONVERTER(integer_to_boolean) {
    (void)self, (void)eval;
    return value_integer(value.integer != 0);
}

CONVERTER(integer_to_real) {
    (void)self, (void)eval;
    return value_real((double)value.integer);
}

CONVERTER(real_to_boolean) {
    (void)self, (void)eval;
    return value_integer(value.real != 0);
}

CONVERTER(real_to_integer) {
    return truncate_real(self, value, value.real, eval);
}

CONVERTER(real_to_time) {
    return truncate_real(self, value, value.real * (double)SECOND, eval);
}

CONVERTER(integer_to_time) {
    int64_t time = 0;
    bool overflows = __builtin_mul_overflow(value.integer, self->from->kind == TYPE_DATE ? DAY : SECOND, &time);
    return overflows ? overflow(self, value, eval) : value_integer(time);
}

CONVERTER(timestamp_to_integer) {
    return in_range(self, value, floor_divide(value.integer, SECOND), eval);
}

CONVERTER(interval_to_integer) {
    return in_range(self, value, value.integer / SECOND, eval);
}

CONVERTER(time_to_real) {
    (void)self, (void)eval;
    return value_real((double)value.integer / (double)SECOND);
}

CONVERTER(timestamp_to_date) {
    (void)self, (void)eval;
    return value_integer(floor_divide(value.integer, DAY));
}

#define PARSER(name, parse)                                                                                            \
    CONVERTER(name) {                                                                                                  \
        int64_t result = 0;                                                                                            \
        return parse(text_trim(value_as_text(value)), &result) ? in_range(self, value, result, eval)                   \
                                                               : malformed(self, value, eval);                         \
    }

static bool parse_utc(text_t text, int64_t *time_p) {
    return timestamp_parse(text, NULL, time_p);
}

PARSER(string_to_boolean, literal_parse_boolean)
PARSER(string_to_integer, integer_parse)
PARSER(string_to_timestamp, parse_utc)
PARSER(string_to_date, date_parse)
PARSER(string_to_interval, literal_parse_interval)
PARSER(string_to_months, literal_parse_months)

CONVERTER(string_to_real) {
    double real = 0;
    return literal_parse_real(text_trim(value_as_text(value)), &real) ? value_real(real) : malformed(self, value, eval);
}

CONVERTER(binary_to_string) {
    (void)self;
    if (utf8_is_valid(value_as_text(value)))
        return value;
    buffer_t *out = eval_buffer(eval);
    utf8_write_repaired(value_as_text(value), out);
    return eval_text(eval, buffer_text(out));
}

CONVERTER(any_to_string) {
    buffer_t *out = eval_buffer(eval);
    render_sql(self->from, value, out);
    return eval_text(eval, buffer_text(out));
}

CONVERTER(convert_items) {
    value_t *items = arena_alloc(&eval->scratch, value.size * sizeof *items);
    size_t period = coerce_child_count(self->to);
    for (size_t i = 0, which = 0; i < value.size; i++, which = which + 1 < period ? which + 1 : 0) {
        const conversion_t *item = self->items[which];
        items[i] = value.items[i].null ? VALUE_NULL : item->convert(item, value.items[i], eval);
        if (items[i].null && which == 0 && self->to->kind == TYPE_MAP)
            return VALUE_NULL;
    }
    return value_items(items, value.size);
}

#define KIND(name) (1U << TYPE_##name)
#define INTEGERS (KIND(INT) | KIND(BIGINT))
#define TIMES (KIND(TIMESTAMP) | KIND(INTERVAL))

// The first that matches applies.
static const struct {
    unsigned from, to;
    value_t (*convert)(const conversion_t *self, value_t value, eval_t *eval);
    bool never_fails;
} rules[] = {
    {KIND(BOOLEAN) | KIND(INT) | KIND(MONTHS), INTEGERS, keep, true},
    {INTEGERS, KIND(INT) | KIND(MONTHS), narrow, false},
    {INTEGERS, KIND(BOOLEAN), integer_to_boolean, true},
    {INTEGERS | KIND(BOOLEAN) | KIND(MONTHS), KIND(DOUBLE), integer_to_real, true},
    {INTEGERS, TIMES, integer_to_time, false},
    {KIND(DOUBLE), KIND(BOOLEAN), real_to_boolean, true},
    {KIND(DOUBLE), INTEGERS, real_to_integer, false},
    {KIND(DOUBLE), TIMES, real_to_time, false},
    {KIND(TIMESTAMP), INTEGERS, timestamp_to_integer, false},
    {KIND(INTERVAL), INTEGERS, interval_to_integer, false},
    {TIMES, KIND(DOUBLE), time_to_real, true},
    {KIND(TIMESTAMP), KIND(DATE), timestamp_to_date, true},
    {KIND(DATE), KIND(TIMESTAMP), integer_to_time, false},
    {KIND(STRING), KIND(BOOLEAN), string_to_boolean, false},
    {KIND(STRING), INTEGERS, string_to_integer, false},
    {KIND(STRING), KIND(DOUBLE), string_to_real, false},
    {KIND(STRING), KIND(TIMESTAMP), string_to_timestamp, false},
    {KIND(STRING), KIND(DATE), string_to_date, false},
    {KIND(STRING), KIND(INTERVAL), string_to_interval, false},
    {KIND(STRING), KIND(MONTHS), string_to_months, false},
    {KIND(STRING), KIND(BINARY), keep, true},
    {KIND(BINARY), KIND(STRING), binary_to_string, false},
    {KIND(ARRAY) | KIND(MAP) | KIND(STRUCT), KIND(STRING), any_to_string, false},
    {~0U, KIND(STRING), any_to_string, true},
};

static const conversion_t *plan_items(conversion_t *self, arena_t *arena) {
    size_t count = coerce_child_count(self->to);
    self->items = ARENA_NEW(arena, const conversion_t *, count);
    for (size_t i = 0; i < count; i++) {
        self->items[i] = conversion_new(type_of_item(self->from, i), type_of_item(self->to, i), self->lenient, arena);
        if (!self->items[i])
            return NULL;
        self->never_fails = self->never_fails && self->items[i]->never_fails;
        if (self->items[i]->convert != keep)
            self->convert = convert_items;
    }
    return self;
}

const conversion_t *conversion_new(const type_t *from, const type_t *to, bool lenient, arena_t *arena) {
    conversion_t *self = ARENA_NEW(arena, conversion_t, 1);
    *self = (conversion_t){.convert = keep, .from = from, .to = to, .lenient = lenient, .never_fails = true};
    if (from->kind == TYPE_NULL || type_equal(from, to))
        return self;
    if (from->kind == to->kind)
        return from->field_count == to->field_count ? plan_items(self, arena) : NULL;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if ((rules[i].from & 1U << from->kind) && (rules[i].to & 1U << to->kind)) {
            self->convert = rules[i].convert;
            self->never_fails = rules[i].never_fails || (lenient && to->kind != TYPE_STRING);
            return self;
        }
    }
    return NULL;
}
