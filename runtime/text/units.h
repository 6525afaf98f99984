// Durations and sizes as a topology spells them.
#pragma once

#include "runtime/buffer.h"

#include <stdint.h>

// "250us", "10ms", "1h30m", "1.5s", "7d", "10 seconds". Never negative.
bool duration_parse(text_t text, int64_t *duration_p);
// "64KiB", "10MB", "512".
bool size_parse(text_t text, int64_t *bytes_p);
// Regular expressions for what those two read, in the syntax that every engine shares. They do not know its range.
void duration_write_pattern(buffer_t *out);
extern const char size_pattern[];

// Short text by value, so that it can be an argument of printf.
typedef struct {
    char text[48];
} label_t;

// Exact, and read back by duration_parse: "1h30m". TIME_NEVER is "never".
label_t duration_label(int64_t duration);
// Rounded for a person: "4.4 ms", "2m10s".
label_t elapsed_label(int64_t duration);
label_t size_label(int64_t bytes);
// "1,234,567".
label_t count_label(int64_t count);
