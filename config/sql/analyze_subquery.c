// WHERE, and subqueries in expressions. Each of those becomes a join.
#include "config/sql/analyzer.h"

void subquery_flush_filters(block_t *block) {
    block->node = logical_filter(block->c, block->node, block->filters);
    block->filters = (exprs_t){0};
}

static void attach(resolver_t *r, attachment_t attachment) {
    block_t *block = r->block;
    if (r->is_grouped) {
        APPEND(r->c, block->attachments, attachment);
        return;
    }
    subquery_flush_filters(block);
    block->node = logical_join(r->c, JOIN_LEFT, block->node, attachment.table, attachment.conjuncts, attachment.offset);
}

void subquery_assemble(block_t *block) {
    for (size_t i = 0; i < block->attachments.count; i++) {
        attachment_t one = block->attachments.items[i];
        block->node = logical_join(block->c, JOIN_LEFT, block->node, one.table, one.conjuncts, one.offset);
    }
}

// Aggregates all of a table's rows into a column beside each row. A column of -1 stands for `*`.
static const expr_t *summarize(compiler_t *c, logical_t *summary, const char *name, int column) {
    const expr_t *argument = column < 0 ? NULL : column_expr(c, column);
    aggregate_syntax_t syntax = {.name = name, .args = &argument, .arg_count = column >= 0};
    expr_error_t err = {0};
    logical_call_t call = {.over.call = {.aggregate = aggregate_bind(c->arena, &syntax, &err), .filter = -1}};
    if (!call.over.call.aggregate)
        compiler_fail(c, summary->offset, "%s", err.message);
    call.over.call.text = arena_printf(c->arena, "%s(%s)", name, argument ? argument->name : "*");
    size_t count = 0;
    const expr_t *const *inputs = aggregate_inputs(call.over.call.aggregate, &count);
    definitions_t definitions = {0};
    for (size_t i = 0; i < count; i++)
        APPEND(c, call.inputs, column_for(c, &definitions, inputs[i], summary->offset));
    summary->inputs.items[0] = logical_extend(c, summary->inputs.items[0], definitions);
    call.id = column_new(c, call.over.call.text, aggregate_type(call.over.call.aggregate), summary->offset);
    APPEND(c, summary->calls, call);
    idset_add(c, &summary->columns, call.id);
    return column_expr(c, call.id);
}

static logical_t *start_summary(compiler_t *c, logical_t *table, size_t offset) {
    return logical_keyed(c, LOGICAL_GROUP, table, (ids_t){0}, offset);
}

static const expr_t *exceeds(compiler_t *c, const expr_t *count, int64_t least) {
    return term_call(c, 0, ">", count, term_integer(c, &type_bigint, least), NULL);
}

// For a value that is not found in the table: whether IN is NULL for it, and not FALSE.
static const expr_t *is_in_doubt(resolver_t *r, const expr_t *value, logical_t *table, int column, size_t offset) {
    compiler_t *c = r->c;
    logical_t *summary = start_summary(c, table, offset);
    const expr_t *rows = summarize(c, summary, "count", -1);
    const expr_t *has_null = term_call(c, offset, ">", rows, summarize(c, summary, "count", column), NULL);
    attach(r, (attachment_t){summary, .offset = offset});
    const expr_t *is_null = term_call(c, offset, "isnull", value, NULL, NULL);
    return term_call(c, offset, "or", has_null, term_call(c, offset, "and", exceeds(c, rows, 0), is_null, NULL), NULL);
}

// What IN looks for: a value for each of the subquery's columns.
static exprs_t resolve_sought(resolver_t *r, const ast_t *in, scope_t columns) {
    const ast_t *left = in->args.items[0];
    asts_t parts = left->kind == AST_TUPLE ? left->args : (asts_t){&left, 1};
    if (parts.count != columns.count)
        compiler_fail(r->c, in->offset, "IN has %zu value%s on its left, but the subquery selects %zu", parts.count,
                      parts.count == 1 ? "" : "s", columns.count);
    resolver_t inner = *r;
    inner.allows_over = inner.allows_outer = false;
    inner.aliases = ALIASES_NONE;
    inner.clause = "the left side of IN (SELECT ...)";
    inner.variable_count = inner.names.count = inner.named.count = 0;
    inner.names.items = NULL;
    inner.named.items = NULL;
    exprs_t sought = {0};
    for (size_t i = 0; i < parts.count; i++)
        APPEND(r->c, sought, resolve_whole(&inner, parts.items[i]));
    return sought;
}

static const expr_t *resolve_membership(resolver_t *r, const ast_t *in, named_t table) {
    compiler_t *c = r->c;
    exprs_t sought = resolve_sought(r, in, table.scope);
    if (sought.count != 1)
        compiler_unsupported(c, in->offset, "a tuple IN (SELECT ...) inside a larger expression",
                             "make it a condition of WHERE, joined to the others by AND");
    const expr_t *value = sought.items[0];
    int column = table.scope.items[0].id;
    // Both sides are cast before DISTINCT, so that a row matches at most once.
    const expr_t *equal = term_call(c, in->offset, "=", value, column_expr(c, column), NULL);
    const type_t *common = expr_common_type(c->arena, value->type, c->attributes.items[column].type);
    definitions_t definitions = {0};
    const expr_t *widened = common ? expr_coerce(c->arena, column_expr(c, column), common) : NULL;
    ids_t keys = {0};
    APPEND(c, keys, widened ? column_for(c, &definitions, widened, in->offset) : column);
    if (keys.items[0] != column)
        equal = term_call(c, in->offset, "=", value, column_expr(c, keys.items[0]), NULL);
    logical_t *distinct = logical_extend(c, table.node, definitions);
    attachment_t lookup = {logical_keyed(c, LOGICAL_DISTINCT, distinct, keys, in->offset), .offset = in->offset};
    APPEND(c, lookup.conjuncts, equal);
    attach(r, lookup);
    const expr_t *found = term_call(c, in->offset, "isnotnull", column_expr(c, keys.items[0]), NULL, NULL);
    const expr_t *unknown = term_call(c, in->offset, "and", is_in_doubt(r, value, table.node, column, in->offset),
                                      expr_literal(c->arena, &type_boolean, VALUE_NULL), NULL);
    return term_call(c, in->offset, "or", found, unknown, NULL);
}

static const expr_t *resolve_scalar(resolver_t *r, const ast_t *value, named_t table) {
    compiler_t *c = r->c;
    if (table.scope.count != 1)
        compiler_fail(c, value->offset, "a subquery that is used as a value must select one column, not %zu",
                      table.scope.count);
    logical_t *summary = start_summary(c, table.node, value->offset);
    const expr_t *is_many = exceeds(c, summarize(c, summary, "count", -1), 1);
    const expr_t *first = summarize(c, summary, "first", table.scope.items[0].id);
    attach(r, (attachment_t){summary, .offset = value->offset});
    text_t message = TEXT("a subquery that is used as a value gave more than one row");
    const expr_t *fault = term_call(c, value->offset, "raise_error",
                                    expr_literal(c->arena, &type_string, value_text(message)), NULL, NULL);
    return term_call(c, value->offset, "case", is_many, fault, first);
}

static void require_table(compiler_t *c, const ast_t *value, named_t table) {
    if (!logical_is_batch(c, table.node))
        compiler_unsupported(c, value->offset, "this subquery over a stream",
                             "its answer could change with any later row. Read a table, or use a join");
}

const expr_t *subquery_resolve(resolver_t *r, const ast_t *value) {
    compiler_t *c = r->c;
    if (!r->block)
        compiler_unsupported(c, value->offset, arena_printf(c->arena, "a subquery in %s", r->clause),
                             "put it in a query's WHERE or select list");
    correlation_t correlation = {.scope = r->scope};
    named_t table = analyze_query(c, value->query, &correlation);
    require_table(c, value, table);
    if (correlation.conjuncts.count)
        compiler_unsupported(c, correlation.offset, "a correlated subquery inside a larger expression",
                             "use a join, or make its EXISTS or IN a whole condition of WHERE");
    if (value->kind == AST_IN_QUERY)
        return resolve_membership(r, value, table);
    if (value->kind == AST_SCALAR_QUERY)
        return resolve_scalar(r, value, table);
    logical_t *summary = start_summary(c, table.node, value->offset);
    const expr_t *rows = summarize(c, summary, "count", -1);
    attach(r, (attachment_t){summary, .offset = value->offset});
    return exceeds(c, rows, 0);
}

// [NOT] IN or [NOT] EXISTS as a whole condition.
static void analyze_semi_join(resolver_t *r, const ast_t *test, bool negated) {
    compiler_t *c = r->c;
    block_t *block = r->block;
    correlation_t correlation = {.scope = r->scope};
    named_t table = analyze_query(c, test->query, &correlation);
    exprs_t sought = test->kind == AST_IN_QUERY ? resolve_sought(r, test, table.scope) : (exprs_t){0};
    // NOT IN is never TRUE where a NULL might have been equal. In the usual case one look at the whole table tells,
    // which leaves an equality for the index.
    bool is_simple = sought.count == 1 && !correlation.conjuncts.count && logical_is_batch(c, table.node);
    exprs_t conjuncts = correlation.conjuncts;
    for (size_t i = 0; i < sought.count; i++) {
        const expr_t *equal =
            term_call(c, test->offset, "=", sought.items[i], column_expr(c, table.scope.items[i].id), NULL);
        if (negated && !is_simple)
            equal = term_call(c, test->offset, "coalesce", equal, term_integer(c, &type_boolean, true), NULL);
        APPEND(c, conjuncts, equal);
    }
    subquery_flush_filters(block);
    block->node = logical_join(c, negated ? JOIN_ANTI : JOIN_SEMI, block->node, table.node, conjuncts, test->offset);
    if (negated && is_simple) {
        const expr_t *doubt = is_in_doubt(r, sought.items[0], table.node, table.scope.items[0].id, test->offset);
        APPEND(c, block->filters, term_call(c, test->offset, "not", doubt, NULL, NULL));
    }
}

static void analyze_conjunct(block_t *block, const ast_t *condition, bool is_operand) {
    if (syntax_is_operator(condition, "and")) {
        analyze_conjunct(block, condition->args.items[0], true);
        analyze_conjunct(block, condition->args.items[1], true);
        return;
    }
    resolver_t r = resolver_of_rows(block, "WHERE");
    r.allows_outer = true;
    const ast_t *test = condition;
    bool negated = false;
    for (; syntax_is_operator(test, "not"); test = test->args.items[0])
        negated = !negated;
    if (test->kind == AST_EXISTS || test->kind == AST_IN_QUERY) {
        analyze_semi_join(&r, test, negated);
        return;
    }
    const expr_t *value = resolve_part(&r, condition);
    const expr_t *coerced = is_operand ? expr_coerce(block->c->arena, value, &type_boolean) : NULL;
    value = coerced ? coerced : resolve_as_boolean(block->c, value, r.clause, syntax_start(condition));
    if (idset_covers(block->node->columns, value)) {
        conjuncts_add(block->c, &block->filters, value);
        return;
    }
    if (!block->correlation->conjuncts.count)
        block->correlation->offset = syntax_start(condition);
    conjuncts_add(block->c, &block->correlation->conjuncts, value);
}

void subquery_analyze_where(block_t *block) {
    if (block->query->where)
        analyze_conjunct(block, block->query->where, false);
    subquery_flush_filters(block);
}
