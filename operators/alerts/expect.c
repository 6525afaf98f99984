// The keys that an `absent` alert expects: those of a table, or with no `by` the one key that there is.
#include "operators/alerts/instance.h"

#include <stdlib.h>

typedef struct {
    alert_t *alert;
    text_t *keys; // Sorted.
    size_t count;
} roster_t;

static int compare_keys(const void *left, const void *right) {
    return text_compare(*(const text_t *)left, *(const text_t *)right);
}

static roster_t list_own_keys(alert_t *self, arena_t *arena) {
    const alert_spec_t *spec = self->spec;
    reference_rows_t table = self->expected ? reference_feed_rows(self->expected) : (reference_rows_t){0};
    roster_t roster = {.alert = self, .keys = ARENA_NEW(arena, text_t, table.count + 1)};
    const shard_t *shard = context_host(self->ctx)->shard;
    if (spec->by.count == 0 && spec->timing.absent != TIME_NEVER && shard_owns(shard, self->node, TEXT("")))
        roster.keys[roster.count++] = TEXT("");
    lane_t lane = context_lane(self->ctx);
    for (size_t i = 0; i < table.count; i++) {
        key_of_row(&self->key, spec->expect->result->schema, table.rows[i],
                   (columns_t){spec->expect_columns, spec->by.count});
        text_t key = buffer_text(&self->key);
        if (key_group_lane(key_group(key), lane.count) == lane.index && shard_owns(shard, self->node, key))
            roster.keys[roster.count++] = (text_t){arena_copy(arena, self->key.data, self->key.size), self->key.size};
    }
    qsort(roster.keys, roster.count, sizeof *roster.keys, compare_keys);
    return roster;
}

static void retire_if_unlisted(void *object, const void *entry) {
    const roster_t *roster = object;
    alert_t *self = roster->alert;
    text_t key = state_key_of(self->subjects, entry).bytes;
    if (!((const subject_t *)entry)->life.is_expected ||
        bsearch(&key, roster->keys, roster->count, sizeof key, compare_keys))
        return;
    subject_t *subject = state_change(self->subjects, entry);
    subject->awaits_clock = false;
    // An edit that drops `expect` retires no key that has been heard from: it is watched like any other.
    if (!self->expected && subject->life.newest != TIME_MIN) {
        subject->life.is_expected = false;
        alert_apply(self, subject, CHANGE_NONE, 0);
        return;
    }
    if (life_is_muted(&subject->life))
        silences_review(self, subject);
    int64_t time = time_max(self->origin, context_present(self->ctx));
    alert_apply(self, subject, life_retire(&subject->life, time), context_now(self->ctx));
}

static void enlist(alert_t *self, text_t key, int64_t since) {
    const subject_t *known = state_find(self->subjects, state_key(key));
    if (known && known->life.is_expected)
        return;
    subject_t *subject = state_touch(self->subjects, state_key(key), NULL);
    if (!known)
        subject->life = life_new();
    if (!known || subject->life.is_retired) {
        subject->life.has_expired = false;
        subject->life.heard_at = since;
        subject->awaits_clock = since == TIME_NEVER;
    }
    subject->life.is_expected = true;
    subject->life.is_retired = false;
    alert_apply(self, subject, CHANGE_NONE, 0);
}

void expect_reconcile(alert_t *self, int64_t since) {
    arena_t arena = {0};
    roster_t roster = list_own_keys(self, &arena);
    if (self->may_have_expected)
        state_each(self->subjects, retire_if_unlisted, &roster);
    self->may_have_expected |= roster.count > 0;
    for (size_t i = 0; i < roster.count; i++)
        enlist(self, roster.keys[i], since);
    arena_free(&arena);
}

typedef struct {
    alert_t *alert;
    int64_t origin;
} backdating_t;

static void backdate(void *object, const void *entry) {
    const backdating_t *backdating = object;
    const life_t *life = &((const subject_t *)entry)->life;
    if (!life->is_expected || life->newest != TIME_MIN || life->heard_at == TIME_NEVER ||
        life->heard_at <= backdating->origin)
        return;
    subject_t *subject = state_change(backdating->alert->subjects, entry);
    subject->life.heard_at = backdating->origin;
    alert_apply(backdating->alert, subject, CHANGE_NONE, 0);
}

void expect_backdate(alert_t *self, int64_t origin) {
    if (self->may_have_expected)
        state_each(self->subjects, backdate, &(backdating_t){self, origin});
}

static void start_clock(void *object, const void *entry) {
    alert_t *self = object;
    if (!((const subject_t *)entry)->awaits_clock)
        return;
    subject_t *subject = state_change(self->subjects, entry);
    subject->awaits_clock = false;
    subject->life.heard_at = time_max(self->origin, context_watermark(self->ctx));
    alert_apply(self, subject, CHANGE_NONE, 0);
}

void expect_start_clocks(alert_t *self) {
    state_each(self->subjects, start_clock, self);
}
