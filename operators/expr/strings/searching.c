// Questions about a string.
#include "operators/expr/strings/strings.h"
#include "runtime/text/utf8.h"

size_t string_count(text_t text) {
    return text_is_ascii(text) ? text.size : utf8_length(text);
}

value_t string_length(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer((int64_t)string_count(value_as_text(args[0])));
}

value_t string_octet_length(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(args[0].size);
}

value_t string_bit_length(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    int64_t bits = 8 * (int64_t)args[0].size;
    return bits > INT32_MAX ? eval_fail(eval, "bit_length overflows an INT") : value_integer(bits);
}

value_t string_ascii(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    size_t at = 0;
    return value_integer(args[0].size ? utf8_next(value_as_text(args[0]), &at) : 0);
}

value_t string_contains(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(text_find(value_as_text(args[0]), value_as_text(args[1]), 0) != TEXT_NOT_FOUND);
}

value_t string_starts_with(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(text_starts_with(value_as_text(args[0]), value_as_text(args[1])));
}

value_t string_ends_with(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(text_ends_with(value_as_text(args[0]), value_as_text(args[1])));
}

// As in Spark, the empty string is at 1 wherever the search starts.
static value_t position_of(text_t text, text_t part, size_t skipped) {
    size_t found = text_find(text, part, part.size ? utf8_offset(text, skipped) : 0);
    return value_integer(found == TEXT_NOT_FOUND ? 0 : (int64_t)string_count(text_between(text, 0, found)) + 1);
}

value_t string_instr(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return position_of(value_as_text(args[0]), value_as_text(args[1]), 0);
}

// A NULL start gives 0, and not NULL.
value_t string_locate(const expr_t *call, eval_t *eval) {
    value_t start = call->arg_count > 2 ? expr_run(call->args[2], eval) : value_integer(1);
    if (start.null)
        return value_integer(0);
    value_t part = expr_run(call->args[0], eval);
    value_t text = part.null ? VALUE_NULL : expr_run(call->args[1], eval);
    if (text.null)
        return VALUE_NULL;
    if (start.integer < 1)
        return value_integer(0);
    return position_of(value_as_text(text), value_as_text(part), (size_t)start.integer - 1);
}

value_t string_find_in_set(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    text_t list = value_as_text(args[1]);
    int64_t place = 1;
    for (size_t start = 0, end = 0; end <= list.size; end++) {
        if (end < list.size && list.data[end] != ',')
            continue;
        if (text_equal(text_between(list, start, end), value_as_text(args[0])))
            return value_integer(place);
        start = end + 1;
        place++;
    }
    return value_integer(0);
}

value_t string_luhn_check(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    uint64_t sum = 0;
    for (size_t i = 0; i < args[0].size; i++) {
        unsigned digit = byte_digit(args[0].text[args[0].size - 1 - i]);
        if (digit > 9)
            return value_integer(false);
        digit <<= i % 2;
        sum += digit / 10 + digit % 10;
    }
    return value_integer(args[0].size && sum % 10 == 0);
}
