// When the next attempt may be made.
#pragma once

#include "runtime/time/clock.h"

// A mistaken header must not silence a pager for a day.
#define LONGEST_RETRY_AFTER (10 * MINUTE)

// The wait after that many failures in a row: `first`, doubled each time up to `longest`, less up to half of it.
int64_t retry_backoff(int64_t first, int64_t longest, int64_t failures, uint64_t random);
// The wait that a Retry-After header asks for, in seconds or as a date. 0 if it is past or cannot be read.
int64_t retry_after_parse(const char *header, int64_t now);
