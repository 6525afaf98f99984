// What the public functions share: telling the caller why one failed, and refusing misuse.
#pragma once

#include "runtime/error.h"

// These set this thread's tocsin_message, and return the code.
PRINTF_LIKE(2) tocsin_code_t call_fail(tocsin_code_t code, const char *format, ...);
tocsin_code_t call_fail_with(const tocsin_error_t *err);
// `function` is the caller's __func__.
tocsin_code_t call_fail_for_null(const char *function);
// TOCSIN_OK, unless this thread is the library's or is in a callback, where waiting for a job could be a deadlock.
tocsin_code_t call_check_may_wait(const char *function);
