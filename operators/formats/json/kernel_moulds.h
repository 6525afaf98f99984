// `fits_mould` for a kernel whose vectors have KERNEL_LANES bytes. See kernel.h.
#pragma once

#include "operators/formats/json/layout.h"

typedef int8_t lanes_t __attribute__((vector_size(KERNEL_LANES), aligned(1), may_alias));
typedef uint64_t words_t __attribute__((vector_size(KERNEL_LANES)));

KERNEL_TARGET __attribute__((always_inline)) static inline bool fits_mould(const char *at, const json_step_t *step,
                                                                           bool is_wide) {
    words_t misfits = {0};
    for (size_t i = 0; i < (is_wide ? JSON_MOULD_SIZE : JSON_MOULD_SIZE / 2); i += KERNEL_LANES) {
        lanes_t bytes = *(const lanes_t *)(at + i);
        misfits |= (words_t)(*(const lanes_t *)(step->floor + i) > (bytes ^ *(const lanes_t *)(step->flip + i)));
        misfits |= (words_t)(bytes == *(const lanes_t *)(step->barred + i));
    }
    uint64_t any = 0;
    for (size_t i = 0; i < KERNEL_LANES / sizeof any; i++)
        any |= misfits[i];
    return !any;
}
