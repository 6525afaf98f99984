#include "operators/formats/spelling.h"

#include "operators/formats/words.h"
#include "runtime/memory.h"

typedef struct {
    const char *at, *end;
    spelled_t result;
    bool has_time;
    // The numbers of the date, in the order written.
    int numbers[3], widths[3], count;
    bool is_dotted;
} speller_t;

static int find_name(text_t word, const char *const *names, int count) {
    for (int i = 0; i < count && word.size >= 3; i++)
        if (word.size <= strlen(names[i]) && strncasecmp(word.data, names[i], word.size) == 0)
            return i + 1;
    return 0;
}

int spelling_month(text_t word) {
    static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                         "july",    "august",   "september", "october", "november", "december"};
    return find_name(word, months, COUNT_OF(months));
}

static bool is_filler(text_t word) {
    static const char *const days[] = {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
    static const char *const fillers[] = {"t", "at", "of", "st", "nd", "rd", "th"};
    for (size_t i = 0; i < COUNT_OF(fillers); i++)
        if (text_is(word, fillers[i]))
            return true;
    return find_name(word, days, COUNT_OF(days));
}

// Passes the byte if a digit follows it.
static bool accept(speller_t *self, char byte) {
    bool found = self->end - self->at >= 2 && self->at[0] == byte && scan_is_digit(self->at[1]);
    self->at += found;
    return found;
}

static int read_digits(speller_t *self, int max_width) {
    int number = 0;
    for (; max_width && self->at < self->end && scan_is_digit(*self->at); max_width--)
        number = number * 10 + (*self->at++ - '0');
    return number;
}

static bool read_zone_name(speller_t *self, text_t word) {
    // Those of RFC 5322, and the European and Japanese ones that mean one thing.
    static const struct {
        const char *name;
        int hours;
    } zones[] = {{"z", 0},    {"ut", 0},   {"utc", 0},  {"gmt", 0},  {"est", -5}, {"edt", -4}, {"cst", -6},
                 {"cdt", -5}, {"mst", -7}, {"mdt", -6}, {"pst", -8}, {"pdt", -7}, {"wet", 0},  {"west", 1},
                 {"cet", 1},  {"cest", 2}, {"eet", 2},  {"eest", 3}, {"jst", 9}};
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        if (text_is(word, zones[i].name)) {
            if (!self->result.has_offset)
                self->result.offset = zones[i].hours * HOUR;
            return self->result.has_offset = true;
        }
    }
    return false;
}

static bool read_word(speller_t *self) {
    text_t word = {self->at, 0};
    for (; self->at < self->end && scan_is_letter(*self->at); self->at++)
        word.size++;
    civil_t *civil = &self->result.civil;
    if (text_is(word, "am") || text_is(word, "pm")) {
        bool is_valid = self->has_time && civil->hour >= 1 && civil->hour <= 12;
        civil->hour = civil->hour % 12 + (text_is(word, "pm") ? 12 : 0);
        return is_valid;
    }
    if (!civil->month && (civil->month = spelling_month(word)))
        return true;
    return is_filler(word) || read_zone_name(self, word);
}

static bool read_time(speller_t *self, bool has_colons) {
    civil_t *civil = &self->result.civil;
    civil->hour = read_digits(self, 2);
    if (self->has_time || (has_colons && !accept(self, ':')))
        return false;
    self->has_time = true;
    civil->minute = read_digits(self, 2);
    if (!has_colons || accept(self, ':'))
        civil->second = read_digits(self, 2);
    if (accept(self, '.') || accept(self, ',')) {
        for (int scale = 100000; scale; scale /= 10)
            civil->microsecond += scale * read_digits(self, 1);
        self->at = digits_end(self->at, self->end);
    }
    return digits_end(self->at, self->end) == self->at;
}

static bool read_offset(speller_t *self, int sign) {
    int hours = read_digits(self, 2);
    accept(self, ':');
    int minutes = read_digits(self, 2);
    self->result.has_offset = true;
    self->result.offset = sign * (hours * HOUR + minutes * MINUTE);
    return hours <= 18 && minutes < 60 && digits_end(self->at, self->end) == self->at;
}

static bool add_number(speller_t *self, int width) {
    if (self->count == 3 || width == 3 || width > 4)
        return false;
    self->widths[self->count] = width;
    self->numbers[self->count++] = read_digits(self, width);
    return true;
}

static bool read_number(speller_t *self) {
    const char *end = digits_end(self->at, self->end);
    int width = (int)(end - self->at);
    if (width <= 2 && end < self->end && *end == ':')
        return read_time(self, true);
    if (self->count == 0 && (width == 8 || width == 14))
        return add_number(self, 4) && add_number(self, 2) && add_number(self, 2);
    if (self->count == 3 && width == 6)
        return read_time(self, false);
    if (self->count == 0)
        self->is_dotted = end < self->end && *end == '.';
    return add_number(self, width);
}

static bool read_part(speller_t *self) {
    if (scan_is_digit(*self->at))
        return read_number(self);
    if (scan_is_letter(*self->at))
        return read_word(self);
    if (self->has_time && accept(self, '+'))
        return read_offset(self, 1);
    if (self->has_time && self->count + !!self->result.civil.month >= 2 && accept(self, '-'))
        return read_offset(self, -1);
    char byte = *self->at++;
    return byte && strchr(" ,./-:_[]()", byte);
}

static stamp_status_t set_date(speller_t *self, int year_index, int month, int day_index) {
    int year = self->numbers[year_index];
    self->result.has_year = true;
    self->result.civil.year = self->widths[year_index] == 4 ? year : year + (year < 69 ? 2000 : 1900);
    self->result.civil.month = month;
    self->result.civil.day = self->numbers[day_index];
    return self->widths[year_index] == 1 ? STAMP_INVALID : STAMP_READ;
}

static stamp_status_t arrange_date(speller_t *self) {
    const int *numbers = self->numbers;
    int month = self->result.civil.month;
    if (month && self->count == 1) {
        self->result.civil.day = numbers[0];
        return STAMP_READ;
    }
    if (self->count != (month ? 2 : 3))
        return STAMP_INVALID;
    if (month)
        return self->widths[0] == 4 ? set_date(self, 0, month, 1) : set_date(self, 1, month, 0);
    if (self->widths[0] == 4)
        return set_date(self, 0, numbers[1], 2);
    // Nobody who writes dots puts the month first. Otherwise only the numbers can tell.
    if (self->is_dotted)
        return self->widths[2] == 4 || self->has_time ? set_date(self, 2, numbers[1], 0) : STAMP_AMBIGUOUS;
    if (self->widths[2] != 4 || (numbers[0] <= 12 && numbers[1] <= 12 && numbers[0] != numbers[1]))
        return STAMP_AMBIGUOUS;
    return numbers[0] > 12 ? set_date(self, 2, numbers[1], 0) : set_date(self, 2, numbers[0], 1);
}

stamp_status_t spelling_read(text_t text, spelled_t *spelled_p) {
    speller_t self = {.at = text.data, .end = text.data + text.size};
    while (self.at < self.end)
        if (!read_part(&self))
            return STAMP_INVALID;
    stamp_status_t status = arrange_date(&self);
    *spelled_p = self.result;
    return status;
}
