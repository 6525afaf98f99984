// Finds the records in a stream of JSON: lines, objects over several lines, or the elements of an array.
//
// A record that is cut short must not take the next one with it. So once an input has shown itself to be lines, only a
// brace alone on its line opens a longer record, and a broken record ends, at the latest, where a line starts with a
// brace that is indented no more than its own.
#pragma once

#include "operators/formats/json/scan.h"

// Looks for the end of a record that cannot be parsed, or is too large to be, a piece at a time.
typedef struct {
    size_t seen;
    size_t depth;
    size_t indent; // Of the current line, while `is_line_start`.
    bool is_line_start, in_string, after_backslash;
    bool has_content; // More than an opening bracket has been seen.
    bool spans_lines;
} json_skipper_t;

typedef struct {
    bool in_array;
    bool has_lines;       // A record outside an array has been on one line.
    bool has_longer_form; // There has been an array, or a record on several lines.
    size_t indent;        // Of the next record.
    json_skipper_t skipper;
} json_framer_t;

typedef enum { JSON_FRAME_OBJECT, JSON_FRAME_GAP, JSON_FRAME_BROKEN, JSON_FRAME_MORE } json_frame_kind_t;

typedef struct {
    json_frame_kind_t kind;
    size_t size;
    // Of a broken record.
    const char *fault;
    size_t fault_offset;
} json_frame_t;

// What the input, which is not empty, starts with.
json_frame_t json_frame_next(json_framer_t *self, text_t input, bool at_end);
// A format's `skip`.
bool json_frame_skip(json_framer_t *self, text_t piece, size_t *taken_p);

// Notes a valid record that was on one line.
static inline void json_frame_note_line(json_framer_t *self) {
    self->has_lines |= !self->in_array;
    self->indent = 0;
}
