// Compiles patterns, and writes with them. pattern_parse.c reads with them.
#include "runtime/memory.h"
#include "runtime/text/number.h"
#include "runtime/text/scan.h"
#include "runtime/time/pattern_steps.h"

enum { MAX_PATTERN_BYTES = 512, MAX_OPTIONAL_DEPTH = 16 };

static const struct {
    char letter;
    const char *counts; // Each number of repeats that has a meaning.
} letters[] = {
    {'G', "1234"}, {'y', "123456"}, {'D', "123"},  {'M', "1234"},  {'L', "1234"},  {'d', "12"},
    {'Q', "1234"}, {'q', "1234"},   {'E', "1234"}, {'F', "1"},     {'a', "1"},     {'h', "12"},
    {'K', "12"},   {'k', "12"},     {'H', "12"},   {'m', "12"},    {'s', "12"},    {'S', "123456789"},
    {'V', "2"},    {'z', "1234"},   {'O', "14"},   {'X', "12345"}, {'x', "12345"}, {'Z', "12345"},
};

typedef struct {
    text_t rest;
    const char *refused; // The letters that this use cannot have.
    time_pattern_t *pattern;
    tocsin_error_t *err;
} compiler_t;

static void add_step(compiler_t *self, pattern_step_t step) {
    self->pattern->steps[self->pattern->step_count++] = step;
}

static pattern_step_t canonical_field(char letter, size_t count) {
    if (letter == 'Z')
        return count < 4 ? (pattern_step_t){.letter = 'x', .count = 2}
                         : (pattern_step_t){.letter = count == 4 ? 'O' : 'X', .count = count};
    return (pattern_step_t){.letter = letter == 'L' ? 'M' : letter == 'q' ? 'Q' : letter, .count = count};
}

static bool refuse_letter(compiler_t *self, char letter) {
    const char *advice = letter == 'Y'             ? "the year is 'y'"
                         : strchr("wWuec", letter) ? "fields based on weeks are not supported"
                                                   : "put plain text between single quotes";
    return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "unknown letter '%c': %s", letter, advice);
}

static bool compile_field(compiler_t *self) {
    char letter = self->rest.data[0];
    size_t count = 0, index = 0;
    while (scan_char(&self->rest, letter))
        count++;
    while (index < COUNT_OF(letters) && letters[index].letter != letter)
        index++;
    if (index == COUNT_OF(letters))
        return refuse_letter(self, letter);
    if (count > 9 || !strchr(letters[index].counts, '0' + (int)count))
        return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "a run of %zu '%c' has no meaning", count, letter);
    if (strchr(self->refused, letter))
        return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "'%c' can format a time but not parse one", letter);
    self->pattern->has_year |= letter == 'y';
    self->pattern->has_era |= letter == 'G';
    add_step(self, canonical_field(letter, count));
    return true;
}

static void add_literal(compiler_t *self, text_t literal) {
    add_step(self, (pattern_step_t){.letter = STEP_LITERAL, .literal = literal});
}

static bool is_quoted_text(char byte) {
    return byte != '\'';
}

static bool is_bare_text(char byte) {
    return !scan_is_letter(byte) && !(byte && strchr("'[]{}#", byte));
}

// Two quotes stand for one, inside quoted text or outside it.
static bool compile_quoted(compiler_t *self) {
    if (scan_prefix(&self->rest, TEXT("''"))) {
        add_literal(self, TEXT("'"));
        return true;
    }
    scan_take(&self->rest, 1);
    for (bool doubled = true; doubled;) {
        text_t literal = scan_while(&self->rest, is_quoted_text);
        if (!scan_char(&self->rest, '\''))
            return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "a quote is never closed");
        doubled = scan_char(&self->rest, '\'');
        literal.size += doubled;
        add_literal(self, literal);
    }
    return true;
}

static bool compile_steps(compiler_t *self, size_t depth);

static bool compile_optional(compiler_t *self, size_t depth) {
    if (depth > MAX_OPTIONAL_DEPTH)
        return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "brackets nest more than %d deep", MAX_OPTIONAL_DEPTH);
    size_t start = self->pattern->step_count;
    add_step(self, (pattern_step_t){.letter = STEP_OPTIONAL});
    bool ok = compile_steps(self, depth);
    self->pattern->steps[start].count = self->pattern->step_count - start - 1;
    return ok;
}

// As in Java, the end of the pattern closes any section that is still open.
static bool compile_steps(compiler_t *self, size_t depth) {
    bool ok = true;
    while (ok && self->rest.size) {
        char next = self->rest.data[0];
        if (scan_char(&self->rest, ']'))
            return depth || tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "a ']' has no '[' before it");
        if (scan_char(&self->rest, '['))
            ok = compile_optional(self, depth + 1);
        else if (scan_is_letter(next))
            ok = compile_field(self);
        else if (next == '\'')
            ok = compile_quoted(self);
        else if (is_bare_text(next))
            add_literal(self, scan_while(&self->rest, is_bare_text));
        else
            ok =
                tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "'%c' is reserved: put it between single quotes", next);
    }
    return ok;
}

static const time_pattern_t *compile(text_t pattern, const char *refused, arena_t *arena, tocsin_error_t *err) {
    if (pattern.size > MAX_PATTERN_BYTES) {
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a datetime pattern has at most %d bytes", MAX_PATTERN_BYTES);
        return NULL;
    }
    text_t kept = {arena_string(arena, pattern), pattern.size};
    compiler_t compiler = {
        .rest = kept, .refused = refused, .pattern = ARENA_NEW(arena, time_pattern_t, 1), .err = err};
    // Every step takes at least one byte.
    compiler.pattern->steps = ARENA_NEW(arena, pattern_step_t, pattern.size);
    if (compile_steps(&compiler, 0))
        return compiler.pattern;
    tocsin_error_wrap(err, "bad datetime pattern \"%s\"", kept.data);
    return NULL;
}

const time_pattern_t *time_pattern_compile(text_t pattern, bool to_parse, arena_t *arena, tocsin_error_t *err) {
    return compile(pattern, to_parse ? "EFQq" : "", arena, err);
}

const time_pattern_t *time_pattern_compile_for_input(text_t pattern, arena_t *arena, tocsin_error_t *err) {
    return compile(pattern, "FQq", arena, err);
}

bool time_pattern_has_year(const time_pattern_t *self) {
    return self->has_year;
}

text_t pattern_step_name(const pattern_step_t *step, int value) {
    static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                         "July",    "August",   "September", "October", "November", "December"};
    static const char *const weekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                           "Friday", "Saturday", "Sunday"};
    bool full = step->count == 4;
    if (step->letter == 'a')
        return value ? TEXT("PM") : TEXT("AM");
    if (step->letter == 'G')
        return text_of(full ? (value ? "Anno Domini" : "Before Christ") : (value ? "AD" : "BC"));
    const char *name = step->letter == 'M' ? months[value] : weekdays[value];
    return (text_t){name, full ? strlen(name) : 3};
}

static void write_year(const time_pattern_t *self, size_t count, int year, buffer_t *out) {
    if (self->has_era && year < 1)
        year = 1 - year;
    if (count != 2 && year < 0)
        buffer_append_char(out, '-');
    size_t start = out->size;
    integer_write_padded(count == 2 ? integer_magnitude(year) % 100 : integer_magnitude(year), count, out);
    // Java marks a year that overflows a field of four or more.
    if (year > 0 && count >= 4 && out->size - start > count) {
        out->size = start;
        buffer_printf(out, "+%d", year);
    }
}

static void write_quarter(size_t count, int quarter, buffer_t *out) {
    static const char *const endings[] = {"st quarter", "nd quarter", "rd quarter", "th quarter"};
    if (count == 3)
        buffer_append_char(out, 'Q');
    integer_write_padded((uint64_t)quarter + 1, count == 2 ? 2 : 1, out);
    if (count == 4)
        buffer_append_string(out, endings[quarter]);
}

static const char *name_of_utc(const pattern_step_t *step) {
    switch (step->letter) {
    case 'X':
        return "Z";
    case 'x':
        return step->count == 1 ? "+00" : step->count % 2 ? "+00:00" : "+0000";
    case 'O':
        return "GMT";
    default:
        return step->count == 4 ? "Coordinated Universal Time" : "UTC";
    }
}

static int64_t number_of(char letter, const civil_t *civil) {
    switch (letter) {
    case 'D':
        return calendar_days(civil->year, civil->month, civil->day) - calendar_days(civil->year, 1, 1) + 1;
    case 'M':
        return civil->month;
    case 'd':
        return civil->day;
    case 'F':
        return (civil->day - 1) % 7 + 1;
    case 'h':
        return (civil->hour + 11) % 12 + 1;
    case 'K':
        return civil->hour % 12;
    case 'k':
        return civil->hour ? civil->hour : 24;
    case 'H':
        return civil->hour;
    case 'm':
        return civil->minute;
    default:
        return civil->second;
    }
}

static void write_step(const time_pattern_t *self, const pattern_step_t *step, const civil_t *civil, buffer_t *out) {
    switch (step->letter) {
    case STEP_OPTIONAL:
        break;
    case STEP_LITERAL:
        buffer_append_text(out, step->literal);
        break;
    case 'G':
        buffer_append_text(out, pattern_step_name(step, civil->year > 0));
        break;
    case 'a':
        buffer_append_text(out, pattern_step_name(step, civil->hour >= 12));
        break;
    case 'E':
        buffer_append_text(
            out, pattern_step_name(step, calendar_weekday(calendar_days(civil->year, civil->month, civil->day))));
        break;
    case 'y':
        write_year(self, step->count, civil->year, out);
        break;
    case 'Q':
        write_quarter(step->count, (civil->month - 1) / 3, out);
        break;
    case 'S':
        integer_write_padded((uint64_t)civil->microsecond * 1000, 9, out);
        out->size -= 9 - step->count;
        break;
    case 'V':
    case 'z':
    case 'O':
    case 'X':
    case 'x':
        buffer_append_string(out, name_of_utc(step));
        break;
    default:
        if (step->letter == 'M' && step->count > 2)
            buffer_append_text(out, pattern_step_name(step, civil->month - 1));
        else
            integer_write_padded((uint64_t)number_of(step->letter, civil), step->count, out);
    }
}

void time_pattern_write(const time_pattern_t *self, int64_t time, buffer_t *out) {
    civil_t civil = calendar_split(time);
    for (size_t i = 0; i < self->step_count; i++)
        write_step(self, &self->steps[i], &civil, out);
}
