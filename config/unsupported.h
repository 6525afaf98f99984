// Names that Tocsin reserves for what it cannot do yet. Ask only about a name that no option table or registry
// knows, so that an entry does no harm once its feature exists.
#pragma once

#include <stdbool.h>

// `place` is a section for its keys ("sources", or "" for the top level), or a section's key for its values
// ("sources.type").
bool unsupported_lists(const char *place, const char *name);
