// Finds the end of a short field, where a call to memchr would cost more than the search.
#pragma once

#include "operators/formats/words.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// The first of any of three bytes in padded text, or `end`.
static inline const char *stops_find_by_words(const char *at, const char *end, char one, char two, char three) {
    for (; at < end; at += 8) {
        uint64_t word = word_load(at);
        uint64_t marks = word_mark_equal(word, one) | word_mark_equal(word, two) | word_mark_equal(word, three);
        if (marks) {
            at += word_first_mark(marks);
            break;
        }
    }
    return at < end ? at : end;
}

// The same, in the widest steps that every processor of this kind has.
static inline const char *stops_find(const char *at, const char *end, char one, char two, char three) {
#ifdef __SSE2__
    for (; at < end; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i found = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(one)) | _mm_cmpeq_epi8(bytes, _mm_set1_epi8(two)) |
                        _mm_cmpeq_epi8(bytes, _mm_set1_epi8(three));
        unsigned marks = (unsigned)_mm_movemask_epi8(found);
        if (marks) {
            at += __builtin_ctz(marks);
            break;
        }
    }
    return at < end ? at : end;
#else
    return stops_find_by_words(at, end, one, two, three);
#endif
}

// The same in text with no padding.
static inline const char *stops_find_unpadded(const char *at, const char *end, char one, char two, char three) {
    if (end - at >= 16 && (at = stops_find(at, end - 15, one, two, three)) < end - 15)
        return at;
    while (at < end && *at != one && *at != two && *at != three)
        at++;
    return at;
}
