// Dates as people and other programs write them: "4 Mar 2025 2:05 pm", "04/Mar/2025:14:05:00 +0100", "4.3.2025".
#pragma once

#include "operators/formats/stamp.h"

typedef struct {
    civil_t civil; // Not yet checked against the calendar.
    bool has_year;
    bool has_offset;
    int64_t offset; // Ahead of UTC.
} spelled_t;

stamp_status_t spelling_read(text_t text, spelled_t *spelled_p);
// From 1 for an English month's name or its start, of three letters or more; else 0.
int spelling_month(text_t word);
