// The alert operator: takes rows, deadlines and outages to each key's life, and announces what changes.
#include "operators/alerts/instance.h"

#include "operators/alerts/exhibit.h"
#include "runtime/memory.h"

#include <stdlib.h>

static int64_t deadline_of(const alert_t *self, const subject_t *subject) {
    // A watermark that follows the clock moves only when it is waited for, so the present one may be stale.
    if (subject->awaits_clock)
        return time_max(context_watermark(self->ctx), self->origin) + 1;
    return life_deadline(&subject->life, &self->spec->timing);
}

static bool keeps_sightings(const alert_t *self) {
    return self->spec->when && !self->spec->is_in_order;
}

static void forget(alert_t *self, subject_t *subject, int64_t now) {
    text_t key = state_key_of(self->subjects, subject).bytes;
    if (keeps_sightings(self))
        sightings_note(self, key, subject->life.newest);
    if (subject->row && !subject->has_later_row && witness_has_time(&self->witness, now))
        witness_keep_row(self, key, subject->row, subject->life.newest);
    state_remove(self->subjects, subject);
}

static void fire(alert_t *self, subject_t *subject, int64_t arrival) {
    life_t *life = &subject->life;
    vitals_add(context_vitals(self->ctx), VITAL_RAISED, 1);
    vitals_add(context_vitals(self->ctx), VITAL_FIRING, 1);
    life->is_unannounced = silences_mute(self, subject, arrival);
    subject->is_folded = !life->is_unannounced && storm_folds(self, subject, life->starts_at);
    transition_kind_t kind = subject->is_folded ? TRANSITION_FOLDED : TRANSITION_FIRED;
    witness_transition(self, subject,
                       (transition_t){life->is_unannounced ? TRANSITION_MUTED : kind, life->starts_at, arrival});
    announce_subject(self, subject, arrival, false);
}

static void resolve(alert_t *self, subject_t *subject, int64_t arrival) {
    const life_t *life = &subject->life;
    vitals_add(context_vitals(self->ctx), VITAL_FIRING, -1);
    self->muted_count -= life->is_unannounced;
    bool has_expired = life->ends_at == time_add(life->heard_at, self->spec->timing.expire);
    transition_kind_t kind = has_expired ? TRANSITION_EXPIRED : TRANSITION_RESOLVED;
    witness_transition(self, subject,
                       (transition_t){life->is_retired ? TRANSITION_RETIRED : kind, life->ends_at, arrival});
    announce_subject(self, subject, arrival, false);
    if (subject->is_folded)
        storm_unfold(self, life->ends_at);
    subject->is_folded = false;
    free(subject->labels);
    subject->labels = NULL;
}

void alert_apply(alert_t *self, subject_t *subject, change_t change, int64_t arrival) {
    if (change == CHANGE_FORGOTTEN) {
        forget(self, subject, arrival);
        return;
    }
    if (change == CHANGE_FIRED)
        fire(self, subject, arrival);
    else if (change == CHANGE_RESOLVED)
        resolve(self, subject, arrival);
    state_schedule(self->subjects, subject, deadline_of(self, subject));
}

void alert_unmute(alert_t *self, subject_t *subject) {
    life_t *life = &subject->life;
    int64_t now = context_now(self->ctx);
    int64_t time = time_max(life->starts_at, context_present(self->ctx));
    life->is_unannounced = false;
    // Its `expire` counts from the announcement.
    if (!self->spec->when)
        life->heard_at = time_max(life->heard_at, time);
    subject->is_folded = storm_folds(self, subject, time);
    witness_transition(self, subject,
                       (transition_t){subject->is_folded ? TRANSITION_FOLDED : TRANSITION_UNMUTED, time, now});
    announce_subject(self, subject, now, true);
    alert_apply(self, subject, CHANGE_NONE, now);
}

static void on_deadline(void *owner, void *entry, int64_t deadline) {
    alert_t *self = owner;
    subject_t *subject = entry;
    alert_start(self);
    context_rouse(self->ctx, state_key_of(self->subjects, subject).bytes);
    if (life_is_muted(&subject->life))
        silences_review(self, subject);
    if (subject->awaits_clock)
        self->clock_has_moved = true;
    else if (deadline_of(self, subject) <= deadline)
        alert_apply(self, subject, life_reach(&subject->life, &self->spec->timing), context_now(self->ctx));
    else // An edit has put it off, or an outage that came while it was on disk.
        alert_apply(self, subject, CHANGE_NONE, 0);
}

static void evict(void *owner, const void *entry) {
    alert_t *self = owner;
    forget(self, state_change(self->subjects, entry), context_now(self->ctx));
}

// A condition that fails is a dead letter, and is then unknown.
static truth_t test(alert_t *self, const expr_t *condition, const record_t *record) {
    eval_begin(&self->eval, record->values, record->arrival);
    value_t value = expr_run(condition, &self->eval);
    if (self->eval.failed)
        context_reject_row(self->ctx, REJECT_EVALUATE, self->eval.error, self->input, record->values);
    if (self->eval.failed || value.null)
        return TRUTH_UNKNOWN;
    return value.integer ? TRUTH_TRUE : TRUTH_FALSE;
}

static truth_t test_clear(alert_t *self, truth_t when, const record_t *record) {
    if (self->spec->clear)
        return test(self, self->spec->clear, record);
    if (when == TRUTH_UNKNOWN)
        return when;
    return when == TRUTH_TRUE ? TRUTH_FALSE : TRUTH_TRUE;
}

static subject_t *subject_of(alert_t *self, const record_t *record, bool may_create) {
    key_of_row(&self->key, self->input, record->values, self->spec->by);
    state_key_t key = state_key(buffer_text(&self->key));
    if (!may_create) {
        const subject_t *known = state_find(self->subjects, key);
        if (!known && (!keeps_sightings(self) || sightings_note(self, key.bytes, record->time)))
            context_set_at_rest(self->ctx);
        return known ? state_change(self->subjects, known) : NULL;
    }
    bool is_new = false;
    subject_t *subject = state_touch(self->subjects, key, &is_new);
    if (is_new) {
        subject->life = life_new();
        subject->life.newest = subject->life.heard_at = sightings_take(self, key.bytes);
    }
    return subject;
}

static void keep_row(alert_t *self, subject_t *subject, const record_t *record, bool is_for_summary) {
    subject->has_later_row = !is_for_summary;
    if (is_for_summary)
        subject_keep_row(self, subject, record->values);
    else if (witness_has_time(&self->witness, record->arrival))
        witness_keep_row(self, state_key_of(self->subjects, subject).bytes, record->values, record->time);
}

static void judge(alert_t *self, subject_t *subject, const record_t *record, truth_t when) {
    const alert_spec_t *spec = self->spec;
    life_t *life = &subject->life;
    if (life_is_muted(life))
        silences_review(self, subject);
    subject->awaits_clock = false;
    while (life_deadline_before(life, &spec->timing, record->time) != TIME_NEVER)
        alert_apply(self, subject, life_reach(life, &spec->timing), record->arrival);

    phase_t before = life->phase;
    truth_t clear = spec->when && before == PHASE_FIRING ? test_clear(self, when, record) : TRUTH_UNKNOWN;
    change_t change =
        spec->when ? life_judge(life, &spec->timing, record->time, when, clear) : life_hear(life, record->time);
    // A row that says nothing would only put gaps in the summary.
    bool is_telling = when != TRUTH_UNKNOWN || clear != TRUTH_UNKNOWN;
    keep_row(self, subject, record, (record->time == life->newest && is_telling) || life->phase != before);
    if (change == CHANGE_NONE && life->phase != before) {
        transition_kind_t kind = before == PHASE_QUIET ? TRANSITION_PENDING : TRANSITION_CANCELLED;
        witness_transition(self, subject, (transition_t){kind, record->time, record->arrival});
    }
    if (life->phase == PHASE_QUIET)
        context_set_at_rest(self->ctx);
    alert_apply(self, subject, change, record->arrival);
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    alert_t *self = object;
    const alert_spec_t *spec = self->spec;
    if (!self->has_started)
        alert_start(self);
    truth_t when = spec->when ? test(self, spec->when, record) : TRUTH_TRUE;
    // Most rows are healthy and belong to no key that is kept.
    bool is_of_none = when != TRUTH_TRUE && spec->is_in_order && state_count(self->subjects) == 0;
    subject_t *subject = is_of_none ? NULL : subject_of(self, record, when == TRUTH_TRUE);
    if (is_of_none)
        context_set_all_at_rest(self->ctx);
    if (subject) {
        judge(self, subject, record, when);
    } else if (witness_has_time(&self->witness, record->arrival)) {
        key_of_row(&self->key, self->input, record->values, spec->by);
        witness_keep_row(self, buffer_text(&self->key), record->values, record->time);
    }
}

// A key is at rest while it is quiet: a row of which `when` is not TRUE then only moves its time on.
static void catch_up(void *object, const missed_t *missed) {
    alert_t *self = object;
    const record_t *newest = missed->newest, *last = missed->last;
    if (!newest) {
        self->witness.passed_over++;
        return;
    }
    const subject_t *known = state_find(self->subjects, state_key(missed->key));
    bool is_kept = false;
    if (known) {
        subject_t *subject = state_change(self->subjects, known);
        bool is_news = newest->time > subject->life.newest;
        life_judge(&subject->life, &self->spec->timing, newest->time, TRUTH_FALSE, TRUTH_UNKNOWN);
        is_kept = last && last->time == subject->life.newest;
        subject->has_later_row = !is_kept;
        if (is_kept || is_news)
            subject_keep_row(self, subject, (is_kept ? last : newest)->values);
        alert_apply(self, subject, CHANGE_NONE, 0);
    } else if (keeps_sightings(self)) {
        sightings_note(self, missed->key, newest->time);
    }
    if (last && missed->is_final && !is_kept && witness_has_time(&self->witness, last->arrival))
        witness_keep_row(self, missed->key, last->values, last->time);
}

typedef struct {
    alert_t *alert;
    int64_t duration;
} delay_t;

static void postpone(void *object, const void *entry) {
    const delay_t *delay = object;
    subject_t *subject = state_change(delay->alert->subjects, entry);
    life_postpone(&subject->life, delay->duration);
    alert_apply(delay->alert, subject, CHANGE_NONE, 0);
}

// Each source gives its origin before its first watermark. The earliest counts, whichever came first.
static void take_origin(alert_t *self, int64_t origin) {
    int64_t watermark = context_watermark(self->ctx);
    if (self->origin == TIME_MIN) {
        self->origin = origin;
        expect_reconcile(self, time_max(origin, watermark));
    }
    if (watermark == TIME_MIN && !self->postponed) {
        self->origin = time_min(self->origin, origin);
        expect_backdate(self, origin);
    }
}

static void on_notice(void *object, const notice_t *notice) {
    alert_t *self = object;
    alert_start(self);
    if (notice->kind == NOTICE_ORIGIN) {
        take_origin(self, notice->time);
    } else if (notice->kind == NOTICE_OUTAGE && notice->until > self->excused_until) {
        delay_t delay = {self, notice->until - time_max(notice->time, self->excused_until)};
        self->excused_until = notice->until;
        state_each_resident(self->subjects, postpone, &delay);
        self->postponed = time_add(self->postponed, delay.duration);
    }
}

// The rule may have been edited since the entry was stored.
static void resume(void *object, const void *entry) {
    alert_t *self = object;
    const subject_t *stored = entry;
    bool is_uncapped = stored->is_folded && self->spec->max_firings == 0;
    if (!is_uncapped && deadline_of(self, stored) == state_deadline_of(self->subjects, stored))
        return;
    subject_t *subject = state_change(self->subjects, stored);
    if (is_uncapped) {
        subject->is_folded = false;
        announce_subject(self, subject, context_now(self->ctx), true);
    }
    alert_apply(self, subject, CHANGE_NONE, 0);
}

void alert_start(alert_t *self) {
    if (self->has_started)
        return;
    self->has_started = true;
    sightings_resume(self);
    silences_resume(self);
    silences_expire(self);
    vitals_add(context_vitals(self->ctx), VITAL_FIRING, (int64_t)state_restored_marks(self->subjects, MARK_FIRING));
    self->may_have_expected = state_restored_marks(self->subjects, MARK_EXPECTED) > 0;
    const alert_timing_t *timing = &self->spec->timing;
    const int64_t terms[] = {timing->hold,     timing->clear_hold, timing->expire,
                             timing->cooldown, timing->absent,     self->spec->max_firings == 0};
    // An expected key may be waiting for the clock, and its deadline then follows from no setting.
    state_retime(self->subjects, terms, COUNT_OF(terms), self->may_have_expected ? NULL : resume, self);
    if (self->may_have_expected)
        state_each(self->subjects, resume, self);
    if (self->spec->max_firings == 0)
        storm_disband(self);
}

static void on_poll(void *object) {
    alert_t *self = object;
    alert_start(self);
    // First, since what follows may ask for an earlier poll.
    context_wake_at(self->ctx, silences_poll(self));
    if (self->expected && reference_feed_poll(self->expected) && self->origin != TIME_MIN)
        expect_reconcile(self, TIME_NEVER);
}

static void on_flush(void *object) {
    alert_t *self = object;
    if (self->clock_has_moved)
        expect_start_clocks(self);
    self->clock_has_moved = false;
}

static void on_end(void *object) {
    alert_t *self = object;
    alert_start(self);
    silences_end(self);
    storm_flush(self);
    self->has_ended = true;
}

static void on_snapshot(void *object, buffer_t *out) {
    const alert_t *self = object;
    if (self->postponed) {
        pack_nil(out);
        pack_integer(out, self->postponed);
    }
    silences_save(self, out);
}

static void close_alert(void *object) {
    alert_t *self = object;
    reference_feed_destroy(&self->expected);
    silences_free(self);
    witness_close(self);
    eval_free(&self->eval);
    buffer_free(&self->key);
    free(self->column_tags);
    free(self);
}

static void *open_alert(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    static const state_class_t kind = {.save = subject_save,
                                       .load = subject_load,
                                       .release = subject_release,
                                       .fire = on_deadline,
                                       .spills = true,
                                       .weigh = subject_weigh,
                                       .marks = subject_marks,
                                       .evict = evict};
    const schema_t *input = node->inputs[0].from->schema;
    alert_t *self = memory_alloc(sizeof *self);
    *self = (alert_t){.node = node,
                      .spec = node->config,
                      .name = node->owner,
                      .input = input,
                      .column_tags = subject_column_tags(input),
                      .ctx = ctx,
                      .excused_until = TIME_MIN,
                      .origin = TIME_MIN};
    witness_open(self);
    unpacker_t in = {.rest = context_restored(ctx)};
    if (in.rest.size && unpack_nil(&in))
        self->postponed = unpack_integer(&in);
    if (!silences_restore(self, in, err) ||
        (self->spec->expect && !(self->expected = reference_feed_new(self->spec->expect, ctx, err)))) {
        close_alert(self);
        return NULL;
    }
    self->subjects = context_table(ctx, &kind, sizeof(subject_t), self);
    self->storms = storm_table(self);
    self->sightings = sightings_table(self);
    return self;
}

const operator_t alert_operator = {.name = "alert",
                                   .traits = OPERATOR_KEYED | OPERATOR_MINDS_ORDER,
                                   .open = open_alert,
                                   .close = close_alert,
                                   .record = on_record,
                                   .catch_up = catch_up,
                                   .notice = on_notice,
                                   .end = on_end,
                                   .poll = on_poll,
                                   .flush = on_flush,
                                   .snapshot = on_snapshot,
                                   .exhibit = alert_exhibit};
