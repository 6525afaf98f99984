#include "operators/formats/json/decoder.h"

#include "operators/formats/guess.h"
#include "operators/formats/input.h"
#include "operators/formats/json/frame.h"

static bool guess_records(guess_t *row, text_t sample, bool is_whole, converter_t *converter, tocsin_error_t *err) {
    json_framer_t framer = {0};
    const char *fault = NULL;
    while (sample.size) {
        json_frame_t frame = json_frame_next(&framer, sample, is_whole);
        if (frame.kind == JSON_FRAME_MORE)
            break;
        if (frame.kind == JSON_FRAME_OBJECT)
            guess_json(row, (json_t){sample.data, (uint32_t)frame.size, JSON_OBJECT}, converter);
        fault = fault ? fault : frame.fault;
        sample = text_after(sample, frame.size);
    }
    if (row->kind == TYPE_MAP)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the objects have more than %d keys; give a schema",
                                GUESS_MAX_FIELDS);
    return row->child_count || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "found no JSON object with a key%s%s",
                                                fault ? ": " : "", fault ? fault : "");
}

const schema_t *json_infer(text_t sample, bool is_whole, const format_keys_t *keys, arena_t *arena,
                           tocsin_error_t *err) {
    const char *refusal = input_refusal(sample);
    if (refusal) {
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s", refusal);
        return NULL;
    }
    arena_t work = {0};
    converter_t converter;
    guess_t row = {0};
    bool ok = guess_begin(&converter, keys, &work, err) && guess_records(&row, sample, is_whole, &converter, err);
    const schema_t *schema = ok ? guess_type(&row, arena) : NULL;
    arena_free(&work);
    return schema;
}
