#include "operators/delivery/stale.h"

void stale_init(stale_t *self, const queue_t *queue, int64_t after) {
    *self = (stale_t){.queue = queue, .after = after, .memory = state_new("held", false), .watermark = TIME_MIN};
    self->held_by_id = state_add_table(self->memory, &(state_class_t){0}, sizeof(int64_t), NULL);
}

void stale_free(stale_t *self) {
    state_destroy(&self->memory);
    numbers_free(&self->held);
    numbers_free(&self->held_at);
    numbers_free(&self->folded);
}

static bool is_old(const stale_t *self, int64_t time, int64_t now) {
    return time_add(time, self->after) < now;
}

static void hold(stale_t *self, const parcel_t *firing, state_key_t id, int64_t now) {
    *(int64_t *)state_touch(self->held_by_id, id, NULL) = firing->number;
    numbers_add(&self->held, firing->number);
    numbers_add(&self->held_at, now);
}

static void fold(stale_t *self, const parcel_t *firing, const parcel_t *resolution, int64_t now) {
    if (self->folded.count == 0)
        self->folded_at = now;
    numbers_add(&self->folded, firing->number);
    numbers_add(&self->folded, resolution->number);
}

const parcel_t *stale_sort(stale_t *self, const parcel_t *parcel, int64_t now, arena_t *scratch) {
    if (self->after == TIME_NEVER || !parcel->is_alert || parcel->was_tried)
        return parcel;
    letter_t letter = parcel_read(parcel, scratch);
    state_key_t id = state_key(letter_text(&letter, ALERT_ID));
    const int64_t *held = state_find(self->held_by_id, id);
    const parcel_t *firing = held ? queue_find(self->queue, *held) : NULL;
    if (letter_is_firing(&letter)) {
        if (firing || !is_old(self, letter.alert[ALERT_STARTS_AT].integer, now))
            return firing ? firing : parcel;
        hold(self, parcel, id, now);
    } else {
        // A page that may have gone out needs its own resolution.
        if (!firing || firing->was_tried || !is_old(self, letter.alert[ALERT_ENDS_AT].integer, now))
            return firing ? firing : parcel;
        state_remove(self->held_by_id, held);
        fold(self, firing, parcel, now);
    }
    self->lull_ends_at = now + STALE_LULL;
    return NULL;
}

void stale_watch(stale_t *self, int64_t watermark, int64_t now) {
    if (stale_next_due(self) != TIME_NEVER && self->watermark != TIME_MIN && is_old(self, watermark, now) &&
        watermark > time_add(self->watermark, 2 * (now - self->watermark_at) + SECOND))
        self->lull_ends_at = now + STALE_LULL;
    self->watermark = watermark;
    self->watermark_at = now;
}

void stale_hurry(stale_t *self) {
    self->lull_ends_at = TIME_MIN;
}

static bool has_waited(const stale_t *self, int64_t since, bool is_sorted, int64_t now) {
    return (is_sorted && now >= self->lull_ends_at) || now >= since + STALE_LONGEST_WAIT;
}

static bool is_held(const stale_t *self, const parcel_t *parcel, arena_t *scratch) {
    arena_reset(scratch);
    letter_t letter = parcel_read(parcel, scratch);
    const int64_t *held = state_find(self->held_by_id, state_key(letter_text(&letter, ALERT_ID)));
    return held && *held == parcel->number;
}

static void forget_if_gone(void *object, const void *entry) {
    stale_t *self = object;
    if (!queue_find(self->queue, *(const int64_t *)entry))
        state_remove(self->held_by_id, entry);
}

// Once half of the list is in the past, so that each item is moved about once.
static void compact(stale_t *self) {
    if (self->first_held == 0 || 2 * self->first_held < self->held.count)
        return;
    size_t left = self->held.count - self->first_held;
    memmove(self->held.items, self->held.items + self->first_held, left * sizeof(int64_t));
    memmove(self->held_at.items, self->held_at.items + self->first_held, left * sizeof(int64_t));
    self->held.count = self->held_at.count = left;
    self->first_held = 0;
    state_each(self->held_by_id, forget_if_gone, self);
}

const parcel_t *stale_release(stale_t *self, bool is_sorted, int64_t now, arena_t *scratch) {
    const parcel_t *parcel = NULL;
    for (; self->first_held < self->held.count; self->first_held++) {
        parcel = queue_find(self->queue, self->held.items[self->first_held]);
        if (parcel && is_held(self, parcel, scratch))
            break;
    }
    compact(self);
    bool holds_any = self->first_held < self->held.count;
    return holds_any && has_waited(self, self->held_at.items[self->first_held], is_sorted, now) ? parcel : NULL;
}

bool stale_digest_is_due(const stale_t *self, bool is_sorted, int64_t now) {
    return self->folded.count && has_waited(self, self->folded_at, is_sorted, now);
}

int64_t stale_next_due(const stale_t *self) {
    int64_t since = self->folded.count ? self->folded_at : TIME_NEVER;
    if (self->first_held < self->held.count)
        since = time_min(since, self->held_at.items[self->first_held]);
    return since == TIME_NEVER ? TIME_NEVER : time_min(self->lull_ends_at, since + STALE_LONGEST_WAIT);
}
