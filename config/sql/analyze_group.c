// GROUP BY and aggregates.
#include "config/sql/analyzer.h"

bool group_has_aggregate(const ast_t *value) {
    if (value->kind == AST_CALL && !value->over && aggregate_exists(value->name))
        return true;
    for (size_t i = 0; i < value->args.count; i++)
        if (group_has_aggregate(value->args.items[i]))
            return true;
    for (size_t i = 0; value->over && i < value->over->order.count; i++)
        if (group_has_aggregate(value->over->order.items[i].value))
            return true;
    return false;
}

// The item of the select list that an ordinal or an alias stands for, or else the key itself.
static const ast_t *spell_out_key(block_t *block, const ast_t *key) {
    if (key->kind == AST_LITERAL && key->literal->type->kind == TYPE_INT) {
        int64_t position = key->literal->literal.integer;
        if (position < 1 || (size_t)position > block->items.count)
            compiler_fail(block->c, key->offset, "GROUP BY %d: the select list has %zu items", (int)position,
                          block->items.count);
        return block->items.items[position - 1].value;
    }
    if (key->kind != AST_NAME || scope_find(block->c, block->scope, NULL, key->name, key->offset) >= 0)
        return key;
    for (size_t i = 0; i < block->items.count; i++) {
        ast_item_t item = block->items.items[i];
        if (item.aliases.count == 1 && same_name(item.aliases.items[0], key->name))
            return item.value;
    }
    return key;
}

static void add_key(block_t *block, const ast_t *key) {
    if (syntax_is_call(key, "window session_window")) {
        window_analyze_key(block, key);
        return;
    }
    resolver_t r = resolver_of_rows(block, "GROUP BY");
    r.aliases = ALIASES_SPELLED_OUT;
    const expr_t *value = resolve_whole(&r, key);
    if (block->query->group_by_all && value->kind == EXPR_LITERAL)
        return;
    APPEND(block->c, block->keys,
           (definition_t){column_for(block->c, &block->before_group, value, key->offset), value});
}

void group_analyze_keys(block_t *block) {
    for (size_t i = 0; block->query->group_by_all && i < block->items.count; i++)
        if (!group_has_aggregate(block->items.items[i].value))
            add_key(block, block->items.items[i].value);
    for (size_t i = 0; i < block->query->group.count; i++)
        add_key(block, spell_out_key(block, block->query->group.items[i]));
}

static const char *describe(compiler_t *c, const aggregate_syntax_t *syntax, const expr_t *filter) {
    buffer_printf(&c->scratch, "%s(%s", syntax->name, syntax->distinct ? "DISTINCT " : syntax->arg_count ? "" : "*");
    for (size_t i = 0; i < syntax->arg_count; i++) {
        buffer_append_string(&c->scratch, i ? ", " : "");
        expr_write(syntax->args[i], &c->scratch);
    }
    buffer_append_string(&c->scratch, syntax->ignore_nulls ? ") IGNORE NULLS" : ")");
    if (filter) {
        buffer_append_string(&c->scratch, " FILTER (WHERE ");
        expr_write(filter, &c->scratch);
        buffer_append_char(&c->scratch, ')');
    }
    return compiler_take_text(c);
}

static bool counts_rows(const ast_t *call) {
    if (!same_name(call->name, "count") || call->distinct || call->args.count != 1)
        return false;
    const ast_t *arg = call->args.items[0];
    return arg->kind == AST_STAR ? !arg->args.count && !arg->except.count
                                 : arg->kind == AST_LITERAL && !arg->literal->literal.null;
}

logical_call_t group_bind(resolver_t *r, const ast_t *call, definitions_t *definitions) {
    compiler_t *c = r->c;
    if (!call->args.count)
        compiler_fail(c, call->offset, "%s() needs an argument%s", call->name,
                      same_name(call->name, "count") ? "; count(*) counts rows" : "");
    exprs_t args = counts_rows(call) ? (exprs_t){0} : resolve_arguments(r, call);
    for (size_t i = 0; r->is_grouped && i < args.count; i++)
        args.items[i] = group_rewrite(r, args.items[i], true);
    r->clause = "FILTER";
    const expr_t *filter = call->filter ? resolve_condition(r, call->filter) : NULL;
    aggregate_syntax_t syntax = {call->name, args.items, args.count, call->distinct, call->ignore_nulls};
    expr_error_t err = {.argument = -1};
    const aggregate_t *aggregate = aggregate_bind(c->arena, &syntax, &err);
    if (!aggregate)
        resolve_fail(c, call, &err);

    logical_call_t bound = {.over = {.call = {.aggregate = aggregate, .text = describe(c, &syntax, filter)}}};
    bound.over.call.filter = filter ? column_for(c, definitions, filter, call->offset) : -1;
    const expr_t *guard = filter ? column_expr(c, bound.over.call.filter) : NULL;
    size_t count = 0;
    const expr_t *const *inputs = aggregate_inputs(aggregate, &count);
    for (size_t i = 0; i < count; i++)
        APPEND(c, bound.inputs, column_for(c, definitions, term_guarded(c, guard, inputs[i]), call->offset));
    return bound;
}

bool group_calls_equal(const logical_call_t *left, const logical_call_t *right) {
    if (left->inputs.count != right->inputs.count || left->over.call.filter != right->over.call.filter)
        return false;
    for (size_t i = 0; i < left->inputs.count; i++)
        if (left->inputs.items[i] != right->inputs.items[i])
            return false;
    return strcmp(left->over.call.text, right->over.call.text) == 0;
}

const expr_t *group_resolve_aggregate(resolver_t *r, const ast_t *call) {
    if (!r->is_grouped)
        compiler_fail(r->c, call->offset, "the aggregate %s() cannot be used in %s%s", call->name, r->clause,
                      same_name(r->clause, "WHERE") ? "; filter groups with HAVING"
                      : r->block                    ? ""
                                                    : "; compute it in a query");
    block_t *block = r->block;
    resolver_t inner = resolver_of_rows(block, "another aggregate's argument");
    logical_call_t bound = group_bind(&inner, call, &block->before_group);
    for (size_t i = 0; i < block->aggregates.count; i++)
        if (group_calls_equal(&block->aggregates.items[i], &bound))
            return column_expr(r->c, block->aggregates.items[i].id);
    bound.id = column_new(r->c, bound.over.call.text, aggregate_type(bound.over.call.aggregate), call->offset);
    APPEND(r->c, block->aggregates, bound);
    return column_expr(r->c, bound.id);
}

typedef struct {
    const block_t *block;
    int stray; // The first column that is in no key, or -1.
} key_search_t;

static const expr_t *find_key(void *context, const expr_t *node) {
    key_search_t *search = context;
    const block_t *block = search->block;
    if (node->kind == EXPR_LITERAL)
        return node;
    for (size_t i = 0; i < block->keys.count; i++)
        if (expr_equal(block->keys.items[i].value, node))
            return column_expr(block->c, block->keys.items[i].id);
    if (search->stray < 0 && node->kind == EXPR_COLUMN && idset_has(block->node->columns, node->index))
        search->stray = node->index;
    return NULL;
}

const expr_t *group_rewrite(resolver_t *r, const expr_t *value, bool must) {
    key_search_t search = {r->block, -1};
    compiler_spend(r->c, term_size(value) * r->block->keys.count / 256, r->block->query->offset);
    const expr_t *grouped = expr_rewrite(r->c->arena, value, find_key, &search);
    if (search.stray < 0)
        return grouped;
    if (!must)
        return NULL;
    int use = ids_find(r->named, search.stray);
    const char *name = use < 0 ? r->c->attributes.items[search.stray].name : r->names.items[use]->name;
    compiler_fail(r->c, use < 0 ? r->block->query->offset : syntax_start(r->names.items[use]),
                  "`%s` is neither grouped nor aggregated: add it to GROUP BY, or use an aggregate such as "
                  "max(%s) or any_value(%s)",
                  name, name, name);
}

static size_t group_offset(const block_t *block) {
    for (size_t i = 0; !block->query->group_offset && i < block->items.count; i++)
        if (group_has_aggregate(block->items.items[i].value))
            return syntax_start(block->items.items[i].value);
    return block->query->group_offset ? block->query->group_offset : block->query->offset;
}

void group_assemble(block_t *block) {
    compiler_t *c = block->c;
    ids_t keys = {0};
    for (size_t i = 0; i < block->keys.count; i++)
        APPEND(c, keys, block->keys.items[i].id);
    logical_t *input = logical_extend(c, block->node, block->before_group);
    logical_t *group = logical_keyed(c, LOGICAL_GROUP, input, keys, group_offset(block));
    group->calls = block->aggregates;
    group->is_alerts = false;
    for (size_t i = 0; i < group->calls.count; i++)
        idset_add(c, &group->columns, group->calls.items[i].id);
    if (logical_is_batch(c, group))
        group->is_shuffled = group->time_is_arrival = true;
    window_assemble(block, group);
    block->node = group;
}
