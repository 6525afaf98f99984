// --log-level and --log-format.
#pragma once

#include "tools/cli/command.h"

extern const char *const logging_formats[];

// Looks for the format before the words are parsed, so that what is wrong with them is told in it.
void logging_foresee(char *const *words);
// Applies the flags, and returns a status. Call logging_end after it either way.
int logging_begin(const arguments_t *arguments);
void logging_end(void);
