#include "operators/formats/line_reader.h"

static decode_status_t read_line(line_reader_t *self, text_t line, decoding_t *decoding) {
    // Files that were joined have a mark at the start of each part.
    line = input_without_bom(line);
    if (!text_trim(line).size)
        return DECODE_NOTHING;
    self->converter.scratch = decoding->scratch;
    self->converter.now = decoding->now;
    return self->read(self, input_as_utf8(line, decoding->scratch), decoding);
}

decode_status_t line_reader_take(void *decoder, text_t input, bool at_end, decoding_t *decoding) {
    line_reader_t *self = decoder;
    decode_status_t status = self->is_open ? DECODE_ROW : input_open(&self->is_open, input, at_end, decoding);
    if (status != DECODE_ROW)
        return status;
    return input_take_line(input, at_end, decoding) ? read_line(self, decoding->record, decoding) : DECODE_MORE;
}

decode_status_t line_reader_decode(void *decoder, text_t record, decoding_t *decoding) {
    line_reader_t *self = decoder;
    record = input_without_terminator(record);
    self->converter.now = decoding->now;
    if (record.size && memchr(record.data, '\n', record.size) &&
        !(self->spans_lines && self->spans_lines(self, input_as_utf8(record, decoding->scratch))))
        return decoding_fail(decoding, DECODE_BAD, "a message holds more than one line");
    return read_line(self, record, decoding);
}

void line_reader_save(const void *decoder, buffer_t *out) {
    const line_reader_t *self = decoder;
    stamp_reader_save(&self->converter.stamps, out);
}

bool line_reader_load(void *decoder, text_t saved) {
    line_reader_t *self = decoder;
    self->is_open = true;
    return stamp_reader_load(&self->converter.stamps, &saved) && !saved.size;
}

bool line_reader_is_independent(const void *decoder) {
    const line_reader_t *self = decoder;
    return !self->converter.stamps.has_previous;
}
