// A failure returns false or NULL and fills the caller's error. Each layer adds what it knows; only the top
// one prints.
#pragma once

#include "include/tocsin/base.h"

#include <stdarg.h>
#include <stdbool.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, (at), (at) + 1)))
#define VPRINTF_LIKE(at) __attribute__((format(printf, (at), 0)))

typedef struct {
    tocsin_code_t code;
    char message[1024];
} tocsin_error_t;

// These return false, so that a caller can fail in one statement.
PRINTF_LIKE(3) bool tocsin_error_set(tocsin_error_t *self, tocsin_code_t code, const char *format, ...);
VPRINTF_LIKE(3) bool tocsin_error_vset(tocsin_error_t *self, tocsin_code_t code, const char *format, va_list arguments);
// A run-time error that ends with the text of errno.
PRINTF_LIKE(2) bool tocsin_error_system(tocsin_error_t *self, const char *format, ...);
// Puts "prefix: " before the message.
PRINTF_LIKE(2) bool tocsin_error_wrap(tocsin_error_t *self, const char *format, ...);
