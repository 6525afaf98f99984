#include "runtime/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void append_cause(tocsin_error_t *self, const char *cause) {
    size_t used = strlen(self->message);
    size_t room = sizeof self->message - used;
    if (room > sizeof ": ")
        snprintf(self->message + used, room, ": %.*s", (int)(room - sizeof ": "), cause);
}

bool tocsin_error_vset(tocsin_error_t *self, tocsin_code_t code, const char *format, va_list arguments) {
    self->code = code;
    vsnprintf(self->message, sizeof self->message, format, arguments);
    return false;
}

bool tocsin_error_set(tocsin_error_t *self, tocsin_code_t code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tocsin_error_vset(self, code, format, arguments);
    va_end(arguments);
    return false;
}

bool tocsin_error_system(tocsin_error_t *self, const char *format, ...) {
    char scratch[128];
    const char *cause = strerror_r(errno, scratch, sizeof scratch);
    va_list arguments;
    va_start(arguments, format);
    tocsin_error_vset(self, TOCSIN_ERROR_RUN, format, arguments);
    va_end(arguments);
    append_cause(self, cause);
    return false;
}

bool tocsin_error_wrap(tocsin_error_t *self, const char *format, ...) {
    tocsin_error_t inner = *self;
    va_list arguments;
    va_start(arguments, format);
    tocsin_error_vset(self, inner.code, format, arguments);
    va_end(arguments);
    append_cause(self, inner.message);
    return false;
}
