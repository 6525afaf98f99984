#include "runtime/text/utf8.h"

#include <utf8proc.h>

enum { REPLACEMENT = 0xfffd, LAST_CHARACTER = 0x10ffff };

static bool is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

// Where the run of ASCII that starts at `at` ends.
static inline size_t ascii_end(text_t text, size_t at) {
    for (uint64_t word = 0; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }
    while (at < text.size && (unsigned char)text.data[at] < 0x80)
        at++;
    return at;
}

// An invalid sequence is the longest start of a valid one, as Unicode recommends. utf8proc does not say where it ends.
bool utf8_read(text_t text, size_t *at_p, uint32_t *character_p) {
    unsigned lead = (unsigned char)text.data[(*at_p)++];
    *character_p = lead < 0x80 ? lead : REPLACEMENT;
    if (lead < 0xc2 || lead > 0xf4)
        return lead < 0x80;
    unsigned following = 1 + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t character = lead & (0x3fU >> following);
    // The second byte's range rules out overlong forms, surrogates and what is past the last character.
    unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (; following; following--, ++*at_p, lowest = 0x80, highest = 0xbf) {
        unsigned byte = *at_p < text.size ? (unsigned char)text.data[*at_p] : 0;
        if (byte < lowest || byte > highest)
            return false;
        character = character << 6 | (byte & 0x3f);
    }
    *character_p = character;
    return true;
}

uint32_t utf8_next(text_t text, size_t *at_p) {
    uint32_t character = 0;
    utf8_read(text, at_p, &character);
    return character;
}

bool utf8_is_valid(text_t text) {
    uint32_t character = 0;
    for (size_t at = 0; (at = ascii_end(text, at)) < text.size;)
        if (!utf8_read(text, &at, &character))
            return false;
    return true;
}

void utf8_write(uint32_t character, buffer_t *out) {
    if (character > LAST_CHARACTER || (character >= 0xd800 && character <= 0xdfff))
        character = REPLACEMENT;
    utf8proc_uint8_t *room = (utf8proc_uint8_t *)buffer_reserve(out, 4);
    out->size += (size_t)utf8proc_encode_char((utf8proc_int32_t)character, room);
}

void utf8_write_repaired(text_t text, buffer_t *out) {
    size_t copied = 0;
    uint32_t character = 0;
    for (size_t at = 0; (at = ascii_end(text, at)) < text.size;) {
        size_t start = at;
        if (utf8_read(text, &at, &character))
            continue;
        buffer_append(out, text.data + copied, start - copied);
        utf8_write(REPLACEMENT, out);
        copied = at;
    }
    if (copied < text.size)
        buffer_append_text(out, text_after(text, copied));
}

size_t utf8_length(text_t text) {
    size_t length = text.size;
    for (size_t at = 0; (at = ascii_end(text, at)) < text.size;) {
        size_t start = at;
        utf8_next(text, &at);
        length -= at - start - 1;
    }
    return length;
}

size_t utf8_offset(text_t text, size_t index) {
    size_t at = ascii_end((text_t){text.data, index < text.size ? index : text.size}, 0);
    for (size_t passed = at; passed < index && at < text.size; passed++)
        utf8_next(text, &at);
    return at;
}

text_t utf8_prefix(text_t text, size_t bytes) {
    if (bytes >= text.size)
        return text;
    size_t size = bytes;
    while (size && bytes - size < 3 && is_continuation(text.data[size]))
        size--;
    return (text_t){text.data, size};
}

// Characters that reorder or break a line without being seen.
static bool changes_layout(uint32_t character) {
    return character == 0x61c || character == 0x200e || character == 0x200f ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

void utf8_write_printable(text_t text, buffer_t *out) {
    for (size_t at = 0; at < text.size;) {
        size_t start = at;
        uint32_t character = 0;
        if (!utf8_read(text, &at, &character)) {
            for (; start < at; start++)
                buffer_printf(out, "\\x%02x", (unsigned char)text.data[start]);
        } else if (character == '\n' || character == '\r' || character == '\t') {
            buffer_append_string(out, character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t");
        } else if (character < ' ' || character == 0x7f) {
            buffer_printf(out, "\\x%02x", character);
        } else if ((character >= 0x80 && character < 0xa0) || changes_layout(character)) {
            buffer_printf(out, "\\u%04x", character);
        } else {
            buffer_append(out, text.data + start, at - start);
        }
    }
}

size_t utf8_width(text_t text) {
    size_t width = ascii_end(text, 0);
    for (size_t at = width; at < text.size;) {
        uint32_t character = utf8_next(text, &at);
        width += character < 0x80 ? 1 : (size_t)utf8proc_charwidth((utf8proc_int32_t)character);
    }
    return width;
}
