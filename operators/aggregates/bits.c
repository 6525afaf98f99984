// AND, OR and XOR over rows, of truth values and of bits.
#include "operators/aggregates/table.h"

enum { AND, OR, XOR };

typedef struct {
    int64_t bits;
    int64_t count;
} bits_t;

static void merge_bits(const aggregate_t *aggregate, void *state, const void *later) {
    bits_t *self = state;
    const bits_t *other = later;
    if (other->count == 0)
        return;
    if (self->count == 0 || aggregate->variant == OR)
        self->bits |= other->bits;
    else if (aggregate->variant == AND)
        self->bits &= other->bits;
    else
        self->bits ^= other->bits;
    self->count += other->count;
}

static void add_bits(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    if (!inputs->null)
        merge_bits(aggregate, state, &(bits_t){inputs->integer, 1});
}

static value_t bits_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)aggregate, (void)eval;
    const bits_t *self = state;
    return self->count ? value_integer(self->bits) : VALUE_NULL;
}

static const accumulator_t bits_accumulator = {ACCUMULATOR_OF_WORDS(bits_t), .add = add_bits, .merge = merge_bits,
                                               .result = bits_result};

static bool bind_truths(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    self->type = &type_boolean;
    self->accumulator = bits_accumulator;
    return aggregate_cast_input(self, 0, self->type, arena, err);
}

static bool bind_bits(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    type_kind_t kind = aggregate_input_type(self, 0)->kind;
    if (kind == TYPE_DOUBLE)
        return expr_refuse(err, 0, "%s takes an INT or a BIGINT, not a DOUBLE", self->function->name);
    self->type = kind == TYPE_BIGINT ? &type_bigint : &type_int;
    self->accumulator = bits_accumulator;
    return aggregate_cast_input(self, 0, self->type, arena, err);
}

const aggregate_function_t aggregate_bits[] = {
    {"bool_and", "every", "(x BOOLEAN) BOOLEAN", "Whether all values are true.", 1, 1, bind_truths, AND,
     .ignores_duplicates = true},
    {"bool_or", "any some", "(x BOOLEAN) BOOLEAN", "Whether any value is true.", 1, 1, bind_truths, OR,
     .ignores_duplicates = true},
    {"bit_and", NULL, "(x INT or BIGINT) the same", "The bits that are set in all values.", 1, 1, bind_bits, AND,
     .ignores_duplicates = true},
    {"bit_or", NULL, "(x INT or BIGINT) the same", "The bits that are set in any value.", 1, 1, bind_bits, OR,
     .ignores_duplicates = true},
    {"bit_xor", NULL, "(x INT or BIGINT) the same", "The bits that are set in an odd number of values.", 1, 1,
     bind_bits, .variant = XOR},
    {0},
};
