#include "operators/formats/json/frame.h"

#include "operators/formats/input.h"
#include "operators/formats/words.h"

// True if the record ends before this byte.
static bool ends_before(const json_framer_t *framer, json_skipper_t *self, char byte) {
    if (!self->is_line_start)
        return false;
    if (byte == ' ' || byte == '\t') {
        self->indent++;
        return false;
    }
    self->is_line_start = false;
    return byte == '{' && self->indent <= framer->indent;
}

// True if the record ends with this byte.
static bool ends_with(const json_framer_t *framer, json_skipper_t *self, char byte) {
    bool is_first = self->seen++ == 0, is_escaped = self->after_backslash;
    self->after_backslash = self->in_string && byte == '\\' && !is_escaped;
    if (byte == '\n') {
        self->spans_lines |= !self->has_content;
        self->is_line_start = true;
        self->in_string = false;
        self->indent = 0;
        return !self->spans_lines || !self->depth;
    }
    bool opens = byte == '{' || byte == '[';
    self->has_content |= !json_is_space(byte) && !(is_first && opens);
    if (byte == '"' && !is_escaped)
        self->in_string = !self->in_string;
    if (self->in_string)
        return false;
    self->depth += opens;
    if ((byte == '}' || byte == ']') && self->depth)
        return --self->depth == 0 && framer->in_array;
    return byte == ',' && !self->depth && framer->in_array;
}

static bool find_end(const json_framer_t *framer, json_skipper_t *self, text_t piece, size_t *taken_p) {
    for (size_t i = 0; i < piece.size; i++) {
        // Most of a huge record is usually one string.
        while (self->in_string && !self->after_backslash && piece.size - i > 8 &&
               !word_has_any(word_load(piece.data + i), '"', '\\', '\n'))
            i += 8;
        bool is_array_end = framer->in_array && !self->depth && !self->in_string && self->seen && piece.data[i] == ']';
        *taken_p = i;
        if (is_array_end || ends_before(framer, self, piece.data[i]))
            return true;
        *taken_p = i + 1;
        if (ends_with(framer, self, piece.data[i]))
            return true;
    }
    *taken_p = piece.size;
    return false;
}

bool json_frame_skip(json_framer_t *self, text_t piece, size_t *taken_p) {
    if (!find_end(self, &self->skipper, piece, taken_p))
        return false;
    self->indent = self->skipper.indent;
    self->skipper = (json_skipper_t){0};
    return true;
}

// Spaces, and the punctuation of an array around its records.
static size_t pass_gap(json_framer_t *self, text_t input) {
    size_t size = input.size - input_without_bom(input).size;
    for (; size < input.size; size++) {
        char byte = input.data[size];
        if (byte == '\n')
            self->indent = 0;
        else if (byte == ' ' || byte == '\t')
            self->indent++;
        else if (byte == ']' && self->in_array)
            self->in_array = false;
        else if (byte != '\r' && byte != ',' && byte != '\0' && byte != '\x1e')
            break;
    }
    return size;
}

// The first byte after the first that is not a space, or the end.
static const char *second_token(text_t input) {
    const char *at = input.data + 1, *end = input.data + input.size;
    while (at < end && json_is_space(*at))
        at++;
    return at;
}

static json_frame_t frame_broken(json_framer_t *self, text_t input, bool at_end, const json_scanner_t *scanner) {
    json_frame_t frame = {.kind = JSON_FRAME_BROKEN, .fault = scanner->fault};
    size_t fault_offset = (size_t)(scanner->fault_at - input.data);
    // A record that was sound up to a later line is not one of JSON lines.
    json_skipper_t skipper = {.spans_lines = memchr(input.data, '\n', fault_offset)};
    if (!find_end(self, &skipper, input, &frame.size) && !at_end)
        return (json_frame_t){.kind = JSON_FRAME_MORE};
    frame.fault_offset = fault_offset < frame.size ? fault_offset : frame.size;
    if (fault_offset >= frame.size)
        frame.fault = "the record is cut short";
    self->indent = skipper.indent;
    return frame;
}

static json_frame_t frame_object(json_framer_t *self, text_t input, bool at_end) {
    const char *end = input.data + input.size, *second = second_token(input);
    bool opens_alone = memchr(input.data, '\n', (size_t)(second - input.data));
    json_scanner_t scanner = {.end = end, .is_one_line = self->has_lines && !self->in_array && !opens_alone};
    json_t object;
    if (json_scan(&scanner, input.data, 0, &object)) {
        if (memchr(object.data, '\n', object.size))
            self->has_longer_form = true;
        else if (*second != '}')
            json_frame_note_line(self);
        self->indent = 0;
        return (json_frame_t){.kind = JSON_FRAME_OBJECT, .size = object.size};
    }
    if (scanner.fault_at == end && !at_end && (opens_alone || !memmem(input.data, input.size, "\n{", 2)))
        return (json_frame_t){.kind = JSON_FRAME_MORE};
    return frame_broken(self, input, at_end, &scanner);
}

json_frame_t json_frame_next(json_framer_t *self, text_t input, bool at_end) {
    size_t gap = pass_gap(self, input);
    if (gap)
        return (json_frame_t){.kind = JSON_FRAME_GAP, .size = gap};
    if (input.data[0] == '{')
        return frame_object(self, input, at_end);
    if (input.data[0] == '[' && !self->in_array) {
        // "[INFO] started" is one bad line, not an array.
        const char *second = second_token(input), *end = input.data + input.size;
        if (second == end && !at_end)
            return (json_frame_t){.kind = JSON_FRAME_MORE};
        if (second < end && (*second == '{' || *second == ']')) {
            self->in_array = self->has_longer_form = true;
            return (json_frame_t){.kind = JSON_FRAME_GAP, .size = 1};
        }
    }
    return frame_broken(self, input, at_end, &(json_scanner_t){.fault_at = input.data, .fault = "expected an object"});
}
