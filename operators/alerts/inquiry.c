#include "operators/alerts/instance.h"

#define CENSUS_SLICE (MILLISECOND / 2)

static void count_in(void *object, const void *entry) {
    census_t *census = object;
    alert_t *self = census->alert;
    const subject_t *subject = entry;
    const life_t *life = &subject->life;
    if (life->phase == PHASE_QUIET)
        return;
    standing_t standing = {.phase = life->phase,
                           .since = life->phase == PHASE_FIRING ? life->starts_at : life->held_since,
                           .deadline = life_deadline(life, &self->spec->timing),
                           .key = state_key_of(self->subjects, subject).bytes,
                           .is_muted = life_is_muted(life),
                           .is_folded = subject->is_folded};
    census->entry = subject;
    census->is_focused = false;
    census->visit(census->self, &standing);
}

bool census_work(census_t *self) {
    silences_expire(self->alert);
    int64_t until = clock_read(CLOCK_MONOTONIC) + CENSUS_SLICE;
    while (state_walk(self->alert->subjects, &self->walker, count_in, self))
        if (clock_read(CLOCK_MONOTONIC) >= until)
            return true;
    return false;
}

static alert_t *focus(census_t *self) {
    if (!self->is_focused)
        subject_focus(self->alert, self->entry, context_now(self->alert->ctx));
    self->is_focused = true;
    return self->alert;
}

value_t census_labels(census_t *self) {
    const subject_t *subject = self->entry;
    return subject->labels ? *subject->labels : announce_labels(focus(self));
}

const silence_t *census_silence(census_t *self, value_t labels) {
    const life_t *life = &((const subject_t *)self->entry)->life;
    return life_is_muted(life) || life->phase == PHASE_PENDING ? silences_match(self->alert, labels) : NULL;
}

void census_free(census_t *self) {
    state_walker_free(&self->walker);
}

text_t census_summary(census_t *self) {
    return announce_summary(focus(self));
}

text_t census_id(census_t *self) {
    alert_t *alert = focus(self);
    const subject_t *subject = self->entry;
    if (subject->life.phase != PHASE_FIRING)
        return TEXT("");
    alert_id_t id = announce_id(alert, state_key_of(alert->subjects, subject).bytes, subject->life.starts_at,
                                subject->life.ordinal);
    return text_of(arena_string(&alert->eval.scratch, text_of(id.text)));
}

static void read_subject(const alert_t *self, const subject_t *subject, dossier_t *dossier) {
    dossier->has_state = true;
    dossier->life = subject->life;
    dossier->is_folded = subject->is_folded;
    // What reaching it would do tells whether it matters.
    life_t future = subject->life;
    int64_t deadline = life_deadline(&future, &self->spec->timing);
    if (deadline != TIME_NEVER && life_reach(&future, &self->spec->timing) != CHANGE_FORGOTTEN)
        dossier->deadline = deadline;
}

static void read_row(const alert_t *self, text_t key, const subject_t *subject, dossier_t *dossier) {
    const witness_t *witness = &self->witness;
    const glimpse_t *glimpse = recall_read(&witness->rows, key);
    if (subject && subject->row && !(glimpse && subject->has_later_row)) {
        dossier->row = subject->row;
        dossier->may_lack_rows = subject->has_later_row;
    } else if (glimpse) {
        dossier->row = glimpse->row;
        dossier->row_time = glimpse->time;
        dossier->may_lack_rows = glimpse->passed_over != witness->passed_over;
    } else if (self->spec->when) {
        dossier->may_lack_rows = witness->passed_over || witness->rows.has_forgotten;
    }
}

static void read_trail(const alert_t *self, text_t key, arena_t *arena, dossier_t *dossier) {
    const trail_t *trail = recall_read(&self->witness.trails, key);
    if (trail) {
        dossier->transition_count = trail->count;
        memcpy(dossier->transitions, trail->transitions, sizeof dossier->transitions);
    }
    const life_t *life = &dossier->life;
    sent_t sent = {life->starts_at, life->ordinal, life->starts_at != TIME_MIN, life->phase != PHASE_FIRING};
    if (trail && trail->has_fired)
        sent = trail->sent;
    else if (life->is_unannounced || dossier->is_folded)
        return;
    if (!sent.exists)
        return;
    dossier->sent_id = text_of(arena_string(arena, text_of(announce_id(self, key, sent.starts_at, sent.ordinal).text)));
    dossier->sent_has_resolved = sent.has_resolved;
}

bool alert_examine(alert_t *self, text_t key, arena_t *arena, dossier_t *dossier) {
    lane_t lane = context_lane(self->ctx);
    if (key_group_lane(key_group(key), lane.count) != lane.index)
        return false;
    // The one row that is asked about is always worth keeping.
    self->witness.credit++;
    context_rouse(self->ctx, key);
    *dossier = (dossier_t){.life = life_new(),
                           .deadline = TIME_NEVER,
                           .watermark = context_present(self->ctx),
                           .row_time = TIME_MIN,
                           .sent_id = TEXT("")};
    dossier->follows_clock = dossier->watermark > context_watermark(self->ctx);
    const subject_t *subject = state_find(self->subjects, state_key(key));
    if (subject)
        read_subject(self, subject, dossier);
    else
        dossier->life.newest = sightings_read(self, key);
    read_row(self, key, subject, dossier);
    read_trail(self, key, arena, dossier);
    if (dossier->row) {
        dossier->row = value_copy(self->input, value_items(dossier->row, self->input->field_count), arena).items;
        dossier->life.newest = time_max(dossier->life.newest, dossier->row_time);
    }
    dossier->is_known = subject || dossier->row || dossier->transition_count || dossier->life.newest != TIME_MIN;

    silences_expire(self);
    announce_focus(self, key, dossier->row, context_now(self->ctx));
    const silence_t *silence =
        silences_match(self, subject && subject->labels ? *subject->labels : announce_labels(self));
    if (silence) {
        silence_t copy = silence_copy(silence, arena);
        dossier->silence = arena_copy(arena, &copy, sizeof copy);
    }
    return true;
}
