// The JSON that Spark's functions accept beyond the standard.
#pragma once

#include "operators/expr/function.h"
#include "operators/formats/json.h"

// As json_parse, but strings may have single quotes, and whatever follows the first value is ignored. The value may
// borrow from scratch memory. It does not use the evaluator's buffer.
bool json_read_loosely(text_t text, json_t *value_p, eval_t *eval);
