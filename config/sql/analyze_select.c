// One SELECT, clause by clause.
#include "config/sql/analyzer.h"

static void list_items(block_t *block) {
    for (size_t i = 0; i < block->query->items.count; i++) {
        ast_item_t item = block->query->items.items[i];
        compiler_spend(block->c, item.value->size, item.value->offset);
        block->is_grouped |= group_has_aggregate(item.value);
        APPEND(block->c, block->items, item);
    }
    block->is_grouped |= block->query->group_offset || block->query->having;
}

// A star over a window's fields has to wait for GROUP BY, which declares the window.
static bool is_window_star(const block_t *block, const ast_t *star) {
    const ast_t *target = star->args.count ? star->args.items[0] : NULL;
    return block->is_grouped && target && target->kind == AST_NAME &&
           name_is_among(target->name, "window session_window");
}

static void spell_out_stars(block_t *block, bool has_keys) {
    __typeof__(block->items) items = {0};
    for (size_t i = 0; i < block->items.count; i++) {
        ast_item_t item = block->items.items[i];
        if (item.value->kind != AST_STAR || (!has_keys && is_window_star(block, item.value))) {
            APPEND(block->c, items, item);
            continue;
        }
        resolver_t r =
            has_keys ? resolver_of_results(block, "SELECT", ALIASES_NONE) : resolver_of_rows(block, "SELECT");
        asts_t columns = resolve_star(&r, item.value);
        for (size_t j = 0; j < columns.count; j++)
            APPEND(block->c, items, (ast_item_t){.value = columns.items[j]});
    }
    block->items = items;
}

static void analyze_item(block_t *block, ast_item_t item, int first_own) {
    compiler_t *c = block->c;
    if (generator_is_call(item.value)) {
        resolver_t r = resolver_of_results(block, "a generator's argument", ALIASES_NONE);
        APPEND(c, block->generators, generator_analyze(&r, item.value, item.aliases, &block->outputs, &block->results));
        return;
    }
    if (item.aliases.count > 1)
        compiler_fail(c, syntax_start(item.value), "only a generator such as explode() takes several names");
    resolver_t r = resolver_of_results(block, "SELECT", ALIASES_AFTER_INPUT);
    const expr_t *value = resolve_whole(&r, item.value);
    binding_t output = {.name = item.aliases.count ? item.aliases.items[0] : syntax_column_name(c, item.value)};
    if (value->kind == EXPR_COLUMN) {
        output.id = value->index;
        if (output.id >= first_own && !c->attributes.items[output.id].alias)
            c->attributes.items[output.id].alias = output.name;
    } else {
        output.id = column_new(c, output.name, value->type, item.value->offset);
        APPEND(c, block->results, (definition_t){output.id, value});
    }
    APPEND(c, block->outputs, output);
}

static void analyze_having(block_t *block, const ast_t *condition, exprs_t *conjuncts) {
    if (syntax_is_operator(condition, "and")) {
        analyze_having(block, condition->args.items[0], conjuncts);
        analyze_having(block, condition->args.items[1], conjuncts);
        return;
    }
    // With `x div 10 AS x` and GROUP BY x div 10, HAVING may say either `x div 10 = 1` or `x = 1`.
    resolver_t r = resolver_of_results(block, "HAVING", ALIASES_UNLESS_IN_KEY);
    r.allows_over = false;
    const expr_t *value = group_rewrite(&r, resolve_part(&r, condition), false);
    r.aliases = ALIASES_UNLESS_KEY;
    value = value ? value : resolve_whole(&r, condition);
    conjuncts_add(block->c, conjuncts, resolve_as_boolean(block->c, value, r.clause, syntax_start(condition)));
}

static const expr_t *find_result(void *context, const expr_t *node) {
    const block_t *block = context;
    for (size_t i = 0; node->kind == EXPR_CALL && i < block->results.count; i++)
        if (expr_equal(block->results.items[i].value, node))
            return column_expr(block->c, block->results.items[i].id);
    return NULL;
}

static const expr_t *resolve_sort_key(block_t *block, const ast_t *key) {
    if (key->kind == AST_LITERAL && key->literal->type->kind == TYPE_INT) {
        int64_t position = key->literal->literal.integer;
        if (position < 1 || (size_t)position > block->outputs.count)
            compiler_fail(block->c, key->offset, "ORDER BY %d: the select list has %zu items", (int)position,
                          block->outputs.count);
        return column_expr(block->c, block->outputs.items[position - 1].id);
    }
    resolver_t r = resolver_of_results(block, "ORDER BY", ALIASES_BEFORE_INPUT);
    const expr_t *value = resolve_whole(&r, key);
    compiler_spend(block->c, term_size(value) * block->results.count / 256, key->offset);
    return expr_rewrite(block->c->arena, value, find_result, block);
}

typedef struct {
    const expr_t *value;
    ast_order_t written;
} ordering_t;

typedef LIST(ordering_t) orderings_t;

static orderings_t analyze_order(block_t *block) {
    orderings_t keys = {0};
    for (size_t i = 0; i < block->query->order.count; i++) {
        ast_order_t key = block->query->order.items[i];
        bool is_all = block->query->order.count == 1 && key.value->kind == AST_NAME &&
                      same_name(key.value->name, "ALL") &&
                      scope_find(block->c, block->outputs, NULL, "all", key.value->offset) < 0;
        for (size_t j = 0; is_all && j < block->outputs.count; j++)
            APPEND(block->c, keys, (ordering_t){column_expr(block->c, block->outputs.items[j].id), key});
        if (!is_all)
            APPEND(block->c, keys, (ordering_t){resolve_sort_key(block, key.value), key});
    }
    return keys;
}

// Adds the results whose inputs exist by now.
static void define_results(block_t *block) {
    compiler_t *c = block->c;
    idset_t known = idset_union(c, block->node->columns, (idset_t){0});
    definitions_t ready = {0};
    for (size_t i = 0; i < block->results.count; i++) {
        definition_t result = block->results.items[i];
        if (!idset_has(known, result.id) && idset_covers(known, result.value)) {
            idset_add(c, &known, result.id);
            APPEND(c, ready, result);
        }
    }
    block->node = logical_extend(c, block->node, ready);
}

static void assemble_having(block_t *block, exprs_t conjuncts) {
    define_results(block);
    for (size_t i = 0; i < conjuncts.count; i++)
        if (!idset_covers(block->node->columns, conjuncts.items[i]))
            compiler_fail(block->c, syntax_start(block->query->having),
                          "HAVING comes before OVER and explode(), so it cannot use their results; use QUALIFY or a "
                          "subquery");
    block->node = logical_filter(block->c, block->node, conjuncts);
}

logical_t *analyze_distinct(compiler_t *c, named_t named, size_t offset) {
    ids_t keys = {0};
    for (size_t i = 0; i < named.scope.count; i++)
        APPEND(c, keys, named.scope.items[i].id);
    return logical_keyed(c, LOGICAL_DISTINCT, named.node, keys, offset);
}

static void assemble_sort(block_t *block, orderings_t keys) {
    compiler_t *c = block->c;
    const ast_t *limit = block->query->limit;
    definitions_t definitions = {0};
    __typeof__(block->node->order) order = {0};
    for (size_t i = 0; i < keys.count; i++) {
        ordering_t key = keys.items[i];
        size_t offset = syntax_start(key.written.value);
        if (!idset_covers(block->node->columns, key.value))
            compiler_fail(c, offset, "with SELECT DISTINCT, ORDER BY can use only what is selected");
        if (key.value->type->kind == TYPE_MAP)
            compiler_fail(c, offset, "a MAP has no order");
        int column = column_for(c, &definitions, key.value, offset);
        APPEND(c, order, (sort_key_t){column, key.written.descending, key.written.nulls_first});
    }
    logical_t *sort =
        logical_new(c, LOGICAL_SORT, logical_extend(c, block->node, definitions), block->query->sort_offset);
    sort->order = order;
    sort->limit = limit ? resolve_constant(c, limit, &type_bigint, "LIMIT").integer : -1;
    if (limit && sort->limit < 0)
        compiler_fail(c, syntax_start(limit), "LIMIT must not be negative");
    if (keys.count) {
        sort->times = (time_columns_t){0};
        sort->is_shuffled = sort->time_is_arrival = true;
    }
    block->node = sort;
}

static void check_correlation(const block_t *block) {
    const ast_query_t *query = block->query;
    if (block->correlation && block->correlation->conjuncts.count &&
        (block->is_grouped || block->overs.count || query->sort_offset))
        compiler_unsupported(block->c, block->correlation->offset,
                             "a correlated subquery with an aggregate, OVER, ORDER BY or LIMIT",
                             "join to a subquery that groups by the shared column");
}

static named_t analyze_select(compiler_t *c, const ast_query_t *query, correlation_t *correlation) {
    named_t from = analyze_from(c, query->from);
    block_t *block = ARENA_NEW(c->arena, block_t, 1);
    *block = (block_t){.c = c, .query = query, .correlation = correlation, .node = from.node, .scope = from.scope};
    int first_own = (int)c->attributes.count;
    list_items(block);
    subquery_analyze_where(block);
    spell_out_stars(block, false);
    group_analyze_keys(block);
    spell_out_stars(block, true);
    for (size_t i = 0; i < block->items.count; i++)
        analyze_item(block, block->items.items[i], first_own);
    if (!block->outputs.count)
        compiler_fail(c, query->offset, "this SELECT is left with no columns");
    exprs_t having = {0};
    if (query->having)
        analyze_having(block, query->having, &having);
    exprs_t qualify = {0};
    resolver_t r = resolver_of_results(block, "QUALIFY", block->is_grouped ? ALIASES_UNLESS_KEY : ALIASES_AFTER_INPUT);
    if (query->qualify)
        conjuncts_add(c, &qualify, resolve_condition(&r, query->qualify));
    orderings_t order = analyze_order(block);
    check_correlation(block);

    if (block->is_grouped)
        group_assemble(block);
    subquery_assemble(block);
    if (query->having)
        assemble_having(block, having);
    over_assemble(block);
    for (size_t i = 0; i < block->generators.count; i++)
        block->node = generator_assemble(c, block->node, &block->generators.items[i]);
    define_results(block);
    block->node = logical_filter(c, block->node, qualify);
    // A correlated subquery asks only whether there is a row, and its condition needs the columns that DISTINCT drops.
    if (query->distinct && !(correlation && correlation->conjuncts.count))
        block->node = analyze_distinct(c, (named_t){block->node, block->outputs}, query->offset);
    if (order.count || query->limit)
        assemble_sort(block, order);
    return (named_t){block->node, block->outputs};
}

named_t analyze_query(compiler_t *c, const ast_query_t *query, correlation_t *correlation) {
    if (!query->branches.count)
        return analyze_select(c, query, correlation);
    compiler_descend(c, query->offset);
    named_t named = analyze_union(c, query);
    compiler_ascend(c);
    return named;
}
