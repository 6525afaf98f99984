#include "operators/expr/strings/kit.h"

#include "runtime/text/utf8.h"

#include <endian.h>

value_t result_repaired(const buffer_t *out, eval_t *eval) {
    value_t raw = result_text(out, eval);
    if (raw.null || utf8_is_valid(value_as_text(raw)))
        return raw;
    buffer_t *repaired = eval_buffer(eval);
    utf8_write_repaired(value_as_text(raw), repaired);
    return result_text(repaired, eval);
}

value_t call_reject(const expr_t *call, value_t string, const char *expected, eval_t *eval) {
    if (call_is_lenient(call))
        return VALUE_NULL;
    return eval_fail(eval, "%s: %s is not %s", call->function->name, eval_quote(eval, &type_string, string), expected);
}

typedef char sixteen_t __attribute__((vector_size(16)));

// For sixteen places from `at`, a bit in each byte at which the part's first and last bytes would both fit.
static inline void mark_places(const char *at, text_t part, uint64_t marks[2]) {
    sixteen_t firsts, lasts;
    memcpy(&firsts, at, sizeof firsts);
    memcpy(&lasts, at + part.size - 1, sizeof lasts);
    sixteen_t fits = (sixteen_t)((firsts == part.data[0]) & (lasts == part.data[part.size - 1])) & 1;
    memcpy(marks, &fits, sizeof fits);
}

// `last` is the last place where the part could start, and at least 15.
static size_t find_short(text_t self, text_t part, size_t from, size_t last) {
    for (size_t at = from; at <= last; at += 16) {
        // The final step goes back over places that have been tried, so that it reads nothing past the end.
        size_t start = at < last - 15 ? at : last - 15;
        uint64_t marks[2];
        mark_places(self.data + start, part, marks);
        for (size_t half = 0; (marks[0] | marks[1]) && half < 2; half++) {
            for (uint64_t left = le64toh(marks[half]); left; left &= left - 1) {
                size_t place = start + 8 * half + (size_t)__builtin_ctzll(left) / 8;
                if (bytes_equal((text_t){self.data + place, part.size}, part))
                    return place;
            }
        }
    }
    return TEXT_NOT_FOUND;
}

// memmem builds a table at each call, which takes longer than a search of a line. It bounds the work for a long part.
size_t text_find(text_t self, text_t part, size_t from) {
    if (!part.size)
        return from;
    if (part.size > 1 && part.size <= BYTES_SHORT && self.size - from >= part.size + 15)
        return find_short(self, part, from, self.size - part.size);
    const char *found = memmem(self.data + from, self.size - from, part.data, part.size);
    return found ? (size_t)(found - self.data) : TEXT_NOT_FOUND;
}
