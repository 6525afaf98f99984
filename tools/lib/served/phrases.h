// Pieces of the answers about alerts.
#pragma once

#include "actors/control/request.h"

// Sends the buffer as an item, and frees it.
void phrase_send(request_t *request, buffer_t *answer);

// For people

// Appends a line with its control characters escaped.
PRINTF_LIKE(2) void phrase_line(buffer_t *out, const char *format, ...);
// RFC 3339.
const char *phrase_time(arena_t *arena, int64_t time);
// Printable, and ending with "..." if it is longer than `bytes`.
const char *phrase_cut(arena_t *arena, text_t text, size_t bytes);
// Quoted if a shell needs that, so that event text which is pasted into one stays text.
void phrase_word(text_t word, buffer_t *out);
// The first `count` labels as `name=value` words.
const char *phrase_labels(arena_t *arena, value_t labels, size_t count);

// JSON. Each adds a member to the object that is open, or with a NULL name an item to the array.

void member_value(buffer_t *out, const char *name, const type_t *type, value_t value);
// `bracket` opens it, and the caller closes it.
void member_open(buffer_t *out, const char *name, char bracket);
void member_integer(buffer_t *out, const char *name, int64_t integer);
void member_bool(buffer_t *out, const char *name, bool truth);
// Null if it is empty.
void member_text(buffer_t *out, const char *name, text_t text);
// Null for TIME_MIN and TIME_NEVER.
void member_time(buffer_t *out, const char *name, int64_t time);
