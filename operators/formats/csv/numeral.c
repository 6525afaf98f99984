#include "operators/formats/csv/numeral.h"

#include "operators/formats/words.h"
#include "runtime/memory.h"

#define MINUS_SIGN "\xe2\x88\x92"

typedef struct {
    bool is_negative;
    text_t whole; // With whatever is between its groups.
    text_t rest;  // The fraction and exponent, after the mark.
    char mark;    // The decimal mark that it has or implies, or 0.
    bool has_fraction;
    bool is_ambiguous; // It is read here as if its one separator were the decimal mark.
} numeral_t;

static char other_mark(char mark) {
    return mark == '.' ? ',' : '.';
}

static bool take_prefix(text_t *text_p, const char *prefix) {
    size_t size = strlen(prefix);
    bool found = text_p->size >= size && memcmp(text_p->data, prefix, size) == 0;
    *text_p = text_after(*text_p, found ? size : 0);
    return found;
}

static bool take_sign(text_t *text_p) {
    if (take_prefix(text_p, "-") || take_prefix(text_p, MINUS_SIGN))
        return true;
    if (take_prefix(text_p, "+") || !text_p->size)
        return false;
    char last = text_p->data[text_p->size - 1];
    bool is_negative = last == '-' || (last == ')' && take_prefix(text_p, "("));
    text_p->size -= is_negative;
    return is_negative;
}

static size_t take_digits(text_t *text_p) {
    size_t count = (size_t)(digits_end(text_p->data, text_p->data + text_p->size) - text_p->data);
    *text_p = text_after(*text_p, count);
    return count;
}

// Takes the groups of three digits that one kind of separator leads, and returns how many.
static size_t take_groups(text_t *text_p) {
    // The last three are the no-break, the narrow no-break and the thin space.
    static const char *const separators[] = {",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89"};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(separators) && !count; i++)
        for (text_t rest = *text_p; take_prefix(&rest, separators[i]) && take_digits(&rest) == 3; count++)
            *text_p = rest;
    return count;
}

static bool is_fraction(text_t text) {
    if (!take_digits(&text))
        return false;
    if (!take_prefix(&text, "e") && !take_prefix(&text, "E"))
        return !text.size;
    if (!take_prefix(&text, "-"))
        take_prefix(&text, "+");
    return take_digits(&text) && !text.size;
}

static bool numeral_read(text_t text, numeral_t *self) {
    *self = (numeral_t){.is_negative = take_sign(&text)};
    const char *start = text.data;
    size_t lead = take_digits(&text);
    text_t after_lead = text;
    size_t groups = lead && lead <= 3 && *start != '0' ? take_groups(&text) : 0;
    if (groups && (start[lead] == '.' || start[lead] == ',')) {
        self->is_ambiguous = groups == 1 && !text.size;
        if (groups == 1 && (!text.size || *text.data == 'e' || *text.data == 'E'))
            text = after_lead;
        else
            self->mark = other_mark(start[lead]);
    }
    self->whole = (text_t){start, (size_t)(text.data - start)};
    if (!text.size)
        return lead;
    if (self->mark ? *text.data != self->mark : *text.data != '.' && *text.data != ',')
        return false;
    self->mark = *text.data;
    self->rest = text_after(text, 1);
    return self->has_fraction = is_fraction(self->rest);
}

static text_t numeral_write(const numeral_t *self, arena_t *scratch) {
    char *plain = arena_alloc(scratch, self->whole.size + self->rest.size + 2);
    size_t size = 0;
    if (self->is_negative)
        plain[size++] = '-';
    for (size_t i = 0; i < self->whole.size; i++)
        if (scan_is_digit(self->whole.data[i]))
            plain[size++] = self->whole.data[i];
    if (self->has_fraction)
        plain[size++] = '.';
    for (size_t i = 0; i < self->rest.size; i++)
        plain[size++] = self->rest.data[i];
    return (text_t){plain, size};
}

numerals_t numerals_begin(char delimiter, char given) {
    if (given)
        return (numerals_t){given, MARK_FIXED};
    return (numerals_t){delimiter == ';' ? ',' : '.', delimiter == ',' ? MARK_FIXED : MARK_PRESUMED};
}

void numerals_learn(numerals_t *self, text_t cell) {
    numeral_t numeral;
    if (self->footing == MARK_PRESUMED && numerals_has_mark(cell) && numeral_read(cell, &numeral) && numeral.mark &&
        !numeral.is_ambiguous)
        *self = (numerals_t){numeral.mark, MARK_SHOWN};
}

const char *numerals_plain(numerals_t *self, text_t *cell_p, arena_t *scratch) {
    numeral_t numeral;
    if (!numeral_read(*cell_p, &numeral))
        return NULL;
    if (numeral.mark && numeral.mark != self->mark) {
        if (numeral.is_ambiguous && (self->footing == MARK_PRESUMED || self->footing == MARK_MIXED))
            return "the mark may start thousands or decimals; set decimal to \"comma\" or \"point\"";
        if (numeral.is_ambiguous)
            numeral.has_fraction = false;
        else if (self->footing == MARK_FIXED)
            return numeral.mark == ',' ? "if the file has decimal commas, set decimal to \"comma\""
                                       : "if the file has decimal points, set decimal to \"point\"";
        else
            self->footing = MARK_MIXED;
    }
    *cell_p = numeral_write(&numeral, scratch);
    return NULL;
}
