// Reads Spark's two spellings of an interval: "1 day 2 hours", and the standard INTERVAL '1 02' DAY TO HOUR.
#include "runtime/memory.h"
#include "runtime/text/number.h"
#include "runtime/text/scan.h"
#include "runtime/time/timestamp.h"

enum { MAX_DECIMALS = 9 };

typedef struct {
    const char *name;
    int64_t months;
    int64_t duration;
    char separator; // What joins it to the unit before in the standard spelling, if that can be done,
    int limit;      // and the number that it then stays below.
} unit_t;

static const unit_t units[] = {
    {"year", 12, 0, 0, 0},          {"month", 1, 0, '-', 12},
    {"week", 0, 7 * DAY, 0, 0},     {"day", 0, DAY, 0, 0},
    {"hour", 0, HOUR, ' ', 24},     {"minute", 0, MINUTE, ':', 60},
    {"second", 0, SECOND, ':', 60}, {"millisecond", 0, MILLISECOND, 0, 0},
    {"microsecond", 0, 1, 0, 0},
};

// Wide enough that a sum is checked only after each term.
typedef struct {
    __int128 months;
    __int128 duration;
} total_t;

typedef struct {
    int64_t whole;
    text_t decimals;
} amount_t;

static text_t scan_word(text_t *rest) {
    scan_while(rest, scan_is_space);
    return scan_while(rest, scan_is_letter);
}

static const unit_t *scan_unit(text_t *rest) {
    text_t word = scan_word(rest);
    if (word.size && (word.data[word.size - 1] | 0x20) == 's')
        word.size--;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_is(word, units[i].name))
            return &units[i];
    return NULL;
}

static bool scan_amount(text_t *rest, amount_t *amount) {
    text_t whole = scan_while(rest, scan_is_digit);
    *amount = (amount_t){.decimals = scan_char(rest, '.') ? scan_while(rest, scan_is_digit) : TEXT("")};
    if (amount->decimals.size > MAX_DECIMALS)
        return false;
    return whole.size ? integer_parse(whole, &amount->whole) : amount->decimals.size > 0;
}

static bool add(total_t *total, bool negative, amount_t amount, const unit_t *unit) {
    if (amount.decimals.size && unit->duration != SECOND)
        return false;
    __int128 sign = negative ? -1 : 1;
    total->months += sign * amount.whole * unit->months;
    total->duration += sign * amount.whole * unit->duration + sign * scan_millionths(amount.decimals);
    return total->months == (int32_t)total->months && total->duration == (int64_t)total->duration;
}

static bool parse_terms(text_t rest, total_t *total) {
    do {
        bool negative = scan_minus(&rest);
        scan_while(&rest, scan_is_space);
        amount_t amount;
        if (!scan_amount(&rest, &amount) || !scan_while(&rest, scan_is_space).size)
            return false;
        const unit_t *unit = scan_unit(&rest);
        if (!unit || !add(total, negative, amount, unit))
            return false;
    } while (scan_while(&rest, scan_is_space).size);
    return !rest.size;
}

static bool is_not_quote(char byte) {
    return byte != '\'';
}

// `rest` starts after the opening quote.
static bool parse_standard(text_t rest, bool negative, total_t *total) {
    text_t fields = scan_while(&rest, is_not_quote);
    const unit_t *first = scan_char(&rest, '\'') ? scan_unit(&rest) : NULL, *last = first;
    if (rest.size)
        last = text_is(scan_word(&rest), "TO") ? scan_unit(&rest) : NULL;
    if (!first || !last || last < first || rest.size)
        return false;
    negative ^= scan_minus(&fields);
    for (const unit_t *unit = first; unit <= last; unit++) {
        amount_t amount;
        if (unit > first && !(unit->separator && scan_char(&fields, unit->separator)))
            return false;
        if (!scan_amount(&fields, &amount) || (unit > first && amount.whole >= unit->limit) ||
            !add(total, negative, amount, unit))
            return false;
    }
    return !fields.size;
}

bool interval_parse(text_t text, int64_t *months_p, int64_t *duration_p) {
    text_t rest = text_trim(text);
    if (scan_prefix(&rest, TEXT("interval")) && !scan_while(&rest, scan_is_space).size)
        return false;
    total_t total = {0};
    text_t quoted = rest;
    bool negative = scan_minus(&quoted);
    if (!(scan_char(&quoted, '\'') ? parse_standard(quoted, negative, &total) : parse_terms(rest, &total)))
        return false;
    *months_p = (int64_t)total.months;
    *duration_p = (int64_t)total.duration;
    return true;
}
