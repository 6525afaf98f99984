#include "tests/simulation/verdict.h"

#include <stdlib.h>

enum { LONGEST_QUOTE = 400 };

typedef struct {
    text_t *items;
    size_t count;
} lines_t;

static int compare_lines(const void *left, const void *right) {
    return text_compare(*(const text_t *)left, *(const text_t *)right);
}

static lines_t sort_lines(arena_t *arena, text_t text) {
    lines_t lines = {.items = arena_grow(arena, NULL, 0, sizeof(text_t))};
    for (const char *at = text.data, *end = text.data + text.size; at < end; lines.count++) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        lines.items = arena_grow(arena, lines.items, lines.count, sizeof(text_t));
        lines.items[lines.count] = (text_t){at, (size_t)(line_end - at)};
        at = line_end + 1;
    }
    qsort(lines.items, lines.count, sizeof(text_t), compare_lines);
    return lines;
}

static bool blame(const char *fault, text_t line, tocsin_error_t *err) {
    line.size = line.size < LONGEST_QUOTE ? line.size : LONGEST_QUOTE;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s: %.*s", fault, TEXT_ARGS(line));
}

static bool are_same(lines_t got, lines_t expected, tocsin_error_t *err) {
    for (size_t i = 0; i < got.count || i < expected.count; i++) {
        int order = i == got.count ? 1 : i == expected.count ? -1 : text_compare(got.items[i], expected.items[i]);
        if (order)
            return order > 0 ? blame("a row is missing", expected.items[i], err)
                             : blame("a row is wrong or repeated", got.items[i], err);
    }
    return true;
}

static bool are_among(lines_t got, lines_t expected, tocsin_error_t *err) {
    for (size_t i = 0; i < got.count; i++)
        if (!bsearch(&got.items[i], expected.items, expected.count, sizeof(text_t), compare_lines))
            return blame("a row that came out before a crash is wrong", got.items[i], err);
    return true;
}

bool verdict_check(const ledger_t *ledger, text_t expected, tocsin_error_t *err) {
    arena_t arena = {0};
    lines_t wanted = sort_lines(&arena, expected);
    lines_t got = sort_lines(&arena, buffer_text(&ledger->lines));
    bool ok = are_same(got, wanted, err) && are_among(sort_lines(&arena, buffer_text(&ledger->withdrawn)), wanted, err);
    arena_free(&arena);
    return ok || tocsin_error_wrap(err, "sink %s has %zu rows of %zu", ledger->name, got.count, wanted.count);
}
