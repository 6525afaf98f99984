// What is remembered only so that `tocsin why` can tell: the last row of keys whose state has none, and each key's last
// transitions. It is not stored, and no result depends on it. The alerts of a job share its memory and its time.
#include "operators/alerts/instance.h"

enum {
    JOB_ROW_BYTES = 8 << 20,
    JOB_TRAIL_BYTES = 4 << 20,
    LEAST_BYTES = 256 << 10,
    LARGEST_ROW = 32 << 10,
    // Rows are noted at this pace, and in a burst of this many. The rest are only counted.
    JOB_ROWS_PER_SECOND = 10000,
    JOB_BURST = 32000,
    MOST_SHARES = 20,
};

#define CREDIT_STEP (10 * MILLISECOND)

static size_t share_of(size_t bytes, size_t shares) {
    return bytes / shares > LEAST_BYTES ? bytes / shares : LEAST_BYTES;
}

void witness_open(alert_t *self) {
    const plan_t *plan = context_host(self->ctx)->plan;
    size_t others = 0;
    for (size_t i = 0; i < plan->node_count && others < JOB_ROW_BYTES / LEAST_BYTES; i++)
        others += plan->nodes[i]->op == &alert_operator && plan->nodes[i]->config != self->spec;
    size_t instances = (others + 1) * context_lane(self->ctx).count;
    int64_t shares = others < MOST_SHARES ? (int64_t)others + 1 : MOST_SHARES;
    self->witness = (witness_t){.rows.limit = share_of(JOB_ROW_BYTES, instances),
                                .trails.limit = share_of(JOB_TRAIL_BYTES, instances),
                                .pace = JOB_ROWS_PER_SECOND / shares,
                                .burst = JOB_BURST / shares};
}

void witness_close(alert_t *self) {
    recall_free(&self->witness.rows);
    recall_free(&self->witness.trails);
}

void witness_earn(witness_t *self, int64_t now) {
    int64_t elapsed = time_min(now - self->earns_at + CREDIT_STEP, MINUTE);
    self->credit = time_min(elapsed * self->pace / SECOND, self->burst);
    self->earns_at = now + CREDIT_STEP;
}

void witness_keep_row(alert_t *self, text_t key, const value_t *row, int64_t time) {
    witness_t *witness = &self->witness;
    value_t whole = value_items(row, self->input->field_count);
    size_t size = value_borrowed_size(self->input, whole);
    if (size > LARGEST_ROW) {
        witness->passed_over++;
        return;
    }
    glimpse_t *glimpse = recall_write(&witness->rows, key, sizeof *glimpse + size);
    glimpse->time = time;
    glimpse->passed_over = witness->passed_over;
    char *space = (char *)glimpse->row;
    value_copy_into(self->input, whole, &space);
}

void witness_transition(alert_t *self, const subject_t *subject, transition_t transition) {
    trail_t *trail = recall_write(&self->witness.trails, state_key_of(self->subjects, subject).bytes, sizeof *trail);
    if (trail->count == ALERT_TRANSITIONS)
        memmove(trail->transitions, trail->transitions + 1, --trail->count * sizeof transition);
    trail->transitions[trail->count++] = transition;
    if (transition.kind == TRANSITION_PENDING || transition.kind == TRANSITION_CANCELLED)
        return;
    const life_t *life = &subject->life;
    trail->has_fired = true;
    if (!life->is_unannounced && !subject->is_folded)
        trail->sent = (sent_t){life->starts_at, life->ordinal, true, life->phase != PHASE_FIRING};
}
