// Expressions: from the tree to typed code over columns' ids.
#include "config/sql/analyzer.h"
#include "config/sql/missing.h"
#include "operators/expr/function.h"

resolver_t resolver_of_rows(block_t *block, const char *clause) {
    return (resolver_t){.c = block->c, .block = block, .scope = block->scope, .clause = clause};
}

resolver_t resolver_of_results(block_t *block, const char *clause, aliases_t aliases) {
    resolver_t r = resolver_of_rows(block, clause);
    r.is_grouped = block->is_grouped;
    r.allows_over = true;
    r.aliases = aliases;
    return r;
}

void resolve_fail(compiler_t *c, const ast_t *call, const expr_error_t *err) {
    bool has_culprit = err->argument >= 0 && (size_t)err->argument < call->args.count;
    compiler_fail(c, has_culprit ? syntax_start(call->args.items[err->argument]) : call->offset, "%s", err->message);
}

static const expr_t *make_call(resolver_t *r, const ast_t *call, const char *name, exprs_t args) {
    expr_error_t err = {.argument = -1};
    const expr_t *value = expr_call(r->c->arena, name, args.items, args.count, &err);
    if (!value)
        resolve_fail(r->c, call, &err);
    return value;
}

static const expr_t *resolve_lambda(resolver_t *r, const ast_t *call, const ast_t *lambda, exprs_t earlier) {
    size_t first = r->variable_count;
    size_t count = lambda->parameters.count;
    if (count > EXPR_MAX_VARIABLES - first)
        compiler_fail(r->c, lambda->offset, "lambdas may have at most %d parameters in scope", EXPR_MAX_VARIABLES);
    const type_t *types[EXPR_MAX_VARIABLES];
    expr_error_t err = {.argument = -1};
    if (!expr_lambda_types(call->name, earlier.items, earlier.count, types, count, &err))
        resolve_fail(r->c, call, &err);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++)
            if (same_name(lambda->parameters.items[i], lambda->parameters.items[j]))
                compiler_fail(r->c, lambda->offset, "two parameters are named `%s`", lambda->parameters.items[i]);
        r->variables[first + i].name = lambda->parameters.items[i];
        r->variables[first + i].type = types[i];
    }
    r->variable_count += count;
    const expr_t *body = resolve_part(r, lambda->args.items[0]);
    r->variable_count = first;
    return expr_lambda(r->c->arena, (int)first, body);
}

static asts_t spell_out_stars(resolver_t *r, const ast_t *call) {
    asts_t args = {0};
    for (size_t i = 0; i < call->args.count; i++) {
        bool is_star = call->args.items[i]->kind == AST_STAR && call->kind != AST_OPERATOR;
        asts_t some = is_star ? resolve_star(r, call->args.items[i]) : (asts_t){&call->args.items[i], 1};
        for (size_t j = 0; j < some.count; j++)
            APPEND(r->c, args, some.items[j]);
    }
    return args;
}

static const expr_t *resolve_struct(resolver_t *r, const ast_t *call, bool by_position) {
    asts_t fields = spell_out_stars(r, call);
    exprs_t args = {0};
    for (size_t i = 0; i < fields.count; i++) {
        const ast_t *field = fields.items[i];
        bool is_named = field->kind == AST_NAME || field->kind == AST_COLUMN || field->kind == AST_FIELD ||
                        field->kind == AST_ALIAS;
        const char *name = is_named && !by_position ? field->name : arena_printf(r->c->arena, "col%zu", i + 1);
        APPEND(r->c, args, expr_literal(r->c->arena, &type_string, value_text(text_of(name))));
        APPEND(r->c, args, resolve_part(r, field));
    }
    return make_call(r, &(ast_t){.offset = call->offset}, "named_struct", args);
}

exprs_t resolve_arguments(resolver_t *r, const ast_t *call) {
    asts_t written = spell_out_stars(r, call);
    // Tuples compare by position, whatever their fields would be called.
    bool compares = call->kind == AST_OPERATOR && name_is_among(call->name, "in = <> < <= > >= <=>");
    exprs_t args = {0};
    for (size_t i = 0; i < written.count; i++) {
        const ast_t *arg = written.items[i];
        if (arg->kind == AST_LAMBDA)
            APPEND(r->c, args, resolve_lambda(r, call, arg, args));
        else if (compares && (arg->kind == AST_TUPLE || syntax_is_call(arg, "struct")))
            APPEND(r->c, args, resolve_struct(r, arg, true));
        else
            APPEND(r->c, args, resolve_part(r, arg));
    }
    return args;
}

static const expr_t *resolve_call(resolver_t *r, const ast_t *call) {
    if (missing_is_call(call))
        compiler_unsupported(r->c, call->offset, arena_printf(r->c->arena, "%s()", call->name), NULL);
    if (call->over)
        return over_resolve(r, call);
    if (aggregate_exists(call->name))
        return group_resolve_aggregate(r, call);
    if (syntax_is_call(call, "lag lead row_number rank dense_rank percent_rank cume_dist ntile nth_value"))
        compiler_fail(r->c, call->offset, "%s() needs OVER (PARTITION BY ... ORDER BY the event time)", call->name);
    if (generator_is_call(call))
        compiler_fail(r->c, call->offset, "%s() must be a whole item of the select list, or follow LATERAL VIEW",
                      call->name);
    const expr_t *value = NULL;
    if (syntax_is_call(call, "window session_window window_time"))
        value = window_resolve(r, call);
    else if (syntax_is_call(call, "struct"))
        value = resolve_struct(r, call, false);
    else
        value = make_call(r, call, call->name, resolve_arguments(r, call));
    if (call->distinct || call->filter || call->ignore_nulls)
        compiler_fail(r->c, call->offset, "%s() is not an aggregate, so it takes no DISTINCT, FILTER or IGNORE NULLS",
                      call->name);
    return value;
}

static const expr_t *resolve_registered(resolver_t *r, const ast_t *call) {
    compiler_t *c = r->c;
    if (call->over || call->distinct || call->filter || call->ignore_nulls)
        compiler_fail(
            c, call->offset,
            "%s() is the program's own scalar function, so it takes no OVER, DISTINCT, FILTER or IGNORE NULLS",
            call->name);
    for (size_t i = 0; i < call->args.count; i++)
        if (call->args.items[i]->kind == AST_LAMBDA)
            compiler_fail(c, call->args.items[i]->offset, "%s() takes no lambda", call->name);
    if (function_find(call->name) || aggregate_exists(call->name))
        problems_warning(c->problems, c->key, call->offset, "the program's own %s() hides the built-in one",
                         call->name);
    exprs_t args = resolve_arguments(r, call);
    expr_error_t err = {.argument = -1};
    const function_t *function = extensions_find(c->extensions, EXTENSION_FUNCTION, text_of(call->name));
    const expr_t *value = function_call(c->arena, function, args.items, args.count, &err);
    if (!value)
        resolve_fail(c, call, &err);
    return value;
}

static const expr_t *resolve_kind(resolver_t *r, const ast_t *value) {
    switch (value->kind) {
    case AST_LITERAL:
        return value->literal;
    case AST_NAME:
    case AST_FIELD:
        return resolve_name(r, value);
    case AST_COLUMN:
        return resolve_column(r, value, value->column);
    case AST_OPERATOR:
        return make_call(r, value, value->name, resolve_arguments(r, value));
    case AST_CALL:
        return resolve_call(r, value);
    case AST_REGISTERED:
        return resolve_registered(r, value);
    case AST_TUPLE:
        return resolve_struct(r, value, false);
    case AST_ALIAS:
        return resolve_part(r, value->args.items[0]);
    case AST_CAST:
        return term_call(r->c, value->offset, value->name, resolve_part(r, value->args.items[0]),
                         expr_literal(r->c->arena, value->type, VALUE_NULL), NULL);
    case AST_STAR:
        compiler_fail(r->c, value->offset, "`*` belongs in the select list or among a function's arguments");
    case AST_LAMBDA:
        compiler_fail(r->c, value->offset, "a lambda belongs in a function such as transform() or filter()");
    default:
        return subquery_resolve(r, value);
    }
}

const expr_t *resolve_part(resolver_t *r, const ast_t *value) {
    compiler_spend(r->c, 1, value->offset);
    compiler_descend(r->c, value->offset);
    const expr_t *result = resolve_kind(r, value);
    compiler_ascend(r->c);
    return result;
}

const expr_t *resolve_whole(resolver_t *r, const ast_t *value) {
    const expr_t *result = resolve_part(r, value);
    return r->is_grouped ? group_rewrite(r, result, true) : result;
}

const expr_t *resolve_as_boolean(compiler_t *c, const expr_t *value, const char *clause, size_t offset) {
    if (value->type->kind != TYPE_BOOLEAN && value->type->kind != TYPE_NULL)
        compiler_fail(c, offset, "%s needs a BOOLEAN, not %s; compare it with something", clause,
                      type_name(value->type, c->arena));
    return expr_coerce(c->arena, value, &type_boolean);
}

const expr_t *resolve_condition(resolver_t *r, const ast_t *value) {
    return resolve_as_boolean(r->c, resolve_whole(r, value), r->clause, syntax_start(value));
}

value_t resolve_constant(compiler_t *c, const ast_t *value, const type_t *type, const char *what) {
    resolver_t r = {.c = c, .clause = what};
    const expr_t *result = value->kind == AST_NAME ? NULL : resolve_part(&r, value);
    bool fits =
        result && (result->type->kind == type->kind || (type == &type_bigint && result->type->kind == TYPE_INT));
    if (!fits || result->kind != EXPR_LITERAL || result->literal.null)
        compiler_fail(c, syntax_start(value), "%s must be a constant %s", what,
                      type == &type_bigint ? "whole number" : type_name(type, c->arena));
    return result->literal;
}
