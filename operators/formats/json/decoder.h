// The JSON format's parts that are not reached through format_t.
#pragma once

#include "operators/formats/format.h"
#include "operators/formats/json/split.h"

// As `decoder_new`, with a kernel other than the fastest.
void *json_decoder_new(const reading_t *reading, const bool *wanted, const json_kernel_t *kernel);
const schema_t *json_infer(text_t sample, bool is_whole, const format_keys_t *keys, arena_t *arena,
                           tocsin_error_t *err);
