#include "operators/over/summary.h"

#include "runtime/memory.h"

#include <stdlib.h>

enum { NO_CHUNK = -1 };

// Each chunk has a node with two states: its own, and that of the one branch whose second half starts with it. A
// branch covers a power of two of chunks, aligned to its width. If a branch is known, so is all beneath it.
typedef struct {
    bool knows_leaf, knows_branch;
    int64_t states[];
} node_t;

struct summary {
    size_t size;       // Of a state.
    size_t node_count; // A power of two, and no fewer than the chunks: they form a ring.
    char *nodes;
    span_t middle;       // The chunks in the middle state.
    place_t prefix;      // The prefix state has the cells of that chunk before that offset.
    place_t suffix;      // For each cell of that chunk from that offset, a state has the cells from it to the end.
    size_t suffix_count; // CHUNK_CELLS, or none if merging is dear.
    int64_t states[];    // Middle, prefix, then the suffixes.
};

enum { MIDDLE_STATE, PREFIX_STATE, SUFFIX_STATES };

typedef struct {
    summary_t *summary;
    const trail_t *trail;
    const measure_t *measure;
} folding_t;

static void *state_at(summary_t *self, size_t index) {
    return (char *)self->states + index * self->size;
}

static node_t *node_at(const summary_t *self, int64_t number) {
    return (node_t *)(self->nodes + ((size_t)number & (self->node_count - 1)) * (sizeof(node_t) + 2 * self->size));
}

static void *branch_state(const summary_t *self, node_t *node) {
    return (char *)node->states + self->size;
}

static size_t count_chunks(const trail_t *trail) {
    return (size_t)(history_last_number(trail) - history_first_number(trail)) + 1;
}

static summary_t *summary_new(const trail_t *trail, const measure_t *measure) {
    const accumulator_t *accumulator = measure_accumulator(measure);
    size_t suffix_count = accumulator->is_small ? CHUNK_CELLS : 0;
    summary_t *self = memory_zalloc(1, sizeof *self + (SUFFIX_STATES + suffix_count) * accumulator->size);
    self->size = accumulator->size;
    self->suffix_count = suffix_count;
    self->prefix.number = self->suffix.number = NO_CHUNK;
    for (self->node_count = 4; self->node_count < count_chunks(trail);)
        self->node_count *= 2;
    self->nodes = memory_zalloc(self->node_count, sizeof(node_t) + 2 * self->size);
    return self;
}

static void clear_node(summary_t *self, const measure_t *measure, int64_t number) {
    node_t *node = node_at(self, number);
    accumulator_clear(measure->stored.aggregate, node->states);
    accumulator_clear(measure->stored.aggregate, branch_state(self, node));
    node->knows_leaf = node->knows_branch = false;
}

size_t summary_weigh(summary_t *self, const measure_t *measure) {
    if (!self)
        return 0;
    const aggregate_t *aggregate = measure->stored.aggregate;
    size_t bytes = memory_weight(self) + memory_weight(self->nodes);
    for (size_t i = 0; aggregate->accumulator.weigh && i < self->node_count; i++) {
        node_t *node = node_at(self, (int64_t)i);
        bytes += accumulator_weigh(aggregate, node->states) + accumulator_weigh(aggregate, branch_state(self, node));
    }
    for (size_t i = 0; i < SUFFIX_STATES + self->suffix_count; i++)
        bytes += accumulator_weigh(aggregate, state_at(self, i));
    return bytes;
}

void summary_destroy(summary_t **self_p, const measure_t *measure) {
    summary_t *self = *self_p;
    if (!self)
        return;
    for (size_t i = 0; i < self->node_count; i++)
        clear_node(self, measure, (int64_t)i);
    for (size_t i = 0; i < SUFFIX_STATES + self->suffix_count; i++)
        accumulator_clear(measure->stored.aggregate, state_at(self, i));
    free(self->nodes);
    free(self);
    *self_p = NULL;
}

static void add_cells(const folding_t *self, const chunk_t *chunk, size_t from, size_t to, void *state) {
    const track_t *track = self->trail->track;
    for (size_t i = from; i < to; i++)
        cell_add_to(chunk_cell(chunk, track, i), track, self->measure, state);
}

static const void *subtree(const folding_t *self, int64_t first, int64_t width) {
    node_t *node = node_at(self->summary, first + width / 2);
    bool *is_known = width == 1 ? &node->knows_leaf : &node->knows_branch;
    void *state = width == 1 ? node->states : branch_state(self->summary, node);
    if (*is_known)
        return state;
    accumulator_clear(self->measure->stored.aggregate, state);
    if (width == 1) {
        const chunk_t *chunk = history_chunk(self->trail, first);
        add_cells(self, chunk, 0, chunk->count, state);
    } else {
        measure_merge(self->measure, state, subtree(self, first, width / 2));
        measure_merge(self->measure, state, subtree(self, first + width / 2, width / 2));
    }
    *is_known = true;
    return state;
}

// The first chunk is not number 0, since one comes before it.
static const void *middle(const folding_t *self, span_t chunks) {
    summary_t *summary = self->summary;
    void *state = state_at(summary, MIDDLE_STATE);
    if (summary->middle.from == chunks.from && summary->middle.to == chunks.to)
        return state;
    accumulator_clear(self->measure->stored.aggregate, state);
    for (int64_t first = chunks.from; first < chunks.to;) {
        int64_t width = first & -first;
        while (first + width > chunks.to)
            width /= 2;
        measure_merge(self->measure, state, subtree(self, first, width));
        first += width;
    }
    summary->middle = chunks;
    return state;
}

static const void *suffix(const folding_t *self, place_t from) {
    summary_t *summary = self->summary;
    if (summary->suffix.number != from.number || summary->suffix.offset > from.offset) {
        const chunk_t *chunk = history_chunk(self->trail, from.number);
        size_t known = summary->suffix.number == from.number ? summary->suffix.offset : chunk->count;
        for (size_t i = known; i-- > from.offset;) {
            void *state = state_at(summary, SUFFIX_STATES + i);
            accumulator_clear(self->measure->stored.aggregate, state);
            add_cells(self, chunk, i, i + 1, state);
            if (i + 1 < chunk->count)
                measure_merge(self->measure, state, state_at(summary, SUFFIX_STATES + i + 1));
        }
        summary->suffix = from;
    }
    return state_at(summary, SUFFIX_STATES + from.offset);
}

static const void *prefix(const folding_t *self, const chunk_t *chunk, place_t to) {
    summary_t *summary = self->summary;
    void *state = state_at(summary, PREFIX_STATE);
    if (summary->prefix.number != to.number || summary->prefix.offset > to.offset) {
        accumulator_clear(self->measure->stored.aggregate, state);
        summary->prefix.offset = 0;
    }
    add_cells(self, chunk, summary->prefix.offset, to.offset, state);
    summary->prefix = to;
    return state;
}

void summary_fold(summary_t **self_p, const trail_t *trail, const measure_t *measure, span_t span, void *state) {
    if (span.from == span.to)
        return;
    place_t first = history_locate(trail, span.from, measure->finger);
    place_t last = history_locate(trail, span.to - 1, measure->finger + 1);
    const chunk_t *last_chunk = history_chunk(trail, last.number);
    folding_t folding = {.trail = trail, .measure = measure};
    if (first.number == last.number) {
        add_cells(&folding, last_chunk, first.offset, last.offset + 1, state);
        return;
    }
    if (!*self_p)
        *self_p = summary_new(trail, measure);
    folding.summary = *self_p;
    bool is_small = folding.summary->suffix_count != 0;
    if (is_small) {
        measure_merge(measure, state, suffix(&folding, first));
    } else {
        const chunk_t *chunk = history_chunk(trail, first.number);
        add_cells(&folding, chunk, first.offset, chunk->count, state);
    }
    if (first.number + 1 < last.number)
        measure_merge(measure, state, middle(&folding, (span_t){first.number + 1, last.number}));
    // The last cell stays out of the prefix: as a bucket it changes with every row.
    if (is_small)
        measure_merge(measure, state, prefix(&folding, last_chunk, last));
    add_cells(&folding, last_chunk, is_small ? last.offset : 0, last.offset + 1, state);
}

// A branch that reaches beyond the chunks is not asked for, and its node may by now be another's.
static void forget_chunk(summary_t *self, int64_t number, span_t chunks) {
    node_at(self, number)->knows_leaf = false;
    for (int64_t width = 2;; width *= 2) {
        int64_t first = number & -width;
        node_t *node = node_at(self, first + width / 2);
        if (first < chunks.from || first + width > chunks.to || !node->knows_branch)
            return;
        node->knows_branch = false;
    }
}

void summary_note_change(summary_t **self_p, const trail_t *trail, const measure_t *measure, history_change_t change) {
    summary_t *self = *self_p;
    if (!self)
        return;
    span_t pages = {history_first_number(trail), history_last_number(trail)};
    if (change.has_split && count_chunks(trail) > self->node_count) {
        summary_destroy(self_p, measure);
        return;
    }
    int64_t first = change.place.number;
    int64_t last = change.has_split ? pages.to : first;
    if (first <= self->prefix.number && self->prefix.number <= last && change.place.offset < self->prefix.offset)
        self->prefix.number = NO_CHUNK;
    if (first <= self->suffix.number && self->suffix.number <= last)
        self->suffix.number = NO_CHUNK;
    if (first < self->middle.to && self->middle.from <= last)
        self->middle = (span_t){0};
    for (int64_t number = first; number <= last && number < pages.to; number++)
        forget_chunk(self, number, pages);
}

void summary_note_drop(summary_t **self_p, const trail_t *trail, const measure_t *measure, int64_t first_number) {
    summary_t *self = *self_p;
    if (!self)
        return;
    // With no page left, the numbers start again.
    if (!trail->history->spine || self->node_count > 8 * count_chunks(trail)) {
        summary_destroy(self_p, measure);
        return;
    }
    for (int64_t number = first_number; number < history_first_number(trail); number++)
        clear_node(self, measure, number);
}
