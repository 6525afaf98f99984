// Each line is a row of one STRING.
#include "operators/formats/input.h"

#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    bool is_open;
    bool is_wanted;
} text_decoder_t;

static bool prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                    problems_t *problems) {
    (void)keys;
    if (declared && (declared->field_count != 1 || declared->fields[0].type->kind != TYPE_STRING))
        return problems_error(problems, "schema", PROBLEM_WHOLE,
                              "the text format has one column, a STRING; leave out the schema, or use another format");
    reading->schema = declared ? declared : type_struct(arena, &(field_t){.name = "value", .type = &type_string}, 1);
    return true;
}

static void *decoder_new(const reading_t *reading, const bool *wanted) {
    (void)reading;
    text_decoder_t *self = memory_zalloc(1, sizeof *self);
    self->is_wanted = wanted[0];
    return self;
}

static decode_status_t read_line(const text_decoder_t *self, text_t line, decoding_t *decoding) {
    if (!line.size)
        return DECODE_NOTHING;
    if (self->is_wanted)
        decoding->row[0] = value_text(input_as_utf8(line, decoding->scratch));
    return DECODE_ROW;
}

static decode_status_t decode(void *decoder, text_t record, decoding_t *decoding) {
    return read_line(decoder, input_without_terminator(input_without_bom(record)), decoding);
}

static decode_status_t take(void *decoder, text_t input, bool at_end, decoding_t *decoding) {
    text_decoder_t *self = decoder;
    decode_status_t status = self->is_open ? DECODE_ROW : input_open(&self->is_open, input, at_end, decoding);
    if (status != DECODE_ROW)
        return status;
    if (!input_take_line(input, at_end, decoding))
        return DECODE_MORE;
    if (input_took_cr_lines(decoding))
        return decoding_fail(decoding, DECODE_BAD, "not a line: " INPUT_CR_FAULT);
    return read_line(self, decoding->record, decoding);
}

// There is nothing to remember, but that the input's start has been passed.
static void decoder_save(const void *decoder, buffer_t *out) {
    const text_decoder_t *self = decoder;
    buffer_append_char(out, (char)self->is_open);
}

static bool decoder_load(void *decoder, text_t saved) {
    text_decoder_t *self = decoder;
    self->is_open = true;
    return saved.size == 1;
}

const format_t text_format = {
    .name = "text",
    .help = "Each line is a row with one column, `value`.",
    .extensions = ".txt",
    .has_independent_lines = true,
    .prepare = prepare,
    .decoder_new = decoder_new,
    .decoder_destroy = free,
    .take = take,
    .decode = decode,
    .skip = input_skip_line,
    .decoder_save = decoder_save,
    .decoder_load = decoder_load,
};
