// Spark's datetime patterns, such as "dd/MMM/yyyy:HH:mm:ss Z". Immutable once compiled.
#pragma once

#include "runtime/buffer.h"
#include "runtime/time/calendar.h"
#include "runtime/time/zone.h"

typedef struct time_pattern time_pattern_t;

// NULL with the reason if the pattern is bad, or if `to_parse` and it has letters that only format.
const time_pattern_t *time_pattern_compile(text_t pattern, bool to_parse, arena_t *arena, tocsin_error_t *err);
// To parse, and unlike Spark it allows 'E': logs name the weekday. The name is passed over, as the date says it all.
const time_pattern_t *time_pattern_compile_for_input(text_t pattern, arena_t *arena, tocsin_error_t *err);
bool time_pattern_has_year(const time_pattern_t *self);
// The whole text must match. `zone` and `year` stand in for those that it lacks.
bool time_pattern_parse(const time_pattern_t *self, text_t text, const zone_t *zone, int year, int64_t *time_p);
// In UTC.
void time_pattern_write(const time_pattern_t *self, int64_t time, buffer_t *out);
