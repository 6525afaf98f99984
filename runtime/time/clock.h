// Every time and duration is in microseconds.
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

// Before every time: no watermark yet, or "at once".
#define TIME_MIN INT64_MIN
// After every time: no deadline, or a duration of "never".
#define TIME_NEVER INT64_MAX

static inline int64_t time_min(int64_t left, int64_t right) {
    return left < right ? left : right;
}

static inline int64_t time_max(int64_t left, int64_t right) {
    return left > right ? left : right;
}

// Saturates, and leaves TIME_MIN and TIME_NEVER as they are.
static inline int64_t time_add(int64_t time, int64_t duration) {
    int64_t sum = 0;
    if (time == TIME_MIN || time == TIME_NEVER)
        return time;
    if (duration == TIME_NEVER || __builtin_add_overflow(time, duration, &sum))
        return duration > 0 ? TIME_NEVER : TIME_MIN;
    return sum;
}

// Rounds towards minus infinity. The divisor is positive.
static inline int64_t floor_divide(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

// Operators ask their context instead, whose clock may be virtual.
static inline int64_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}
