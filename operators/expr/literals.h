// The text that a cast from STRING accepts. It has been trimmed.
#pragma once

#include "runtime/text.h"

#include <stdint.h>

bool literal_parse_boolean(text_t text, int64_t *boolean_p);
// Also NaN, Infinity and Inf, and a suffix of D or F.
bool literal_parse_real(text_t text, double *real_p);
// "1 02:03:04.5", INTERVAL '1 02:03:04.5' DAY TO SECOND, or "90 minutes".
bool literal_parse_interval(text_t text, int64_t *duration_p);
// "1-2", INTERVAL '1-2' YEAR TO MONTH, or "14 months".
bool literal_parse_months(text_t text, int64_t *months_p);
