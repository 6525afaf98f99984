// A topology's text, its tree, and what is wrong with it.
#pragma once

#include "config/toml.h"
#include "runtime/buffer.h"

enum { DOCUMENT_MAX_SIZE = 4 << 20 };
// In place of an offset: the file as a whole.
#define DOCUMENT_NOWHERE SIZE_MAX

typedef struct {
    bool is_error;
    size_t at; // A byte of the text.
    size_t ordinal;
    const char *message;
} finding_t;

typedef struct {
    arena_t *arena;
    const char *name;   // As the user gave it.
    const char *folder; // Absolute.
    text_t text;        // With no byte order mark, and lines that end in LF.
    toml_t *root;       // NULL unless it parsed.
    bool may_quote;     // With no tree: the line of the syntax error holds no secret.

    finding_t *findings;
    size_t finding_count;
    size_t error_count;
} document_t;

// These set `root`, or add an error. `arena`, `name` and `folder` are set already.
void document_read(document_t *self, const char *path);
void document_parse(document_t *self, text_t text);

// Returns false.
PRINTF_LIKE(3) bool document_error(document_t *self, size_t at, const char *format, ...);
PRINTF_LIKE(3) void document_warning(document_t *self, size_t at, const char *format, ...);

// Where a byte of a string's value was written, whatever its quotes and escapes.
size_t document_locate_in_string(const document_t *self, const toml_t *string, size_t offset);
// The line that has this byte, without its newline. The end of the text counts as the end of its last line.
text_t document_line(const document_t *self, size_t at);
// A relative path starts at the document's folder.
const char *document_path(const document_t *self, const char *path);

// Appends a whole file of at most DOCUMENT_MAX_SIZE bytes. The error does not name it.
bool document_slurp(const char *path, buffer_t *out, tocsin_error_t *err);
