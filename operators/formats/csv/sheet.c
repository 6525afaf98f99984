#include "operators/formats/csv/sheet.h"

#include "runtime/memory.h"
#include "runtime/text/scan.h"
#include "runtime/text/utf8.h"

// It is copied into every name under it.
enum { LONGEST_GROUP = 128 };

static bool is_among(text_t text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_is(text, words[i]))
            return true;
    return false;
}

bool sheet_is_missing(text_t cell) {
    static const char *const words[] = {"n/a", "#n/a", "na", "-", "--", "–", "—"};
    return is_among(cell, words, COUNT_OF(words));
}

static bool is_simple_unit(text_t text) {
    static const char *const words[] = {
        "%",   "percent", "ns",   "us",   "µs",    "ms",  "s",    "sec",  "seconds", "min",  "minutes",
        "h",   "hours",   "days", "b",    "bytes", "kb",  "mb",   "gb",   "tb",      "kib",  "mib",
        "gib", "bit",     "kbit", "mbit", "gbit",  "bps", "kbps", "mbps", "gbps",    "req",  "requests",
        "ops", "count",   "°c",   "°f",   "c",     "k",   "v",    "a",    "w",       "kw",   "kwh",
        "hz",  "rpm",     "pa",   "hpa",  "kpa",   "bar", "psi",  "mm",   "cm",      "m",    "km",
        "g",   "kg",      "l",    "ppm",  "usd",   "eur", "$",    "€",    "utc",     "unit", "units"};
    return is_among(text, words, COUNT_OF(words));
}

static bool is_unit(text_t text) {
    if (!text.size || sheet_is_missing(text))
        return true;
    char last = text.data[text.size - 1];
    if ((text.data[0] == '[' && last == ']') || (text.data[0] == '(' && last == ')'))
        return !scan_is_digit(text.data[1]);
    const char *slash = memchr(text.data, '/', text.size);
    size_t size = slash ? (size_t)(slash - text.data) : text.size;
    return is_simple_unit((text_t){text.data, size}) && (!slash || is_simple_unit(text_after(text, size + 1)));
}

bool sheet_is_units(const csv_row_t *row) {
    for (size_t i = 0; i < row->count; i++)
        if (!is_unit(row->cells[i].text))
            return false;
    return true;
}

static bool is_figure(text_t cell) {
    for (size_t i = 0; i < cell.size; i++)
        if (scan_is_letter(cell.data[i]) || cell.data[i] == ':')
            return false;
    return true;
}

size_t sheet_total_label(const csv_row_t *row) {
    static const char *const words[] = {"total", "totals", "grand total", "sum"};
    size_t label = 0;
    while (label < row->count && !row->cells[label].text.size)
        label++;
    if (label == row->count)
        return SIZE_MAX;
    // Programs write "total", as one of a metric's values.
    text_t text = row->cells[label].text;
    if (*text.data != 'T' && *text.data != 'G' && *text.data != 'S')
        return SIZE_MAX;
    text.size -= text.data[text.size - 1] == ':';
    if (!is_among(text, words, COUNT_OF(words)))
        return SIZE_MAX;
    for (size_t i = label + 1; i < row->count; i++)
        if (!is_figure(row->cells[i].text))
            return SIZE_MAX;
    return label;
}

bool sheet_has_span(const csv_row_t *row) {
    for (size_t i = 1; i < row->count; i++)
        if (row->cells[i - 1].text.size &&
            (!row->cells[i].text.size || text_equal(row->cells[i].text, row->cells[i - 1].text)))
            return true;
    return false;
}

static text_t name_at(const csv_row_t *row, size_t index, arena_t *arena) {
    return index < row->count ? text_trim(csv_cell_text(&row->cells[index], arena)) : TEXT("");
}

sheet_name_t *sheet_names(const csv_row_t *upper, const csv_row_t *lower, size_t *count_p, arena_t *arena) {
    *count_p = upper->count > lower->count ? upper->count : lower->count;
    sheet_name_t *names = ARENA_NEW(arena, sheet_name_t, *count_p);
    text_t group = TEXT("");
    for (size_t i = 0; i < *count_p; i++) {
        text_t above = name_at(upper, i, arena), below = name_at(lower, i, arena);
        group = above.size ? utf8_prefix(above, LONGEST_GROUP) : group;
        names[i].own = names[i].full = below.size ? below : above;
        if (below.size && group.size)
            names[i].full = text_of(arena_printf(arena, "%.*s %.*s", TEXT_ARGS(group), TEXT_ARGS(below)));
    }
    return names;
}

static text_t skip_joints(text_t text) {
    for (;;) {
        if (text.size && (*text.data == ' ' || *text.data == '_' || *text.data == '-' || csv_is_line_end(*text.data)))
            text = text_after(text, 1);
        else if (text.size >= 2 && memcmp(text.data, "\xc2\xa0", 2) == 0)
            text = text_after(text, 2);
        else
            return text;
    }
}

bool sheet_spells(text_t cell, const char *name) {
    text_t rest = skip_joints(text_of(name));
    if (!rest.size)
        return false;
    for (cell = skip_joints(cell); cell.size && rest.size && strncasecmp(cell.data, rest.data, 1) == 0;) {
        cell = skip_joints(text_after(cell, 1));
        rest = skip_joints(text_after(rest, 1));
    }
    return !cell.size && !rest.size;
}
