// Which of a topology's text may be quoted in a message. A value is taken for a secret until it is known to be none,
// since a mistyped key or a broken line says nothing reliable about what it holds.
#pragma once

#include "config/document.h"

// Whether a key that no option table describes is named like a secret.
bool secrecy_suspects_key(const char *key);
// Marks the value, and what it contains, as fit to quote, except for URLs.
void secrecy_release(toml_t *value);
// How many bytes at the start of a line of the document may be quoted.
size_t secrecy_quotable(const document_t *document, text_t line);
// Whether the line of a syntax error may be quoted.
bool secrecy_may_quote_unparsed(const document_t *document, size_t at);
