// Strings made by joining and repeating.
#include "operators/expr/coerce.h"
#include "operators/expr/items.h"
#include "operators/expr/sequences.h"
#include "operators/expr/strings/strings.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>

bool string_bind_concat(expr_t *call, arena_t *arena, expr_error_t *err) {
    bool binary = call->arg_count > 0;
    for (size_t i = 0; i < call->arg_count; i++) {
        if (call->args[i]->type->kind == TYPE_ARRAY)
            return array_concat_bind(call, arena, err);
        binary &= call->args[i]->type->kind == TYPE_BINARY;
    }
    call->type = binary ? &type_binary : &type_string;
    for (size_t i = 0; i < call->arg_count; i++)
        if (!coerce_argument(call, i, call->type, arena, err))
            return false;
    return true;
}

value_t string_concat(const expr_t *call, const value_t *args, eval_t *eval) {
    size_t size = 0;
    for (size_t i = 0; i < call->arg_count; i++)
        size += args[i].size;
    char *result = eval_reserve(eval, size), *next = result;
    if (!result)
        return VALUE_NULL;
    for (size_t i = 0; i < call->arg_count; i++)
        next = mempcpy(next, args[i].text, args[i].size);
    return value_text((text_t){result, size});
}

bool string_bind_concat_ws(expr_t *call, arena_t *arena, expr_error_t *err) {
    for (size_t i = 1; i < call->arg_count; i++) {
        bool array = call->args[i]->type->kind == TYPE_ARRAY;
        if (!coerce_argument(call, i, array ? type_array(arena, &type_string) : &type_string, arena, err))
            return false;
    }
    return true;
}

value_t string_concat_ws(const expr_t *call, eval_t *eval) {
    value_t args = items_of_arguments(call, eval);
    if (args.null || args.items[0].null)
        return VALUE_NULL;
    buffer_t *out = eval_buffer(eval);
    text_t separator = {0};
    for (size_t i = 1; i < args.size; i++) {
        value_t parts = call->args[i]->type->kind == TYPE_ARRAY ? args.items[i] : value_items(&args.items[i], 1);
        for (size_t k = 0; !parts.null && k < parts.size && result_fits(out); k++) {
            if (parts.items[k].null)
                continue;
            buffer_append_text(out, separator);
            buffer_append_text(out, value_as_text(parts.items[k]));
            separator = value_as_text(args.items[0]);
        }
    }
    return result_text(out, eval);
}

value_t string_elt(const expr_t *call, eval_t *eval) {
    value_t n = expr_run(call->args[0], eval);
    if (n.null)
        return VALUE_NULL;
    if (n.integer < 1 || (size_t)n.integer >= call->arg_count)
        return eval_fail(eval, "elt: there is no string %" PRId64 " among %zu", n.integer, call->arg_count - 1);
    return expr_run(call->args[n.integer], eval);
}

// `size` bytes of the pattern, over and over.
static void fill(char *out, size_t size, text_t pattern) {
    for (size_t at = 0; at < size; at += pattern.size)
        memcpy(out + at, pattern.data, size - at < pattern.size ? size - at : pattern.size);
}

static value_t repeat(text_t text, int64_t count, eval_t *eval) {
    size_t size = count > 0 ? text.size * (size_t)count : 0;
    char *result = eval_reserve(eval, size);
    if (!result)
        return VALUE_NULL;
    fill(result, size, text);
    return value_text((text_t){result, size});
}

value_t string_repeat(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    return repeat(value_as_text(args[0]), args[1].integer, eval);
}

value_t string_space(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    return repeat(TEXT(" "), args[0].integer, eval);
}

static value_t pad(const expr_t *call, const value_t *args, bool on_left, eval_t *eval) {
    text_t text = value_as_text(args[0]), padding = call_text(call, args, 2, TEXT(" "));
    int64_t missing = args[1].integer - (int64_t)string_count(text);
    size_t period = string_count(padding);
    if (missing <= 0 || !period)
        return value_text(string_slice(text, 1, args[1].integer, false));
    size_t added = (size_t)missing / period * padding.size + utf8_offset(padding, (size_t)missing % period);
    char *result = eval_reserve(eval, text.size + added);
    if (!result)
        return VALUE_NULL;
    fill(on_left ? result : result + text.size, added, padding);
    memcpy(on_left ? result + added : result, text.data, text.size);
    return value_text((text_t){result, text.size + added});
}

value_t string_lpad(const expr_t *call, const value_t *args, eval_t *eval) {
    return pad(call, args, true, eval);
}

value_t string_rpad(const expr_t *call, const value_t *args, eval_t *eval) {
    return pad(call, args, false, eval);
}

bool string_bind_reverse(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (call->args[0]->type->kind == TYPE_ARRAY)
        return array_reverse_bind(call, arena, err);
    call->type = &type_string;
    return coerce_argument(call, 0, &type_string, arena, err);
}

value_t string_reverse(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    text_t text = value_as_text(args[0]);
    char *result = eval_reserve(eval, text.size);
    if (!result)
        return VALUE_NULL;
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        end = text_next_character(text, start);
        memcpy(result + text.size - end, text.data + start, end - start);
    }
    return value_text((text_t){result, text.size});
}

value_t string_chr(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    if (args[0].integer >= 0)
        utf8_write((uint32_t)(args[0].integer % 256), out);
    return result_text(out, eval);
}
