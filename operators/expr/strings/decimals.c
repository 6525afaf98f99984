#include "operators/expr/strings/decimals.h"

#include "operators/expr/strings/prepared.h"
#include "operators/expr/strings/strings.h"
#include "runtime/text/number.h"
#include "runtime/text/scan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// As in Java: no DOUBLE has a digit beyond.
enum { MOST_DECIMALS = 340 };

typedef struct {
    text_t prefix, suffix;
    decimal_layout_t layout; // With the fewest decimals.
    int most_decimals;
    int scale; // The power of ten to multiply by: 2 for a percentage.
} number_pattern_t;

static void drop_zeros(decimal_t *self) {
    while (self->count && self->digits[self->count - 1] == '0')
        self->count--;
    if (!self->count)
        self->exponent = 0;
}

decimal_t decimal_of(const type_t *type, value_t number) {
    decimal_t self = {.negative = type->kind == TYPE_DOUBLE ? signbit(number.real) != 0 : number.integer < 0};
    if (type->kind != TYPE_DOUBLE)
        self.exponent = self.count =
            snprintf(self.digits, sizeof self.digits, "%" PRIu64, integer_magnitude(number.integer));
    else if (number.real != 0)
        self.count = real_digits(fabs(number.real), self.digits, &self.exponent);
    drop_zeros(&self);
    return self;
}

void decimal_round(decimal_t *self, int digits) {
    if (digits >= self->count)
        return;
    bool up = digits >= 0 && self->digits[digits] >= '5';
    self->count = digits < 0 ? 0 : digits;
    while (up && self->count && self->digits[self->count - 1] == '9')
        self->count--;
    if (up && self->count) {
        self->digits[self->count - 1]++;
    } else if (up) {
        self->digits[self->count++] = '1';
        self->exponent++;
    }
    drop_zeros(self);
}

void decimal_write(const decimal_t *self, decimal_layout_t layout, buffer_t *out) {
    int whole = self->exponent > layout.integer_digits ? self->exponent : layout.integer_digits;
    if (!whole && !layout.decimals)
        whole = 1;
    for (int power = whole - 1; power >= -layout.decimals; power--) {
        int index = self->exponent - 1 - power;
        if (power == -1)
            buffer_append_char(out, '.');
        buffer_append_char(out, index >= 0 && index < self->count ? self->digits[index] : '0');
        if (power > 0 && layout.group_size && power % layout.group_size == 0)
            buffer_append_char(out, ',');
    }
}

// Where the shortest digits end in the 5 that is to go, the exact binary value decides, and a true tie goes to even.
static void round_exactly(decimal_t *self, double real, int digits) {
    if (digits >= 0 && digits == self->count - 1 && self->digits[digits] == '5') {
        char exact[800];
        snprintf(exact, sizeof exact, "%.770e", fabs(real));
        exact[1] = exact[0];
        const char *last = exact + 1 + digits;
        bool tie = *last == '5' && last[1 + strspn(last + 1, "0")] == 'e';
        if (*last < '5' || (tie && (!digits || last[-1] % 2 == 0)))
            self->digits[digits] = '4';
    }
    decimal_round(self, digits);
}

static value_t format_number(const expr_t *call, value_t number, const number_pattern_t *pattern, eval_t *eval) {
    const type_t *type = call->args[0]->type;
    if (type->kind == TYPE_DOUBLE && pattern->scale)
        number.real *= 100;
    if (type->kind == TYPE_DOUBLE && !isfinite(number.real))
        return value_text(text_of(isnan(number.real) ? "NaN" : number.real < 0 ? "-\u221E" : "\u221E"));
    decimal_t decimal = decimal_of(type, number);
    if (type->kind == TYPE_DOUBLE)
        round_exactly(&decimal, number.real, decimal.exponent + pattern->most_decimals);
    else if (decimal.count)
        decimal.exponent += pattern->scale;
    decimal_layout_t layout = pattern->layout;
    if (decimal.count - decimal.exponent > layout.decimals)
        layout.decimals = decimal.count - decimal.exponent;
    buffer_t *out = eval_buffer(eval);
    buffer_append_string(out, decimal.negative ? "-" : "");
    buffer_append_text(out, pattern->prefix);
    decimal_write(&decimal, layout, out);
    buffer_append_text(out, pattern->suffix);
    return result_text(out, eval);
}

value_t string_format_number(const expr_t *call, const value_t *args, eval_t *eval) {
    if (args[1].integer < 0)
        return VALUE_NULL;
    int decimals = args[1].integer < MOST_DECIMALS ? (int)args[1].integer : MOST_DECIMALS;
    return format_number(call, args[0], &(number_pattern_t){.layout = {1, decimals, 3}, .most_decimals = decimals},
                         eval);
}

static bool is_affix(char byte) {
    return !strchr("#0,.;'", byte);
}

static int take_run(text_t *rest, char byte) {
    int count = 0;
    while (count < MOST_DECIMALS && scan_char(rest, byte))
        count++;
    return count;
}

static const void *prepare_pattern(text_t source, int option, arena_t *arena, tocsin_error_t *err) {
    (void)option;
    number_pattern_t *self = ARENA_NEW(arena, number_pattern_t, 1);
    text_t rest = source.size ? source : TEXT("#,##0");
    self->prefix = scan_while(&rest, is_affix);
    int optional = take_run(&rest, '#');
    self->layout.integer_digits = take_run(&rest, '0');
    while (self->layout.integer_digits < MOST_DECIMALS && scan_char(&rest, ',')) {
        optional = take_run(&rest, '#');
        int zeros = take_run(&rest, '0');
        self->layout.integer_digits += zeros;
        self->layout.group_size = optional + zeros;
    }
    if (scan_char(&rest, '.')) {
        self->layout.decimals = take_run(&rest, '0');
        self->most_decimals = self->layout.decimals + take_run(&rest, '#');
        // Java reads "#.##" as "0.##".
        if (optional && !self->layout.integer_digits && !self->layout.decimals)
            self->layout.integer_digits = 1;
    }
    self->suffix = scan_while(&rest, is_affix);
    self->scale = text_find(source, TEXT("%"), 0) == TEXT_NOT_FOUND ? 0 : 2;
    if (rest.size)
        return prepared_refuse(err, "expected a pattern such as '#,##0.0#', with plain text or %% around it");
    return self;
}

bool string_bind_format_number_as(expr_t *call, arena_t *arena, expr_error_t *err) {
    return prepared_bind(call, 1, prepare_pattern, arena, err);
}

value_t string_format_number_as(const expr_t *call, const value_t *args, eval_t *eval) {
    const number_pattern_t *pattern = prepared_get(call, args[1], prepare_pattern, eval);
    return pattern ? format_number(call, args[0], pattern, eval) : VALUE_NULL;
}
