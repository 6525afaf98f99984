#include "tools/cli/top/figures.h"

#include "runtime/memory.h"
#include "runtime/time/clock.h"
#include "tools/cli/top/terminal.h"
#include "tools/cli/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

label_t figure_amount(double amount) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    for (; amount >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++)
        amount /= 1000;
    bool has_fraction = prefix ? amount < 99.95 : amount < 9.95 && fabs(amount - round(amount)) >= 0.05;
    // A trickle must not read as nothing.
    if (amount > 0 && amount < 0.05)
        return (label_t){"<0.1"};
    label_t label;
    snprintf(label.text, sizeof(label.text), "%.*f%s", has_fraction, amount, prefixes[prefix]);
    return label;
}

label_t figure_duration(int64_t duration) {
    label_t label = wording_elapsed(duration);
    char *space = strchr(label.text, ' ');
    if (space)
        memmove(space, space + 1, strlen(space));
    if (duration >= 99 * DAY)
        snprintf(label.text, sizeof(label.text), "%" PRId64 "d", time_min(duration / DAY, 99999));
    return label;
}

const char *figure_sparkline(const double *values, size_t count, int width, arena_t *arena) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    static const char *const marks[COUNT_OF(blocks)] = {"_", ".", ":", "-", "=", "+", "#"};
    const size_t highest_level = COUNT_OF(blocks) - 1;
    size_t first = count > (size_t)width ? count - (size_t)width : 0;
    double greatest = 0;
    for (size_t i = first; i < count; i++)
        greatest = fmax(greatest, values[i]);
    buffer_t line = {0};
    buffer_printf(&line, "%*s", width - (int)(count - first), "");
    for (size_t i = first; i < count; i++) {
        // The lowest level is for no rows at all.
        size_t level = values[i] > 0 ? (size_t)fmax(1, round(values[i] / greatest * (double)highest_level)) : 0;
        buffer_append_string(&line, terminal_glyph(blocks[level], marks[level]));
    }
    return arena_take_string(arena, &line);
}

const char *figure_meter(double share, int width, arena_t *arena) {
    int length = width - (int)strlen("100% ");
    long filled = lround(share * length);
    buffer_t meter = {0};
    buffer_printf(&meter, "%3.0f%% ", 100 * share);
    for (int i = 0; i < length; i++)
        buffer_append_string(&meter, i < filled ? terminal_glyph("■", "#") : terminal_glyph("·", "."));
    return arena_take_string(arena, &meter);
}
