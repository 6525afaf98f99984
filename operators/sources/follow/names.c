#include "operators/sources/follow/names.h"

#include <stdlib.h>

enum { LONGEST_ORDINAL = 4 }; // More digits are a date.

static bool is_separator(char byte) {
    return byte == '.' || byte == '-' || byte == '_';
}

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static bool is_in_stamp(char byte) {
    return is_digit(byte) || is_separator(byte) || byte == 'T' || byte == ':' || byte == 'Z';
}

static bool strip_start(text_t *text, text_t start) {
    if (text->size < start.size || memcmp(text->data, start.data, start.size) != 0)
        return false;
    *text = text_after(*text, start.size);
    return true;
}

static bool strip_end(text_t *text, text_t end) {
    if (text->size < end.size || memcmp(text->data + text->size - end.size, end.data, end.size) != 0)
        return false;
    text->size -= end.size;
    return true;
}

static bool is_stamp(text_t text) {
    for (size_t at = 0; at < text.size; at++)
        if (!is_in_stamp(text.data[at]))
            return false;
    return text.size > 1 && is_separator(text.data[0]) && is_digit(text.data[1]);
}

bool name_is_gzip(const char *path) {
    text_t name = text_of(path);
    return strip_end(&name, TEXT(".gz"));
}

text_t name_family(const char *path) {
    text_t name = text_of(path);
    strip_end(&name, TEXT(".gz"));
    size_t start = name.size;
    while (start && is_in_stamp(name.data[start - 1]))
        start--;
    while (start < name.size && !is_stamp(text_after(name, start)))
        start++;
    return (text_t){name.data, start};
}

static bool has_suffix_after(text_t name, text_t original) {
    return strip_start(&name, original) && (is_stamp(name) || text_is(name, ".old") || text_is(name, ".bak"));
}

static bool has_stamp_before_extension(text_t name, const char *original) {
    const char *dot = strrchr(original, '.');
    return dot && !strchr(dot, '/') && strip_start(&name, (text_t){original, (size_t)(dot - original)}) &&
           strip_end(&name, text_of(dot)) && is_stamp(name);
}

bool name_is_suffixed(const char *path, const char *original) {
    text_t name = text_of(path);
    if (strip_end(&name, TEXT(".gz")) && !name_is_gzip(original) &&
        (text_is(name, original) || has_suffix_after(name, name_family(original))))
        return true;
    return has_suffix_after(name, text_of(original));
}

bool name_is_rotated(const char *path, const char *original) {
    text_t name = text_of(path);
    strip_end(&name, TEXT(".gz"));
    return name_is_suffixed(path, original) || has_stamp_before_extension(name, original);
}

static long ordinal_of(const char *path) {
    const char *rest = path + name_family(path).size;
    size_t digits = *rest ? strspn(rest + 1, "0123456789") : 0;
    bool is_ordinal =
        digits && digits <= LONGEST_ORDINAL && (!rest[1 + digits] || strcmp(rest + 1 + digits, ".gz") == 0);
    return is_ordinal ? strtol(rest + 1, NULL, 10) : 0;
}

int name_compare_ages(const char *left, const char *right) {
    long difference = ordinal_of(right) - ordinal_of(left);
    return difference ? (int)difference : strcmp(left, right);
}
