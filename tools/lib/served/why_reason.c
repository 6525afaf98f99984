// From what is known of a key to what it means.
#include "tools/lib/served/why.h"

#include "runtime/text/units.h"
#include "tools/lib/served/phrases.h"

enum { MAX_TERMS = 40 };

static bool is_logic(const expr_t *expr) {
    return expr_is_call(expr, "and") || expr_is_call(expr, "or") || expr_is_call(expr, "not");
}

static void add_term(why_t *self, condition_t *condition, const expr_t *expr, size_t depth, eval_t *eval) {
    buffer_t text = {0};
    expr_write(expr, &text);
    term_t term = {depth, arena_take_string(self->arena, &text), expr->type, VALUE_NULL, NULL};
    if (self->dossier.row) {
        eval_begin(eval, self->dossier.row, self->stats->taken_at);
        value_t value = expr_run(expr, eval);
        if (eval->failed)
            term.error = arena_string(self->arena, text_of(eval->error));
        else
            term.value = value_copy(expr->type, value, self->arena);
    }
    condition->terms[condition->count++] = term;
}

// Goes down through AND, OR and NOT to each test, and one step further to its operands.
static void add_parts(why_t *self, condition_t *condition, const expr_t *expr, size_t depth, eval_t *eval) {
    for (size_t i = 0; expr->kind == EXPR_CALL && i < expr->arg_count && condition->count < MAX_TERMS; i++) {
        const expr_t *part = expr->args[i];
        if (part->kind != EXPR_CALL && part->kind != EXPR_COLUMN)
            continue;
        bool continues_chain = is_logic(expr) && part->function == expr->function && part->arg_count > 1;
        if (!continues_chain)
            add_term(self, condition, part, depth, eval);
        if (is_logic(expr))
            add_parts(self, condition, part, depth + !continues_chain, eval);
    }
}

static void weigh(why_t *self, const char *name, const expr_t *expr) {
    if (!expr)
        return;
    condition_t *condition = &self->conditions[self->condition_count++];
    *condition = (condition_t){name, ARENA_NEW(self->arena, term_t, MAX_TERMS), 0};
    eval_t eval = {0};
    add_term(self, condition, expr, 0, &eval);
    if (self->dossier.row)
        add_parts(self, condition, expr, 1, &eval);
    eval_free(&eval);
}

void why_weigh_conditions(why_t *self) {
    weigh(self, "when", self->spec->when);
    weigh(self, "clear", self->spec->clear);
}

const char *why_phase(const why_t *self) {
    static const char *const names[] = {"quiet", "pending", "firing"};
    return names[self->dossier.life.phase];
}

const char *why_transition_name(transition_kind_t kind) {
    static const char *const names[TRANSITION_KINDS] = {"pending", "cancelled", "fired",   "muted",  "folded",
                                                        "unmuted", "resolved",  "expired", "retired"};
    return names[kind];
}

static const transition_t *last_transition(const why_t *self) {
    const dossier_t *dossier = &self->dossier;
    return dossier->transition_count ? &dossier->transitions[dossier->transition_count - 1] : NULL;
}

int64_t why_since(const why_t *self) {
    const life_t *life = &self->dossier.life;
    if (life->phase != PHASE_QUIET)
        return life->phase == PHASE_FIRING ? life->starts_at : life->held_since;
    return last_transition(self) ? last_transition(self)->time : life->ends_at;
}

const char *why_prospect(const why_t *self) {
    const life_t *life = &self->dossier.life;
    if (life->phase != PHASE_FIRING)
        return "fires";
    return self->dossier.deadline == time_add(life->held_since, self->spec->timing.clear_hold) ? "resolves" : "expires";
}

const char *why_held_by(const why_t *self) {
    return self->inputs[self->input_count - 1]->held_by_source;
}

static const char *reason_for_firing(const why_t *self) {
    const dossier_t *dossier = &self->dossier;
    const alert_timing_t *timing = &self->spec->timing;
    const char *cause = "`when` was true, and it has not cleared since";
    if (!self->spec->when)
        cause = arena_printf(self->arena, "it sent nothing for %s",
                             duration_label(time_add(timing->absent, timing->hold)).text);
    else if (dossier->life.held_since != TIME_NEVER)
        cause =
            arena_printf(self->arena, "it has been clear since %s, and must stay so for %s",
                         phrase_time(self->arena, dossier->life.held_since), duration_label(timing->clear_hold).text);
    else if (timing->hold)
        cause = arena_printf(self->arena, "`when` held for %s, and it has not cleared since",
                             duration_label(timing->hold).text);
    if (dossier->life.is_unannounced)
        return arena_printf(self->arena, "%s; a silence has muted it, so it has not been sent", cause);
    if (dossier->is_folded)
        return arena_printf(self->arena, "%s; it was over max_firings, so only a digest speaks for it", cause);
    return cause;
}

static const char *reason_for_no_absence(const why_t *self) {
    const dossier_t *dossier = &self->dossier;
    const life_t *life = &dossier->life;
    const transition_t *last = last_transition(self);
    const char *span = arena_printf(self->arena, "%s",
                                    duration_label(time_add(self->spec->timing.absent, self->spec->timing.hold)).text);
    if (life->is_retired || (!dossier->has_state && last && last->kind == TRANSITION_RETIRED))
        return "it has left the table of expected keys, so it is not watched";
    if (life->has_expired || (!dossier->has_state && last))
        return "its firing expired, and it is not watched again until it sends a row";
    if (!dossier->has_state && self->spec->expect)
        return arena_printf(self->arena,
                            "it is not watched: it is not known to have sent a row, and %s does not list it",
                            self->spec->expect->name);
    if (!dossier->has_state)
        return "it is not watched: it is not known to have sent a row, and there is no `expect` table to list it";
    if (life_quiet_until(life, &self->spec->timing) == dossier->deadline)
        return "it is in its cooldown";
    if (life->newest == TIME_MIN)
        return arena_printf(self->arena, "it is expected and has sent nothing, but not yet for %s", span);
    return arena_printf(self->arena, "it has not been silent for %s", span);
}

static const char *reason_for_no_row(const why_t *self) {
    if (self->dossier.is_known)
        return "its last row is no longer remembered, and left nothing pending or firing";
    if (self->dossier.may_lack_rows)
        return "no row of it is remembered: either none came, or they left nothing pending or firing";
    if (self->stats->cluster)
        return "no row with this key has reached the alert since its partition came to this member";
    return "no row with this key has reached the alert since the job started";
}

static const char *reason_for_quiet(const why_t *self) {
    const dossier_t *dossier = &self->dossier;
    const life_t *life = &dossier->life;
    const term_t *when = self->conditions[0].terms;
    const char *row = dossier->may_lack_rows ? "the last row that is remembered" : "its last row";
    if (!dossier->row)
        return reason_for_no_row(self);
    if (when->error)
        return arena_printf(self->arena, "`when` failed on %s, which counts as NULL: %s", row, when->error);
    if (!value_is_true(when->value))
        return arena_printf(self->arena, "`when` was %s on %s", when->value.null ? "NULL" : "false", row);
    if (life->newest > life->ends_at && life->newest < life_quiet_until(life, &self->spec->timing))
        return "`when` was true, but the row came within the cooldown and was ignored";
    const transition_t *last = last_transition(self);
    if (last && last->kind == TRANSITION_EXPIRED)
        return arena_printf(self->arena, "it fired, and expired after %s with no row",
                            duration_label(self->spec->timing.expire).text);
    return "`when` is true of that row, but it takes a new row to start the alert";
}

const char *why_reason(const why_t *self) {
    phase_t phase = self->dossier.life.phase;
    if (phase == PHASE_FIRING)
        return reason_for_firing(self);
    if (phase == PHASE_PENDING)
        return arena_printf(self->arena, "`when` became true, and must hold for %s",
                            duration_label(self->spec->timing.hold).text);
    return self->spec->when ? reason_for_quiet(self) : reason_for_no_absence(self);
}
