// One TOML value, as the field that an option describes.
#pragma once

#include "config/section.h"

// Gives the field what it holds when its key is absent.
void setting_default(const document_t *document, const option_t *option, void *field);
// Reports a bad value. False if the field was left with nothing that could stand in for it.
bool setting_read(section_t *section, const option_t *option, toml_t *value, void *field);
// "'a', 'b' or 'c'".
const char *setting_list_choices(arena_t *arena, const char *const *choices);
