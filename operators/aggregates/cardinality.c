// approx_count_distinct: the values' hashes while they take less room than HyperLogLog's registers, and then those.
// The estimate is Ertl's ("New cardinality estimation algorithms for HyperLogLog sketches"), which needs no tables.
#include "operators/aggregates/table.h"

#include "runtime/memory.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

// The bits of a hash that choose a register. They are the aggregate's `variant`.
enum { DEFAULT_PRECISION = 12, HIGHEST_PRECISION = 18, HASH_BITS = 64 };

typedef struct {
    uint64_t *hashes; // Ascending. Its capacity is the next power of two.
    size_t count;
    uint8_t *registers; // Instead of the hashes.
} cardinality_t;

static size_t register_count(const aggregate_t *aggregate) {
    return (size_t)1 << aggregate->variant;
}

// Stored state depends on this.
static uint64_t hash_value(const type_t *type, value_t value, uint64_t seed) {
    if (value.null)
        return XXH3_64bits_withSeed("", 0, ~seed);
    if (type_is_text(type))
        return XXH3_64bits_withSeed(value.text, value.size, seed);
    if (type->kind == TYPE_DOUBLE)
        value.real = isnan(value.real) ? NAN : value.real + 0.0; // The sum turns -0.0 into 0.0.
    int64_t word = type_is_nested(type) ? value.size : value.integer;
    seed = XXH3_64bits_withSeed(&word, sizeof word, seed);
    for (size_t i = 0; type_is_nested(type) && i < value.size; i++)
        seed = hash_value(type_of_item(type, i), value.items[i], seed);
    return seed;
}

static void mark(const aggregate_t *aggregate, uint8_t *registers, uint64_t hash) {
    int precision = aggregate->variant;
    uint8_t *slot = &registers[hash >> (HASH_BITS - precision)];
    uint8_t run = (uint8_t)(__builtin_clzll(hash << precision | UINT64_C(1) << (precision - 1)) + 1);
    *slot = run > *slot ? run : *slot;
}

static void use_registers(const aggregate_t *aggregate, cardinality_t *self) {
    if (self->registers)
        return;
    uint8_t *registers = memory_zalloc(register_count(aggregate), 1);
    for (size_t i = 0; i < self->count; i++)
        mark(aggregate, registers, self->hashes[i]);
    free(self->hashes);
    *self = (cardinality_t){.registers = registers};
}

static void add_hash(const aggregate_t *aggregate, cardinality_t *self, uint64_t hash) {
    if (self->registers) {
        mark(aggregate, self->registers, hash);
        return;
    }
    size_t at = 0;
    for (size_t end = self->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (self->hashes[middle] == hash)
            return;
        if (self->hashes[middle] < hash)
            at = middle + 1;
        else
            end = middle;
    }
    if ((self->count & (self->count - 1)) == 0)
        self->hashes = memory_resize(self->hashes, self->count ? 2 * self->count : 1, sizeof hash);
    memmove(self->hashes + at + 1, self->hashes + at, (self->count - at) * sizeof hash);
    self->hashes[at] = hash;
    if (++self->count * sizeof hash > register_count(aggregate))
        use_registers(aggregate, self);
}

static void add_value(const aggregate_t *aggregate, void *state, const value_t *inputs) {
    if (!inputs->null)
        add_hash(aggregate, state, hash_value(aggregate_input_type(aggregate, 0), inputs[0], 0));
}

static void merge_cardinalities(const aggregate_t *aggregate, void *state, const void *later) {
    cardinality_t *self = state;
    const cardinality_t *other = later;
    for (size_t i = 0; i < other->count; i++)
        add_hash(aggregate, self, other->hashes[i]);
    if (!other->registers)
        return;
    use_registers(aggregate, self);
    for (size_t i = 0, count = register_count(aggregate); i < count; i++)
        self->registers[i] = other->registers[i] > self->registers[i] ? other->registers[i] : self->registers[i];
}

// What the registers that are still empty stand for, given their share of all.
static double correct_for_empty(double share) {
    double sum = share;
    for (int term = 0; term < HASH_BITS; term++) {
        share *= share;
        sum += ldexp(share, term);
    }
    return sum;
}

static value_t cardinality_result(const aggregate_t *aggregate, const void *state, eval_t *eval) {
    (void)eval;
    const cardinality_t *self = state;
    if (!self->registers)
        return value_integer((int64_t)self->count);
    uint32_t runs[HASH_BITS] = {0};
    for (size_t i = 0; i < register_count(aggregate); i++)
        runs[self->registers[i] % HASH_BITS]++;
    double count = (double)register_count(aggregate);
    double sum = 0;
    for (int run = HASH_BITS - 1; run > 0; run--)
        sum = (sum + runs[run]) / 2;
    sum += count * correct_for_empty(runs[0] / count);
    return value_integer(llround(count * count / (2 * log(2) * sum)));
}

static void save_cardinality(const aggregate_t *aggregate, const void *state, buffer_t *out) {
    const cardinality_t *self = state;
    pack_array(out, self->count);
    for (size_t i = 0; i < self->count; i++)
        pack_integer(out, (int64_t)self->hashes[i]);
    if (self->registers)
        pack_bytes(out, (text_t){(const char *)self->registers, register_count(aggregate)});
    else
        pack_nil(out);
}

static void load_cardinality(const aggregate_t *aggregate, void *state, unpacker_t *in) {
    for (size_t left = unpack_array(in); left; left--)
        add_hash(aggregate, state, (uint64_t)unpack_integer(in));
    if (unpack_nil(in))
        return;
    text_t registers = unpack_bytes(in);
    in->failed |= registers.size != register_count(aggregate);
    if (!in->failed)
        merge_cardinalities(aggregate, state, &(cardinality_t){.registers = (uint8_t *)registers.data});
}

static size_t weigh_cardinality(const aggregate_t *aggregate, const void *state) {
    (void)aggregate;
    const cardinality_t *self = state;
    return memory_weight(self->hashes) + memory_weight(self->registers);
}

static void release_cardinality(const aggregate_t *aggregate, void *state) {
    (void)aggregate;
    cardinality_t *self = state;
    free(self->hashes);
    free(self->registers);
}

static bool bind_cardinality(aggregate_t *self, arena_t *arena, expr_error_t *err) {
    value_t wanted = value_real(1);
    if (self->input_count > 1 && !aggregate_constant(self, 1, &type_double, arena, &wanted, err))
        return false;
    while (isnan(wanted.real) || 1.04 / sqrt((double)register_count(self)) > wanted.real)
        if (++self->variant > HIGHEST_PRECISION)
            return expr_refuse(err, 1, "the relative error must be at least 0.0021; count(DISTINCT x) is exact");
    self->input_count = 1;
    self->type = &type_bigint;
    self->accumulator = (accumulator_t){.size = sizeof(cardinality_t),
                                        .add = add_value,
                                        .merge = merge_cardinalities,
                                        .result = cardinality_result,
                                        .save = save_cardinality,
                                        .load = load_cardinality,
                                        .weigh = weigh_cardinality,
                                        .release = release_cardinality,
                                        .is_sketch = true};
    return true;
}

const aggregate_function_t aggregate_cardinalities[] = {
    {"approx_count_distinct", NULL, "(x ANY, relative_error DOUBLE?) BIGINT",
     "The number of different values, in 4 KiB. Exact up to 512; then the standard error is 1.6%, or less if asked.", 1,
     2, bind_cardinality, DEFAULT_PRECISION, .ignores_duplicates = true},
    {0},
};
