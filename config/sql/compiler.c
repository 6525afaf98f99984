#include "config/sql/compiler.h"

const void *compiler_run(compiler_t *self, const void *(*stages)(compiler_t *self, const void *argument),
                         const void *argument) {
    if (setjmp(self->escape)) {
        buffer_free(&self->scratch);
        return NULL;
    }
    const void *result = stages(self, argument);
    buffer_free(&self->scratch);
    return result;
}

void compiler_abandon(compiler_t *self) {
    longjmp(self->escape, 1);
}

void compiler_fail(compiler_t *self, size_t offset, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    self->scratch.size = 0;
    buffer_vprintf(&self->scratch, format, arguments);
    va_end(arguments);
    problems_error(self->problems, self->key, offset, "%s", buffer_string(&self->scratch));
    compiler_abandon(self);
}

void compiler_unsupported(compiler_t *self, size_t offset, const char *what, const char *remedy) {
    compiler_fail(self, offset, "%s is unsupported%s%s", what, remedy ? ": " : "", remedy ? remedy : "");
}

void compiler_check_depth(compiler_t *self, size_t depth, size_t offset) {
    if (depth > SQL_MAX_DEPTH)
        compiler_fail(self, offset, "the SQL is nested more than %d levels deep; split it into several queries",
                      SQL_MAX_DEPTH);
}

void compiler_descend(compiler_t *self, size_t offset) {
    compiler_check_depth(self, ++self->depth, offset);
}

void compiler_ascend(compiler_t *self) {
    self->depth--;
}

void compiler_spend(compiler_t *self, size_t work, size_t offset) {
    self->work += work;
    if (self->work > SQL_MAX_WORK)
        compiler_fail(self, offset, "the SQL is too large: written out in full it has more than %d terms",
                      SQL_MAX_WORK);
}

const char *compiler_take_text(compiler_t *self) {
    const char *text = arena_string(self->arena, buffer_text(&self->scratch));
    self->scratch.size = 0;
    return text;
}

const char *compiler_hint(compiler_t *self, const char *nearest) {
    return nearest ? arena_printf(self->arena, "; did you mean `%s`?", nearest) : "";
}

bool name_is_among(const char *name, const char *words) {
    while (*words) {
        size_t size = strcspn(words, " ");
        if (text_is((text_t){words, size}, name))
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}
