// Numbers in few columns, and as pictures.
#pragma once

#include "runtime/arena.h"
#include "runtime/text/units.h"

// At most five columns: "0.3", "950", "12.5k", "340M".
label_t figure_amount(double amount);
// At most six columns: "450us", "12.5ms", "2m10s". A dash for TIME_MIN.
label_t figure_duration(int64_t duration);
// The last `width` values, against the right edge, on a scale from zero to the greatest of them.
const char *figure_sparkline(const double *values, size_t count, int width, arena_t *arena);
// A share from 0 to 1, as a bar and a percentage that together take `width` columns.
const char *figure_meter(double share, int width, arena_t *arena);
