// Numbers, strings, typed literals, intervals and types.
#include "config/sql/parser.h"

#include "runtime/memory.h"
#include "runtime/text/ddl.h"
#include "runtime/text/number.h"
#include "runtime/time/timestamp.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

static const char interval_units[] = "YEAR YEARS MONTH MONTHS WEEK WEEKS DAY DAYS HOUR HOURS MINUTE MINUTES SECOND "
                                     "SECONDS MILLISECOND MILLISECONDS MICROSECOND MICROSECONDS";

static const ast_t *parse_real(parser_t *p, size_t offset, const char *sign, text_t digits) {
    // "1." and ".5" are given the digits that they leave out.
    const char *point = memchr(digits.data, '.', digits.size);
    size_t head = point && !isdigit((unsigned char)point[1]) ? (size_t)(point + 1 - digits.data) : 0;
    const char *text = arena_printf(p->c->arena, "%s%s%.*s%s%.*s", sign, point == digits.data ? "0" : "", (int)head,
                                    digits.data, head ? "0" : "", TEXT_ARGS(text_after(digits, head)));
    double real = 0;
    if (!real_parse(text_of(text), &real) || !isfinite(real))
        compiler_fail(p->c, offset, "this number is out of range for DOUBLE");
    return ast_literal(p, offset, &type_double, value_real(real));
}

static const ast_t *parse_number(parser_t *p) {
    size_t offset = parser_offset(p);
    const char *sign = parser_accept(p, "-") ? "-" : "";
    text_t digits = text_of(parser_next(p)->text);
    while (isalpha((unsigned char)digits.data[digits.size - 1]))
        digits.size--;
    const char *suffix = digits.data + digits.size;
    int64_t integer = 0;
    bool is_whole = integer_parse(text_of(arena_printf(p->c->arena, "%s%.*s", sign, TEXT_ARGS(digits))), &integer);
    if (name_is_among(suffix, "D F BD") || (!is_whole && !*suffix))
        return parse_real(p, offset, sign, digits);
    int64_t most = same_name(suffix, "Y") ? INT8_MAX : same_name(suffix, "S") ? INT16_MAX : INT64_MAX;
    if (!is_whole || integer > most || integer < -most - 1)
        compiler_fail(p->c, offset, "this is not a whole number in the range of the suffix %s", suffix);
    bool is_big = same_name(suffix, "L") || integer > INT32_MAX || integer < INT32_MIN;
    return ast_literal(p, offset, is_big ? &type_bigint : &type_int, value_integer(integer));
}

// Strings that follow each other are one.
static text_t parse_string(parser_t *p) {
    while (parser_peek(p, 0)->kind == TOKEN_STRING) {
        const token_t *token = parser_next(p);
        buffer_append(&p->c->scratch, token->text, token->size);
    }
    size_t size = p->c->scratch.size;
    return (text_t){compiler_take_text(p->c), size};
}

static const ast_t *binary_literal(parser_t *p, size_t offset, text_t hex) {
    if (strspn(hex.data, "0123456789abcdefABCDEF") != hex.size)
        compiler_fail(p->c, offset, "a binary literal holds only hexadecimal digits");
    const char *even = hex.size % 2 ? arena_printf(p->c->arena, "0%s", hex.data) : hex.data;
    size_t size = (hex.size + 1) / 2;
    char *bytes = arena_alloc(p->c->arena, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)strtol((char[]){even[2 * i], even[2 * i + 1], 0}, NULL, 16);
    return ast_literal(p, offset, &type_binary, value_text((text_t){bytes, size}));
}

static const ast_t *parse_typed(parser_t *p) {
    const token_t *word = parser_next(p);
    text_t text = parse_string(p);
    if (token_is(word, "X"))
        return binary_literal(p, word->offset, text);
    if (token_is(word, "TIME"))
        compiler_unsupported(p->c, word->offset, "the TIME type", NULL);
    const type_t *type = token_is(word, "DATE") ? &type_date : &type_timestamp;
    expr_error_t err = {0};
    const expr_t *value = expr_cast(p->c->arena, expr_literal(p->c->arena, &type_string, value_text(text)), type, &err);
    if (!value || value->kind != EXPR_LITERAL)
        compiler_fail(p->c, word->offset, "this is not a valid %s; write it like '2026-03-01%s'",
                      type_name(type, p->c->arena), type == &type_date ? "" : " 10:00:00");
    return ast_literal(p, word->offset, type, value->literal);
}

// The fields of INTERVAL '1 02:03:04' DAY TO SECOND and its like, each with what comes before it.
static const struct {
    const char *unit;
    char separator;
    long limit;
} interval_fields[] = {{"YEAR", 0, 0},    {"MONTH", '-', 12},  {"DAY", 0, 0},
                       {"HOUR", ' ', 24}, {"MINUTE", ':', 60}, {"SECOND", ':', 60}};

// Writes the fields as "1 DAY 02 HOUR ...".
static bool spell_out_fields(const char *text, bool negative, const char *first, const char *last, buffer_t *out) {
    size_t field = 0;
    while (field < COUNT_OF(interval_fields) && !same_name(interval_fields[field].unit, first))
        field++;
    negative ^= *text == '-';
    text += *text == '-' || *text == '+';
    for (size_t start = field; field < COUNT_OF(interval_fields); field++) {
        size_t size = 0;
        if (field > start) {
            if (!*text || *text != interval_fields[field].separator)
                return false;
            text++;
            if (strtol(text, NULL, 10) >= interval_fields[field].limit)
                return false;
        }
        if (!(size = strspn(text, "0123456789.")))
            return false;
        buffer_printf(out, "%s%.*s %s ", negative ? "-" : "", (int)size, text, interval_fields[field].unit);
        text += size;
        if (same_name(interval_fields[field].unit, last))
            return field > start && !*text;
    }
    return false;
}

static bool sees_quantity(const parser_t *p, size_t ahead) {
    ahead += token_is(parser_peek(p, ahead), "+ -");
    token_kind_t kind = parser_peek(p, ahead)->kind;
    return (kind == TOKEN_NUMBER || kind == TOKEN_STRING) && token_is(parser_peek(p, ahead + 1), interval_units);
}

// Writes the quantities to the scratch buffer as interval_parse reads them.
static bool parse_quantities(parser_t *p) {
    while (sees_quantity(p, 0)) {
        bool negative = parser_sees(p, "+ -") && token_is(parser_next(p), "-");
        const char *amount = parser_next(p)->text;
        const char *unit = parser_next(p)->text;
        if (parser_accept(p, "TO"))
            return spell_out_fields(amount, negative, unit, parser_next(p)->text, &p->c->scratch);
        if (strpbrk(amount, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"))
            return false;
        negative ^= *amount == '-';
        buffer_printf(&p->c->scratch, "%s%s %s ", negative ? "-" : "", amount + (*amount == '-'), unit);
    }
    return true;
}

static const ast_t *parse_interval(parser_t *p) {
    size_t offset = parser_next(p)->offset;
    bool is_valid = true;
    if (sees_quantity(p, 0)) {
        is_valid = parse_quantities(p);
    } else if (parser_peek(p, 0)->kind == TOKEN_STRING) {
        buffer_append_string(&p->c->scratch, parser_next(p)->text);
    } else {
        parser_next(p);
        parser_expected(p, "a unit such as SECONDS, MINUTES, HOURS or DAYS");
    }
    const char *text = compiler_take_text(p->c);
    int64_t months = 0;
    int64_t duration = 0;
    if (!is_valid || !interval_parse(text_trim(text_of(text)), &months, &duration))
        compiler_fail(p->c, offset, "this is not a valid interval; write it like INTERVAL 5 MINUTES");
    if (months && duration)
        compiler_unsupported(p->c, offset, "an interval of both months and days or less", "add them one at a time");
    if (months || (!duration && (strcasestr(text, "month") || strcasestr(text, "year"))))
        return ast_literal(p, offset, &type_months, value_integer(months));
    return ast_literal(p, offset, &type_interval, value_integer(duration));
}

const ast_t *parse_literal(parser_t *p) {
    const token_t *token = parser_peek(p, 0);
    token_kind_t following = parser_peek(p, 1)->kind;
    if (token->kind == TOKEN_NUMBER || (token_is(token, "-") && following == TOKEN_NUMBER))
        return parse_number(p);
    if (token->kind == TOKEN_STRING)
        return ast_literal(p, token->offset, &type_string, value_text(parse_string(p)));
    if (parser_accept(p, "NULL"))
        return ast_literal(p, token->offset, &type_null, VALUE_NULL);
    if (token_is(token, "TRUE FALSE"))
        return ast_literal(p, token->offset, &type_boolean, value_integer(token_is(parser_next(p), "TRUE")));
    if (following == TOKEN_STRING && token_is(token, "DATE TIME TIMESTAMP TIMESTAMP_LTZ TIMESTAMP_NTZ X"))
        return parse_typed(p);
    if (token_is(token, "INTERVAL") && (following == TOKEN_STRING || following == TOKEN_NUMBER || sees_quantity(p, 1)))
        return parse_interval(p);
    return NULL;
}

const type_t *parse_type(parser_t *p) {
    size_t at = parser_offset(p);
    tocsin_error_t err = {0};
    const type_t *type = ddl_parse_type(text_of(p->sql), &at, p->c->arena, &err);
    if (!type)
        compiler_fail(p->c, at, "%s", err.message);
    while (parser_peek(p, 0)->kind != TOKEN_END && parser_offset(p) < at)
        parser_next(p);
    return type;
}
