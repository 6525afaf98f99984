// Unicode's full case mappings, in no particular language.
#pragma once

#include "operators/expr/strings/kit.h"

void letter_case_write_lower(text_t text, buffer_t *out);
void letter_case_write_upper(text_t text, buffer_t *out);

function_apply_t string_lower, string_upper, string_initcap;
