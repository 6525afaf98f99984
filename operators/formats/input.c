#include "operators/formats/input.h"

#include "operators/formats/words.h"
#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <stdio.h>

decode_status_t decoding_fail(decoding_t *decoding, decode_status_t status, const char *format, ...) {
    char message[2 * sizeof decoding->error];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_t kept = utf8_prefix(text_of(message), sizeof decoding->error - 1);
    memcpy(decoding->error, kept.data, kept.size);
    decoding->error[kept.size] = '\0';
    return status;
}

#define BOM "\xef\xbb\xbf"
#define UTF16_REFUSAL                                                                                                  \
    "the input is UTF-16, which is read only from a file or standard input with a byte order mark; convert it, for "   \
    "example with `iconv -f UTF-16LE -t UTF-8`"

static const struct {
    const char *bytes;
    const char *refusal;
} signatures[] = {
    {BOM, NULL},
    {"\xff\xfe", UTF16_REFUSAL},
    {"\xfe\xff", UTF16_REFUSAL},
    {"\x1f\x8b", "the input is compressed with gzip; decompress it, for example with `zcat`"},
    {"\x28\xb5\x2f\xfd", "the input is compressed with zstd; decompress it, for example with `zstdcat`"},
    {"PK\x03\x04", "the input is a zip archive or a spreadsheet; extract it, or save it as CSV"},
};

static bool starts_with(text_t text, text_t prefix) {
    return text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0;
}

// With no mark, UTF-16 shows as a NUL in every other byte.
static bool is_unmarked_utf16(text_t start) {
    const char *at = start.data;
    return start.size >= 6 && !at[0] != !at[1] && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] == !at[4] &&
           !at[1] == !at[5];
}

const char *input_refusal(text_t start) {
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (starts_with(start, text_of(signatures[i].bytes)))
            return signatures[i].refusal;
    return is_unmarked_utf16(start) ? UTF16_REFUSAL : NULL;
}

text_t input_without_bom(text_t text) {
    return starts_with(text, TEXT(BOM)) ? text_after(text, strlen(BOM)) : text;
}

decode_status_t input_open(bool *is_open_p, text_t input, bool at_end, decoding_t *decoding) {
    const char *refusal = input_refusal(input);
    if (refusal) {
        decoding_pass(decoding, input, input.size);
        return decoding_fail(decoding, DECODE_UNUSABLE, "%s", refusal);
    }
    if (starts_with(input, TEXT(BOM))) {
        *is_open_p = true;
        return decoding_pass(decoding, input, strlen(BOM));
    }
    for (size_t i = 0; i < COUNT_OF(signatures) && !at_end; i++)
        if (starts_with(text_of(signatures[i].bytes), input))
            return DECODE_MORE;
    *is_open_p = true;
    return DECODE_ROW;
}

typedef uint64_t word_pair_t __attribute__((vector_size(16)));

static inline word_pair_t join_32_bytes(const char *at) {
    word_pair_t first, second;
    memcpy(&first, at, sizeof first);
    memcpy(&second, at + sizeof first, sizeof second);
    return first | second;
}

bool input_is_ascii(text_t text) {
    uint64_t seen = 0;
    if (text.size < 8) {
        for (size_t i = 0; i < text.size; i++)
            seen |= (unsigned char)text.data[i];
    } else if (text.size < 32) {
        seen = word_load(text.data + text.size - 8);
        for (size_t i = 0; i + 8 < text.size; i += 8)
            seen |= word_load(text.data + i);
    } else {
        const char *last = text.data + text.size - 32;
        word_pair_t pair = join_32_bytes(last);
        for (const char *at = text.data; at < last; at += 32)
            pair |= join_32_bytes(at);
        seen = pair[0] | pair[1];
    }
    return !(seen & WORD_OF(0x80));
}

static char *put_windows_1252(unsigned char byte, char *out) {
    // From 0x80 to 0x9f; the other bytes are their own code points.
    static const uint16_t characters[] = {0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021,
                                          0x2c6,  0x2030, 0x160,  0x2039, 0x152,  0x8d,   0x17d,  0x8f,
                                          0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022, 0x2013, 0x2014,
                                          0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};
    return character_put(byte >= 0x80 && byte < 0xa0 ? characters[byte - 0x80] : byte, out);
}

text_t input_as_utf8(text_t text, arena_t *scratch) {
    if (input_is_ascii(text) || utf8_is_valid(text))
        return text;
    char *start = arena_alloc(scratch, 3 * text.size), *out = start;
    for (size_t at = 0; at < text.size;) {
        char bytes[4] = {0};
        memcpy(bytes, text.data + at, text.size - at < sizeof bytes ? text.size - at : sizeof bytes);
        size_t size = character_size(bytes);
        out = size ? mempcpy(out, bytes, size) : put_windows_1252((unsigned char)bytes[0], out);
        at += size ? size : 1;
    }
    return (text_t){start, (size_t)(out - start)};
}

bool input_skip_line(void *decoder, text_t piece, size_t *taken_p) {
    (void)decoder;
    const char *newline = memchr(piece.data, '\n', piece.size);
    *taken_p = newline ? (size_t)(newline + 1 - piece.data) : piece.size;
    return newline;
}
