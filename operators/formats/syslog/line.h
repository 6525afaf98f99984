// The parts of one syslog message: RFC 3164, RFC 5424, or a line of one of rsyslog's files.
#pragma once

#include "operators/formats/stamp.h"

// Reads the messages of one input.
typedef struct {
    stamp_reader_t stamps;
    // The last "Mmm dd hh" and when it began, so that most stamps need no calendar.
    char hour_text[9];
    int64_t hour_start;
} syslog_parser_t;

// A part that is absent has no `data`.
typedef struct {
    int priority; // Or -1.
    int64_t time;
    text_t host, app, pid, msgid, structured, message;
    int64_t repeats;
} syslog_line_t;

// The text is padded. Returns NULL, or what is wrong. A message with a priority and no stamp has the time `now`.
const char *syslog_parse(syslog_parser_t *self, text_t text, int64_t now, syslog_line_t *line_p);
// Structured data that syslog_parse accepted, as a MAP from "id.name" to its value.
value_t syslog_read_structured(text_t structured, arena_t *scratch);
