// The parts of the msgpack format. Each `value` is one whole value that has passed wire_check.
#pragma once

#include "operators/formats/guess.h"
#include "operators/formats/msgpack/wire.h"

extern const format_t msgpack_format;

// `work` is for passing use.
bool msgpack_convert(converter_t *converter, const type_t *type, text_t value, buffer_t *work, value_t *value_p);

bool msgpack_guess(guess_t *row, text_t sample, bool is_whole, converter_t *converter, tocsin_error_t *err);

void msgpack_encode(const schema_t *schema, const value_t *row, buffer_t *out);
// What every encoded row of the schema starts with.
void msgpack_write_lead(const schema_t *schema, buffer_t *out);

// The size of the header of an array of records at the start of the input, or 0 if that is not what is there.
static inline size_t msgpack_batch_size(text_t input) {
    wire_item_t array, first;
    size_t size = wire_read_head(input, &array);
    if (!size || array.kind != WIRE_ARRAY)
        return 0;
    return !array.items || (wire_read_head(text_after(input, size), &first) && first.kind == WIRE_MAP) ? size : 0;
}
