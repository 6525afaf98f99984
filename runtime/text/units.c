#include "runtime/text/units.h"

#include "runtime/memory.h"
#include "runtime/text/number.h"
#include "runtime/text/scan.h"
#include "runtime/time/clock.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_DECIMALS = 12 };

// From the largest down.
static const struct {
    int64_t length;
    const char *symbol, *word, *short_word;
} time_units[] = {
    {7 * DAY, "w", "week", "wk"},   {DAY, "d", "day", "day"},       {HOUR, "h", "hour", "hr"},
    {MINUTE, "m", "minute", "min"}, {SECOND, "s", "second", "sec"}, {MILLISECOND, "ms", "millisecond", "msec"},
    {1, "us", "microsecond", "µs"},
};

// A number with a fraction, and the word after it.
typedef struct {
    __int128 numerator;
    int64_t denominator;
    text_t unit;
} quantity_t;

static bool is_unit_byte(char byte) {
    return scan_is_letter(byte) || (unsigned char)byte >= 0x80;
}

static bool scan_quantity(text_t *rest, quantity_t *quantity) {
    int64_t whole = 0;
    if (!integer_parse(scan_while(rest, scan_is_digit), &whole))
        return false;
    *quantity = (quantity_t){.numerator = whole, .denominator = 1};
    if (scan_char(rest, '.')) {
        text_t decimals = scan_while(rest, scan_is_digit);
        if (!decimals.size || decimals.size > MAX_DECIMALS)
            return false;
        for (size_t i = 0; i < decimals.size; i++) {
            quantity->numerator = 10 * quantity->numerator + (decimals.data[i] - '0');
            quantity->denominator *= 10;
        }
    }
    scan_while(rest, scan_is_space);
    quantity->unit = scan_while(rest, is_unit_byte);
    scan_while(rest, scan_is_space);
    return true;
}

// Adds the quantity, in units of `unit`, rounded down. False if the sum does not fit.
static bool add_quantity(const quantity_t *quantity, int64_t unit, int64_t *total_p) {
    if (quantity->numerator / quantity->denominator > INT64_MAX / unit)
        return false;
    __int128 total = *total_p + quantity->numerator * unit / quantity->denominator;
    *total_p = (int64_t)total;
    return total < INT64_MAX;
}

static bool is_word_or_plural(text_t text, const char *word) {
    return scan_prefix(&text, text_of(word)) && (!text.size || text_is(text, "s"));
}

// Zero if there is none. A symbol is in lower case, since "1M" may be meant as a month.
static int64_t find_time_unit(text_t name) {
    for (size_t i = 0; i < COUNT_OF(time_units); i++)
        if (text_equal(name, text_of(time_units[i].symbol)) || is_word_or_plural(name, time_units[i].word) ||
            is_word_or_plural(name, time_units[i].short_word))
            return time_units[i].length;
    return 0;
}

bool duration_parse(text_t text, int64_t *duration_p) {
    text = text_trim(text);
    if (text_is(text, "0"))
        text = TEXT("0s");
    int64_t total = 0;
    do {
        quantity_t quantity;
        if (!scan_quantity(&text, &quantity))
            return false;
        int64_t unit = find_time_unit(quantity.unit);
        if (!unit || !add_quantity(&quantity, unit, &total) || quantity.numerator * unit % quantity.denominator)
            return false;
    } while (text.size);
    *duration_p = total;
    return true;
}

#define QUANTITY_PATTERN "[0-9]+([.][0-9]+)?\\s*"

static void write_word_pattern(const char *word, buffer_t *out) {
    buffer_append_char(out, '|');
    for (; *word; word++)
        if (scan_is_letter(*word))
            buffer_printf(out, "[%c%c]", *word, *word - 'a' + 'A');
        else
            buffer_append_char(out, *word);
    buffer_append_string(out, "[sS]?");
}

void duration_write_pattern(buffer_t *out) {
    buffer_append_string(out, "^\\s*(0\\s*|(" QUANTITY_PATTERN "(");
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        buffer_printf(out, "%s%s", i ? "|" : "", time_units[i].symbol);
        write_word_pattern(time_units[i].word, out);
        if (strcmp(time_units[i].short_word, time_units[i].word) != 0)
            write_word_pattern(time_units[i].short_word, out);
    }
    buffer_append_string(out, ")\\s*)+)$");
}

const char size_pattern[] = "^\\s*" QUANTITY_PATTERN "(([KMGTPEkmgtpe][iI]?)?[bB]|[bB][yY][tT][eE][sS]?)?\\s*$";

// Zero if there is none.
static int64_t find_size_unit(text_t name) {
    if (!name.size || text_is(name, "B") || is_word_or_plural(name, "byte"))
        return 1;
    int64_t decimal = 1, binary = 1;
    for (const char *prefix = "KMGTPE"; *prefix; prefix++) {
        decimal *= 1000;
        binary *= 1024;
        if (scan_prefix(&name, (text_t){prefix, 1}))
            return text_is(name, "B") ? decimal : text_is(name, "iB") ? binary : 0;
    }
    return 0;
}

bool size_parse(text_t text, int64_t *bytes_p) {
    text = text_trim(text);
    quantity_t quantity;
    if (!scan_quantity(&text, &quantity) || text.size)
        return false;
    int64_t unit = find_size_unit(quantity.unit), total = 0;
    if (!unit || (unit == 1 && quantity.denominator > 1) || !add_quantity(&quantity, unit, &total))
        return false;
    *bytes_p = total;
    return true;
}

static PRINTF_LIKE(2) void extend(label_t *label, const char *format, ...) {
    size_t used = strlen(label->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(label->text + used, sizeof label->text - used, format, arguments);
    va_end(arguments);
}

static label_t sign_label(int64_t number) {
    return number < 0 ? (label_t){"-"} : (label_t){""};
}

static void extend_with_units(label_t *label, uint64_t duration) {
    // Weeks are left out: "30d" is plainer than "4w2d".
    for (size_t i = 1; i < COUNT_OF(time_units); i++) {
        uint64_t length = (uint64_t)time_units[i].length;
        if (duration >= length)
            extend(label, "%" PRIu64 "%s", duration / length, time_units[i].symbol);
        duration %= length;
    }
}

label_t duration_label(int64_t duration) {
    if (duration == TIME_NEVER)
        return (label_t){"never"};
    if (!duration)
        return (label_t){"0s"};
    label_t label = sign_label(duration);
    extend_with_units(&label, integer_magnitude(duration));
    return label;
}

static uint64_t divide_rounding(unsigned __int128 dividend, uint64_t divisor) {
    return (uint64_t)((dividend + divisor / 2) / divisor);
}

// With one decimal below a hundred.
static void extend_rounded(label_t *label, uint64_t amount, uint64_t unit, const char *symbol) {
    uint64_t tenths = divide_rounding((unsigned __int128)amount * 10, unit);
    if (unit > 1 && tenths < 1000)
        extend(label, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10, symbol);
    else
        extend(label, "%" PRIu64 " %s", divide_rounding(amount, unit), symbol);
}

label_t elapsed_label(int64_t duration) {
    if (duration == TIME_NEVER)
        return duration_label(duration);
    label_t label = sign_label(duration);
    uint64_t length = integer_magnitude(duration);
    uint64_t step = length >= DAY ? HOUR : length >= HOUR ? MINUTE : SECOND;
    if (length < MILLISECOND)
        extend_rounded(&label, length, 1, "us");
    else if (length < SECOND - MILLISECOND / 2)
        extend_rounded(&label, length, MILLISECOND, "ms");
    else if (length < MINUTE - SECOND / 20)
        extend_rounded(&label, length, SECOND, "s");
    else
        extend_with_units(&label, divide_rounding(length, step) * step);
    return label;
}

label_t size_label(int64_t bytes) {
    static const char *const symbols[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    label_t label = sign_label(bytes);
    uint64_t amount = integer_magnitude(bytes), unit = 1;
    size_t index = 0;
    for (; index + 1 < COUNT_OF(symbols) && divide_rounding(amount, unit) >= 1024; index++)
        unit *= 1024;
    extend_rounded(&label, amount, unit, symbols[index]);
    return label;
}

label_t count_label(int64_t count) {
    label_t label = sign_label(count);
    uint64_t amount = integer_magnitude(count), group = 1;
    while (amount / group >= 1000)
        group *= 1000;
    extend(&label, "%" PRIu64, amount / group);
    while (group /= 1000)
        extend(&label, ",%03" PRIu64, amount / group % 1000);
    return label;
}
