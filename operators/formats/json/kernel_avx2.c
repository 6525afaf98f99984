#include "operators/formats/json/split.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNEL_TARGET __attribute__((target("avx2,bmi,bmi2")))

KERNEL_TARGET static inline __m256i load(const char *at) {
    return _mm256_loadu_si256((const __m256i *)at);
}

KERNEL_TARGET static inline uint32_t mark_half(const char *at) {
    // Flipping one bit puts the quote next to the control characters, and as signed bytes the high ones are lower yet.
    __m256i bytes = load(at);
    __m256i low = _mm256_cmpgt_epi8(_mm256_set1_epi8(0x21), _mm256_xor_si256(bytes, _mm256_set1_epi8(2)));
    return (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(low, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\'))));
}

KERNEL_TARGET static inline uint64_t mark_specials(const char *at) {
    return mark_half(at) | (uint64_t)mark_half(at + 32) << 32;
}

KERNEL_TARGET static inline uint32_t mark_non_digits(const char *at) {
    __m256i shifted = _mm256_add_epi8(load(at), _mm256_set1_epi8(0x80 - '0'));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(shifted, _mm256_set1_epi8(INT8_MIN + 9)));
}

KERNEL_TARGET static inline uint32_t mark_differences(const char *left, const char *right) {
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(left), load(right)));
}

#include "operators/formats/json/kernel.h"

const json_kernel_t json_avx2_kernel = {"AVX2", follow_layout, read_members};
#endif
