#include "actors/outboxes.h"

#include "actors/folding.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct outbox outbox_t;
typedef struct outlet outlet_t;

// The sending end of a channel.
typedef struct {
    const outlet_t *outlet;
    outbox_t *outbox;
    size_t channel;
    int64_t watermark; // The last one written.
    bool races;
} spout_t;

struct outbox {
    outboxes_t *owner;
    conduit_t conduit;
    spout_t *spouts;
    size_t spout_count;
    buffer_t frame;
    buffer_t backlog; // Full frames that found no room, each after its size.
    size_t backlog_sent;
};

// The sending end of a route.
struct outlet {
    const route_t *route;
    frame_shape_t shape;
    spout_t **spouts; // By lane for ROUTE_HASH, else one.
    size_t spout_count;
    int64_t watermark; // That may be written: `latest`, unless rows from before that are still folded.
    int64_t latest;
    int overtakes_by;
    folding_t folding;
    buffer_t *key;
};

struct outboxes {
    arena_t arena;
    chain_t *chain;
    outbox_t *items;
    size_t count;
    outlet_t **folders; // The outlets whose route has a combiner.
    size_t folder_count;
    buffer_t key;
    bool are_blocked;
};

static void set_blocked(outboxes_t *self, bool blocked) {
    if (blocked != self->are_blocked) {
        self->are_blocked = blocked;
        chain_set_brake(self->chain, CHAIN_BLOCKED, blocked);
    }
}

// True if none is left.
static bool send_backlog(outbox_t *self) {
    while (self->backlog_sent < self->backlog.size) {
        const char *at = self->backlog.data + self->backlog_sent;
        size_t size = 0;
        frame_take(&at, &size, sizeof(size));
        if (!self->conduit.send(self->conduit.self, (text_t){at, size}))
            return false;
        self->backlog_sent += sizeof(size) + size;
    }
    self->backlog.size = self->backlog_sent = 0;
    // A burst does not keep its memory.
    if (self->backlog.capacity > 8 * (size_t)FRAME_FULL)
        buffer_free(&self->backlog);
    return true;
}

// A frame that finds no room stays open until it is full, so a short stall does not stop the chain.
static void send_frame(outbox_t *self) {
    if (send_backlog(self) &&
        (!self->frame.size || self->conduit.send(self->conduit.self, buffer_text(&self->frame)))) {
        self->frame.size = 0;
    } else if (self->frame.size >= FRAME_FULL) {
        buffer_append(&self->backlog, &self->frame.size, sizeof(self->frame.size));
        buffer_append_text(&self->backlog, buffer_text(&self->frame));
        self->frame.size = 0;
        set_blocked(self->owner, true);
    }
}

static inline void write_watermark(spout_t *spout) {
    if (spout->watermark < spout->outlet->watermark) {
        spout->watermark = spout->outlet->watermark;
        frame_put(&spout->outbox->frame, spout->channel, FRAME_WATERMARK, &spout->watermark, sizeof(int64_t));
    }
}

static void write_watermarks(outbox_t *self, bool only_racing) {
    for (size_t i = 0; i < self->spout_count; i++)
        if (!only_racing || self->spouts[i].races)
            write_watermark(&self->spouts[i]);
}

// Brings the receiver's time up to date before it gets an item.
static inline buffer_t *begin_item(spout_t *spout) {
    if (spout->races)
        write_watermarks(spout->outbox, true);
    else
        write_watermark(spout);
    return &spout->outbox->frame;
}

static inline void end_item(const spout_t *spout) {
    if (spout->outbox->frame.size >= FRAME_FULL) {
        // A channel with no rows must not wait for the input to run dry to learn the time.
        write_watermarks(spout->outbox, false);
        send_frame(spout->outbox);
    }
}

// The watermark then follows in the same frame.
static inline bool may_overtake(const outlet_t *outlet, const value_t *row) {
    int column = outlet->overtakes_by;
    return column >= 0 && !row[column].null && row[column].integer >= outlet->watermark;
}

static inline void write_record(const outlet_t *outlet, spout_t *spout, const record_t *record) {
    buffer_t *frame = may_overtake(outlet, record->values) ? &spout->outbox->frame : begin_item(spout);
    frame_put_record(frame, spout->channel, &outlet->shape, record);
    end_item(spout);
}

static void on_record(void *self, const record_t *record) {
    const outlet_t *outlet = self;
    write_record(outlet, outlet->spouts[0], record);
}

static inline spout_t *spout_of_key(const outlet_t *outlet, text_t key) {
    return outlet->spouts[key_group_lane(key_group(key), outlet->spout_count)];
}

static void on_keyed_record(void *self, const record_t *record) {
    const outlet_t *outlet = self;
    key_of_row(outlet->key, outlet->route->schema, record->values, outlet->route->keys);
    write_record(outlet, spout_of_key(outlet, buffer_text(outlet->key)), record);
}

static void write_summary(void *self, const summary_t *summary) {
    spout_t *spout = spout_of_key(self, summary->key);
    frame_put_summary(begin_item(spout), spout->channel, summary);
    end_item(spout);
}

static void unfold(outlet_t *outlet) {
    if (outlet->folding.rows) {
        folding_drain(&outlet->folding, write_summary, outlet);
        outlet->watermark = outlet->latest;
    }
}

static void on_foldable_record(void *self, const record_t *record) {
    outlet_t *outlet = self;
    if (folding_add(&outlet->folding, record, outlet->latest))
        return;
    unfold(outlet);
    if (outlet->spout_count > 1)
        on_keyed_record(outlet, record);
    else
        on_record(outlet, record);
}

static void on_watermark(void *self, int64_t watermark) {
    outlet_t *outlet = self;
    outlet->latest = watermark;
    if (!outlet->folding.rows)
        outlet->watermark = watermark;
}

static void on_notice(void *self, const notice_t *notice) {
    outlet_t *outlet = self;
    unfold(outlet);
    for (size_t i = 0; i < outlet->spout_count; i++) {
        spout_t *spout = outlet->spouts[i];
        frame_put(begin_item(spout), spout->channel, FRAME_NOTICE, notice, sizeof(*notice));
        end_item(spout);
    }
}

// A watermark that nothing would look at must not wake another actor.
static bool is_time_wanted(const plan_t *plan, const route_t *route) {
    bool *reached = memory_zalloc(plan->node_count, sizeof(*reached));
    for (size_t i = 0; i < route->target_count; i++) {
        plan_mark_downstream(plan, route->targets[i].node, reached);
        reached[route->targets[i].node->index] = true;
    }
    bool is_wanted = false;
    for (size_t i = 0; i < plan->node_count; i++)
        is_wanted |= reached[i] && plan_node_keeps_time(plan->nodes[i]);
    free(reached);
    return is_wanted;
}

static outlet_t *add_outlet(outboxes_t *self, const plan_t *plan, const route_t *route) {
    bool is_keyed = route->kind == ROUTE_HASH;
    size_t count = is_keyed ? route->to.count : 1;
    outlet_t *outlet = ARENA_NEW(&self->arena, outlet_t, 1);
    *outlet = (outlet_t){
        .route = route,
        .shape = frame_shape(&self->arena, route->schema, route->sent),
        .spouts = ARENA_NEW(&self->arena, spout_t *, count),
        .spout_count = count,
        .watermark = TIME_MIN,
        .latest = TIME_MIN,
        .overtakes_by = route->overtakes_by,
        .key = &self->key,
    };
    receiver_t receiver = {outlet, is_keyed ? on_keyed_record : on_record, NULL, on_notice};
    if (route->combiner) {
        outlet->folding = folding_make(route, context_host(chain_context(self->chain, route->from))->board);
        receiver.record = on_foldable_record;
        self->folders = arena_grow(&self->arena, self->folders, self->folder_count, sizeof(outlet));
        self->folders[self->folder_count++] = outlet;
    }
    if (is_time_wanted(plan, route))
        receiver.watermark = on_watermark;
    chain_outlet(self->chain, route->from, route->rejects, receiver);
    return outlet;
}

outboxes_t *outboxes_new(const layout_t *layout, const layout_task_t *task, chain_t *chain, const conduit_t *conduits) {
    outboxes_t *self = memory_zalloc(1, sizeof(*self));
    self->chain = chain;
    self->count = task->outputs.count;
    self->items = ARENA_NEW(&self->arena, outbox_t, self->count);
    outlet_t **outlets = ARENA_NEW(&self->arena, outlet_t *, layout->route_count);
    for (size_t i = 0; i < self->count; i++) {
        const layout_pipe_t *pipe = &layout->pipes[task->outputs.items[i]];
        outbox_t *outbox = &self->items[i];
        outbox->owner = self;
        outbox->conduit = conduits[task->outputs.items[i]];
        outbox->spout_count = pipe->channel_count;
        outbox->spouts = ARENA_NEW(&self->arena, spout_t, pipe->channel_count);
        for (size_t c = 0; c < pipe->channel_count; c++) {
            channel_t channel = pipe->channels[c];
            const route_t *route = &layout->routes[channel.route];
            if (!outlets[channel.route])
                outlets[channel.route] = add_outlet(self, layout->plan, route);
            outbox->spouts[c] = (spout_t){outlets[channel.route], outbox, c, TIME_MIN, route->races};
            outlets[channel.route]->spouts[route->kind == ROUTE_HASH ? channel.to_lane : 0] = &outbox->spouts[c];
        }
    }
    return self;
}

void outboxes_destroy(outboxes_t **self_p) {
    outboxes_t *self = *self_p;
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++) {
        buffer_free(&self->items[i].frame);
        buffer_free(&self->items[i].backlog);
    }
    for (size_t i = 0; i < self->folder_count; i++)
        folding_free(&self->folders[i]->folding);
    buffer_free(&self->key);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

static void end_folding(outboxes_t *self) {
    for (size_t i = 0; i < self->folder_count; i++) {
        unfold(self->folders[i]);
        folding_end_turn(&self->folders[i]->folding);
    }
}

void outboxes_put_marker(outboxes_t *self, uint64_t epoch) {
    end_folding(self);
    for (size_t i = 0; i < self->count; i++) {
        write_watermarks(&self->items[i], false);
        frame_put(&self->items[i].frame, 0, FRAME_MARKER, &epoch, sizeof(epoch));
    }
}

static void flush_outbox(outbox_t *self) {
    write_watermarks(self, false);
    send_frame(self);
}

void outboxes_flush(outboxes_t *self) {
    end_folding(self);
    // Rows go first: waking a lane only to tell it the time costs a system call.
    for (size_t i = 0; i < self->count; i++)
        if (self->items[i].frame.size)
            flush_outbox(&self->items[i]);
    bool blocked = false;
    for (size_t i = 0; i < self->count; i++) {
        flush_outbox(&self->items[i]);
        blocked |= self->items[i].backlog.size > 0;
    }
    set_blocked(self, blocked);
}

bool outboxes_are_blocked(const outboxes_t *self) {
    return self->are_blocked;
}
