#include "config/secrecy.h"

#include "config/keys.h"
#include "runtime/memory.h"

// Each step back parses the file again.
enum { MAX_STATEMENT_LINES = 100 };

#define BARE_KEY "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

bool secrecy_suspects_key(const char *key) {
    static const char *const words[] = {"url",  "uri",  "token",  "pass",    "pwd",     "secret", "key",
                                        "auth", "cred", "header", "propert", "command", "hook",   "sasl"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(key, words[i]))
            return true;
    return false;
}

static bool holds_url(const char *string) {
    const char *scheme_end = strstr(string, "://");
    return scheme_end && (strcasestr(string, "http") || strpbrk(scheme_end, "@?"));
}

void secrecy_release(toml_t *value) {
    value->is_public = value->kind != TOML_STRING || !holds_url(value->string.data);
    for (size_t i = 0; i < value->count; i++)
        if (!value->items[i].key || !secrecy_suspects_key(value->items[i].key))
            secrecy_release(&value->items[i]);
}

// The first byte from `begin` to `end` that is part of a possible secret, or `end`.
static size_t first_private(const toml_t *value, size_t begin, size_t end) {
    for (size_t i = 0; i < value->count; i++)
        end = first_private(&value->items[i], begin, end);
    bool is_leaf = value->kind != TOML_TABLE && value->kind != TOML_ARRAY;
    if (!is_leaf || value->is_public || value->end <= begin || value->begin >= end)
        return end;
    return value->begin > begin ? value->begin : begin;
}

// Whether the text has a URL, or sets a key that is named like a secret.
static bool looks_secret(arena_t *arena, text_t text) {
    const char *string = arena_string(arena, text);
    for (const char *equals = strchr(string, '='); equals; equals = strchr(equals + 1, '=')) {
        const char *end = equals;
        while (end > string && strchr(" \t\"'", end[-1]))
            end--;
        const char *begin = end;
        while (begin > string && strchr(BARE_KEY ".", begin[-1]))
            begin--;
        if (secrecy_suspects_key(arena_string(arena, (text_t){begin, (size_t)(end - begin)})))
            return true;
    }
    return strstr(string, "://") != NULL;
}

size_t secrecy_quotable(const document_t *document, text_t line) {
    if (!document->root)
        return document->may_quote ? line.size : 0;
    size_t begin = (size_t)(line.data - document->text.data);
    size_t size = first_private(document->root, begin, begin + line.size) - begin;
    // An old value is often kept in a comment.
    const char *comment = memchr(line.data, '#', size);
    if (comment && looks_secret(document->arena, text_after((text_t){line.data, size}, (size_t)(comment - line.data))))
        return (size_t)(comment - line.data);
    return size;
}

// How many tables enclose the last key of the text that was parsed, which begins at `at`; -1 if it is not here.
static int depth_of(const toml_t *value, size_t at) {
    for (size_t i = 0; i < value->count; i++) {
        if (value->items[i].key && value->items[i].begin > at)
            return 0;
        int depth = depth_of(&value->items[i], at);
        if (depth >= 0)
            return depth + 1;
    }
    return -1;
}

// The depth of the table that a key written at `at` would join, or -1 if no statement can begin there.
static int probe_depth(const document_t *document, size_t at) {
    arena_t arena = {0};
    toml_error_t ignored;
    const char *text = arena_printf(&arena, "%.*s'a probe' = 0", (int)at, document->text.data);
    const toml_t *root = toml_parse(&arena, text_of(text), &ignored);
    int depth = root ? depth_of(root, at) : -1;
    arena_free(&arena);
    return depth;
}

// Whether the statement is a table's header, or sets one key that is known to be no secret.
static bool is_public_statement(arena_t *arena, text_t statement, int depth) {
    enum { NODE_DEPTH = 2 };
    const char *string = arena_string(arena, text_trim(statement));
    if (string[0] == '[')
        return !strchr(string, '=');
    size_t size = strspn(string, BARE_KEY);
    if (depth > NODE_DEPTH || string[size + strspn(string + size, " \t")] == '.')
        return false;
    return !strchr(string, '{') && keys_is_public(arena, arena_string(arena, (text_t){string, size}));
}

bool secrecy_may_quote_unparsed(const document_t *document, size_t at) {
    text_t line = document_line(document, at);
    const char *end = line.data + line.size;
    if (looks_secret(document->arena, line))
        return false;
    for (int steps = 0; steps < MAX_STATEMENT_LINES; steps++) {
        size_t begin = (size_t)(line.data - document->text.data);
        int depth = probe_depth(document, begin);
        // A string that lacks its closing quotes takes in the lines after it, whatever they hold.
        text_t statement = {line.data, (size_t)(end - line.data)};
        if (depth >= 0)
            return is_public_statement(document->arena, statement, depth) && !looks_secret(document->arena, statement);
        if (begin == 0)
            break;
        line = document_line(document, begin - 1);
    }
    return false;
}
