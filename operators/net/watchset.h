// Several descriptors and an alarm, behind the one descriptor that an operator may watch. Unlike a time asked of the
// context, the alarm also wakes a source that must yield.
#pragma once

#include "runtime/error.h"

#include <stdint.h>

typedef struct {
    int descriptor, alarm;
    int64_t rings_at; // By the monotonic clock, or TIME_NEVER.
    bool is_open;
} watchset_t;

// Close it after a failure too. A zeroed one can be closed.
bool watchset_open(watchset_t *self, tocsin_error_t *err);
void watchset_close(watchset_t *self);
// The set is ready while that descriptor can be read.
bool watchset_add(watchset_t *self, int descriptor, tocsin_error_t *err);
// The set is ready from that time, by the monotonic clock, until the next call. TIME_MIN is at once.
void watchset_ring_at(watchset_t *self, int64_t time);
