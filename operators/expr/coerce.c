#include "operators/expr/coerce.h"

size_t coerce_child_count(const type_t *type) {
    return type->kind == TYPE_STRUCT ? type->field_count : type->kind == TYPE_MAP ? 2 : type->kind == TYPE_ARRAY;
}

static bool is_datetime(const type_t *type) {
    return type->kind == TYPE_TIMESTAMP || type->kind == TYPE_DATE;
}

static fit_t fit_nested(const type_t *from, const type_t *to) {
    if (from->kind != to->kind || from->field_count != to->field_count)
        return FIT_NONE;
    fit_t worst = FIT_WIDENS;
    for (size_t i = 0; i < coerce_child_count(from); i++) {
        fit_t fit = coerce_fit(type_of_item(from, i), type_of_item(to, i));
        worst = fit < worst ? fit : worst;
    }
    return worst;
}

fit_t coerce_fit(const type_t *from, const type_t *to) {
    if (type_equal(from, to))
        return FIT_EXACT;
    if (from->kind == TYPE_NULL)
        return FIT_WIDENS;
    if (type_is_nested(from) || type_is_nested(to))
        return fit_nested(from, to);
    if (type_is_numeric(from) && type_is_numeric(to))
        return from->kind < to->kind ? FIT_WIDENS : FIT_CASTS;
    if (is_datetime(from) && is_datetime(to))
        return from->kind == TYPE_DATE ? FIT_WIDENS : FIT_CASTS;
    return to->kind != TYPE_NULL && (from->kind == TYPE_STRING || to->kind == TYPE_STRING) ? FIT_CASTS : FIT_NONE;
}

const expr_t *expr_coerce(arena_t *arena, const expr_t *value, const type_t *type) {
    expr_error_t err;
    return coerce_fit(value->type, type) == FIT_NONE ? NULL : expr_cast(arena, value, type, &err);
}

static const type_t *widen_structs(arena_t *arena, const type_t *left, const type_t *right, widening_t widening) {
    if (left->field_count != right->field_count)
        return NULL;
    field_t *fields = arena_copy(arena, left->fields, left->field_count * sizeof *fields);
    for (size_t i = 0; i < left->field_count; i++) {
        if (widening != WIDEN_TO_COMPARE && widening != WIDEN_BY_PLACE &&
            strcasecmp(fields[i].name, right->fields[i].name) != 0)
            return NULL;
        fields[i].type = coerce_widen(arena, fields[i].type, right->fields[i].type, widening);
        if (!fields[i].type)
            return NULL;
    }
    return type_struct(arena, fields, left->field_count);
}

static const type_t *widen_nested(arena_t *arena, const type_t *left, const type_t *right, widening_t widening) {
    if (left->kind != right->kind)
        return NULL;
    if (left->kind == TYPE_STRUCT)
        return widen_structs(arena, left, right, widening);
    const type_t *element = coerce_widen(arena, left->element, right->element, widening);
    if (!element)
        return NULL;
    if (left->kind == TYPE_ARRAY)
        return type_array(arena, element);
    const type_t *key = coerce_widen(arena, left->key, right->key, WIDEN_STRICT);
    return key ? type_map(arena, key, element) : NULL;
}

const type_t *coerce_widen(arena_t *arena, const type_t *left, const type_t *right, widening_t widening) {
    if (right->kind == TYPE_NULL || type_equal(left, right))
        return left;
    if (left->kind == TYPE_NULL)
        return right;
    if (type_is_nested(left) || type_is_nested(right))
        return widen_nested(arena, left, right, widening);
    if (type_is_numeric(left) && type_is_numeric(right))
        return left->kind > right->kind ? left : right;
    if (is_datetime(left) && is_datetime(right))
        return &type_timestamp;
    if (widening == WIDEN_STRICT || widening == WIDEN_BY_PLACE ||
        (left->kind != TYPE_STRING && right->kind != TYPE_STRING))
        return NULL;
    const type_t *other = left->kind == TYPE_STRING ? right : left;
    if (other->kind == TYPE_INTERVAL || other->kind == TYPE_MONTHS)
        return NULL;
    return other->kind == TYPE_INT ? &type_bigint : other;
}

const type_t *expr_common_type(arena_t *arena, const type_t *left, const type_t *right) {
    return coerce_widen(arena, left, right, WIDEN_STRINGS);
}

bool coerce_argument(expr_t *call, size_t position, const type_t *type, arena_t *arena, expr_error_t *err) {
    const expr_t *arg = expr_coerce(arena, call->args[position], type);
    if (!arg)
        return expr_refuse(err, (int)position, "argument %zu of %s must be %s, not %s", position + 1,
                           call->function->name, type_name(type, arena), type_name(call->args[position]->type, arena));
    call->args[position] = arg;
    return true;
}

const type_t *coerce_arguments(expr_t *call, size_t first, size_t step, widening_t widening, arena_t *arena,
                               expr_error_t *err) {
    const type_t *common = &type_null;
    for (size_t i = first; i < call->arg_count; i += step) {
        const type_t *wider = coerce_widen(arena, common, call->args[i]->type, widening);
        if (!wider) {
            expr_refuse(err, (int)i, "'%s' cannot mix %s and %s; cast one of them", call->function->name,
                        type_name(common, arena), type_name(call->args[i]->type, arena));
            return NULL;
        }
        common = wider;
    }
    for (size_t i = first; i < call->arg_count; i += step)
        if (!coerce_argument(call, i, common, arena, err))
            return NULL;
    return common;
}

bool coerce_member(expr_t *call, size_t position, arena_t *arena, expr_error_t *err) {
    const type_t *whole = call->args[0]->type;
    const type_t *given = call->args[position]->type;
    const type_t *member = coerce_widen(arena, type_of_item(whole, 0), given, WIDEN_STRICT);
    if (!member)
        return expr_refuse(err, (int)position, "'%s' cannot mix %s and %s; cast one of them", call->function->name,
                           type_name(whole, arena), type_name(given, arena));
    whole = whole->kind == TYPE_MAP ? type_map(arena, member, whole->element) : type_array(arena, member);
    return coerce_argument(call, 0, whole, arena, err) && coerce_argument(call, position, member, arena, err);
}

bool coerce_like_first(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena, (void)err;
    call->type = call->args[0]->type;
    return true;
}

static bool holds_map(const type_t *type) {
    for (size_t i = 0; i < coerce_child_count(type); i++)
        if (holds_map(type_of_item(type, i)))
            return true;
    return type->kind == TYPE_MAP;
}

bool coerce_check_ordered(const expr_t *call, const type_t *type, arena_t *arena, expr_error_t *err) {
    return !holds_map(type) || expr_refuse(err, -1, "'%s' cannot compare values of %s: maps have no order or equality",
                                           call->function->name, type_name(type, arena));
}
