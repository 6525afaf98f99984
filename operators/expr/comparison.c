// Each comparison is compiled for each way that a value is held, and again for a column against a literal.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"

typedef value_t (*run_t)(const expr_t *call, eval_t *eval);

typedef enum { HELD_INTEGER, HELD_REAL, HELD_TEXT, HELD_ITEMS, HELD_COUNT } held_t;

typedef struct {
    run_t any, column_literal;
} forms_t;

static inline bool texts_differ(value_t left, value_t right) {
    // Most unequal strings differ in size or at one end, which spares the call.
    return left.size != right.size ||
           (left.size && (left.text[0] != right.text[0] || left.text[left.size - 1] != right.text[left.size - 1] ||
                          memcmp(left.text, right.text, left.size) != 0));
}

#define FORMS(name, test)                                                                                              \
    static value_t name##_any(const expr_t *call, eval_t *eval) {                                                      \
        value_t left = expr_run(call->args[0], eval);                                                                  \
        if (left.null)                                                                                                 \
            return VALUE_NULL;                                                                                         \
        value_t right = expr_run(call->args[1], eval);                                                                 \
        return right.null ? VALUE_NULL : value_integer(test);                                                          \
    }                                                                                                                  \
    static value_t name##_literal(const expr_t *call, eval_t *eval) {                                                  \
        value_t left = eval->row[call->index];                                                                         \
        value_t right = call->literal;                                                                                 \
        return left.null ? VALUE_NULL : value_integer(test);                                                           \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): `op` is an operator.
#define COMPARISON(name, op, order_texts)                                                                              \
    FORMS(name##_integer, left.integer op right.integer)                                                               \
    FORMS(name##_real, real_compare(left.real, right.real) op 0)                                                       \
    FORMS(name##_text, order_texts(left, right) op 0)                                                                  \
    FORMS(name##_items, value_compare(call->args[0]->type, left, right) op 0)                                          \
    static bool bind_##name(expr_t *call, arena_t *arena, expr_error_t *err) {                                         \
        static const forms_t forms[HELD_COUNT] = {{name##_integer_any, name##_integer_literal},                        \
                                                  {name##_real_any, name##_real_literal},                              \
                                                  {name##_text_any, name##_text_literal},                              \
                                                  {name##_items_any, name##_items_literal}};                           \
        return bind_forms(call, forms, arena, err);                                                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

static inline int texts_order(value_t left, value_t right) {
    return text_compare(value_as_text(left), value_as_text(right));
}

static bool bind_operands(expr_t *call, arena_t *arena, expr_error_t *err) {
    widening_t widening = type_is_nested(call->args[0]->type) ? WIDEN_BY_PLACE : WIDEN_STRINGS;
    const type_t *type = coerce_arguments(call, 0, 1, widening, arena, err);
    return type && coerce_check_ordered(call, type, arena, err);
}

static bool bind_forms(expr_t *call, const forms_t *forms, arena_t *arena, expr_error_t *err) {
    if (!bind_operands(call, arena, err))
        return false;
    const expr_t *left = call->args[0];
    const expr_t *right = call->args[1];
    held_t held = type_is_integral(left->type)      ? HELD_INTEGER
                  : left->type->kind == TYPE_DOUBLE ? HELD_REAL
                  : type_is_text(left->type)        ? HELD_TEXT
                                                    : HELD_ITEMS;
    call->run = forms[held].any;
    if (left->kind == EXPR_COLUMN && right->kind == EXPR_LITERAL && !right->literal.null) {
        call->index = left->index;
        call->literal = right->literal;
        call->run = forms[held].column_literal;
    }
    return true;
}

COMPARISON(equal, ==, texts_differ)
COMPARISON(unequal, !=, texts_differ)
COMPARISON(less, <, texts_order)
COMPARISON(at_most, <=, texts_order)
COMPARISON(greater, >, texts_order)
COMPARISON(at_least, >=, texts_order)

static value_t run_same(const expr_t *call, eval_t *eval) {
    value_t left = expr_run(call->args[0], eval);
    return value_integer(value_compare(call->args[0]->type, left, expr_run(call->args[1], eval)) == 0);
}

static value_t run_same_integer(const expr_t *call, eval_t *eval) {
    value_t left = expr_run(call->args[0], eval);
    value_t right = expr_run(call->args[1], eval);
    return value_integer(left.null || right.null ? left.null && right.null : left.integer == right.integer);
}

static bool bind_same(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (!bind_operands(call, arena, err))
        return false;
    call->run = type_is_integral(call->args[0]->type) ? run_same_integer : run_same;
    return true;
}

static inline value_t extreme(const expr_t *call, eval_t *eval, int direction) {
    value_t best = VALUE_NULL;
    for (size_t i = 0; i < call->arg_count; i++) {
        value_t value = expr_run(call->args[i], eval);
        if (!value.null && (best.null || value_compare(call->type, value, best) * direction > 0))
            best = value;
    }
    return best;
}

static value_t run_greatest(const expr_t *call, eval_t *eval) {
    return extreme(call, eval, 1);
}

static value_t run_least(const expr_t *call, eval_t *eval) {
    return extreme(call, eval, -1);
}

static bool bind_extreme(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = coerce_arguments(call, 0, 1, WIDEN_STRICT, arena, err);
    return call->type && coerce_check_ordered(call, call->type, arena, err);
}

#define OPERANDS "(a ANY, b ANY) BOOLEAN"

const function_t comparison_functions[] = {
    {"=", "==", OPERANDS, "Whether a equals b. NaN equals NaN.", .bind = bind_equal, .never_fails = true},
    {"<>", "!=", OPERANDS, "Whether a differs from b.", .bind = bind_unequal, .never_fails = true},
    {"<", NULL, OPERANDS, "Whether a is less than b.", .bind = bind_less, .never_fails = true},
    {"<=", NULL, OPERANDS, "Whether a is at most b.", .bind = bind_at_most, .never_fails = true},
    {">", NULL, OPERANDS, "Whether a is greater than b. NaN is above every number.", .bind = bind_greater,
     .never_fails = true},
    {">=", NULL, OPERANDS, "Whether a is at least b.", .bind = bind_at_least, .never_fails = true},
    {"<=>", "equal_null", OPERANDS, "Equality in which NULL equals NULL; never NULL.", .bind = bind_same,
     .never_fails = true},
    {"greatest", NULL, "(a ANY, b ANY, more ANY...) ANY", "The largest argument that is not NULL.", .run = run_greatest,
     .bind = bind_extreme, .never_fails = true},
    {"least", NULL, "(a ANY, b ANY, more ANY...) ANY", "The smallest argument that is not NULL.", .run = run_least,
     .bind = bind_extreme, .never_fails = true},
    {0},
};
