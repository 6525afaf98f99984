#include "config/sql/lexer.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <ctype.h>
#include <stdlib.h>

static const char digits[] = "0123456789";
// A longer one comes before its prefixes.
static const char *const symbols[] = {"<=>", ">>>", "<=", ">=", "<>", "!=", "==", "!<", "!>", "<<", ">>", "||", "|>",
                                      "::",  "->",  "=>", "(",  ")",  "[",  "]",  ",",  ".",  ";",  ":",  "+",  "-",
                                      "*",   "/",   "%",  "&",  "|",  "^",  "~",  "!",  "=",  "<",  ">",  "?"};

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

static bool is_quote(char byte) {
    return byte == '\'' || byte == '"';
}

static size_t skip_block_comment(compiler_t *c, const char *sql, size_t start) {
    size_t at = start;
    size_t open = 0;
    do {
        if (!sql[at])
            compiler_fail(c, start, "this comment is never closed");
        bool opens = sql[at] == '/' && sql[at + 1] == '*';
        bool closes = sql[at] == '*' && sql[at + 1] == '/';
        open = open + opens - closes;
        at += opens || closes ? 2 : 1;
    } while (open);
    return at;
}

static size_t skip_blanks(compiler_t *c, const char *sql, size_t at) {
    for (;;) {
        if (isspace((unsigned char)sql[at]))
            at++;
        else if (sql[at] == '\xc2' && sql[at + 1] == '\xa0') // A no-break space, as pasted from a web page.
            at += 2;
        else if (sql[at] == '-' && sql[at + 1] == '-')
            at += strcspn(sql + at, "\r\n");
        else if (sql[at] == '/' && sql[at + 1] == '*')
            at = skip_block_comment(c, sql, at);
        else
            return at;
    }
}

static bool read_code(const char *text, size_t count, int base, uint32_t *code_p) {
    char copy[9] = {0};
    for (size_t i = 0; i < count; i++) {
        if (base == 16 ? !isxdigit((unsigned char)text[i]) : text[i] < '0' || text[i] > '7')
            return false;
        copy[i] = text[i];
    }
    *code_p = (uint32_t)strtoul(copy, NULL, base);
    return true;
}

// Returns the length of the \u, \U or octal escape at `text`, or 0 if it is none.
static size_t read_numeric_escape(const char *text, uint32_t *code_p) {
    if (text[1] == 'U')
        return read_code(text + 2, 8, 16, code_p) ? 10 : 0;
    if (text[1] != 'u')
        return (text[1] == '0' || text[1] == '1') && read_code(text + 1, 3, 8, code_p) ? 4 : 0;
    if (!read_code(text + 2, 4, 16, code_p))
        return 0;
    uint32_t low = 0;
    if (*code_p >> 10 != 0x36 || text[6] != '\\' || text[7] != 'u' || !read_code(text + 8, 4, 16, &low) ||
        low >> 10 != 0x37)
        return 6;
    *code_p = 0x10000 + ((*code_p & 0x3ff) << 10) + (low & 0x3ff);
    return 12;
}

static size_t write_escape(const char *text, buffer_t *out) {
    static const char letters[] = "0bnrtZ";
    static const char meanings[] = "\0\b\n\r\t\x1a";
    uint32_t code = 0;
    size_t size = read_numeric_escape(text, &code);
    if (size) {
        utf8_write(code > 0x10ffff || code >> 11 == 0x1b ? '?' : code, out);
        return size;
    }
    if (text[1] == '%' || text[1] == '_') // Left for LIKE.
        buffer_append_char(out, '\\');
    const char *letter = strchr(letters, text[1]);
    buffer_append_char(out, letter ? meanings[letter - letters] : text[1]);
    return 2;
}

// Writes the contents to the scratch buffer, and returns where the token ends.
static size_t read_quoted(compiler_t *c, const char *sql, size_t start, bool is_raw) {
    char quote = sql[start];
    for (size_t at = start + 1; sql[at];) {
        if (sql[at] == quote) {
            if (is_raw || sql[at + 1] != quote)
                return at + 1;
            buffer_append_char(&c->scratch, quote);
            at += 2;
        } else if (sql[at] == '\\' && sql[at + 1] && !is_raw && quote != '`') {
            at += write_escape(sql + at, &c->scratch);
        } else {
            buffer_append_char(&c->scratch, sql[at++]);
        }
    }
    compiler_fail(c, start, "this %s is never closed", quote == '`' ? "quoted name" : "string");
}

static size_t word_size(const char *text) {
    size_t size = 0;
    while (is_word_byte(text[size]))
        size++;
    return size;
}

// With its suffix. It is 0 for a name that starts with digits, such as 5xx.
static size_t number_size(const char *text) {
    size_t size = strspn(text, digits);
    if (text[size] == '.')
        size += 1 + strspn(text + size + 1, digits);
    if (text[size] == 'e' || text[size] == 'E') {
        size_t exponent = size + 1 + (text[size + 1] == '+' || text[size + 1] == '-');
        if (isdigit((unsigned char)text[exponent]))
            size = exponent + strspn(text + exponent, digits);
    }
    text_t suffix = {text + size, word_size(text + size)};
    bool fits = !suffix.size || text_is(suffix, "bd") || (suffix.size == 1 && strchr("lsydfLSYDF", *suffix.data));
    return fits ? size + suffix.size : 0;
}

static size_t symbol_size(compiler_t *c, const char *sql, size_t at) {
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (strncmp(sql + at, symbols[i], strlen(symbols[i])) == 0)
            return strlen(symbols[i]);
    if (sql[at] == '$' && sql[at + 1] == '{')
        compiler_fail(c, at, "${...} is not expanded inside SQL");
    compiler_fail(c, at, "unexpected character; a string goes in 'plain quotes', and an unusual name in `backticks`");
}

static token_t read_token(compiler_t *c, const char *sql, size_t at) {
    token_t token = {.offset = at};
    const char *text = sql + at;
    bool is_raw = (*text == 'r' || *text == 'R') && is_quote(text[1]);
    if (is_raw || is_quote(*text) || *text == '`') {
        token.kind = *text == '`' ? TOKEN_QUOTED : TOKEN_STRING;
        token.end = read_quoted(c, sql, at + is_raw, is_raw);
        if (!utf8_is_valid(buffer_text(&c->scratch)))
            compiler_fail(c, at, "this is not valid UTF-8");
    } else {
        size_t size = isdigit((unsigned char)text[*text == '.']) ? number_size(text) : 0;
        token.kind = size ? TOKEN_NUMBER : is_word_byte(*text) ? TOKEN_WORD : TOKEN_SYMBOL;
        if (!size)
            size = token.kind == TOKEN_WORD ? word_size(text) : symbol_size(c, sql, at);
        buffer_append(&c->scratch, text, size);
        token.end = at + size;
    }
    token.size = c->scratch.size;
    token.text = compiler_take_text(c);
    return token;
}

const token_t *lexer_split(compiler_t *c, const char *sql) {
    LIST(token_t) tokens = {0};
    size_t open[SQL_MAX_DEPTH + 1];
    size_t open_count = 0;
    size_t end = 0;
    for (size_t at = skip_blanks(c, sql, 0); sql[at]; at = skip_blanks(c, sql, end)) {
        compiler_spend(c, 1, at);
        if (sql[at] == '(') {
            open[open_count++] = tokens.count;
            compiler_check_depth(c, open_count, at);
        } else if (sql[at] == ')' && open_count) {
            tokens.items[open[--open_count]].closer = tokens.count;
        }
        APPEND(c, tokens, read_token(c, sql, at));
        end = tokens.items[tokens.count - 1].end;
    }
    APPEND(c, tokens, (token_t){.kind = TOKEN_END, .offset = end, .end = end, .text = ""});
    return tokens.items;
}
