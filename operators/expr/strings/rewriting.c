// Strings with parts replaced.
#include "operators/expr/items.h"
#include "operators/expr/strings/strings.h"
#include "runtime/text/utf8.h"

#include <utf8proc.h>

// In the order of mask's arguments.
enum { MASK_UPPER, MASK_LOWER, MASK_DIGIT, MASK_OTHER, MASK_KINDS };

static void write_replaced(text_t text, text_t search, text_t replacement, buffer_t *out) {
    for (size_t found; result_fits(out) && (found = text_find(text, search, 0)) != TEXT_NOT_FOUND;) {
        buffer_append(out, text.data, found);
        buffer_append_text(out, replacement);
        text = text_after(text, found + search.size);
    }
    buffer_append_text(out, text);
}

value_t string_replace(const expr_t *call, const value_t *args, eval_t *eval) {
    if (!args[1].size)
        return args[0];
    buffer_t *out = eval_buffer(eval);
    write_replaced(value_as_text(args[0]), value_as_text(args[1]), call_text(call, args, 2, TEXT("")), out);
    return result_text(out, eval);
}

value_t string_quote(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    buffer_append_char(out, '\'');
    write_replaced(value_as_text(args[0]), TEXT("'"), TEXT("\\'"), out);
    buffer_append_char(out, '\'');
    return result_text(out, eval);
}

value_t string_translate(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    text_t text = value_as_text(args[0]), from = value_as_text(args[1]), to = value_as_text(args[2]);
    buffer_t *out = eval_buffer(eval);
    while (text.size && result_fits(out)) {
        text_t character = {text.data, text_next_character(text, 0)};
        text = text_after(text, character.size);
        size_t found = text_find(from, character, 0);
        if (found != TEXT_NOT_FOUND)
            character = string_slice(to, (int64_t)string_count(text_between(from, 0, found)) + 1, 1, false);
        buffer_append_text(out, character);
    }
    return result_text(out, eval);
}

value_t string_overlay(const expr_t *call, const value_t *args, eval_t *eval) {
    text_t text = value_as_text(args[0]), replacement = value_as_text(args[1]);
    int64_t position = args[2].integer, length = call_integer(call, args, 3, -1);
    if (length < 0)
        length = (int64_t)string_count(replacement);
    buffer_t *out = eval_buffer(eval);
    buffer_append_text(out, string_slice(text, 1, position - 1, false));
    buffer_append_text(out, replacement);
    buffer_append_text(out, string_slice(text, position + length, INT32_MAX, false));
    return result_text(out, eval);
}

static int mask_kind(uint32_t character) {
    switch (utf8proc_category((int32_t)character)) {
    case UTF8PROC_CATEGORY_LU:
        return MASK_UPPER;
    case UTF8PROC_CATEGORY_LL:
        return MASK_LOWER;
    case UTF8PROC_CATEGORY_ND:
        return MASK_DIGIT;
    default:
        return MASK_OTHER;
    }
}

value_t string_mask(const expr_t *call, eval_t *eval) {
    value_t args = items_of_arguments(call, eval);
    if (args.null || args.items[0].null)
        return VALUE_NULL;
    value_t masks[MASK_KINDS] = {value_text(TEXT("X")), value_text(TEXT("x")), value_text(TEXT("n")), VALUE_NULL};
    for (size_t i = 1; i < args.size; i++) {
        masks[i - 1] = args.items[i];
        if (!args.items[i].null && string_count(value_as_text(args.items[i])) != 1)
            return eval_fail(eval, "mask: %s is not one character", eval_quote(eval, &type_string, args.items[i]));
    }
    text_t text = value_as_text(args.items[0]);
    buffer_t *out = eval_buffer(eval);
    for (size_t start = 0, end = 0; start < text.size && result_fits(out); start = end) {
        value_t mask = masks[mask_kind(utf8_next(text, &end))];
        buffer_append_text(out, mask.null ? text_between(text, start, end) : value_as_text(mask));
    }
    return result_text(out, eval);
}
