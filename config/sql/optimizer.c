// Predicate push-down, and the keys of joins. A subtree may have two parents, so nothing is changed in place.
//
// Conditions travel in the order that they guard each other. One that may fail moves only where it sees no row that
// it would not have seen.
#include "config/sql/logical.h"

#include "config/sql/timing.h"

static logical_t *push(compiler_t *c, logical_t *node, exprs_t conjuncts);

static bool is_harmless(const expr_t *condition) {
    return !expr_is_volatile(condition) && (!expr_may_fail(condition) || timing_is_comparison(condition));
}

static logical_t *copy_of(compiler_t *c, const logical_t *node) {
    logical_t *copy = arena_copy(c->arena, node, sizeof *node);
    copy->inputs.items = arena_copy(c->arena, node->inputs.items, node->inputs.count * sizeof *node->inputs.items);
    return copy;
}

static logical_t *push_into_filter(compiler_t *c, logical_t *filter, exprs_t conjuncts) {
    exprs_t all = {0};
    for (size_t i = 0; i < filter->conjuncts.count; i++)
        APPEND(c, all, filter->conjuncts.items[i]);
    for (size_t i = 0; i < conjuncts.count; i++)
        APPEND(c, all, conjuncts.items[i]);
    return push(c, filter->inputs.items[0], all);
}

// For EXTEND, which keeps its rows as they are, and for EXPLODE and WINDOW, which may drop one.
static logical_t *push_past(compiler_t *c, logical_t *node, exprs_t conjuncts) {
    definitions_t cheap = {0};
    for (size_t i = 0; conjuncts.count && i < node->definitions.count; i++)
        if (term_is_cheap(node->definitions.items[i].value))
            APPEND(c, cheap, node->definitions.items[i]);
    exprs_t below = {0};
    exprs_t above = {0};
    for (size_t i = 0; i < conjuncts.count; i++) {
        const expr_t *condition = term_substitute(c, conjuncts.items[i], cheap);
        bool sees_same_rows = node->kind == LOGICAL_EXTEND && !above.count;
        if (idset_covers(node->inputs.items[0]->columns, condition) && (sees_same_rows || is_harmless(condition)))
            conjuncts_add(c, &below, condition);
        else
            APPEND(c, above, conjuncts.items[i]);
    }
    logical_t *copy = copy_of(c, node);
    copy->inputs.items[0] = push(c, node->inputs.items[0], below);
    return logical_filter(c, copy, above);
}

static logical_t *push_into_union(compiler_t *c, logical_t *node, exprs_t conjuncts) {
    logical_t *copy = copy_of(c, node);
    for (size_t i = 0; i < node->inputs.count; i++) {
        definitions_t renamed = {0};
        for (size_t j = 0; j < node->made.count; j++)
            APPEND(c, renamed, (definition_t){node->made.items[j], column_expr(c, node->branches.items[i].items[j])});
        exprs_t own = {0};
        for (size_t j = 0; j < conjuncts.count; j++) {
            compiler_spend(c, term_size(conjuncts.items[j]), node->offset);
            APPEND(c, own, term_substitute(c, conjuncts.items[j], renamed));
        }
        copy->inputs.items[i] = push(c, node->inputs.items[i], own);
    }
    return copy;
}

// 0 or 1 if the expression reads only that input, and otherwise -1.
static int side_of(const logical_t *join, const expr_t *value) {
    return idset_covers(join->inputs.items[0]->columns, value)   ? 0
           : idset_covers(join->inputs.items[1]->columns, value) ? 1
                                                                 : -1;
}

// Whether the condition equates something of the left with something of the right. It sets them in that order.
static bool is_equality(compiler_t *c, const logical_t *join, const expr_t *condition, const expr_t *pair[2]) {
    if ((!expr_is_call(condition, "=") && !expr_is_call(condition, "<=>")) || expr_is_volatile(condition))
        return false;
    const expr_t *const *args = condition->args;
    int side = side_of(join, args[0]);
    const type_t *type = expr_common_type(c->arena, args[0]->type, args[1]->type);
    if (!type || side < 0 || side_of(join, args[1]) != 1 - side || side_of(join, condition) >= 0)
        return false;
    pair[side] = expr_coerce(c->arena, args[0], type);
    pair[1 - side] = expr_coerce(c->arena, args[1], type);
    return pair[0] && pair[1];
}

// A key is computed for every row. So one that may fail is used only if there is no other, and then only for the rows
// that pass the earlier conditions on its side.
static void find_keys(compiler_t *c, logical_t *join) {
    const expr_t *pair[2];
    bool has_safe_key = false;
    for (size_t i = 0; i < join->conjuncts.count; i++)
        has_safe_key |= is_harmless(join->conjuncts.items[i]) && is_equality(c, join, join->conjuncts.items[i], pair);
    exprs_t rest = {0};
    exprs_t guards[2] = {{0}};
    definitions_t keys[2] = {{0}};
    for (size_t i = 0; i < join->conjuncts.count; i++) {
        const expr_t *condition = join->conjuncts.items[i];
        bool is_safe = is_harmless(condition);
        if ((has_safe_key && !is_safe) || !is_equality(c, join, condition, pair)) {
            int side = side_of(join, condition);
            APPEND(c, rest, condition);
            if (side >= 0 && !expr_is_volatile(condition))
                APPEND(c, guards[side], condition);
            continue;
        }
        int columns[2];
        for (size_t side = 0; side < 2; side++) {
            const expr_t *key = is_safe ? pair[side] : term_guarded(c, conjuncts_filter(c, guards[side]), pair[side]);
            compiler_spend(c, term_size(key), join->offset);
            columns[side] = column_for(c, &keys[side], key, join->offset);
        }
        APPEND(c, join->keys, columns[0]);
        APPEND(c, join->right_keys, columns[1]);
        APPEND(c, join->null_safe, expr_is_call(condition, "<=>"));
    }
    join->conjuncts = rest;
    for (size_t side = 0; side < 2; side++)
        join->inputs.items[side] = logical_extend(c, join->inputs.items[side], keys[side]);
}

static logical_t *push_into_join(compiler_t *c, logical_t *node, exprs_t conjuncts) {
    // Whether a side's rows are emitted without a match, and whether its columns may be filled with NULL.
    bool is_kept[2] = {node->join == JOIN_LEFT || node->join == JOIN_FULL || node->join == JOIN_ANTI,
                       node->join == JOIN_RIGHT || node->join == JOIN_FULL};
    bool is_padded[2] = {is_kept[1], is_kept[0]};
    logical_t *join = copy_of(c, node);
    exprs_t below[2] = {{0}};
    exprs_t above = {0};
    join->conjuncts = (exprs_t){0};
    for (size_t i = 0; i < node->conjuncts.count; i++) {
        const expr_t *condition = node->conjuncts.items[i];
        int side = side_of(node, condition);
        if (side >= 0 && !is_kept[side] && is_harmless(condition))
            APPEND(c, below[side], condition);
        else
            APPEND(c, join->conjuncts, condition);
    }
    // With no ON, as after a comma, WHERE sees every pair of rows.
    bool sees_all_pairs = node->join == JOIN_INNER && !node->conjuncts.count;
    for (size_t i = 0; i < conjuncts.count; i++) {
        const expr_t *condition = conjuncts.items[i];
        int side = side_of(node, condition);
        bool is_safe = is_harmless(condition);
        if (is_safe && side >= 0 && !is_padded[side])
            APPEND(c, below[side], condition);
        else if (node->join == JOIN_INNER &&
                 (is_safe || (sees_all_pairs && !expr_is_volatile(condition) && !above.count)))
            APPEND(c, join->conjuncts, condition);
        else
            APPEND(c, above, condition);
    }
    timing_narrow(node->inputs.items[0], node->inputs.items[1], node->clocks, join->conjuncts, &join->range);
    for (size_t side = 0; side < 2; side++)
        join->inputs.items[side] = push(c, node->inputs.items[side], below[side]);
    find_keys(c, join);
    return logical_filter(c, join, above);
}

static logical_t *push(compiler_t *c, logical_t *node, exprs_t conjuncts) {
    compiler_spend(c, 10 + conjuncts.count, node->offset);
    switch (node->kind) {
    case LOGICAL_FILTER:
        return push_into_filter(c, node, conjuncts);
    case LOGICAL_EXTEND:
    case LOGICAL_EXPLODE:
    case LOGICAL_WINDOW:
        return push_past(c, node, conjuncts);
    case LOGICAL_UNION:
        return push_into_union(c, node, conjuncts);
    case LOGICAL_JOIN:
        return push_into_join(c, node, conjuncts);
    default:
        break;
    }
    // A filter stays out of stateful operators, so that editing a threshold leaves their state whole.
    logical_t *copy = copy_of(c, node);
    if (node->inputs.count)
        copy->inputs.items[0] = push(c, node->inputs.items[0], (exprs_t){0});
    return logical_filter(c, copy, conjuncts);
}

logical_t *optimizer_run(compiler_t *c, logical_t *root) {
    return push(c, root, (exprs_t){0});
}
