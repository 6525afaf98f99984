// SQL text to tokens. Comments and hints are dropped, and no word is a keyword until the parser says so.
#pragma once

#include "config/sql/compiler.h"

typedef enum { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED, TOKEN_STRING, TOKEN_NUMBER, TOKEN_SYMBOL } token_kind_t;

typedef struct {
    token_kind_t kind;
    size_t offset, end;
    const char *text; // Terminated. Without quotes and escapes.
    size_t size;
    size_t closer; // Of a "(": the index of its ")", or 0.
} token_t;

// The last one is TOKEN_END.
const token_t *lexer_split(compiler_t *c, const char *sql);
