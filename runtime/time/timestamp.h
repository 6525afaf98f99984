// Timestamps, dates and intervals as text.
#pragma once

#include "runtime/buffer.h"
#include "runtime/time/zone.h"

// What Spark's casts accept, RFC 3339 included. `zone` applies where the text names none.
// A time of day with no date is refused: its value would depend on when it is read.
bool timestamp_parse(text_t text, const zone_t *zone, int64_t *time_p);
bool date_parse(text_t text, int64_t *days_p);
// What Spark accepts in `window()` and INTERVAL '...': "1 minute 30 seconds", "-2 hours", "1 year".
bool interval_parse(text_t text, int64_t *months_p, int64_t *duration_p);

// 2026-03-01T10:00:04Z, with three or six decimals where the fraction needs them.
void timestamp_write_rfc3339(int64_t time, buffer_t *out);
// As Spark casts to STRING: 2026-03-01 10:00:04.5
void timestamp_write_sql(int64_t time, buffer_t *out);
void date_write(int64_t days, buffer_t *out);
// As Spark casts to STRING, and interval_parse reads back: INTERVAL '1 02:03:04.5' DAY TO SECOND.
void interval_write_duration(int64_t duration, buffer_t *out);
// INTERVAL '1-2' YEAR TO MONTH.
void interval_write_months(int64_t months, buffer_t *out);
