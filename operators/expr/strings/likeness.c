// How alike two strings are.
#include "operators/expr/strings/strings.h"
#include "runtime/text/scan.h"
#include "runtime/text/utf8.h"

enum { MOST_STEPS = 64000000 };

typedef struct {
    uint32_t *characters;
    size_t count;
} word_t;

static size_t least(size_t left, size_t right) {
    return left < right ? left : right;
}

static word_t decode(value_t string, eval_t *eval) {
    word_t word = {eval_reserve(eval, string.size * sizeof *word.characters), 0};
    for (size_t at = 0; word.characters && at < string.size;)
        word.characters[word.count++] = utf8_next(value_as_text(string), &at);
    return word;
}

static void drop_shared_ends(word_t *a, word_t *b) {
    while (a->count && b->count && a->characters[0] == b->characters[0])
        a->characters++, b->characters++, a->count--, b->count--;
    while (a->count && b->count && a->characters[a->count - 1] == b->characters[b->count - 1])
        a->count--, b->count--;
}

// Exact if it is at most `band`, and otherwise above that: only cells that near the diagonal are filled. The lengths
// differ by no more than `band`.
static size_t distance_within(word_t a, word_t b, size_t band, uint32_t *row) {
    for (size_t k = 0; k <= b.count; k++)
        row[k] = (uint32_t)k;
    for (size_t i = 1; i <= a.count; i++) {
        size_t first = i > band ? i - band : 1, last = least(b.count, i + band);
        size_t diagonal = row[first - 1];
        row[first - 1] = (uint32_t)i;
        for (size_t k = first; k <= last; k++) {
            size_t substituted = diagonal + (a.characters[i - 1] != b.characters[k - 1]);
            diagonal = row[k];
            row[k] = (uint32_t)least(substituted, least(diagonal, row[k - 1]) + 1);
        }
    }
    return row[b.count];
}

value_t string_levenshtein(const expr_t *call, const value_t *args, eval_t *eval) {
    word_t a = decode(args[0], eval), b = decode(args[1], eval);
    if (!a.characters || !b.characters)
        return VALUE_NULL;
    drop_shared_ends(&a, &b);
    int64_t threshold = call_integer(call, args, 2, INT32_MAX);
    size_t shorter = least(a.count, b.count), longer = a.count + b.count - shorter;
    if ((int64_t)(longer - shorter) > threshold)
        return value_integer(-1);
    size_t band = least((size_t)threshold, longer);
    if (a.count * least(b.count, 2 * band + 1) > MOST_STEPS)
        return eval_fail(eval, "levenshtein: strings of %u and %u bytes take too long; give a small threshold",
                         (unsigned)args[0].size, (unsigned)args[1].size);
    uint32_t *row = eval_reserve(eval, (b.count + 1) * sizeof *row);
    if (!row)
        return VALUE_NULL;
    size_t distance = distance_within(a, b, band, row);
    return value_integer(distance <= band ? (int64_t)distance : -1);
}

// A vowel or any other byte is 0, and parts two consonants of one sound. H and W are 7, and do not.
static char sound_of(char byte) {
    return scan_is_letter(byte) ? "01230127022455012623017202"[(byte | 0x20) - 'a'] : '0';
}

value_t string_soundex(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    text_t text = value_as_text(args[0]);
    if (!text.size || !scan_is_letter(text.data[0]))
        return args[0];
    char code[] = {(char)(text.data[0] & ~0x20), '0', '0', '0'};
    char previous = sound_of(text.data[0]);
    for (size_t at = 1, size = 1; at < text.size && size < sizeof code; at++) {
        char sound = sound_of(text.data[at]);
        if (sound == '7')
            continue;
        if (sound != '0' && sound != previous)
            code[size++] = sound;
        previous = sound;
    }
    return eval_text(eval, (text_t){code, sizeof code});
}
