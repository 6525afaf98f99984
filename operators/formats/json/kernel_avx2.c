#include "operators/formats/json/split.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNEL_TARGET __attribute__((target("avx2,bmi,bmi2")))

KERNEL_TARGET static inline __m256i load(const char *at) {
    return _mm256_loadu_si256((const __m256i *)at);
}

// Read from memory: left to itself, gcc builds each constant anew inside the loops, in three instructions.
#define FOUR(byte) {WORD_OF(byte), WORD_OF(byte), WORD_OF(byte), WORD_OF(byte)}
enum { QUOTE_FLIP, LOW_LIMIT, BACKSLASH, DIGIT_SHIFT, DIGIT_LIMIT };
static _Alignas(32) const uint64_t constants[][4] = {FOUR(2), FOUR(0x21), FOUR('\\'), FOUR(0x80 - '0'), FOUR(0x89)};

KERNEL_TARGET static inline __m256i constant(int index) {
    const __m256i *table = (const __m256i *)constants;
    __asm__("" : "+r"(table));
    return table[index];
}

KERNEL_TARGET static inline uint32_t mark_half(const char *at) {
    // Flipping one bit puts the quote next to the control characters, and as signed bytes the high ones are lower yet.
    __m256i bytes = load(at);
    __m256i low = _mm256_cmpgt_epi8(constant(LOW_LIMIT), _mm256_xor_si256(bytes, constant(QUOTE_FLIP)));
    return (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(low, _mm256_cmpeq_epi8(bytes, constant(BACKSLASH))));
}

KERNEL_TARGET static inline uint64_t mark_specials(const char *at) {
    return mark_half(at) | (uint64_t)mark_half(at + 32) << 32;
}

KERNEL_TARGET static inline uint64_t mark_high(const char *at) {
    return (uint32_t)_mm256_movemask_epi8(load(at)) | (uint64_t)_mm256_movemask_epi8(load(at + 32)) << 32;
}

KERNEL_TARGET static inline uint32_t mark_non_digits(const char *at) {
    __m256i shifted = _mm256_add_epi8(load(at), constant(DIGIT_SHIFT));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(shifted, constant(DIGIT_LIMIT)));
}

KERNEL_TARGET static inline uint32_t mark_differences(const char *left, const char *right) {
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(left), load(right)));
}

KERNEL_TARGET static inline uint64_t mark_byte(const char *at, char byte) {
    __m256i wanted = _mm256_set1_epi8(byte);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(at), wanted)) |
           (uint64_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(at + 32), wanted)) << 32;
}

KERNEL_TARGET static inline __m256i misfits_in_half(const char *at, const json_step_t *step, size_t half) {
    __m256i bytes = load(at + half), flipped = _mm256_xor_si256(bytes, load((const char *)step->flip + half));
    return _mm256_or_si256(_mm256_cmpgt_epi8(load((const char *)step->floor + half), flipped),
                           _mm256_cmpeq_epi8(bytes, load((const char *)step->barred + half)));
}

KERNEL_TARGET static inline bool fits_mould(const char *at, const json_step_t *step, bool is_wide) {
    __m256i misfits = misfits_in_half(at, step, 0);
    if (is_wide)
        misfits = _mm256_or_si256(misfits, misfits_in_half(at, step, 32));
    return !_mm256_movemask_epi8(misfits);
}

#include "operators/formats/json/kernel.h"

const json_kernel_t json_avx2_kernel = {"AVX2", split, split_lines};
#endif
