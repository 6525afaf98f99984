#include "operators/formats/json/split.h"

#if defined(__x86_64__)
#include <emmintrin.h>

#define KERNEL_LANES 16
#define KERNEL_TARGET

static inline __m128i load(const char *at) {
    return _mm_loadu_si128((const __m128i *)at);
}

static inline uint32_t gather(__m128i first, __m128i second) {
    return (uint32_t)_mm_movemask_epi8(first) | (uint32_t)_mm_movemask_epi8(second) << 16;
}

static inline __m128i specials(const char *at) {
    __m128i bytes = load(at);
    __m128i low = _mm_cmplt_epi8(_mm_xor_si128(bytes, _mm_set1_epi8(2)), _mm_set1_epi8(0x21));
    return _mm_or_si128(low, _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
}

static inline __m128i non_digits(const char *at) {
    return _mm_cmpgt_epi8(_mm_add_epi8(load(at), _mm_set1_epi8(0x80 - '0')), _mm_set1_epi8(INT8_MIN + 9));
}

static inline uint64_t mark_specials(const char *at) {
    return gather(specials(at), specials(at + 16)) | (uint64_t)gather(specials(at + 32), specials(at + 48)) << 32;
}

static inline uint64_t mark_high(const char *at) {
    return gather(load(at), load(at + 16)) | (uint64_t)gather(load(at + 32), load(at + 48)) << 32;
}

static inline uint32_t mark_non_digits(const char *at) {
    return gather(non_digits(at), non_digits(at + 16));
}

static inline uint32_t mark_differences(const char *left, const char *right) {
    return ~gather(_mm_cmpeq_epi8(load(left), load(right)), _mm_cmpeq_epi8(load(left + 16), load(right + 16)));
}

static inline __m128i matches(const char *at, char byte) {
    return _mm_cmpeq_epi8(load(at), _mm_set1_epi8(byte));
}

static inline uint64_t mark_byte(const char *at, char byte) {
    return gather(matches(at, byte), matches(at + 16, byte)) |
           (uint64_t)gather(matches(at + 32, byte), matches(at + 48, byte)) << 32;
}

#include "operators/formats/json/kernel_moulds.h"

#include "operators/formats/json/kernel.h"

const json_kernel_t json_sse2_kernel = {"SSE2", split, split_lines};
#endif
