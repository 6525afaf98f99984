#include "config/document.h"

#include "config/secrecy.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static VPRINTF_LIKE(4) void add_finding(document_t *self, bool is_error, size_t at, const char *format,
                                        va_list arguments) {
    buffer_t message = {0};
    buffer_vprintf(&message, format, arguments);
    self->findings = arena_grow(self->arena, self->findings, self->finding_count, sizeof *self->findings);
    self->findings[self->finding_count] =
        (finding_t){is_error, at, self->finding_count, arena_string(self->arena, buffer_text(&message))};
    self->finding_count++;
    self->error_count += is_error;
    buffer_free(&message);
}

bool document_error(document_t *self, size_t at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_finding(self, true, at, format, arguments);
    va_end(arguments);
    return false;
}

void document_warning(document_t *self, size_t at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_finding(self, false, at, format, arguments);
    va_end(arguments);
}

bool document_slurp(const char *path, buffer_t *out, tocsin_error_t *err) {
    FILE *file = fopen(path, "re");
    if (!file)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s", strerror(errno));
    size_t limit = out->size + DOCUMENT_MAX_SIZE;
    while (out->size <= limit && !feof(file) && !ferror(file))
        out->size += fread(buffer_reserve(out, BUFSIZ), 1, BUFSIZ, file);
    bool ok = !ferror(file) || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s", strerror(errno));
    fclose(file);
    if (out->size > limit)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "it is larger than %s", size_label(DOCUMENT_MAX_SIZE).text);
    return ok;
}

void document_read(document_t *self, const char *path) {
    buffer_t contents = {0};
    tocsin_error_t err;
    if (document_slurp(path, &contents, &err))
        document_parse(self, buffer_text(&contents));
    else
        document_error(self, DOCUMENT_NOWHERE, "cannot read the topology: %s", err.message);
    buffer_free(&contents);
}

static text_t normalise(arena_t *arena, text_t text) {
    if (text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0)
        text = text_after(text, 3);
    char *copy = arena_alloc(arena, text.size + 1);
    size_t size = 0;
    for (size_t at = 0; at < text.size; at++)
        if (text.data[at] != '\r' || at + 1 == text.size || text.data[at + 1] != '\n')
            copy[size++] = text.data[at];
    copy[size] = '\0';
    return (text_t){copy, size};
}

static bool check_encoding(document_t *self) {
    for (size_t at = 0; at < self->text.size;) {
        size_t begin = at;
        if (utf8_next(self->text, &at) == 0 || !utf8_is_valid((text_t){self->text.data + begin, at - begin}))
            return document_error(self, begin, "this is not UTF-8 text; save the file as UTF-8");
    }
    return true;
}

static void report_syntax(document_t *self, const toml_error_t *error) {
    static const char preamble[] = "Error while parsing ";
    const char *message = error->message;
    const char *hint = "";
    if (strstr(message, "escape sequence"))
        hint = "; write a regular expression in single quotes, where a backslash stands for itself";
    else if (strstr(message, "parsing value") || strstr(message, "parsing boolean") || strstr(message, "saw 's'"))
        hint = "; text and durations go in quotes";

    self->may_quote = secrecy_may_quote_unparsed(self, error->at);
    size_t size = strlen(message);
    const char *quoted = self->may_quote || strstr(message, "cannot redefine") ? NULL : strchr(message, '\'');
    if (quoted) {
        const char *seen = strstr(message, ", saw ");
        size = seen ? (size_t)(seen - message) : strcspn(message, ":'");
    }
    size_t skipped = strncmp(message, preamble, strlen(preamble)) == 0 ? strlen(preamble) : 0;
    document_error(self, error->at, "bad TOML%s%.*s%s", skipped ? " " : ": ", (int)(size - skipped), message + skipped,
                   hint);
}

void document_parse(document_t *self, text_t text) {
    self->text = normalise(self->arena, text);
    if (!check_encoding(self))
        return;
    toml_error_t error;
    self->root = toml_parse(self->arena, self->text, &error);
    if (!self->root)
        report_syntax(self, &error);
}

// Passes over the escape at `*at_p`, and returns the bytes of value that it stands for.
static size_t pass_escape(const char *text, size_t *at_p) {
    char letter = text[*at_p + 1];
    if (letter != 'u' && letter != 'U') {
        *at_p += 2;
        return 1;
    }
    size_t count = letter == 'u' ? 4 : 8;
    char digits[9] = {0};
    memcpy(digits, text + *at_p + 2, count);
    *at_p += 2 + count;
    unsigned long character = strtoul(digits, NULL, 16);
    return 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
}

size_t document_locate_in_string(const document_t *self, const toml_t *string, size_t offset) {
    const char *text = self->text.data;
    size_t at = string->begin;
    bool has_escapes = text[at] == '"';
    bool is_multiline = text[at + 1] == text[at] && text[at + 2] == text[at];
    at += is_multiline ? 3 + (text[at + 3] == '\n') : 1;

    // A fault at the end is shown after the last word, not at the quotes that close the string.
    text_t words = text_trim(string->string);
    size_t last = (size_t)(words.data - string->string.data) + words.size;
    offset = offset < last ? offset : last;
    for (size_t passed = 0; at < string->end;) {
        bool is_escape = has_escapes && text[at] == '\\';
        if (is_escape && isspace((unsigned char)text[at + 1]) && passed < last) {
            at += 1 + strspn(text + at + 1, " \t\n");
        } else if (passed >= offset) {
            break;
        } else if (is_escape) {
            passed += pass_escape(text, &at);
        } else {
            passed++;
            at++;
        }
    }
    return at;
}

text_t document_line(const document_t *self, size_t at) {
    const char *text = self->text.data;
    if (at >= self->text.size)
        at = self->text.size - (self->text.size && text[self->text.size - 1] == '\n');
    const char *before = memrchr(text, '\n', at);
    const char *after = memchr(text + at, '\n', self->text.size - at);
    const char *begin = before ? before + 1 : text;
    return (text_t){begin, (size_t)((after ? after : text + self->text.size) - begin)};
}

const char *document_path(const document_t *self, const char *path) {
    if (path[0] == '/')
        return path;
    while (path[0] == '.' && path[1] == '/')
        path += 1 + strspn(path + 1, "/");
    return arena_printf(self->arena, "%s/%s", strcmp(self->folder, "/") == 0 ? "" : self->folder, path);
}
