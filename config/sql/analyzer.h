// The analyzer turns the tree into a logical plan: it resolves names, checks types and grouping, and tracks time.
#pragma once

#include "config/sql/logical.h"
#include "config/sql/syntax.h"

// A name for a column.
typedef struct {
    const char *qualifier;
    const char *name;
    int id;
    bool hidden;          // `*` leaves it out.
    bool needs_qualifier; // One side's copy of a USING column.
} binding_t;

typedef LIST(binding_t) scope_t;

// A plan, and the names of its columns.
typedef struct {
    logical_t *node;
    scope_t scope;
} named_t;

// A subquery's view of the query around it.
typedef struct {
    scope_t scope;
    exprs_t conjuncts; // Those of its WHERE that read the outer columns. They become a join's condition.
    size_t offset;     // Of the first.
} correlation_t;

typedef struct {
    logical_call_t call;
    ids_t keys;
    const expr_t *time;
    size_t time_offset;
    size_t offset;
} over_use_t;

typedef struct {
    const ast_t *call;
    const expr_t *collection;
    ids_t made;
    bool outer;
} generator_t;

// A table that is joined on to answer a subquery inside an expression.
typedef struct {
    logical_t *table;
    exprs_t conjuncts;
    size_t offset;
} attachment_t;

// One SELECT. Resolving its expressions collects the work that they need, and the plan is then assembled in the
// order of these members.
typedef struct {
    compiler_t *c;
    const ast_query_t *query;
    correlation_t *correlation; // Or NULL.
    LIST(ast_item_t) items;     // With each `*` written out.

    logical_t *node;
    scope_t scope;
    exprs_t filters; // Of WHERE, not yet applied to `node`.

    // A SELECT has at most one window(), whether or not it groups by it.
    const char *window_name;
    const expr_t *window_time;
    window_spec_t window;
    int window_id;
    bool groups_by_window;

    bool is_grouped;
    definitions_t before_group;
    definitions_t keys;
    logical_calls_t aggregates;
    LIST(attachment_t) attachments;

    definitions_t before_over;
    LIST(over_use_t) overs;
    LIST(generator_t) generators;
    definitions_t results;
    scope_t outputs;
} block_t;

typedef enum {
    ALIASES_NONE,
    ALIASES_AFTER_INPUT,
    ALIASES_BEFORE_INPUT,
    ALIASES_UNLESS_IN_KEY, // HAVING: a column that some key reads comes first.
    ALIASES_UNLESS_KEY,    // HAVING, failing that: only a column that is a key does.
    ALIASES_SPELLED_OUT,   // GROUP BY: an alias stands for its expression.
} aliases_t;

// Where an expression stands, which decides what it may hold.
typedef struct {
    compiler_t *c;
    block_t *block; // NULL outside a SELECT's own clauses.
    scope_t scope;
    const char *clause;
    bool is_grouped; // It is evaluated for each group.
    bool allows_over;
    bool allows_outer;
    aliases_t aliases;

    struct {
        const char *name;
        const type_t *type;
    } variables[EXPR_MAX_VARIABLES];
    size_t variable_count;
    LIST(const ast_t *) names; // Those that were resolved, beside the column of each.
    ids_t named;
} resolver_t;

// `correlation` may be NULL.
named_t analyze_query(compiler_t *c, const ast_query_t *query, correlation_t *correlation);
named_t analyze_union(compiler_t *c, const ast_query_t *query);
logical_t *analyze_distinct(compiler_t *c, named_t named, size_t offset);
named_t analyze_from(compiler_t *c, const ast_from_t *from);

// The column so named, or -1. It fails if that is ambiguous. `qualifier` may be NULL.
int scope_find(compiler_t *c, scope_t scope, const char *qualifier, const char *name, size_t offset);
// Fails with the nearest name in either scope.
_Noreturn void scope_fail(compiler_t *c, scope_t scope, scope_t aliases, const char *qualifier, const ast_t *name);
// Of an AST_NAME or an AST_FIELD.
const expr_t *resolve_name(resolver_t *r, const ast_t *name);
asts_t resolve_star(resolver_t *r, const ast_t *star);
// Records that the tree refers to the column.
const expr_t *resolve_column(resolver_t *r, const ast_t *name, int id);

// For a clause that sees the rows of FROM.
resolver_t resolver_of_rows(block_t *block, const char *clause);
// For a clause that sees groups, if the SELECT has them.
resolver_t resolver_of_results(block_t *block, const char *clause, aliases_t aliases);
// Part of an expression. In a grouped clause it may still read columns that are not keys.
const expr_t *resolve_part(resolver_t *r, const ast_t *value);
// The arguments of a call, with any `*` written out.
exprs_t resolve_arguments(resolver_t *r, const ast_t *call);
const expr_t *resolve_whole(resolver_t *r, const ast_t *value);
const expr_t *resolve_condition(resolver_t *r, const ast_t *value);
// Of the given kind, and not NULL.
value_t resolve_constant(compiler_t *c, const ast_t *value, const type_t *type, const char *what);
_Noreturn void resolve_fail(compiler_t *c, const ast_t *call, const expr_error_t *err);
// Fails unless it is the BOOLEAN that `clause` needs.
const expr_t *resolve_as_boolean(compiler_t *c, const expr_t *value, const char *clause, size_t offset);

bool group_has_aggregate(const ast_t *value);
void group_analyze_keys(block_t *block);
// Binds an aggregate's call, and defines its inputs. `r` resolves them.
logical_call_t group_bind(resolver_t *r, const ast_t *call, definitions_t *definitions);
// Whether two calls, whose ids are not yet set, would give the same column.
bool group_calls_equal(const logical_call_t *left, const logical_call_t *right);
const expr_t *group_resolve_aggregate(resolver_t *r, const ast_t *call);
// In terms of the keys and aggregates. If it reads another column it fails, or is NULL if `must` is false.
const expr_t *group_rewrite(resolver_t *r, const expr_t *value, bool must);
void group_assemble(block_t *block);

void window_analyze_key(block_t *block, const ast_t *call);
// window(), session_window() or window_time(), other than as a key.
const expr_t *window_resolve(resolver_t *r, const ast_t *call);
// Gives the GROUP its window, if it has one.
void window_assemble(block_t *block, logical_t *group);

const expr_t *over_resolve(resolver_t *r, const ast_t *call);
void over_assemble(block_t *block);

bool generator_is_call(const ast_t *value);
// Adds its columns to `scope`, and to `definitions` any that are computed from what it makes.
generator_t generator_analyze(resolver_t *r, const ast_t *call, names_t names, scope_t *scope,
                              definitions_t *definitions);
logical_t *generator_assemble(compiler_t *c, logical_t *input, const generator_t *generator);

void subquery_analyze_where(block_t *block);
// Applies the filters that are waiting, before something is added on top of them.
void subquery_flush_filters(block_t *block);
const expr_t *subquery_resolve(resolver_t *r, const ast_t *value);
void subquery_assemble(block_t *block);
