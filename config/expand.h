// ${NAME}, ${NAME:-default} and ${file:PATH} in a string. `$${` stands for `${`.
#pragma once

#include "config/document.h"

// The result is not expanded again. NULL with the error set, and `*at_p` at the fault. The error quotes no more of
// the string than a variable's name or a file's path.
const char *expand_string(const document_t *document, const char *string, size_t *at_p, tocsin_error_t *err);
