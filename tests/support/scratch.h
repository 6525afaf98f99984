// Files for a test, in a folder of its own that goes when the test's process does.
#pragma once

#include "runtime/text.h"

// The path of `name` in that folder.
const char *scratch_path(const char *name);
// Writes or replaces the file, and returns its path.
const char *scratch_write(const char *name, text_t contents);
const char *scratch_read(const char *name);
