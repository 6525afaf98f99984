// Text between double quotes with backslash escapes, as Apache, nginx and Go write it in logs.
#pragma once

#include "runtime/arena.h"

// The size of the text before the first quote that is not escaped; the whole size if there is none.
size_t quoted_size(text_t rest);
// Valid UTF-8, from valid UTF-8. An unknown escape stays as it is written.
text_t quoted_unescape(text_t text, arena_t *scratch);
