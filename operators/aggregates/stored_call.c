#include "operators/aggregates/stored_call.h"

const char *stored_call_name(arena_t *arena, const aggregate_call_t *call, const schema_t *input) {
    buffer_t name = {0};
    buffer_append_string(&name, call->text);
    for (size_t i = 0; i < call->aggregate->input_count; i++)
        buffer_printf(&name, " %s %s", i ? "and" : "of", editions_name_column(arena, input, call->inputs[i]));
    if (call->filter >= 0)
        buffer_printf(&name, " if %s", editions_name_column(arena, input, call->filter));
    return arena_take_string(arena, &name);
}

text_t stored_call_blank(arena_t *arena, const aggregate_t *aggregate) {
    buffer_t blank = {0};
    aggregate->accumulator.save(aggregate, arena_zalloc(arena, 1, aggregate->accumulator.size + 1), &blank);
    size_t size = blank.size;
    return (text_t){arena_take_string(arena, &blank), size};
}
