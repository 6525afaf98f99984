// Time zones from the system's database. A zone is immutable, so threads share it.
// Each file is read once and kept until the process ends, so a name may be looked up for every record.
#pragma once

#include "runtime/arena.h"
#include "runtime/time/clock.h"

typedef struct zone zone_t;

// "Europe/Paris", "UTC", "Z", "+05:30", "GMT-8" or a short id such as "PST". NULL if there is no such zone.
const zone_t *zone_find(text_t name, arena_t *arena);
// The machine's zone, from TZ or /etc/localtime; UTC if it has none.
const zone_t *zone_local(arena_t *arena);

// In these a NULL zone is UTC.
int64_t zone_to_local(const zone_t *self, int64_t utc);
// A local time that occurs twice takes the earlier instant; one that is skipped moves forward by the gap.
int64_t zone_to_utc(const zone_t *self, int64_t local);
// As zone_to_utc, for a name that comes with a record. False if there is no such zone or the result does not fit.
bool zone_named_to_utc(text_t name, int64_t local, int64_t *utc_p);
