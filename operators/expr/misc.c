// Types as text, failing on purpose, and chance.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"
#include "runtime/text/utf8.h"
#include "runtime/time/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <sys/random.h>

// As Spark spells it: `map<string,int>`.
static void write_type(const type_t *type, buffer_t *out) {
    if (!type_is_nested(type)) {
        size_t start = out->size;
        type_write(type, out);
        for (size_t i = start; i < out->size; i++)
            out->data[i] = (char)tolower((unsigned char)out->data[i]);
        buffer_append_string(out, type->kind == TYPE_INTERVAL ? " day to second" : "");
        return;
    }
    buffer_append_string(out, type->kind == TYPE_ARRAY ? "array<" : type->kind == TYPE_MAP ? "map<" : "struct<");
    for (size_t i = 0; i < coerce_child_count(type); i++) {
        buffer_append_string(out, i ? "," : "");
        if (type->kind == TYPE_STRUCT)
            buffer_printf(out, "%s:", type->fields[i].name);
        write_type(type_of_item(type, i), out);
    }
    buffer_append_char(out, '>');
}

static bool bind_typeof(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)err;
    buffer_t name = {0};
    write_type(call->args[0]->type, &name);
    *call = *expr_literal(arena, &type_string, value_text(buffer_text(&name)));
    buffer_free(&name);
    return true;
}

static value_t fail_with(const expr_t *message, eval_t *eval) {
    value_t text = expr_run(message, eval);
    buffer_t *out = eval_buffer(eval);
    utf8_write_printable(text.null ? TEXT("null") : utf8_prefix(value_as_text(text), sizeof eval->error), out);
    return eval_fail(eval, "%s", buffer_string(out));
}

static value_t run_raise_error(const expr_t *call, eval_t *eval) {
    return fail_with(call->args[0], eval);
}

static value_t run_assert_true(const expr_t *call, eval_t *eval) {
    if (value_is_true(expr_run(call->args[0], eval)))
        return VALUE_NULL;
    if (call->arg_count > 1)
        return fail_with(call->args[1], eval);
    buffer_t *out = eval_buffer(eval);
    expr_write(call->args[0], out);
    return eval_fail(eval, "'%s' is not true", buffer_string(out));
}

static bool bind_void(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena, (void)err;
    call->type = &type_null;
    return true;
}

typedef struct {
    uint64_t state;
    bool seeded;
} generator_t;

// SplitMix64. Each call in a query has a sequence of its own on each evaluator.
static uint64_t draw(const expr_t *call, eval_t *eval) {
    generator_t *generator = eval_cache(eval, call, sizeof *generator, NULL);
    if (!generator->seeded) {
        if (call->data)
            generator->state = (uint64_t)*(const int64_t *)call->data;
        else if (getentropy(&generator->state, sizeof generator->state) != 0)
            generator->state = (uint64_t)clock_read(CLOCK_REALTIME) ^ (uintptr_t)generator;
        generator->seeded = true;
    }
    uint64_t bits = generator->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static double draw_fraction(const expr_t *call, eval_t *eval) {
    return (double)(draw(call, eval) >> 11) * 0x1p-53;
}

static bool bind_seed(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena;
    if (!call->arg_count)
        return true;
    call->data = &call->args[0]->literal.integer;
    return call->args[0]->kind == EXPR_LITERAL || expr_refuse(err, 0, "a seed must be a constant");
}

static value_t run_rand(const expr_t *call, eval_t *eval) {
    return value_real(draw_fraction(call, eval));
}

static value_t run_randn(const expr_t *call, eval_t *eval) {
    double radius = sqrt(-2 * log(1 - draw_fraction(call, eval)));
    return value_real(radius * cos(2 * M_PI * draw_fraction(call, eval)));
}

static value_t run_uuid(const expr_t *call, eval_t *eval) {
    uint64_t high = draw(call, eval);
    uint64_t low = draw(call, eval);
    buffer_t *out = eval_buffer(eval);
    buffer_printf(out, "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64, high >> 32,
                  high >> 16 & 0xffff, high & 0xfff, low >> 50 | 0x8000, low & UINT64_C(0xffffffffffff));
    return eval_text(eval, buffer_text(out));
}

static value_t apply_shuffle(const expr_t *call, const value_t *args, eval_t *eval) {
    value_t *items = items_copy(args[0], eval);
    if (!items)
        return VALUE_NULL;
    for (size_t i = 1; i < args[0].size; i++) {
        size_t other = draw(call, eval) % (i + 1);
        items[i] = items[other];
        items[other] = args[0].items[i];
    }
    return value_items(items, args[0].size);
}

const function_t misc_functions[] = {
    {"typeof", NULL, "(x ANY) STRING", "The name of the type of x.", .bind = bind_typeof},
    {"assert_true", NULL, "(condition BOOLEAN, message STRING?) ANY",
     "NULL if the condition is true; else the row fails.", .run = run_assert_true, .bind = bind_void,
     .uncast = PARAMETER(0)},
    {"raise_error", NULL, "(message STRING) ANY", "Fails the row with the message.", .run = run_raise_error,
     .bind = bind_void},
    {"rand", "random", "(seed BIGINT?) DOUBLE",
     "A uniform number from 0 up to 1. A seed does not give Spark's sequence.", .run = run_rand, .bind = bind_seed,
     .never_fails = true, .is_volatile = true},
    {"randn", NULL, "(seed BIGINT?) DOUBLE", "A number from the standard normal distribution.", .run = run_randn,
     .bind = bind_seed, .never_fails = true, .is_volatile = true},
    {"uuid", NULL, "() STRING", "A random UUID. It can be predicted, so it is no secret.", .run = run_uuid,
     .never_fails = true, .is_volatile = true},
    {"shuffle", NULL, "(array ARRAY) ANY", "The elements in a random order.", .apply = apply_shuffle,
     .bind = coerce_like_first, .is_volatile = true},
    {0},
};
