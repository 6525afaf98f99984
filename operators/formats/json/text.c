// The text of a JSON value that has been validated.
#include "operators/formats/json/scan.h"

#include "operators/formats/words.h"

static uint32_t read_code_unit(const char *escape) {
    uint32_t unit = 0;
    for (int i = 2; i < 6; i++)
        unit = unit << 4 | (uint32_t)((escape[i] & 15) + 9 * (escape[i] >> 6));
    return unit;
}

// Reads \uXXXX, or two that make a pair. Half a pair is U+FFFD.
static uint32_t read_character(const char **at_p, const char *end) {
    uint32_t high = read_code_unit(*at_p);
    const char *next = *at_p += 6;
    if (high < 0xd800 || high > 0xdfff)
        return high;
    uint32_t low = end - next >= 6 && next[0] == '\\' && next[1] == 'u' ? read_code_unit(next) : 0;
    if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0xfffd;
    *at_p += 6;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

static char *unescape(const char *at, const char *end, char *out) {
    static const char meanings[128] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    while (at < end) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] == 'u') {
            out = character_put(read_character(&at, end), out);
        } else {
            *out++ = meanings[(unsigned char)at[1]];
            at += 2;
        }
    }
    return out;
}

static char *compact(const char *at, const char *end, char *out) {
    for (bool in_string = false; at < end; at++) {
        if (*at == '\\')
            *out++ = *at++;
        else if (*at == '"')
            in_string = !in_string;
        if (in_string || !json_is_space(*at))
            *out++ = *at;
    }
    return out;
}

text_t json_text(json_t self, arena_t *scratch) {
    if (self.kind != JSON_ESCAPED && self.kind != JSON_ARRAY && self.kind != JSON_OBJECT)
        return json_source(self);
    char *start = arena_alloc(scratch, self.size);
    const char *end = (self.kind == JSON_ESCAPED ? unescape : compact)(self.data, self.data + self.size, start);
    return (text_t){start, (size_t)(end - start)};
}
