#include "operators/expr/guards.h"

#include "runtime/memory.h"

#include <stdlib.h>

static void *open_reader(void) {
    return memory_zalloc(1, sizeof(eval_t));
}

static void close_reader(void *eval) {
    eval_free(eval);
    free(eval);
}

static value_t read_subject(void *eval, const expr_t *subject, const record_t *record) {
    eval_begin(eval, record->values, record->arrival);
    return expr_run(subject, eval);
}

static const guard_reader_t reader = {open_reader, close_reader, read_subject, expr_equal};

typedef struct {
    arena_t *arena;
    const expr_t *subject;
    value_t *values;
    size_t count;
} choices_t;

// A NULL among the values would make a miss NULL, and not FALSE.
static bool add_choice(choices_t *self, const expr_t *subject, const expr_t *value) {
    if (value->kind != EXPR_LITERAL || value->literal.null || (self->subject && !expr_equal(self->subject, subject)))
        return false;
    self->subject = subject;
    self->values = arena_grow(self->arena, self->values, self->count, sizeof *self->values);
    self->values[self->count++] = value->literal;
    return true;
}

// Whether the test is one subject against constants: by =, by IN, or by OR of those.
static bool add_choices(choices_t *self, const expr_t *test) {
    if (expr_is_call(test, "or"))
        return add_choices(self, test->args[0]) && add_choices(self, test->args[1]);
    if (expr_is_call(test, "=") && test->args[0]->kind == EXPR_LITERAL)
        return add_choice(self, test->args[1], test->args[0]);
    bool ok = expr_is_call(test, "=") || expr_is_call(test, "in");
    for (size_t i = 1; ok && i < test->arg_count; i++)
        ok = add_choice(self, test->args[0], test->args[i]);
    return ok;
}

typedef struct {
    arena_t *arena;
    guard_t *guards;
    size_t count;
    bool may_have_failed;
} search_t;

static void search_whole(search_t *self, const expr_t *condition);

// As the planner has it before a conjunct that may fail.
static bool makes_null_false(const expr_t *test) {
    return expr_is_call(test, "coalesce") && test->arg_count == 2 && test->args[1]->kind == EXPR_LITERAL &&
           !test->args[1]->literal.null && !test->args[1]->literal.integer;
}

// Conjuncts are run from the left until one is FALSE, and a NULL does not stop them.
static void search(search_t *self, const expr_t *test) {
    if (expr_is_call(test, "and")) {
        search(self, test->args[0]);
        search(self, test->args[1]);
        return;
    }
    if (makes_null_false(test)) {
        search_whole(self, test->args[0]);
        return;
    }
    self->may_have_failed |= expr_may_fail(test);
    choices_t choices = {.arena = self->arena};
    if (self->may_have_failed || expr_is_volatile(test) || !add_choices(&choices, test) || !choices.subject)
        return;
    const expr_t *subject = choices.subject;
    if (!type_is_text(subject->type) && !type_is_integral(subject->type))
        return;
    self->guards = arena_grow(self->arena, self->guards, self->count, sizeof *self->guards);
    self->guards[self->count++] = (guard_t){.subject = subject,
                                            .reader = &reader,
                                            .column = subject->kind == EXPR_COLUMN ? subject->index : -1,
                                            .is_text = type_is_text(subject->type),
                                            .values = choices.values,
                                            .value_count = choices.count,
                                            .wants_null = true};
}

// Of a condition after which nothing is run unless it is TRUE.
static void search_whole(search_t *self, const expr_t *condition) {
    size_t first = self->count;
    search(self, condition);
    for (size_t i = first; i < self->count; i++)
        self->guards[i].wants_null &= self->may_have_failed;
}

guards_t expr_guards(arena_t *arena, const expr_t *condition) {
    search_t found = {.arena = arena};
    if (condition)
        search_whole(&found, condition);
    return (guards_t){found.guards, found.count};
}
