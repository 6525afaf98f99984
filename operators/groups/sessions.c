// An entry for each key, with its open sessions. A row's own span joins every session that it overlaps or touches.
#include "operators/groups/slices.h"

#include <assert.h>

static int64_t deadline_of(const grouper_t *self, const slice_t *session) {
    return self->config.closes ? session->span.end : time_add(session->cell->newest, self->config.spec.ttl);
}

static slice_t *join(slices_t *sessions, span_t span, const cell_layout_t *layout) {
    size_t first = slices_after(sessions, span.start - 1);
    if (first == sessions->count || sessions->items[first].span.start > span.end)
        return slices_insert(sessions, first, span, layout);
    slice_t *session = &sessions->items[first];
    size_t next = first + 1;
    for (; next < sessions->count && sessions->items[next].span.start <= span.end; next++)
        cell_merge(layout, session->cell, sessions->items[next].cell, CELL_WHOLE);
    session->span.start = time_min(session->span.start, span.start);
    session->span.end = time_max(sessions->items[next - 1].span.end, span.end);
    slices_erase(sessions, first + 1, next - first - 1, layout);
    return session;
}

static void add(grouper_t *self, const record_t *record, int64_t time) {
    span_t span = {time, time + self->config.spec.window.size};
    if (span.end <= grouper_closed_until(self)) {
        grouper_reject_late(self, record, span.end);
        return;
    }
    grouper_encode_key(self, record);
    slices_t *sessions = state_touch(self->entries, grouper_key(self, self->key.size), NULL);
    slice_t *session = join(sessions, span, &self->config.layout);
    // As in Spark, the rows of a session are in the order of time.
    cell_add_ranked(&self->config.layout, session->cell, record, ++sessions->tally.sequence, time);
    grouper_keep_alive(self, session->cell);
    grouper_due_by(self, sessions, deadline_of(self, session));
    if (self->config.spec.mode != OUTPUT_APPEND)
        grouper_changed(self, &sessions->tally, session->cell, session->span, record);
}

static void absorb(grouper_t *self, span_t span, cell_t *rows) {
    assert(span.start > grouper_closed_until(self));
    slices_t *sessions = state_touch(self->entries, grouper_key(self, self->key.size), NULL);
    slice_t *session = join(sessions, span, &self->config.layout);
    grouper_merge_latest(self, &sessions->tally, session->cell, rows);
    grouper_due_by(self, sessions, deadline_of(self, session));
}

static void emit(grouper_t *self, tally_t *entry, int64_t since) {
    const slices_t *sessions = (const slices_t *)entry;
    for (size_t i = 0; i < sessions->count; i++)
        if (sessions->items[i].cell->sequence > since)
            grouper_emit(self, entry, sessions->items[i].cell, sessions->items[i].span);
}

static const cell_t *find_open(grouper_t *self, tally_t *entry, int64_t from, span_t *span) {
    (void)self;
    const slices_t *sessions = (const slices_t *)entry;
    size_t index = slices_after(sessions, from);
    index += index < sessions->count && sessions->items[index].span.start < from;
    if (index == sessions->count)
        return NULL;
    *span = sessions->items[index].span;
    return sessions->items[index].cell;
}

static int64_t expiry_of(const grouper_t *self, const tally_t *entry) {
    const slices_t *sessions = (const slices_t *)entry;
    int64_t expiry = TIME_NEVER;
    for (size_t i = 0; i < sessions->count; i++)
        expiry = time_min(expiry, deadline_of(self, &sessions->items[i]));
    return expiry;
}

// A session that grows does not move the deadline, so nothing may be due yet.
static void fire(void *owner, void *entry, int64_t deadline) {
    grouper_t *self = owner;
    slices_t *sessions = state_change(self->entries, entry);
    int64_t next = TIME_NEVER;
    for (size_t i = 0; i < sessions->count;) {
        const slice_t *session = &sessions->items[i];
        if (deadline_of(self, session) <= deadline) {
            grouper_retire(self, &sessions->tally, session->cell, session->span);
            slices_erase(sessions, i, 1, &self->config.layout);
            continue;
        }
        next = time_min(next, deadline_of(self, session));
        i = self->config.closes ? sessions->count : i + 1; // They close in order.
    }
    if (sessions->count)
        state_schedule(self->entries, sessions, next);
    else
        grouper_remove(self, &sessions->tally);
}

const group_shape_t group_sessions = {
    .name = "sessions",
    .entry_size = sizeof(slices_t),
    .state = {.save = slices_save, .load = slices_load, .release = slices_release, .fire = fire, .weigh = slices_weigh},
    .add = add,
    .absorb = absorb,
    .emit = emit,
    .find_open = find_open,
    .expiry = expiry_of,
};
