#include "operators/formats/json/split.h"

#if defined(__AARCH64EL__)
#include <arm_neon.h>

#define KERNEL_LANES 16
#define KERNEL_TARGET

static inline uint8x16_t load(const char *at) {
    return vld1q_u8((const uint8_t *)at);
}

// NEON has no instruction for a bit per byte: give each byte its bit's weight, and add neighbours three times.
static inline uint8x16_t fold(uint8x16_t first, uint8x16_t second) {
    uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201)));
    return vpaddq_u8(vandq_u8(first, weights), vandq_u8(second, weights));
}

static inline uint64_t gather(uint8x16_t first_fold, uint8x16_t second_fold) {
    uint8x16_t sums = vpaddq_u8(first_fold, second_fold);
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

static inline uint8x16_t specials(const char *at) {
    uint8x16_t bytes = load(at);
    uint8x16_t low = vcltq_s8(vreinterpretq_s8_u8(bytes), vdupq_n_s8(' '));
    return vorrq_u8(low, vorrq_u8(vceqq_u8(bytes, vdupq_n_u8('"')), vceqq_u8(bytes, vdupq_n_u8('\\'))));
}

static inline uint8x16_t non_digits(const char *at) {
    return vcgtq_u8(vsubq_u8(load(at), vdupq_n_u8('0')), vdupq_n_u8(9));
}

static inline uint64_t mark_specials(const char *at) {
    return gather(fold(specials(at), specials(at + 16)), fold(specials(at + 32), specials(at + 48)));
}

static inline uint8x16_t high(const char *at) {
    return vcgtq_u8(load(at), vdupq_n_u8(0x7f));
}

static inline uint64_t mark_high(const char *at) {
    return gather(fold(high(at), high(at + 16)), fold(high(at + 32), high(at + 48)));
}

static inline uint32_t mark_non_digits(const char *at) {
    uint8x16_t folded = fold(non_digits(at), non_digits(at + 16));
    return (uint32_t)gather(folded, folded);
}

static inline uint32_t mark_differences(const char *left, const char *right) {
    uint8x16_t folded = fold(vceqq_u8(load(left), load(right)), vceqq_u8(load(left + 16), load(right + 16)));
    return ~(uint32_t)gather(folded, folded);
}

static inline uint8x16_t matches(const char *at, char byte) {
    return vceqq_u8(load(at), vdupq_n_u8((uint8_t)byte));
}

static inline uint64_t mark_byte(const char *at, char byte) {
    return gather(fold(matches(at, byte), matches(at + 16, byte)),
                  fold(matches(at + 32, byte), matches(at + 48, byte)));
}

#include "operators/formats/json/kernel_moulds.h"

#include "operators/formats/json/kernel.h"

const json_kernel_t json_neon_kernel = {"NEON", split, split_lines};
#endif
