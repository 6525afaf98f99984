#include "runtime/option.h"

static VPRINTF_LIKE(5) void report(problems_t *self, bool is_error, const char *key, size_t offset, const char *format,
                                   va_list arguments) {
    tocsin_error_t problem;
    tocsin_error_vset(&problem, TOCSIN_ERROR_USAGE, format, arguments);
    self->report(self, is_error, key, offset, problem.message);
}

bool problems_error(problems_t *self, const char *key, size_t offset, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(self, true, key, offset, format, arguments);
    va_end(arguments);
    return false;
}

void problems_warning(problems_t *self, const char *key, size_t offset, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(self, false, key, offset, format, arguments);
    va_end(arguments);
}
