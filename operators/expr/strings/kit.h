// What the functions on text and on time share.
#pragma once

#include "operators/expr/function.h"
#include "runtime/bytes.h"

// To declare the members of a function_t.
typedef value_t function_apply_t(const expr_t *call, const value_t *args, eval_t *eval);
typedef value_t function_run_t(const expr_t *call, eval_t *eval);
typedef bool function_bind_t(expr_t *call, arena_t *arena, expr_error_t *err);

#define TEXT_NOT_FOUND SIZE_MAX

// The offset of the first `part` at or after `from`, which is within the text.
size_t text_find(text_t self, text_t part, size_t from);

static inline text_t text_between(text_t self, size_t start, size_t end) {
    return (text_t){self.data + start, end - start};
}

static inline bool text_starts_with(text_t self, text_t part) {
    return part.size <= self.size && bytes_equal((text_t){self.data, part.size}, part);
}

static inline bool text_ends_with(text_t self, text_t part) {
    return part.size <= self.size && bytes_equal(text_after(self, self.size - part.size), part);
}

static inline bool text_is_ascii(text_t self) {
    uint64_t bits = 0;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= self.size; at += sizeof word) {
        memcpy(&word, self.data + at, sizeof word);
        bits |= word;
    }
    for (; at < self.size; at++)
        bits |= (unsigned char)self.data[at];
    return !(bits & UINT64_C(0x8080808080808080));
}

// Whether the byte is of a character of UTF-8, and not its first.
static inline bool byte_continues(char byte) {
    return (byte & 0xC0) == 0x80;
}

// Where the character at `at` ends. One past the size, if `at` is the size.
static inline size_t text_next_character(text_t self, size_t at) {
    do
        at++;
    while (at < self.size && byte_continues(self.data[at]));
    return at;
}

// The value of a digit in a base of up to 36. It is 36 for any other byte.
static inline unsigned byte_digit(char byte) {
    if (byte >= '0' && byte <= '9')
        return (unsigned)(byte - '0');
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z' ? (unsigned)((byte | 0x20) - 'a' + 10) : 36;
}

// A loop that builds a result stops once this is false, and result_text then fails the row.
static inline bool result_fits(const buffer_t *out) {
    return out->size <= EVAL_MAX_RESULT;
}

static inline value_t result_text(const buffer_t *out, eval_t *eval) {
    return eval_text(eval, buffer_text(out));
}

// As result_text, with U+FFFD for whatever is not UTF-8. The buffer is the evaluator's.
value_t result_repaired(const buffer_t *out, eval_t *eval);

// Adds to an array that is being built in a buffer.
static inline void result_add(buffer_t *out, value_t item) {
    buffer_append(out, &item, sizeof item);
}

static inline value_t result_items(const buffer_t *out, eval_t *eval) {
    value_t *items = eval_reserve(eval, out->size);
    if (!items)
        return VALUE_NULL;
    return value_items(memcpy(items, buffer_text(out).data, out->size), out->size / sizeof *items);
}

// Whether the function is the form of another that gives NULL instead of failing.
static inline bool call_is_lenient(const expr_t *call) {
    return strncmp(call->function->name, "try_", 4) == 0;
}

// Fails the row because a STRING is not `expected`, such as "a URL", unless the call is lenient. Returns NULL.
value_t call_reject(const expr_t *call, value_t string, const char *expected, eval_t *eval);

// An optional argument.
static inline int64_t call_integer(const expr_t *call, const value_t *args, size_t position, int64_t fallback) {
    return position < call->arg_count ? args[position].integer : fallback;
}

static inline text_t call_text(const expr_t *call, const value_t *args, size_t position, text_t fallback) {
    return position < call->arg_count ? value_as_text(args[position]) : fallback;
}
