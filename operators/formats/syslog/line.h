// The parts of one syslog message: RFC 3164, RFC 5424, or a line of one of rsyslog's files.
#pragma once

#include "operators/formats/stamp.h"

// Reads the messages of one input.
typedef struct {
    stamp_reader_t stamps;
    // The last stamp's hour, as "Mmm dd hh:00:00 ", and when it began, so that most stamps need no calendar.
    bool has_hour;
    char hour_text[17];
    int64_t hour_start;
    // How much is still to be read before the input counts as staying in one hour. Its lines are then independent,
    // until a stamp with no year leaves that hour.
    int64_t unsettled_bytes;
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
