#include "operators/formats/json/scan.h"

#include "operators/formats/words.h"

static const char *fail(json_scanner_t *self, const char *at, const char *fault) {
    self->fault_at = at;
    self->fault = at == self->end || *at == '\n' || *at == '\r' ? "the record is cut short" : fault;
    return NULL;
}

static const char *skip_spaces(const json_scanner_t *self, const char *at) {
    while (at < self->end && json_is_space(*at) && !(*at == '\n' && self->is_one_line))
        at++;
    return at;
}

static bool is_at(const json_scanner_t *self, const char *at, char byte) {
    return at < self->end && *at == byte;
}

static const char *find_special(const char *at, const char *end) {
    for (; end - at >= 8; at += 8) {
        uint64_t word = word_load(at);
        uint64_t marks = (word & WORD_OF(0x80)) | word_mark_below(word, ' ') | word_mark_equal(word, '"') |
                         word_mark_equal(word, '\\');
        if (marks)
            return at + word_first_mark(marks);
    }
    while (at < end && !json_is_special(*at))
        at++;
    return at;
}

// An escape or a character of several bytes.
static const char *scan_sequence(json_scanner_t *self, const char *at) {
    char bytes[6] = {0};
    size_t left = (size_t)(self->end - at);
    memcpy(bytes, at, left < sizeof bytes ? left : sizeof bytes);
    size_t size = *at == '\\' ? json_escape_size(bytes) : character_size(bytes);
    if (size)
        return at + size;
    if (left < sizeof bytes && !memchr(at, '\n', left) && !memchr(at, '"', left))
        return fail(self, self->end, NULL);
    if (*at == '\\')
        return fail(self, at + (bytes[1] == '\n'), "an invalid escape");
    return fail(self, at, (unsigned char)*at < ' ' ? "a control character in a string" : "invalid UTF-8");
}

static const char *scan_string(json_scanner_t *self, const char *at, json_kind_t *kind_p) {
    *kind_p = JSON_STRING;
    for (at++; at; at = scan_sequence(self, at)) {
        at = find_special(at, self->end);
        if (at == self->end)
            return fail(self, at, NULL);
        if (*at == '"')
            return at + 1;
        if (*at == '\\')
            *kind_p = JSON_ESCAPED;
    }
    return NULL;
}

static const char *scan_word(json_scanner_t *self, const char *at, const char *word) {
    for (; *word; at++, word++)
        if (!is_at(self, at, *word))
            return fail(self, at, "expected a value");
    return at;
}

static const char *scan_digit_run(json_scanner_t *self, const char *at) {
    const char *end = digits_end(at, self->end);
    return end > at ? end : fail(self, at, "expected a digit");
}

static const char *scan_number(json_scanner_t *self, const char *at, json_kind_t *kind_p) {
    at += *at == '-';
    *kind_p = JSON_REAL;
    if (is_at(self, at, 'I'))
        return scan_word(self, at, "Infinity");
    const char *whole_end = is_at(self, at, '0') ? at + 1 : scan_digit_run(self, at);
    at = whole_end;
    if (at && is_at(self, at, '.'))
        at = scan_digit_run(self, at + 1);
    if (at && (is_at(self, at, 'e') || is_at(self, at, 'E')))
        at = scan_digit_run(self, at + 1 + (is_at(self, at + 1, '+') || is_at(self, at + 1, '-')));
    if (at == whole_end)
        *kind_p = JSON_INTEGER;
    return at;
}

// Returns where the member's value starts.
static const char *scan_key(json_scanner_t *self, const char *at, json_t *key_p) {
    if (!is_at(self, at, '"'))
        return fail(self, at, "expected a key in double quotes");
    if (!(at = json_scan(self, at, 0, key_p)))
        return NULL;
    at = skip_spaces(self, at);
    return is_at(self, at, ':') ? skip_spaces(self, at + 1) : fail(self, at, "expected ':'");
}

static const char *scan_container(json_scanner_t *self, const char *at, int depth, char closer) {
    _Static_assert(TYPE_MAX_DEPTH == 32, "the message names the limit");
    if (depth >= TYPE_MAX_DEPTH)
        return fail(self, at, "nested more than 32 deep");
    at = skip_spaces(self, at + 1);
    if (is_at(self, at, closer))
        return at + 1;
    for (;;) {
        json_t item;
        if (closer == '}' && !(at = scan_key(self, at, &item)))
            return NULL;
        if (!(at = json_scan(self, at, depth + 1, &item)))
            return NULL;
        at = skip_spaces(self, at);
        if (is_at(self, at, closer))
            return at + 1;
        if (!is_at(self, at, ','))
            return fail(self, at, closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
        at = skip_spaces(self, at + 1);
    }
}

static const char *scan_any(json_scanner_t *self, const char *at, int depth, json_kind_t *kind_p) {
    switch (at < self->end ? *at : '\0') {
    case '"':
        return scan_string(self, at, kind_p);
    case '{':
        *kind_p = JSON_OBJECT;
        return scan_container(self, at, depth, '}');
    case '[':
        *kind_p = JSON_ARRAY;
        return scan_container(self, at, depth, ']');
    case 't':
        *kind_p = JSON_TRUE;
        return scan_word(self, at, "true");
    case 'f':
        *kind_p = JSON_FALSE;
        return scan_word(self, at, "false");
    case 'n':
        *kind_p = JSON_NULL;
        return scan_word(self, at, "null");
    case 'N':
        *kind_p = JSON_REAL;
        return scan_word(self, at, "NaN");
    case '-':
    case 'I':
    case '0' ... '9':
        return scan_number(self, at, kind_p);
    default:
        return fail(self, at, "expected a value");
    }
}

const char *json_scan(json_scanner_t *self, const char *at, int depth, json_t *value_p) {
    json_kind_t kind = JSON_ABSENT;
    const char *end = scan_any(self, at, depth, &kind);
    if (end) {
        size_t quote = *at == '"';
        *value_p = (json_t){at + quote, (uint32_t)((size_t)(end - at) - 2 * quote), kind};
    }
    return end;
}

bool json_parse(text_t text, json_t *value_p) {
    if (!text.size)
        return false;
    json_scanner_t scanner = {.end = text.data + text.size};
    const char *end = json_scan(&scanner, skip_spaces(&scanner, text.data), 0, value_p);
    return end && skip_spaces(&scanner, end) == scanner.end;
}

static bool next_item(json_cursor_t *self, json_t *key_p, json_t *value_p) {
    json_scanner_t scanner = {.end = self->end};
    const char *at = skip_spaces(&scanner, self->at);
    if (is_at(&scanner, at, ','))
        at = skip_spaces(&scanner, at + 1);
    if (key_p && !(at = scan_key(&scanner, at, key_p)))
        return false;
    if (!(at = json_scan(&scanner, at, 0, value_p)))
        return false;
    self->at = at;
    return true;
}

bool json_next_element(json_cursor_t *self, json_t *element_p) {
    return next_item(self, NULL, element_p);
}

bool json_next_member(json_cursor_t *self, json_t *key_p, json_t *value_p) {
    return next_item(self, key_p, value_p);
}
