// The code of a scenario's processors.
#pragma once

#include "runtime/extensions.h"

// Registers it as "tally". It takes and emits the columns that every stream has.
void processor_register(extensions_t *extensions);
