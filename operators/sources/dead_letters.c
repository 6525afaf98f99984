// `_dead_letters`: every node's rejects as one stream, on the wall clock.
#include "operators/sources/source.h"
#include "operators/sources/timeline.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    timeline_t timeline;
    value_t *row;
    bool has_started;
} letters_t;

static void close_letters(void *state) {
    letters_t *self = state;
    timeline_free(&self->timeline);
    free(self->row);
    free(self);
}

static void *open_letters(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    letters_t *self = memory_zalloc(1, sizeof *self);
    self->row = memory_zalloc(node->schema->field_count, sizeof *self->row);
    unpacker_t stored = {.rest = context_restored(ctx)};
    timeline_init(&self->timeline, ctx, (time_rules_t){0}, stored.rest.size ? &stored : NULL);
    if (!stored.failed)
        return self;
    tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored time is damaged");
    close_letters(self);
    return NULL;
}

// A source in the same chain is polled first, and may reject a record before this has been polled at all.
static void start(letters_t *self) {
    if (!self->has_started) {
        self->has_started = true;
        timeline_start(&self->timeline);
    }
}

static void pass_letter(void *state, size_t port, const record_t *letter) {
    (void)port;
    letters_t *self = state;
    start(self);
    // One from another actor may be older than the watermark, and must not become late in its turn.
    int64_t time = time_max(letter->time, self->timeline.watermark);
    memcpy(self->row, letter->values, dead_letter_schema.field_count * sizeof *self->row);
    self->row[0] = value_integer(time);
    timeline_emit(&self->timeline, NULL, &(record_t){self->row, time, letter->arrival});
}

static void poll_letters(void *state) {
    letters_t *self = state;
    start(self);
    timeline_settle(&self->timeline, timeline_now(&self->timeline), true);
}

static void snapshot_letters(void *state, buffer_t *out) {
    letters_t *self = state;
    timeline_save(&self->timeline, out);
}

static const operator_t letters_operator = {
    .name = "dead_letters",
    .traits = OPERATOR_OWN_TIME,
    .open = open_letters,
    .close = close_letters,
    .record = pass_letter,
    .poll = poll_letters,
    .snapshot = snapshot_letters,
};

plan_node_t *dead_letters_plan(plan_t *plan) {
    plan_node_t *node = plan_add(plan, "_dead_letters", &letters_operator, NULL, &dead_letter_schema);
    node->is_result = true;
    node->signature = "arrival time";
    node->detail = "the records that could not be used";
    plan->dead_letters = node;
    return node;
}
