#include "actors/inboxes.h"

#include "actors/merge.h"
#include "runtime/memory.h"

#include <assert.h>
#include <stdlib.h>

// The receiving end of a route.
typedef struct {
    frame_shape_t shape;
    value_t *row; // Columns that are not sent stay NULL.
    merge_t merge;
    const plan_node_t *absorber; // Of summaries.
} inlet_t;

// The receiving end of a channel.
typedef struct {
    inlet_t *inlet;
    size_t lane;
} feed_t;

typedef struct {
    conduit_t conduit;
    feed_t *feeds;
    const char *at; // What is left of the frame in hand.
    const char *end;
    bool is_parked;
} inbox_t;

struct inboxes {
    arena_t arena;
    arena_t scratch;
    chain_t *chain;
    inbox_t *items;
    size_t count;
    size_t first; // Whose turn comes first.
    size_t parked;
    uint64_t epoch;
    uint64_t progress;
};

static inlet_t *add_inlet(inboxes_t *self, const layout_t *layout, const route_t *route) {
    receiver_t *receivers = ARENA_NEW(&self->arena, receiver_t, route->target_count);
    size_t count = 0;
    for (size_t i = 0; i < route->target_count; i++) {
        receivers[count] = chain_inlet(self->chain, route->targets[i].node, route->targets[i].port);
        count += receivers[count].self != NULL;
    }
    size_t lanes = route->kind == ROUTE_FORWARD ? 1 : layout->placements[route->from->index].count;
    inlet_t *inlet = ARENA_NEW(&self->arena, inlet_t, 1);
    inlet->shape = frame_shape(&self->arena, route->schema, route->sent);
    inlet->merge = merge_make(&self->arena, lanes, receivers, count);
    inlet->absorber = route->targets[0].node;
    inlet->row = ARENA_NEW(&self->arena, value_t, route->schema->field_count);
    for (size_t i = 0; i < route->schema->field_count; i++)
        inlet->row[i] = VALUE_NULL;
    return inlet;
}

inboxes_t *inboxes_new(const layout_t *layout, const layout_task_t *task, chain_t *chain, const conduit_t *conduits) {
    inboxes_t *self = memory_zalloc(1, sizeof(*self));
    self->chain = chain;
    self->count = task->inputs.count;
    self->items = ARENA_NEW(&self->arena, inbox_t, self->count);
    inlet_t **inlets = ARENA_NEW(&self->arena, inlet_t *, layout->route_count);
    for (size_t i = 0; i < self->count; i++) {
        const layout_pipe_t *pipe = &layout->pipes[task->inputs.items[i]];
        inbox_t *inbox = &self->items[i];
        inbox->conduit = conduits[task->inputs.items[i]];
        inbox->feeds = ARENA_NEW(&self->arena, feed_t, pipe->channel_count);
        for (size_t c = 0; c < pipe->channel_count; c++) {
            channel_t channel = pipe->channels[c];
            const route_t *route = &layout->routes[channel.route];
            if (!inlets[channel.route])
                inlets[channel.route] = add_inlet(self, layout, route);
            inbox->feeds[c] = (feed_t){inlets[channel.route], route->kind == ROUTE_FORWARD ? 0 : channel.from_lane};
        }
    }
    return self;
}

void inboxes_destroy(inboxes_t **self_p) {
    inboxes_t *self = *self_p;
    if (!self)
        return;
    arena_free(&self->scratch);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

static void park(inboxes_t *self, inbox_t *inbox) {
    uint64_t epoch = 0;
    frame_take(&inbox->at, &epoch, sizeof(epoch));
    assert(self->parked == 0 || epoch == self->epoch);
    self->epoch = epoch;
    self->parked++;
    self->progress++;
    inbox->is_parked = true;
}

static inline void deliver(inboxes_t *self, inbox_t *inbox, frame_kind_t kind, feed_t feed) {
    inlet_t *inlet = feed.inlet;
    if (kind == FRAME_RECORD) {
        record_t record = frame_take_record(&inbox->at, &inlet->shape, inlet->row, &self->scratch);
        merge_record(&inlet->merge, &record);
        arena_reset(&self->scratch);
        self->progress++;
    } else if (kind == FRAME_SUMMARY) {
        summary_t summary = frame_take_summary(&inbox->at);
        context_absorb(chain_context(self->chain, inlet->absorber), &summary);
        self->progress++;
    } else if (kind == FRAME_WATERMARK) {
        int64_t watermark = 0;
        frame_take(&inbox->at, &watermark, sizeof(watermark));
        merge_watermark(&inlet->merge, feed.lane, watermark);
    } else {
        notice_t notice;
        frame_take(&inbox->at, &notice, sizeof(notice));
        merge_notice(&inlet->merge, feed.lane, &notice);
    }
}

// False if it stopped at a marker or for congestion.
static bool read_frame(inboxes_t *self, inbox_t *inbox) {
    while (inbox->at != inbox->end) {
        const char *body = inbox->at;
        size_t channel = 0;
        frame_kind_t kind = frame_take_head(&body, &channel);
        if (kind != FRAME_MARKER && chain_is_congested(self->chain))
            return false;
        inbox->at = body;
        if (kind == FRAME_MARKER) {
            park(self, inbox);
            return false;
        }
        deliver(self, inbox, kind, inbox->feeds[channel]);
    }
    return true;
}

// A turn is about one full frame's worth. True if input may be left.
static bool read_inbox(inboxes_t *self, inbox_t *inbox) {
    for (size_t taken = 0; taken < FRAME_FULL;) {
        if (inbox->at == inbox->end) {
            text_t frame;
            if (!inbox->conduit.receive(inbox->conduit.self, &frame))
                return false;
            inbox->at = frame.data;
            inbox->end = frame.data + frame.size;
        }
        taken += (size_t)(inbox->end - inbox->at);
        if (!read_frame(self, inbox))
            return !inbox->is_parked;
    }
    return true;
}

bool inboxes_read(inboxes_t *self) {
    bool is_left = false;
    size_t index = self->first;
    for (size_t i = 0; i < self->count; i++) {
        inbox_t *inbox = &self->items[index];
        index = index + 1 == self->count ? 0 : index + 1;
        if (inbox->is_parked)
            continue;
        // Whoever is served last goes to the back, so that under backpressure each inbox gets the room in turn.
        if (!chain_is_congested(self->chain))
            self->first = index;
        is_left |= read_inbox(self, inbox);
    }
    return is_left;
}

bool inboxes_take_marker(inboxes_t *self, uint64_t *epoch_p) {
    if (self->parked == 0 || self->parked < self->count)
        return false;
    for (size_t i = 0; i < self->count; i++)
        self->items[i].is_parked = false;
    self->parked = 0;
    *epoch_p = self->epoch;
    return true;
}

uint64_t inboxes_progress(const inboxes_t *self) {
    return self->progress;
}
