#include "operators/formats/quoted.h"

#include "operators/formats/input.h"
#include "operators/formats/words.h"

size_t quoted_size(text_t rest) {
    const char *end = rest.data + rest.size;
    for (const char *quote = rest.data; (quote = memchr(quote, '"', (size_t)(end - quote))); quote++) {
        const char *slashes = quote;
        while (slashes > rest.data && slashes[-1] == '\\')
            slashes--;
        if ((quote - slashes) % 2 == 0)
            return (size_t)(quote - rest.data);
    }
    return rest.size;
}

// Takes a backslash, the letter and so many hexadecimal digits.
static bool scan_code(text_t *rest, char letter, size_t digits, uint32_t *code_p) {
    if (rest->size < 2 + digits || rest->data[0] != '\\' || rest->data[1] != letter)
        return false;
    uint32_t code = 0;
    for (size_t i = 2; i < 2 + digits; i++) {
        int lower = rest->data[i] | 0x20;
        if (!scan_is_digit(rest->data[i]) && (lower < 'a' || lower > 'f'))
            return false;
        code = code << 4 | (uint32_t)(lower <= '9' ? lower - '0' : lower - 'a' + 10);
    }
    scan_take(rest, 2 + digits);
    *code_p = code;
    return true;
}

// Joins a surrogate to its other half, if that follows.
static uint32_t complete_character(uint32_t code, text_t *rest) {
    text_t ahead = *rest;
    uint32_t low = 0;
    if (code >> 10 == 0xd800 >> 10 && scan_code(&ahead, 'u', 4, &low) && low >> 10 == 0xdc00 >> 10) {
        *rest = ahead;
        return 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
    return code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? 0xfffd : code;
}

// `*rest` starts with a backslash. No escape is shorter than what it stands for.
static char *put_escape(text_t *rest, char *out) {
    static const char letters[] = "\"\\/abfnrtv", meanings[] = "\"\\/\a\b\f\n\r\t\v";
    uint32_t code = 0;
    if (scan_code(rest, 'u', 4, &code) || scan_code(rest, 'U', 8, &code))
        return character_put(complete_character(code, rest), out);
    if (scan_code(rest, 'x', 2, &code)) {
        *out = (char)code;
        return out + 1;
    }
    const char *letter = rest->size > 1 ? memchr(letters, rest->data[1], sizeof letters - 1) : NULL;
    *out = (char)(letter ? meanings[letter - letters] : '\\');
    scan_take(rest, letter ? 2 : 1);
    return out + 1;
}

text_t quoted_unescape(text_t text, arena_t *scratch) {
    if (!memchr(text.data, '\\', text.size))
        return text;
    char *start = arena_alloc(scratch, text.size), *out = start;
    while (text.size) {
        if (text.data[0] == '\\')
            out = put_escape(&text, out);
        else
            *out++ = scan_take(&text, 1).data[0];
    }
    return input_as_utf8((text_t){start, (size_t)(out - start)}, scratch);
}
