// Newlines in bytes that come in or go out.
#pragma once

#include "runtime/text.h"

size_t lines_count(text_t text);
// The size of the text up to and with its last newline.
size_t lines_whole_size(text_t text);
