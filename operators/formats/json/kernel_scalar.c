// For any processor, and the yardstick of the others.
#include "operators/formats/json/split.h"

#define KERNEL_LANES 8
#define KERNEL_TARGET

static uint64_t mark_specials(const char *at) {
    uint64_t marks = 0;
    for (int i = 0; i < 64; i++)
        marks |= (uint64_t)json_is_special(at[i]) << i;
    return marks;
}

static uint64_t mark_high(const char *at) {
    uint64_t marks = 0;
    for (int i = 0; i < 64; i++)
        marks |= (uint64_t)((unsigned char)at[i] >> 7) << i;
    return marks;
}

static uint32_t mark_non_digits(const char *at) {
    uint32_t marks = 0;
    for (int i = 0; i < 32; i++)
        marks |= (uint32_t)!scan_is_digit(at[i]) << i;
    return marks;
}

static uint32_t mark_differences(const char *left, const char *right) {
    uint32_t marks = 0;
    for (int i = 0; i < 32; i++)
        marks |= (uint32_t)(left[i] != right[i]) << i;
    return marks;
}

static uint64_t mark_byte(const char *at, char byte) {
    uint64_t marks = 0;
    for (int i = 0; i < 64; i++)
        marks |= (uint64_t)(at[i] == byte) << i;
    return marks;
}

#include "operators/formats/json/kernel_moulds.h"

#include "operators/formats/json/kernel.h"

const json_kernel_t json_scalar_kernel = {"scalar", split, split_lines};
