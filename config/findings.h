// A document's errors for people and for programs, in the order of the file. Warnings are given only where there is
// no error, which may be their cause.
#pragma once

#include "config/document.h"

// Each as "file:line:column: error: message", then its line and a caret.
void findings_write(const document_t *document, buffer_t *out);
// A JSON array of objects with `severity`, `file`, `line`, `column` and `message`.
void findings_write_json(const document_t *document, buffer_t *out);
// Each as a message of the log, which begins with its place.
void findings_log(const document_t *document);
// Each as a line of the JSON log, with `file`, `line` and `column`.
void findings_log_json(const document_t *document);
