// Rows that a program pushes.
#include "operators/app/app.h"
#include "operators/sources/bundle.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { PUSHES_PER_POLL = 1024 };

// A sink's callback may be slow, and runs within a poll.
#define LONGEST_POLL (10 * MILLISECOND)
#define PEER "push"

typedef struct {
    int64_t max_queue;
    bool replays;
} app_keys_t;

typedef struct {
    source_t *source;
    const app_keys_t *keys;
    inlet_t *inlet;
    bundle_reader_t reader;
    track_t track;
    value_t *row;  // Apart from the reader's, whose decoder leaves unwanted columns as they are.
    int64_t saved; // The position in the last snapshot.
    bool has_run;
} pushed_t;

static bool define_pushed(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    (void)problems;
    const app_keys_t *keys = config;
    facts->is_live = facts->is_pushed = true;
    facts->replays = keys->replays;
    facts->hidden[HIDDEN_OFFSET] = true;
    facts->detail = arena_printf(arena, "the program's pushes (%s queued at most)", size_label(keys->max_queue).text);
    return true;
}

static void *open_pushed(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    const app_keys_t *keys = config;
    int64_t position = restored ? unpack_integer(restored) : 0;
    if (restored && (restored->failed || position < 0)) {
        restored->failed = true;
        return NULL;
    }
    const plan_t *plan = context_host(source->ctx)->plan;
    inlet_t *inlet = app_inlet(plan, context_node(source->ctx), err);
    if (!inlet || !inlet_attach(inlet, source->config->reading, (size_t)keys->max_queue, position, err))
        return NULL;
    if (!plan->extensions->is_running)
        app_offer_inlet(plan, context_node(source->ctx));
    pushed_t *self = memory_zalloc(1, sizeof *self);
    *self = (pushed_t){.source = source, .keys = keys, .inlet = inlet, .row = source_new_row(source)};
    bundle_reader_init(&self->reader, source);
    timeline_join(&source->timeline, &self->track, TIME_MIN);
    context_watch(source->ctx, inlet_descriptor(inlet), POLLIN);
    return self;
}

static void close_pushed(void *state) {
    pushed_t *self = state;
    inlet_detach(self->inlet);
    bundle_reader_free(&self->reader);
    free(self->row);
    free(self);
}

static void take_text(pushed_t *self, const inlet_item_t *item) {
    source_t *source = self->source;
    bundle_t bundle = {BUNDLE_MESSAGE, source->now, TEXT(PEER), .bytes = inlet_item_text(item)};
    self->reader.offset = item->position;
    source_set_hidden(source, self->reader.decoding.row, HIDDEN_OFFSET, value_integer(item->position));
    bundle_read(&self->reader, &bundle, &self->track);
}

static void reject_row(pushed_t *self, const inlet_item_t *item, const refusal_t *refusal) {
    char position[64];
    snprintf(position, sizeof position, PEER ", offset %" PRId64, item->position);
    buffer_t raw = {0};
    if (refusal->reason != REJECT_TOO_LARGE)
        render_json_row(self->source->spec->schema, self->row, &raw);
    source_reject(self->source, refusal->reason, refusal->error, position, buffer_text(&raw));
    buffer_free(&raw);
}

static void take_row(pushed_t *self, const inlet_item_t *item) {
    source_t *source = self->source;
    int64_t limit = source->config->keys.max_record;
    memcpy(self->row, inlet_item_row(item), source->config->reading->schema->field_count * sizeof *self->row);
    source_set_hidden(source, self->row, HIDDEN_OFFSET, value_integer(item->position));
    source->origin.decoder = NULL;
    refusal_t refusal;
    if (item->size > (size_t)limit) {
        refusal.reason = REJECT_TOO_LARGE;
        snprintf(refusal.error, sizeof refusal.error, "the row is larger than max_record (%s)", size_label(limit).text);
    } else if (source_admit(source, &self->track, self->row, source->now, &refusal)) {
        return;
    }
    reject_row(self, item, &refusal);
}

// False if there was none.
static bool take_next(pushed_t *self) {
    bool has_ended = false;
    const inlet_item_t *item = inlet_next(self->inlet, &has_ended);
    if (!item) {
        if (has_ended)
            source_end(self->source);
        return false;
    }
    vitals_add(self->source->vitals, VITAL_BYTES_READ, (int64_t)item->size);
    (item->is_text ? take_text : take_row)(self, item);
    return true;
}

// The program has been told that these were accepted, so they go on even if the pipes are full.
static void take_the_rest(pushed_t *self) {
    const context_t *ctx = self->source->ctx;
    const atomic_uint *stops = context_host(ctx)->stops;
    inlet_close(self->inlet);
    while (!context_has_failed(ctx) && !(stops && atomic_load(stops) > 1) && take_next(self))
        continue;
    inlet_note_read(self->inlet);
}

static bool poll_pushed(void *state) {
    pushed_t *self = state;
    source_t *source = self->source;
    // Not as it opens, since a reload may yet be turned back.
    if (!self->has_run)
        inlet_set_limit(self->inlet, (size_t)self->keys->max_queue);
    self->has_run = true;
    if (context_is_stopping(source->ctx) || context_host(source->ctx)->takes_backlog_only) {
        take_the_rest(self);
        return true;
    }
    int64_t until = clock_read(CLOCK_MONOTONIC_COARSE) + LONGEST_POLL;
    if (!take_next(self))
        return true;
    for (int count = 1; count < PUSHES_PER_POLL && inlet_has_more(self->inlet) && !context_must_yield(source->ctx) &&
                        clock_read(CLOCK_MONOTONIC_COARSE) < until;
         count++)
        take_next(self);
    inlet_note_read(self->inlet);
    source_wake_at(source, TIME_MIN);
    return false;
}

static void snapshot_pushed(void *state, buffer_t *out) {
    pushed_t *self = state;
    self->saved = inlet_position(self->inlet);
    pack_integer(out, self->saved);
}

static void commit_pushed(void *state) {
    const pushed_t *self = state;
    if (context_host(self->source->ctx)->store)
        inlet_set_durable(self->inlet, self->saved);
}

static void adjust_pushed(void *state, const void *config) {
    pushed_t *self = state;
    self->keys = config;
}

static const option_t options[] = {
    {.name = "max_queue",
     .type = OPTION_SIZE,
     .offset = offsetof(app_keys_t, max_queue),
     .fallback = "1MiB",
     .min = "1KiB",
     .max = "1GiB",
     .help = "How much may wait between the program and the job, before a push waits or is refused."},
    {.name = "replays",
     .type = OPTION_BOOL,
     .offset = offsetof(app_keys_t, replays),
     .fallback = "false",
     .help = "The program promises to push again, after a restart, what no checkpoint covers."},
    {0},
};

static const connector_t connector = {
    .define = define_pushed,
    .open = open_pushed,
    .close = close_pushed,
    .poll = poll_pushed,
    .snapshot = snapshot_pushed,
    .committed = commit_pushed,
    .adjust = adjust_pushed,
};

const source_type_t app_source = {
    .name = "app",
    .help = "Takes rows from the program that embeds the job.",
    .options = options,
    .config_size = sizeof(app_keys_t),
    .connector = &connector,
};
