#include "operators/net/lines.h"

#include <stdint.h>

typedef uint8_t lanes_t __attribute__((vector_size(16)));

// Every byte of every input passes through here, so it counts sixteen at a time.
size_t lines_count(text_t text) {
    enum { STRIDE = 2 * sizeof(lanes_t), ROUNDS_BEFORE_OVERFLOW = 127 };
    size_t count = 0;
    size_t at = 0;
    while (text.size - at >= STRIDE) {
        lanes_t sums = {0};
        for (int round = 0; round < ROUNDS_BEFORE_OVERFLOW && text.size - at >= STRIDE; round++, at += STRIDE) {
            lanes_t first, second;
            memcpy(&first, text.data + at, sizeof first);
            memcpy(&second, text.data + at + sizeof first, sizeof second);
            sums -= (lanes_t)(first == '\n') + (lanes_t)(second == '\n');
        }
        for (size_t lane = 0; lane < sizeof sums; lane++)
            count += sums[lane];
    }
    for (; at < text.size; at++)
        count += text.data[at] == '\n';
    return count;
}

size_t lines_whole_size(text_t text) {
    const char *last = text.size ? memrchr(text.data, '\n', text.size) : NULL;
    return last ? (size_t)(last - text.data) + 1 : 0;
}
