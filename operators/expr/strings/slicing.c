// Parts of a string. Each borrows from its argument.
#include "operators/expr/strings/strings.h"
#include "runtime/text/utf8.h"

static text_t trim_start(text_t text, text_t characters) {
    while (text.size) {
        text_t first = {text.data, text_next_character(text, 0)};
        if (text_find(characters, first, 0) == TEXT_NOT_FOUND)
            break;
        text = text_after(text, first.size);
    }
    return text;
}

static text_t trim_end(text_t text, text_t characters) {
    while (text.size) {
        size_t last = text.size - 1;
        while (last && byte_continues(text.data[last]))
            last--;
        if (text_find(characters, text_after(text, last), 0) == TEXT_NOT_FOUND)
            break;
        text.size = last;
    }
    return text;
}

value_t string_trim(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    text_t characters = call_text(call, args, 1, TEXT(" "));
    return value_text(trim_end(trim_start(value_as_text(args[0]), characters), characters));
}

value_t string_ltrim(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    return value_text(trim_start(value_as_text(args[0]), call_text(call, args, 1, TEXT(" "))));
}

value_t string_rtrim(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    return value_text(trim_end(value_as_text(args[0]), call_text(call, args, 1, TEXT(" "))));
}

// How many bytes the first `count` characters take.
static size_t size_of(text_t text, int64_t count, bool binary) {
    if (count <= 0)
        return 0;
    if ((size_t)count >= text.size)
        return text.size;
    return binary || text_is_ascii((text_t){text.data, (size_t)count}) ? (size_t)count
                                                                       : utf8_offset(text, (size_t)count);
}

text_t string_slice(text_t text, int64_t position, int64_t length, bool binary) {
    int64_t start = position > 0 ? position - 1 : 0;
    if (position < 0)
        start = position + (int64_t)(binary ? text.size : string_count(text));
    text = text_after(text, size_of(text, start, binary));
    return (text_t){text.data, size_of(text, start < 0 ? length + start : length, binary)};
}

value_t string_substring(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    return value_text(string_slice(value_as_text(args[0]), args[1].integer, call_integer(call, args, 2, INT32_MAX),
                                   call->type->kind == TYPE_BINARY));
}

value_t string_left(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    return value_text(string_slice(value_as_text(args[0]), 1, args[1].integer, call->type->kind == TYPE_BINARY));
}

value_t string_right(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_text(string_slice(value_as_text(args[0]), -args[1].integer, args[1].integer, false));
}

// Delimiters may overlap here, as they may in Spark's substring_index.
static size_t find_nth(text_t text, text_t delimiter, int64_t n) {
    size_t found = text_find(text, delimiter, 0);
    while (--n > 0 && found != TEXT_NOT_FOUND)
        found = text_find(text, delimiter, found + 1);
    return found;
}

static size_t find_nth_last(text_t text, text_t delimiter, int64_t n) {
    for (size_t at = text.size; at-- > 0;)
        if (text.data[at] == delimiter.data[0] && text_starts_with(text_after(text, at), delimiter) && --n == 0)
            return at;
    return TEXT_NOT_FOUND;
}

value_t string_substring_index(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    text_t text = value_as_text(args[0]), delimiter = value_as_text(args[1]);
    int64_t count = args[2].integer;
    if (!count || !delimiter.size)
        return value_text(TEXT(""));
    size_t found = count > 0 ? find_nth(text, delimiter, count) : find_nth_last(text, delimiter, -count);
    if (found == TEXT_NOT_FOUND)
        return args[0];
    return value_text(count > 0 ? text_between(text, 0, found) : text_after(text, found + delimiter.size));
}

// Takes the text up to the next delimiter, and the delimiter. False if there is none.
static bool take_part(text_t *rest, text_t delimiter, text_t *part_p) {
    size_t found = delimiter.size ? text_find(*rest, delimiter, 0) : TEXT_NOT_FOUND;
    *part_p = *rest;
    if (found == TEXT_NOT_FOUND)
        return false;
    part_p->size = found;
    *rest = text_after(*rest, found + delimiter.size);
    return true;
}

value_t string_split_part(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    text_t rest = value_as_text(args[0]), delimiter = value_as_text(args[1]), part;
    int64_t wanted = args[2].integer;
    if (!wanted)
        return eval_fail(eval, "split_part: there is no part 0; they count from 1, or from -1 at the end");
    if (wanted < 0) {
        wanted += 2;
        for (text_t all = rest; take_part(&all, delimiter, &part);)
            wanted++;
    }
    while (take_part(&rest, delimiter, &part) && wanted > 1)
        wanted--;
    return value_text(wanted == 1 ? part : TEXT(""));
}
