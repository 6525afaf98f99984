// UNION.
#include "config/sql/analyzer.h"

#include "config/sql/timing.h"

static const type_t *widest_type(compiler_t *c, const ast_query_t *query, const named_t *branches, size_t column) {
    const type_t *widest = c->attributes.items[branches[0].scope.items[column].id].type;
    for (size_t i = 1; i < query->branches.count; i++) {
        const type_t *type = c->attributes.items[branches[i].scope.items[column].id].type;
        const type_t *common = expr_common_type(c->arena, widest, type);
        if (!common)
            compiler_fail(c, query->branches.items[i]->offset,
                          "column %zu (`%s`) of this UNION is %s here but %s before; cast one of them", column + 1,
                          branches[0].scope.items[column].name, type_name(type, c->arena), type_name(widest, c->arena));
        widest = common;
    }
    return widest;
}

// Returns the branch with its columns cast, and lists those.
static logical_t *conform(compiler_t *c, named_t branch, const type_t *const *types, ids_t *columns) {
    definitions_t casts = {0};
    for (size_t i = 0; i < branch.scope.count; i++) {
        expr_error_t err = {0};
        const expr_t *value = expr_cast(c->arena, column_expr(c, branch.scope.items[i].id), types[i], &err);
        if (!value)
            compiler_fail(c, branch.node->offset, "%s", err.message);
        APPEND(c, *columns, column_for(c, &casts, value, branch.node->offset));
    }
    return logical_extend(c, branch.node, casts);
}

// A column tells the time if it does so in the same way in every branch.
static void track_union_time(compiler_t *c, logical_t *all, size_t column) {
    time_column_t first = {0};
    for (size_t i = 0; i < all->inputs.count; i++) {
        time_column_t time;
        if (!timing_of(all->inputs.items[i], column_expr(c, all->branches.items[i].items[column]), &time))
            return;
        if (i && time.as.lag != first.as.lag && time.as.role != TIME_ROLE_WINDOW)
            return;
        time.as.lag = i && time.as.lag != first.as.lag ? -1 : time.as.lag;
        first = time;
    }
    APPEND(c, all->times, (time_column_t){all->made.items[column], all->made.items[column], first.as});
}

static named_t *analyze_branches(compiler_t *c, const ast_query_t *query) {
    named_t *branches = ARENA_NEW(c->arena, named_t, query->branches.count);
    for (size_t i = 0; i < query->branches.count; i++) {
        size_t offset = query->branches.items[i]->offset;
        branches[i] = analyze_query(c, query->branches.items[i], NULL);
        if (branches[i].scope.count != branches[0].scope.count)
            compiler_fail(c, offset, "this side of the UNION has %zu columns, but the first has %zu",
                          branches[i].scope.count, branches[0].scope.count);
        if (branches[i].node->is_static != branches[0].node->is_static)
            compiler_unsupported(c, offset, "a UNION of a stream and a table", "make the file a source");
    }
    return branches;
}

named_t analyze_union(compiler_t *c, const ast_query_t *query) {
    const named_t *branches = analyze_branches(c, query);
    size_t width = branches[0].scope.count;
    const type_t **types = ARENA_NEW(c->arena, const type_t *, width);
    for (size_t i = 0; i < width; i++)
        types[i] = widest_type(c, query, branches, i);
    ids_t first = {0};
    named_t named = {.node = logical_new(c, LOGICAL_UNION, conform(c, branches[0], types, &first), query->offset)};
    logical_t *all = named.node;
    APPEND(c, all->branches, first);
    for (size_t i = 1; i < query->branches.count; i++) {
        ids_t columns = {0};
        logical_attach(c, all, conform(c, branches[i], types, &columns));
        APPEND(c, all->branches, columns);
    }
    all->columns = (idset_t){0};
    all->times = (time_columns_t){0};
    for (size_t i = 0; i < width; i++) {
        const char *name = branches[0].scope.items[i].name;
        APPEND(c, named.scope, (binding_t){.name = name, .id = logical_make(c, all, name, types[i])});
        track_union_time(c, all, i);
    }
    if (query->distinct)
        named.node = analyze_distinct(c, named, query->offset);
    return named;
}
