// The leaves of a tree, and what the planner asks of a whole one.
#include "operators/expr/function.h"

#include <assert.h>
#include <math.h>

static value_t run_column(const expr_t *self, eval_t *eval) {
    return eval->row[self->index];
}

static value_t run_literal(const expr_t *self, eval_t *eval) {
    (void)eval;
    return self->literal;
}

static value_t run_variable(const expr_t *self, eval_t *eval) {
    return eval->variables[self->index];
}

static value_t run_lambda(const expr_t *self, eval_t *eval) {
    return expr_run(self->args[0], eval);
}

static const expr_t *keep(arena_t *arena, expr_t node) {
    if (node.name)
        node.name = arena_string(arena, text_of(node.name));
    node.never_fails = true;
    return arena_copy(arena, &node, sizeof node);
}

const expr_t *expr_column(arena_t *arena, int index, const type_t *type, const char *name) {
    return keep(arena, (expr_t){.run = run_column, .kind = EXPR_COLUMN, .type = type, .index = index, .name = name});
}

const expr_t *expr_literal(arena_t *arena, const type_t *type, value_t value) {
    value_t copy = value_copy(type, value, arena);
    return keep(arena, (expr_t){.run = run_literal, .kind = EXPR_LITERAL, .type = type, .literal = copy});
}

const expr_t *expr_variable(arena_t *arena, int index, const type_t *type, const char *name) {
    assert(index >= 0 && index < EXPR_MAX_VARIABLES);
    return keep(arena,
                (expr_t){.run = run_variable, .kind = EXPR_VARIABLE, .type = type, .index = index, .name = name});
}

const expr_t *expr_lambda(arena_t *arena, int first_variable, const expr_t *body) {
    assert(first_variable >= 0 && first_variable < EXPR_MAX_VARIABLES);
    return keep(arena, (expr_t){.run = run_lambda,
                                .kind = EXPR_LAMBDA,
                                .type = body->type,
                                .index = first_variable,
                                .args = arena_copy(arena, &body, sizeof body),
                                .arg_count = 1});
}

static const expr_t *rebuild_call(arena_t *arena, const expr_t *self, const expr_t **args) {
    expr_error_t err;
    const expr_t *call = self->function->registered
                             ? function_call(arena, self->function, args, self->arg_count, &err)
                             : expr_call(arena, self->function->name, args, self->arg_count, &err);
    if (call && type_equal(call->type, self->type))
        return call;
    // An argument has become a literal that binding refuses, such as a bad pattern, or has ceased to be one. The
    // code that was bound before still holds, and fails the rows that reach it.
    for (size_t i = 0; i < self->arg_count; i++)
        if (self->args[i]->kind == EXPR_LITERAL)
            args[i] = self->args[i];
    expr_t *copy = arena_copy(arena, self, sizeof *self);
    copy->args = args;
    return copy;
}

const expr_t *expr_rewrite(arena_t *arena, const expr_t *self,
                           const expr_t *(*replace)(void *context, const expr_t *node), void *context) {
    const expr_t *replacement = replace(context, self);
    if (replacement)
        return replacement;
    const expr_t **args = NULL;
    for (size_t i = 0; i < self->arg_count; i++) {
        const expr_t *arg = expr_rewrite(arena, self->args[i], replace, context);
        if (arg == self->args[i])
            continue;
        if (!args)
            args = arena_copy(arena, self->args, self->arg_count * sizeof *args);
        args[i] = arg;
    }
    if (!args)
        return self;
    return self->kind == EXPR_LAMBDA ? expr_lambda(arena, self->index, args[0]) : rebuild_call(arena, self, args);
}

static bool literals_equal(const type_t *type, value_t left, value_t right) {
    if (value_compare(type, left, right) != 0)
        return false;
    return type->kind != TYPE_DOUBLE || left.null || !signbit(left.real) == !signbit(right.real);
}

bool expr_equal(const expr_t *left, const expr_t *right) {
    if (left == right)
        return true;
    if (left->kind != right->kind || left->index != right->index || left->arg_count != right->arg_count ||
        !type_equal(left->type, right->type))
        return false;
    if (left->kind == EXPR_LITERAL)
        return literals_equal(left->type, left->literal, right->literal);
    if (left->kind == EXPR_CALL && left->function != right->function &&
        (right->function->registered || !expr_is_call(left, right->function->name)))
        return false;
    for (size_t i = 0; i < left->arg_count; i++)
        if (!expr_equal(left->args[i], right->args[i]))
            return false;
    return true;
}

bool expr_is_call(const expr_t *self, const char *name) {
    return self->kind == EXPR_CALL && !self->function->registered && strcasecmp(self->function->name, name) == 0;
}

bool expr_is_volatile(const expr_t *self) {
    for (size_t i = 0; i < self->arg_count; i++)
        if (expr_is_volatile(self->args[i]))
            return true;
    return self->kind == EXPR_CALL && self->function->is_volatile;
}

bool expr_may_fail(const expr_t *self) {
    for (size_t i = 0; i < self->arg_count; i++)
        if (expr_may_fail(self->args[i]))
            return true;
    return !self->never_fails;
}

void expr_mark_columns(const expr_t *self, bool *used) {
    if (self->kind == EXPR_COLUMN)
        used[self->index] = true;
    for (size_t i = 0; i < self->arg_count; i++)
        expr_mark_columns(self->args[i], used);
}
