// Java's regular expressions, which Spark's are, rewritten where PCRE2 spells them differently.
#pragma once

#include "runtime/buffer.h"

typedef struct {
    buffer_t pattern;
    bool unicode_classes; // (?U), which here applies to the whole pattern.
    bool unix_lines;      // (?d), likewise.
} regex_translation_t;

// NULL, or why PCRE2 would misread the pattern. The caller frees `out->pattern` either way.
const char *regex_translate(text_t java, regex_translation_t *out);
