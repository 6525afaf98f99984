#include "operators/expr/strings/regex_syntax.h"

#include "operators/expr/strings/kit.h"
#include "runtime/memory.h"
#include "runtime/text/scan.h"

static const char *const posix_classes[] = {"alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph",
                                            "lower", "print", "punct", "space", "upper", "xdigit"};

static const struct {
    const char *java, *property;
} properties[] = {
    {"Letter", "L"},           {"Digit", "Nd"},
    {"Punctuation", "P"},      {"Control", "Cc"},
    {"javaLetter", "L"},       {"javaDigit", "Nd"},
    {"javaLowerCase", "Ll"},   {"javaUpperCase", "Lu"},
    {"javaSpaceChar", "Z"},    {"javaLetterOrDigit", "Xan"},
    {"javaWhitespace", "Xsp"},
};

// Up to the end of the first `closing`, or else everything.
static text_t take_through(text_t *rest, text_t closing) {
    size_t found = text_find(*rest, closing, 0);
    return scan_take(rest, found == TEXT_NOT_FOUND ? rest->size : found + closing.size);
}

static bool take_code_unit(text_t *rest, unsigned *unit_p) {
    if (!text_starts_with(*rest, TEXT("\\u")) || rest->size < 6)
        return false;
    *unit_p = 0;
    for (size_t i = 2; i < 6; i++) {
        if (byte_digit(rest->data[i]) >= 16)
            return false;
        *unit_p = *unit_p << 4 | byte_digit(rest->data[i]);
    }
    scan_take(rest, 6);
    return true;
}

static void write_property(text_t name, bool negated, bool in_class, buffer_t *out) {
    for (size_t i = 0; i < COUNT_OF(posix_classes); i++)
        if (text_is(name, posix_classes[i])) {
            buffer_printf(out, in_class ? "[:%s%s:]" : "[[:%s%s:]]", negated ? "^" : "", posix_classes[i]);
            return;
        }
    if (!scan_prefix(&name, TEXT("Is")) && !scan_prefix(&name, TEXT("gc=")))
        scan_prefix(&name, TEXT("general_category="));
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        if (text_is(name, properties[i].java))
            name = text_of(properties[i].property);
    buffer_printf(out, "\\%c{%.*s}", negated ? 'P' : 'p', TEXT_ARGS(name));
}

// `*rest` is a backslash and at least one more byte.
static void translate_escape(text_t *rest, bool in_class, buffer_t *out) {
    char letter = rest->data[1];
    unsigned unit = 0, low = 0;
    if (take_code_unit(rest, &unit)) {
        if (unit >> 10 == 0xD800 >> 10 && take_code_unit(rest, &low))
            unit = 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
        buffer_printf(out, "\\x{%x}", unit);
    } else if (letter == 'Q') {
        buffer_append_text(out, take_through(rest, TEXT("\\E")));
    } else if ((letter | 0x20) == 'p' && rest->size > 3 && rest->data[2] == '{' &&
               memchr(rest->data, '}', rest->size)) {
        text_t whole = take_through(rest, TEXT("}"));
        write_property(text_between(whole, 3, whole.size - 1), letter == 'P', in_class, out);
    } else if (letter == '0') {
        scan_take(rest, 2);
        for (int i = 0; i < 3 && unit < 040 && rest->size && byte_digit(rest->data[0]) < 8; i++)
            unit = unit << 3 | byte_digit(scan_take(rest, 1).data[0]);
        buffer_printf(out, "\\x{%x}", unit);
    } else {
        buffer_append_text(out, scan_take(rest, letter == 'c' && rest->size > 2 ? 3 : 2));
        // After a class such as \w Java reads a hyphen as itself, and PCRE2 as a bad range.
        if (in_class && letter && strchr("dDsSwWhHvV", letter) && scan_char(rest, '-'))
            buffer_append_string(out, "\\-");
    }
}

// `*rest` follows the opening bracket.
static const char *translate_class(text_t *rest, buffer_t *out) {
    buffer_append_string(out, scan_char(rest, '^') ? "[^" : "[");
    // PCRE2 would take [:a:], [.a.] or [=a=] for a misplaced POSIX class.
    if (rest->size && rest->data[0] && strchr("]:.=", rest->data[0]))
        buffer_printf(out, "\\%c", scan_take(rest, 1).data[0]);
    while (rest->size && rest->data[0] != ']') {
        if (rest->data[0] == '\\' && rest->size > 1)
            translate_escape(rest, true, out);
        else if (text_starts_with(*rest, TEXT("[:")))
            buffer_append_text(out, take_through(rest, TEXT(":]")));
        else if (rest->data[0] == '[' || text_starts_with(*rest, TEXT("&&")))
            return "a class within a class, and &&, are not supported; write \\[ for a bracket";
        else
            buffer_append_text(out, scan_take(rest, 1));
    }
    return rest->size ? NULL : "a character class has no closing ]";
}

static bool is_flag(char byte) {
    return byte && strchr("idmsuxU-", byte);
}

// Returns whether # starts a comment from here on.
static bool translate_flags(text_t flags, bool comments, regex_translation_t *out) {
    bool on = true;
    buffer_append_string(&out->pattern, "(?");
    for (size_t i = 0; i < flags.size; i++) {
        char flag = flags.data[i];
        on &= flag != '-';
        out->unicode_classes |= on && flag == 'U';
        out->unix_lines |= on && flag == 'd';
        comments = flag == 'x' ? on : comments;
        if (!strchr("duU", flag))
            buffer_append_char(&out->pattern, flag);
    }
    return comments;
}

const char *regex_translate(text_t java, regex_translation_t *out) {
    const char *problem = NULL;
    bool comments = false;
    for (text_t rest = java; rest.size && !problem;) {
        if (text_equal(rest, TEXT("\\")))
            problem = "the pattern ends with a backslash";
        else if (rest.data[0] == '\\')
            translate_escape(&rest, false, &out->pattern);
        else if (scan_char(&rest, '['))
            problem = translate_class(&rest, &out->pattern);
        else if (scan_prefix(&rest, TEXT("(?")))
            comments = translate_flags(scan_while(&rest, is_flag), comments, out);
        else if (text_starts_with(rest, TEXT("(*")))
            problem = "a * follows nothing that it could repeat";
        else if (comments && rest.data[0] == '#')
            buffer_append_text(&out->pattern, take_through(&rest, TEXT("\n")));
        else
            buffer_append_text(&out->pattern, scan_take(&rest, 1));
    }
    // Unless a pattern names \r or \n, PCRE2 starts no match between the two. This names one and matches nothing, even
    // after an open \Q or a comment.
    buffer_append_string(&out->pattern, "\\E(?x)\n\\r{0}");
    return problem;
}
