// format_string, after java.util.Formatter: %[argument$][flags][width][.precision]conversion.
#include "operators/expr/items.h"
#include "operators/expr/strings/decimals.h"
#include "operators/expr/strings/letter_case.h"
#include "operators/expr/strings/strings.h"
#include "runtime/text/render.h"
#include "runtime/text/scan.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH_DIGITS = 6, DEFAULT_PRECISION = 6 };

typedef struct {
    text_t source, flags;
    size_t argument;      // Of the call, or 0 if it takes none.
    int width, precision; // -1 if absent.
    char conversion;      // In lower case.
    bool upper;
} field_format_t;

typedef struct {
    const expr_t *call;
    text_t rest;
    size_t next_argument, last_argument;
} format_reader_t;

static bool is_flag(char byte) {
    return byte && strchr("-#+ 0,(<", byte);
}

static bool is_text(char byte) {
    return byte != '%';
}

static bool has_flag(const field_format_t *field, char flag) {
    return memchr(field->flags.data, flag, field->flags.size);
}

static bool suits(char conversion, type_kind_t kind) {
    if (kind == TYPE_NULL || strchr("sb", conversion))
        return true;
    if (strchr("feg", conversion))
        return kind == TYPE_DOUBLE;
    return kind == TYPE_INT || (kind == TYPE_BIGINT && conversion != 'c');
}

// The reader is at a %. NULL, or what is wrong with the field.
static const char *read_field(format_reader_t *self, field_format_t *field) {
    *field = (field_format_t){.source = scan_take(&self->rest, 1), .width = -1, .precision = -1};
    int index = 0;
    text_t indexed = self->rest;
    bool has_index = scan_digits(&indexed, 1, WIDTH_DIGITS, &index) && scan_char(&indexed, '$');
    if (has_index)
        self->rest = indexed;
    field->flags = scan_while(&self->rest, is_flag);
    scan_digits(&self->rest, 1, WIDTH_DIGITS, &field->width);
    bool complete = !scan_char(&self->rest, '.') || scan_digits(&self->rest, 1, WIDTH_DIGITS, &field->precision);
    char letter = self->rest.size ? scan_take(&self->rest, text_next_character(self->rest, 0)).data[0] : '\0';
    field->source.size = (size_t)(self->rest.data - field->source.data);
    if (!complete || !letter || !strchr("sSdxXofeEgGbBcCn%", letter))
        return "is not a known conversion";
    field->conversion = (char)(letter | 0x20);
    field->upper = letter != field->conversion;
    if (letter == '%' || letter == 'n')
        return NULL;
    if (!has_flag(field, '<'))
        self->last_argument = has_index ? (size_t)index : ++self->next_argument;
    field->argument = self->last_argument;
    if (!field->argument || field->argument >= self->call->arg_count)
        return "has no argument";
    if (field->precision >= 0 && strchr("dxoc", field->conversion))
        return "takes no precision";
    return suits(field->conversion, self->call->args[field->argument]->type->kind)
               ? NULL
               : "does not suit the type of its argument";
}

static void insert(buffer_t *out, size_t at, char byte, size_t count) {
    buffer_reserve(out, count);
    memmove(out->data + at + count, out->data + at, out->size - at);
    memset(out->data + at, byte, count);
    out->size += count;
}

static void write_scientific(decimal_t decimal, int decimals, buffer_t *out) {
    decimal_round(&decimal, decimals + 1);
    int power = decimal.count ? decimal.exponent - 1 : 0;
    decimal.exponent = 1;
    decimal_write(&decimal, (decimal_layout_t){1, decimals, 0}, out);
    buffer_printf(out, "e%+03d", power);
}

static void write_magnitude(const field_format_t *field, decimal_t decimal, buffer_t *out) {
    int decimals = field->conversion == 'd' ? 0 : field->precision < 0 ? DEFAULT_PRECISION : field->precision;
    bool scientific = field->conversion == 'e';
    if (field->conversion == 'g') {
        int significant = decimals ? decimals : 1;
        decimal_round(&decimal, significant);
        scientific = decimal.exponent < -3 || decimal.exponent > significant;
        decimals = significant - (scientific || !decimal.count ? 1 : decimal.exponent);
    }
    if (scientific) {
        write_scientific(decimal, decimals, out);
        return;
    }
    decimal_round(&decimal, decimal.exponent + decimals);
    decimal_write(&decimal, (decimal_layout_t){1, decimals, has_flag(field, ',') ? 3 : 0}, out);
}

// These two return where zeros may pad the number, or 0 if they may not: the offset in `out`, plus one.
static size_t write_signed(const field_format_t *field, const type_t *type, value_t number, buffer_t *out) {
    bool real = type->kind == TYPE_DOUBLE;
    if (real && isnan(number.real)) {
        buffer_append_string(out, "NaN");
        return 0;
    }
    bool negative = real ? signbit(number.real) != 0 : number.integer < 0, infinite = real && isinf(number.real);
    bool brackets = negative && has_flag(field, '(');
    if (negative || has_flag(field, '+') || has_flag(field, ' '))
        buffer_append_string(out, brackets ? "(" : negative ? "-" : has_flag(field, '+') ? "+" : " ");
    size_t digits = out->size;
    if (infinite)
        buffer_append_string(out, "Infinity");
    else
        write_magnitude(field, decimal_of(type, number), out);
    buffer_append_string(out, brackets ? ")" : "");
    return infinite ? 0 : digits + 1;
}

static size_t write_unsigned(const field_format_t *field, const type_t *type, value_t number, buffer_t *out) {
    if (has_flag(field, '#'))
        buffer_append_string(out, field->conversion == 'x' ? "0x" : "0");
    size_t digits = out->size;
    buffer_printf(out, field->conversion == 'x' ? "%" PRIx64 : "%" PRIo64,
                  type->kind == TYPE_INT ? (uint32_t)number.integer : (uint64_t)number.integer);
    return digits + 1;
}

static void write_words(const field_format_t *field, const type_t *type, value_t value, buffer_t *out) {
    size_t start = out->size;
    if (field->conversion == 'b') {
        buffer_append_string(out, value.null || (type->kind == TYPE_BOOLEAN && !value.integer) ? "false" : "true");
    } else if (field->conversion == 'c' && !value.null) {
        uint64_t code = (uint64_t)value.integer;
        utf8_write(code > 0x10FFFF || code >> 11 == 0xD800 >> 11 ? 0xFFFD : (uint32_t)code, out);
    } else {
        render_sql(type, value, out);
    }
    if (field->precision >= 0)
        out->size = start + utf8_offset(text_after(buffer_text(out), start), (size_t)field->precision);
}

static void write_field(const field_format_t *field, const type_t *type, value_t value, eval_t *eval, buffer_t *out) {
    size_t start = out->size, zeros_at = 0;
    if (!field->argument)
        buffer_append_char(out, field->conversion == 'n' ? '\n' : '%');
    else if (value.null || strchr("sbc", field->conversion))
        write_words(field, type, value, out);
    else
        zeros_at = (strchr("xo", field->conversion) ? write_unsigned : write_signed)(field, type, value, out);
    text_t written = text_after(buffer_text(out), start);
    if (field->upper) {
        written.data = arena_string(&eval->scratch, written);
        out->size = start;
        letter_case_write_upper(written, out);
    }
    int64_t missing = field->width - (int64_t)string_count(text_after(buffer_text(out), start));
    if (missing > 0 && zeros_at && has_flag(field, '0'))
        insert(out, zeros_at - 1, '0', (size_t)missing);
    else if (missing > 0)
        insert(out, has_flag(field, '-') ? out->size : start, ' ', (size_t)missing);
}

bool string_bind_format(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena;
    if (call->args[0]->kind != EXPR_LITERAL || call->args[0]->literal.null)
        return true;
    format_reader_t reader = {.call = call, .rest = value_as_text(call->args[0]->literal)};
    for (scan_while(&reader.rest, is_text); reader.rest.size; scan_while(&reader.rest, is_text)) {
        field_format_t field;
        const char *problem = read_field(&reader, &field);
        if (problem)
            return expr_refuse(err, 0, "format_string: %.*s %s", TEXT_ARGS(field.source), problem);
    }
    return true;
}

value_t string_format(const expr_t *call, eval_t *eval) {
    value_t args = items_of_arguments(call, eval);
    if (args.null || args.items[0].null)
        return VALUE_NULL;
    format_reader_t reader = {.call = call, .rest = value_as_text(args.items[0])};
    buffer_t *out = eval_buffer(eval);
    while (reader.rest.size && result_fits(out)) {
        if (is_text(reader.rest.data[0])) {
            buffer_append_text(out, scan_while(&reader.rest, is_text));
            continue;
        }
        field_format_t field;
        const char *problem = read_field(&reader, &field);
        if (problem)
            return eval_fail(eval, "format_string: %.*s %s", TEXT_ARGS(field.source), problem);
        write_field(&field, call->args[field.argument]->type, args.items[field.argument], eval, out);
    }
    return result_repaired(out, eval);
}
