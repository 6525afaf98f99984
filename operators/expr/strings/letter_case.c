#include "operators/expr/strings/letter_case.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { DOTTED_CAPITAL_I = 0x130, DOT_ABOVE = 0x307, CAPITAL_IOTA = 0x399, CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };
// Three rows of sixteen Greek vowels with an iota below them.
enum { FIRST_WITH_IOTA = 0x1F80, LAST_WITH_IOTA = 0x1FAF };

typedef struct {
    uint16_t character, upper[3];
} expansion_t;

// The other characters whose upper case is longer than they are, from Unicode's SpecialCasing.txt. In order.
static const expansion_t expansions[] = {
    {0x00DF, {0x0053, 0x0053}},         {0x0149, {0x02BC, 0x004E}},         {0x01F0, {0x004A, 0x030C}},
    {0x0390, {0x0399, 0x0308, 0x0301}}, {0x03B0, {0x03A5, 0x0308, 0x0301}}, {0x0587, {0x0535, 0x0552}},
    {0x1E96, {0x0048, 0x0331}},         {0x1E97, {0x0054, 0x0308}},         {0x1E98, {0x0057, 0x030A}},
    {0x1E99, {0x0059, 0x030A}},         {0x1E9A, {0x0041, 0x02BE}},         {0x1F50, {0x03A5, 0x0313}},
    {0x1F52, {0x03A5, 0x0313, 0x0300}}, {0x1F54, {0x03A5, 0x0313, 0x0301}}, {0x1F56, {0x03A5, 0x0313, 0x0342}},
    {0x1FB2, {0x1FBA, 0x0399}},         {0x1FB3, {0x0391, 0x0399}},         {0x1FB4, {0x0386, 0x0399}},
    {0x1FB6, {0x0391, 0x0342}},         {0x1FB7, {0x0391, 0x0342, 0x0399}}, {0x1FBC, {0x0391, 0x0399}},
    {0x1FC2, {0x1FCA, 0x0399}},         {0x1FC3, {0x0397, 0x0399}},         {0x1FC4, {0x0389, 0x0399}},
    {0x1FC6, {0x0397, 0x0342}},         {0x1FC7, {0x0397, 0x0342, 0x0399}}, {0x1FCC, {0x0397, 0x0399}},
    {0x1FD2, {0x0399, 0x0308, 0x0300}}, {0x1FD3, {0x0399, 0x0308, 0x0301}}, {0x1FD6, {0x0399, 0x0342}},
    {0x1FD7, {0x0399, 0x0308, 0x0342}}, {0x1FE2, {0x03A5, 0x0308, 0x0300}}, {0x1FE3, {0x03A5, 0x0308, 0x0301}},
    {0x1FE4, {0x03A1, 0x0313}},         {0x1FE6, {0x03A5, 0x0342}},         {0x1FE7, {0x03A5, 0x0308, 0x0342}},
    {0x1FF2, {0x1FFA, 0x0399}},         {0x1FF3, {0x03A9, 0x0399}},         {0x1FF4, {0x038F, 0x0399}},
    {0x1FF6, {0x03A9, 0x0342}},         {0x1FF7, {0x03A9, 0x0342, 0x0399}}, {0x1FFC, {0x03A9, 0x0399}},
    {0xFB00, {0x0046, 0x0046}},         {0xFB01, {0x0046, 0x0049}},         {0xFB02, {0x0046, 0x004C}},
    {0xFB03, {0x0046, 0x0046, 0x0049}}, {0xFB04, {0x0046, 0x0046, 0x004C}}, {0xFB05, {0x0053, 0x0054}},
    {0xFB06, {0x0053, 0x0054}},         {0xFB13, {0x0544, 0x0546}},         {0xFB14, {0x0544, 0x0535}},
    {0xFB15, {0x0544, 0x053B}},         {0xFB16, {0x054E, 0x0546}},         {0xFB17, {0x0544, 0x053D}},
};

static int compare_expansion(const void *character, const void *expansion) {
    return (int)*(const uint32_t *)character - ((const expansion_t *)expansion)->character;
}

static const expansion_t *find_expansion(uint32_t character) {
    return bsearch(&character, expansions, COUNT_OF(expansions), sizeof *expansions, compare_expansion);
}

static void write_upper(uint32_t character, buffer_t *out) {
    static const uint16_t without_iota[] = {0x1F08, 0x1F28, 0x1F68};
    const expansion_t *expansion = find_expansion(character);
    if (expansion) {
        for (size_t i = 0; i < COUNT_OF(expansion->upper) && expansion->upper[i]; i++)
            utf8_write(expansion->upper[i], out);
    } else if (character >= FIRST_WITH_IOTA && character <= LAST_WITH_IOTA) {
        utf8_write(without_iota[(character - FIRST_WITH_IOTA) / 16] + character % 8, out);
        utf8_write(CAPITAL_IOTA, out);
    } else {
        utf8_write((uint32_t)utf8proc_toupper((int32_t)character), out);
    }
}

static void write_title(uint32_t character, buffer_t *out) {
    const expansion_t *expansion = find_expansion(character);
    if (!expansion) {
        utf8_write((uint32_t)utf8proc_totitle((int32_t)character), out);
        return;
    }
    utf8_write(expansion->upper[0], out);
    for (size_t i = 1; i < COUNT_OF(expansion->upper) && expansion->upper[i]; i++)
        utf8_write((uint32_t)utf8proc_tolower(expansion->upper[i]), out);
}

static bool is_cased(uint32_t character) {
    utf8proc_category_t category = utf8proc_category((int32_t)character);
    return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LT;
}

static bool is_case_ignorable(uint32_t character) {
    utf8proc_category_t category = utf8proc_category((int32_t)character);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_LM || category == UTF8PROC_CATEGORY_SK || character == '\'' ||
           character == '.' || character == ':' || character == 0xB7 || character == 0x2019;
}

// Whether the character between `start` and `end` follows a letter and no letter follows it.
static bool ends_word(text_t text, size_t start, size_t end) {
    uint32_t before = ' ', after = ' ';
    while (start) {
        do
            start--;
        while (start && byte_continues(text.data[start]));
        size_t at = start;
        if (!is_case_ignorable(before = utf8_next(text, &at)))
            break;
    }
    while (end < text.size)
        if (!is_case_ignorable(after = utf8_next(text, &end)))
            break;
    return is_cased(before) && !is_cased(after);
}

// Of the character at `*at_p`, which is advanced.
static void write_lower(text_t text, size_t *at_p, buffer_t *out) {
    size_t start = *at_p;
    uint32_t character = utf8_next(text, at_p);
    if (character == CAPITAL_SIGMA && ends_word(text, start, *at_p))
        utf8_write(FINAL_SIGMA, out);
    else
        utf8_write((uint32_t)utf8proc_tolower((int32_t)character), out);
    if (character == DOTTED_CAPITAL_I)
        utf8_write(DOT_ABOVE, out);
}

// Flips the case of the 26 letters from `first` on.
static void write_ascii(text_t text, char first, buffer_t *out) {
    char *next = buffer_reserve(out, text.size);
    for (size_t i = 0; i < text.size; i++)
        next[i] = (char)(text.data[i] ^ ((unsigned char)(text.data[i] - first) < 26) << 5);
    out->size += text.size;
}

void letter_case_write_lower(text_t text, buffer_t *out) {
    if (text_is_ascii(text))
        write_ascii(text, 'A', out);
    else
        for (size_t at = 0; at < text.size;)
            write_lower(text, &at, out);
}

void letter_case_write_upper(text_t text, buffer_t *out) {
    if (text_is_ascii(text))
        write_ascii(text, 'a', out);
    else
        for (size_t at = 0; at < text.size;)
            write_upper(utf8_next(text, &at), out);
}

value_t string_lower(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    letter_case_write_lower(value_as_text(args[0]), out);
    return result_text(out, eval);
}

value_t string_upper(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    letter_case_write_upper(value_as_text(args[0]), out);
    return result_text(out, eval);
}

value_t string_initcap(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    text_t text = value_as_text(args[0]);
    buffer_t *out = eval_buffer(eval);
    for (size_t at = 0; at < text.size;) {
        if (at == 0 || text.data[at - 1] == ' ')
            write_title(utf8_next(text, &at), out);
        else
            write_lower(text, &at, out);
    }
    return result_text(out, eval);
}
