// Making a call: choose an overload, coerce the arguments, bind, and fold.
#include "operators/expr/coerce.h"
#include "operators/expr/signature.h"
#include "runtime/text/suggest.h"

#include <assert.h>
#include <ctype.h>

static value_t apply_to_one(const expr_t *call, eval_t *eval) {
    value_t arg = expr_run(call->args[0], eval);
    return arg.null ? VALUE_NULL : call->function->apply(call, &arg, eval);
}

static value_t apply_to_all(const expr_t *call, eval_t *eval) {
    value_t few[FUNCTION_MAX_STRICT_ARGS];
    value_t *args = few;
    if (call->arg_count > FUNCTION_MAX_STRICT_ARGS)
        args = arena_alloc(&eval->scratch, call->arg_count * sizeof *args);
    for (size_t i = 0; i < call->arg_count; i++) {
        args[i] = expr_run(call->args[i], eval);
        if (args[i].null)
            return VALUE_NULL;
    }
    return call->function->apply(call, args, eval);
}

static value_t apply_to_none(const expr_t *call, eval_t *eval) {
    return call->function->apply(call, &VALUE_NULL, eval);
}

static void offer_names(suggestion_t *suggestion, const function_t *function, arena_t *arena) {
    if (isalpha((unsigned char)function->name[0]))
        suggestion_offer(suggestion, function->name);
    for (const char *at = function->aliases; at && *at; at += strspn(at, " ")) {
        text_t alias = {at, strcspn(at, " ")};
        if (isalpha((unsigned char)*at))
            suggestion_offer(suggestion, arena_string(arena, alias));
        at += alias.size;
    }
}

static const function_t *find_or_refuse(const char *name, expr_error_t *err) {
    const function_t *found = function_find(name);
    if (found)
        return found;
    arena_t names = {0};
    suggestion_t suggestion = {.typed = text_of(name)};
    for (const function_group_t *group = function_groups; group->title; group++)
        for (const function_t *function = group->functions; function->name; function++)
            offer_names(&suggestion, function, &names);
    if (suggestion.nearest)
        expr_refuse(err, -1, "unknown function '%s'; did you mean '%s'?", name, suggestion.nearest);
    else
        expr_refuse(err, -1, "unknown function '%s'", name);
    arena_free(&names);
    return NULL;
}

static bool is_overload(const function_t *function, const function_t *first) {
    return function->name && strcmp(function->name, first->name) == 0;
}

static fit_t fit_argument(const parameter_t *parameter, const expr_t *arg) {
    if ((arg->kind == EXPR_LAMBDA) != (parameter->accepts == PARAMETER_LAMBDA))
        return FIT_NONE;
    if (parameter->is_typed && arg->type->kind == TYPE_NULL)
        return FIT_NONE;
    if (parameter->accepts == PARAMETER_TYPE) {
        fit_t fit = coerce_fit(arg->type, parameter->type);
        bool is_cast = fit == FIT_CASTS || (fit == FIT_WIDENS && arg->type->kind == TYPE_DATE);
        return is_cast && parameter->is_uncast ? FIT_NONE : fit;
    }
    if (parameter->accepts != PARAMETER_KIND || arg->type->kind == parameter->kind)
        return FIT_EXACT;
    return arg->type->kind == TYPE_NULL && parameter->kind != TYPE_STRUCT ? FIT_WIDENS : FIT_NONE;
}

// Zero if they do not fit; else the worst fit counts most, and then how well the others do. Sets `*misfit_p` to the
// first argument that does not fit, unless their number is wrong.
static size_t score_arguments(const signature_t *signature, const expr_t *call, int *misfit_p) {
    if (call->arg_count < signature->least || call->arg_count > signature->most)
        return 0;
    fit_t worst = FIT_EXACT;
    size_t total = 0;
    for (size_t i = 0; i < call->arg_count; i++) {
        fit_t fit = fit_argument(signature_parameter(signature, i), call->args[i]);
        if (fit == FIT_NONE) {
            *misfit_p = (int)i;
            return 0;
        }
        worst = fit < worst ? fit : worst;
        total += fit;
    }
    return worst * (FIT_EXACT * call->arg_count + 1) + total;
}

static bool refuse_arguments(const function_t *first, const expr_t *call, int misfit, expr_error_t *err) {
    buffer_t text = {0};
    buffer_printf(&text, "%s cannot take ", first->name);
    if (misfit < 0) {
        buffer_printf(&text, "%zu argument%s", call->arg_count, call->arg_count == 1 ? "" : "s");
    } else {
        for (size_t i = 0; i < call->arg_count; i++) {
            buffer_append_string(&text, i ? ", " : "(");
            if (call->args[i]->kind == EXPR_LAMBDA)
                buffer_append_string(&text, "LAMBDA");
            else
                type_write(call->args[i]->type, &text);
        }
        buffer_append_char(&text, ')');
    }
    for (const function_t *function = first; is_overload(function, first); function++)
        buffer_printf(&text, "%s %.*s)", function == first ? "; it takes" : " or",
                      (int)strcspn(function->signature, ")"), function->signature);
    expr_refuse(err, misfit, "%s", buffer_string(&text));
    buffer_free(&text);
    return false;
}

static const expr_t *meet_parameter(const parameter_t *parameter, const expr_t *arg, arena_t *arena) {
    if (parameter->accepts == PARAMETER_TYPE)
        return expr_coerce(arena, arg, parameter->type);
    if (parameter->accepts != PARAMETER_KIND || arg->type->kind != TYPE_NULL)
        return arg;
    const type_t *empty =
        parameter->kind == TYPE_ARRAY ? type_array(arena, &type_null) : type_map(arena, &type_null, &type_null);
    return expr_coerce(arena, arg, empty);
}

static bool choose_overload(expr_t *call, const function_t *first, arena_t *arena, expr_error_t *err) {
    assert(first->name);
    size_t best = 0;
    signature_t chosen = {0};
    int misfit = -1;
    for (const function_t *function = first; is_overload(function, first); function++) {
        signature_t signature = signature_parse(function, arena);
        size_t score = score_arguments(&signature, call, &misfit);
        if (score > best) {
            best = score;
            chosen = signature;
            call->function = function;
        }
    }
    if (!best)
        return refuse_arguments(first, call, misfit, err);
    for (size_t i = 0; i < call->arg_count; i++)
        call->args[i] = meet_parameter(signature_parameter(&chosen, i), call->args[i], arena);
    call->type = chosen.result;
    call->never_fails = call->function->never_fails;
    return true;
}

// A call that fails is kept: it may sit in a branch that no row takes.
static const expr_t *fold(arena_t *arena, const expr_t *call) {
    if (call->kind != EXPR_CALL || call->function->is_volatile)
        return call;
    for (size_t i = 0; i < call->arg_count; i++)
        if (call->args[i]->kind != EXPR_LITERAL)
            return call;
    eval_t eval = {0};
    value_t value = call->run(call, &eval);
    const expr_t *folded = eval.failed ? call : expr_literal(arena, call->type, value);
    eval_free(&eval);
    return folded;
}

const expr_t *function_call(arena_t *arena, const function_t *first, const expr_t *const *args, size_t count,
                            expr_error_t *err) {
    expr_t *call = ARENA_NEW(arena, expr_t, 1);
    *call = (expr_t){.kind = EXPR_CALL, .args = arena_copy(arena, args, count * sizeof *args), .arg_count = count};
    if (!choose_overload(call, first, arena, err) || (call->function->bind && !call->function->bind(call, arena, err)))
        return NULL;
    assert(call->type);
    if (type_depth(call->type) > TYPE_MAX_DEPTH) {
        expr_refuse(err, -1, "the result of %s nests more than %d deep", first->name, TYPE_MAX_DEPTH);
        return NULL;
    }
    if (!call->run)
        call->run = call->function->run;
    if (!call->run) {
        assert(call->function->apply);
        call->run = call->arg_count == 0 ? apply_to_none : call->arg_count == 1 ? apply_to_one : apply_to_all;
    }
    return fold(arena, call);
}

const expr_t *expr_call(arena_t *arena, const char *name, const expr_t *const *args, size_t count, expr_error_t *err) {
    const function_t *first = find_or_refuse(name, err);
    return first ? function_call(arena, first, args, count, err) : NULL;
}

bool expr_lambda_types(const char *name, const expr_t *const *earlier, size_t position, const type_t **types,
                       size_t count, expr_error_t *err) {
    const function_t *function = find_or_refuse(name, err);
    if (!function)
        return false;
    if (!function->lambda_types)
        return expr_refuse(err, (int)position, "%s takes no lambda", function->name);
    arena_t arena = {0};
    signature_t signature = signature_parse(function, &arena);
    int misfit = -1;
    if (position >= signature.count || signature.parameters[position].accepts != PARAMETER_LAMBDA)
        misfit = (int)position;
    for (size_t i = 0; misfit < 0 && i < position; i++)
        if (fit_argument(&signature.parameters[i], earlier[i]) == FIT_NONE)
            misfit = (int)i;
    if (misfit >= 0)
        expr_refuse(err, misfit, "%s cannot take %s as argument %d; it takes %.*s)", function->name,
                    misfit == (int)position ? "a lambda" : type_name(earlier[misfit]->type, &arena), misfit + 1,
                    (int)strcspn(function->signature, ")"), function->signature);
    arena_free(&arena);
    return misfit < 0 && function->lambda_types(earlier, position, types, count, err);
}
