// Sliding windows: an entry for each key, with its panes. Time is cut into panes wherever a window starts or ends, so
// a row goes into one pane, and a window is a run of them.
//
// Small states take a constant number of merges for each window. Pivots lie about a window's length apart, and each
// window has one. Each pane before a pivot caches the merge from itself up to the pivot, and the entry caches the
// merge from the pivot on, which grows from one window to the next:
//
//     panes    a     b    c  |  d   e          window b..e = (b c) + (d e)
//     cached   abc   bc   c  |  de
//
// Pivots are fixed in time and the caches follow from the panes, so a sum rounds the same way after a restart. Large
// states, which these caches would multiply, are merged pane by pane.
#include "operators/groups/slices.h"

#include "runtime/memory.h"

#include <assert.h>

// A window of no more costs less to merge whole than its caches would to keep.
enum { FEW_PANES = 5 };

// The cell that follows it has the merge from the pivot on.
typedef struct {
    slices_t panes;
    bool is_cached;
    int64_t pivot;
    span_t cached; // The caches cover the panes in this span, which has the pivot in it.
} paned_t;

static cell_t *tail_of(paned_t *entry) {
    return (cell_t *)(entry + 1);
}

// The entry of `self->key`, and its cell for that pane, which are about to change.
static inline cell_t *touch_pane(grouper_t *self, span_t pane, slices_t **panes_p) {
    const window_spec_t *window = &self->config.spec.window;
    paned_t *entry = state_touch(self->entries, grouper_key(self, self->key.size), NULL);
    slices_t *panes = *panes_p = &entry->panes;
    size_t index = slices_after(panes, pane.start);
    if (index == panes->count || panes->items[index].span.start > pane.start) {
        slices_insert(panes, index, pane, &self->config.layout);
        int64_t from = time_max(pane.start, grouper_closed_until(self));
        if (self->config.closes)
            grouper_due_by(self, entry, window_first_start(window, from) + window->size);
    }
    if (pane.start >= entry->cached.start && pane.start < entry->cached.end)
        entry->is_cached = false;
    return panes->items[index].cell;
}

static void add(grouper_t *self, const record_t *record, int64_t time) {
    const window_spec_t *window = &self->config.spec.window;
    int64_t closed_until = grouper_closed_until(self);
    if (time < closed_until && window_last_start(window, time) + window->size <= closed_until) {
        grouper_reject_late(self, record, window_last_start(window, time) + window->size);
        return;
    }
    if (time < self->recent.start || time >= self->recent.end)
        self->recent = window_pane_at(window, time);
    grouper_encode_key(self, record);
    slices_t *panes = NULL;
    cell_t *cell = touch_pane(self, self->recent, &panes);
    int64_t sequence = ++panes->tally.sequence;
    cell_add_ranked(&self->config.layout, cell, record, sequence, sequence);
    if (self->config.spec.mode != OUTPUT_APPEND)
        grouper_changed(self, &panes->tally, cell, self->recent, record);
}

static void absorb(grouper_t *self, span_t pane, cell_t *rows) {
    const window_spec_t *window = &self->config.spec.window;
    assert(window_first_start(window, pane.start) + window->size > grouper_closed_until(self));
    slices_t *panes = NULL;
    cell_t *cell = touch_pane(self, pane, &panes);
    grouper_merge_latest(self, &panes->tally, cell, rows);
}

static int64_t pivot_of(const window_spec_t *window, int64_t start) {
    int64_t period = window->size / window->slide * window->slide;
    return (floor_divide(start - window->offset - 1, period) + 1) * period + window->offset;
}

static void cache_window(grouper_t *self, paned_t *entry, span_t span) {
    const cell_layout_t *layout = &self->config.layout;
    slices_t *panes = &entry->panes;
    int64_t pivot = pivot_of(&self->config.spec.window, span.start);
    if (!entry->is_cached || entry->pivot != pivot || entry->cached.end > span.end) {
        cell_clear(layout, tail_of(entry));
        entry->is_cached = true;
        entry->pivot = pivot;
        entry->cached = (span_t){pivot, pivot};
    }
    for (size_t i = slices_after(panes, entry->cached.end); i < panes->count && panes->items[i].span.start < span.end;
         i++)
        cell_merge(layout, tail_of(entry), panes->items[i].cell, CELL_SMALL);
    for (size_t i = slices_after(panes, entry->cached.start); i > 0 && panes->items[i - 1].span.start >= span.start;
         i--) {
        slice_t *pane = &panes->items[i - 1];
        if (!pane->cache)
            pane->cache = memory_zalloc(1, layout->size);
        cell_clear(layout, pane->cache);
        cell_merge(layout, pane->cache, pane->cell, CELL_SMALL);
        if (i < panes->count && pane[1].span.start < pivot)
            cell_merge(layout, pane->cache, pane[1].cache, CELL_SMALL);
    }
    entry->cached = (span_t){time_min(entry->cached.start, span.start), span.end};
}

static void merge_panes(grouper_t *self, const slices_t *panes, size_t first, span_t span, cell_part_t part) {
    for (size_t i = first; i < panes->count && panes->items[i].span.start < span.end; i++)
        cell_merge(&self->config.layout, self->merged, panes->items[i].cell, part);
}

// Into `self->merged`. False, with that half done, if the window has no change above `since`.
static bool merge_window(grouper_t *self, paned_t *entry, span_t span, int64_t since) {
    const cell_layout_t *layout = &self->config.layout;
    const slices_t *panes = &entry->panes;
    size_t first = slices_after(panes, span.start);
    bool is_short = first + FEW_PANES >= panes->count || panes->items[first + FEW_PANES].span.start >= span.end;
    if (is_short && !self->config.rounds && since <= 0) {
        merge_panes(self, panes, first, span, CELL_WHOLE);
        return self->merged->sequence > since;
    }
    cache_window(self, entry, span);
    if (first < panes->count && panes->items[first].span.start < entry->pivot)
        cell_merge(layout, self->merged, panes->items[first].cache, CELL_SMALL);
    cell_merge(layout, self->merged, tail_of(entry), CELL_SMALL);
    if (self->merged->sequence <= since)
        return false;
    if (cell_has_large_part(layout))
        merge_panes(self, panes, first, span, CELL_LARGE);
    return true;
}

static void emit_window(grouper_t *self, paned_t *entry, int64_t start, int64_t since) {
    span_t span = {start, start + self->config.spec.window.size};
    if (merge_window(self, entry, span, since))
        grouper_emit(self, &entry->panes.tally, self->merged, span);
    cell_clear(&self->config.layout, self->merged);
}

static const cell_t *find_open(grouper_t *self, tally_t *tally, int64_t from, span_t *span) {
    const window_spec_t *window = &self->config.spec.window;
    paned_t *entry = (paned_t *)tally;
    int64_t start = from == TIME_MIN ? TIME_MIN : window_last_start(window, from - 1) + window->slide;
    for (size_t i = slices_after(&entry->panes, start); i < entry->panes.count; i++) {
        int64_t pane_start = entry->panes.items[i].span.start;
        start = time_max(start, window_first_start(window, time_max(pane_start, grouper_closed_until(self))));
        if (start <= pane_start) {
            *span = (span_t){start, start + window->size};
            merge_window(self, entry, *span, -1);
            return self->merged;
        }
    }
    return NULL;
}

static void emit(grouper_t *self, tally_t *tally, int64_t since) {
    const window_spec_t *window = &self->config.spec.window;
    paned_t *entry = (paned_t *)tally;
    int64_t start = TIME_MIN;
    for (size_t i = 0; i < entry->panes.count; i++) {
        const slice_t *pane = &entry->panes.items[i];
        if (pane->cell->sequence <= since)
            continue;
        start = time_max(start, window_first_start(window, time_max(pane->span.start, grouper_closed_until(self))));
        for (; start <= pane->span.start; start += window->slide)
            emit_window(self, entry, start, since);
    }
}

static void fire(void *owner, void *object, int64_t end) {
    grouper_t *self = owner;
    const window_spec_t *window = &self->config.spec.window;
    paned_t *entry = state_change(self->entries, object);
    slices_t *panes = &entry->panes;
    int64_t start = end - window->size;
    emit_window(self, entry, start, panes->tally.emitted);
    slices_erase(panes, 0, slices_after(panes, start + window->slide), &self->config.layout);
    if (panes->count == 0)
        grouper_remove(self, &panes->tally);
    else
        state_schedule(self->entries, entry,
                       window_first_start(window, time_max(panes->items[0].span.start, end)) + window->size);
}

static void release(void *owner, void *entry) {
    slices_release(owner, entry);
    cell_clear(&((const grouper_t *)owner)->config.layout, tail_of(entry));
}

const group_shape_t group_panes = {
    .name = "panes",
    .entry_size = sizeof(paned_t),
    .state = {.save = slices_save, .load = slices_load, .release = release, .fire = fire, .weigh = slices_weigh},
    .add = add,
    .absorb = absorb,
    .emit = emit,
    .find_open = find_open,
};
