#include "operators/expr/literals.h"

#include "runtime/text/number.h"
#include "runtime/time/timestamp.h"

#include <ctype.h>
#include <math.h>

bool literal_parse_boolean(text_t text, int64_t *boolean_p) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1", NULL};
    for (int i = 0; words[i]; i++) {
        if (text_is(text, words[i])) {
            *boolean_p = i % 2;
            return true;
        }
    }
    return false;
}

static bool take_char(text_t *text, char wanted) {
    if (!text->size || text->data[0] != wanted)
        return false;
    *text = text_after(*text, 1);
    return true;
}

static int take_sign(text_t *text) {
    return take_char(text, '+') || !take_char(text, '-') ? 1 : -1;
}

bool literal_parse_real(text_t text, double *real_p) {
    if (!text.size)
        return false;
    if (real_parse(text, real_p))
        return true;
    int last = tolower((unsigned char)text.data[text.size - 1]);
    if ((last == 'd' || last == 'f') && real_parse((text_t){text.data, text.size - 1}, real_p))
        return true;
    int sign = take_sign(&text);
    *real_p = text_is(text, "nan") ? (double)NAN : sign * (double)INFINITY;
    return text_is(text, "nan") || text_is(text, "inf") || text_is(text, "infinity");
}

// Adds the digits that come next, in `unit`s, to the total.
static bool take_field(text_t *text, int64_t most, int64_t unit, int64_t *total_p) {
    text_t digits = {text->data, 0};
    while (digits.size < text->size && isdigit((unsigned char)digits.data[digits.size]))
        digits.size++;
    *text = text_after(*text, digits.size);
    int64_t count = 0;
    return integer_parse(digits, &count) && count <= most && !__builtin_mul_overflow(count, unit, &count) &&
           !__builtin_add_overflow(*total_p, count, total_p);
}

static bool take_fraction(text_t *text, int64_t *total_p) {
    int64_t fraction = 0;
    for (int64_t unit = SECOND / 10; text->size && isdigit((unsigned char)text->data[0]); unit /= 10) {
        fraction += (text->data[0] - '0') * unit;
        *text = text_after(*text, 1);
    }
    return !__builtin_add_overflow(*total_p, fraction, total_p);
}

// What is between the quotes of INTERVAL '...' UNITS, or else all of the text.
static text_t unwrap(text_t text, const char *units) {
    const char *open = text.size ? memchr(text.data, '\'', text.size) : NULL;
    if (!open)
        return text;
    text_t inner = text_after(text, (size_t)(open - text.data) + 1);
    const char *close = memchr(inner.data, '\'', inner.size);
    if (!close || !text_is(text_trim((text_t){text.data, (size_t)(open - text.data)}), "interval") ||
        !text_is(text_trim(text_after(inner, (size_t)(close - inner.data) + 1)), units))
        return text;
    return (text_t){inner.data, (size_t)(close - inner.data)};
}

bool literal_parse_interval(text_t text, int64_t *duration_p) {
    text_t rest = unwrap(text, "day to second");
    int sign = take_sign(&rest);
    int64_t total = 0;
    if (take_field(&rest, INT64_MAX, DAY, &total) && take_char(&rest, ' ') && take_field(&rest, 23, HOUR, &total) &&
        take_char(&rest, ':') && take_field(&rest, 59, MINUTE, &total) && take_char(&rest, ':') &&
        take_field(&rest, 59, SECOND, &total) && (!take_char(&rest, '.') || take_fraction(&rest, &total))) {
        *duration_p = sign * total;
        return !rest.size;
    }
    int64_t months = 0;
    return interval_parse(text, &months, duration_p) && !months;
}

bool literal_parse_months(text_t text, int64_t *months_p) {
    text_t rest = unwrap(text, "year to month");
    int sign = take_sign(&rest);
    int64_t total = 0;
    if (take_field(&rest, INT32_MAX, 12, &total) && take_char(&rest, '-') && take_field(&rest, 11, 1, &total)) {
        *months_p = sign * total;
        return !rest.size;
    }
    int64_t duration = 0;
    return interval_parse(text, months_p, &duration) && !duration;
}
