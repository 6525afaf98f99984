#include "config/expand.h"

#include "runtime/text/utf8.h"

#include <ctype.h>
#include <stdlib.h>

static bool append_file(const document_t *document, const char *path, buffer_t *out, tocsin_error_t *err) {
    size_t begin = out->size;
    if (!document_slurp(document_path(document, path), out, err))
        return tocsin_error_wrap(err, "cannot read '%s'", path);
    while (out->size > begin && (out->data[out->size - 1] == '\n' || out->data[out->size - 1] == '\r'))
        out->size--;
    text_t contents = text_after(buffer_text(out), begin);
    if (memchr(contents.data, '\0', contents.size) || !utf8_is_valid(contents))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "'%s' is not UTF-8 text", path);
    return true;
}

static bool append_reference(const document_t *document, const char *body, buffer_t *out, tocsin_error_t *err) {
    if (strstr(body, "${"))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "one ${...} cannot hold another");
    if (strncmp(body, "file:", 5) == 0)
        return append_file(document, body + 5, out, err);
    size_t size = 0;
    while (isalnum((unsigned char)body[size]) || body[size] == '_')
        size++;
    const char *fallback = strncmp(body + size, ":-", 2) == 0 ? body + size + 2 : NULL;
    if (!size || (body[size] && !fallback))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "expected ${NAME}, ${NAME:-default} or ${file:PATH}; write $${ for a literal ${");
    const char *name = arena_string(document->arena, (text_t){body, size});
    const char *value = getenv(name);
    if (fallback && (!value || !*value))
        value = fallback;
    if (!value)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "the environment variable %s is not set; give a default with ${%s:-default}, or write "
                                "$${ for a literal ${",
                                name, name);
    buffer_append_string(out, value);
    return true;
}

static bool append_expanded(const document_t *document, const char *string, size_t *at_p, buffer_t *out,
                            tocsin_error_t *err) {
    for (*at_p = 0; string[*at_p];) {
        const char *rest = string + *at_p;
        if (strncmp(rest, "$${", 3) == 0) {
            buffer_append_string(out, "${");
            *at_p += 3;
        } else if (strncmp(rest, "${", 2) == 0) {
            size_t size = strcspn(rest, "}");
            if (!rest[size])
                return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "this ${ has no }; write $${ for a literal ${");
            if (!append_reference(document, arena_string(document->arena, (text_t){rest + 2, size - 2}), out, err))
                return false;
            *at_p += size + 1;
        } else {
            buffer_append_char(out, *rest);
            ++*at_p;
        }
    }
    return true;
}

const char *expand_string(const document_t *document, const char *string, size_t *at_p, tocsin_error_t *err) {
    buffer_t out = {0};
    bool ok = append_expanded(document, string, at_p, &out, err);
    const char *expanded = ok ? arena_string(document->arena, buffer_text(&out)) : NULL;
    buffer_free(&out);
    return expanded;
}
