// Rows for a program's callback.
//
// The job's own epoch numbers will not do for the program: one that changed nothing is not written, so its number is
// used again after a restart. This sink numbers only the epochs in which it had rows, and stores the number, which
// makes each of them a change.
#include "operators/sinks/sink.h"
#include "operators/app/app.h"
#include "runtime/context.h"
#include "runtime/foreign.h"
#include "runtime/memory.h"
#include "runtime/pack.h"

#include <stdlib.h>

typedef struct {
    context_t *ctx;
    vitals_t *vitals;
    app_receiver_t *receiver;
    const schema_t *schema;
    tocsin_row_t row;
    arena_t arena, scratch;
    bool has_rows;      // Since the last seal.
    bool awaits_commit; // Of that seal.
} caller_t;

static const char *tell(caller_t *self, tocsin_epoch_event_t event) {
    const app_callbacks_t *callbacks = &self->receiver->callbacks;
    if (!callbacks->on_epoch)
        return NULL;
    stopwatch_set(&self->vitals->calling, true);
    const char *failure = callbacks->on_epoch(callbacks->context, event, self->receiver->sealed);
    stopwatch_set(&self->vitals->calling, false);
    return failure;
}

static void heed(caller_t *self, const char *failure) {
    if (failure)
        context_fail(self->ctx, "its callback failed: %s", failure);
}

static void close_caller(void *state) {
    caller_t *self = state;
    arena_free(&self->arena);
    arena_free(&self->scratch);
    free(self);
}

// Only once for a job, so that numbers go on rising whatever a reload does to the sink's state.
static bool resume(caller_t *self, tocsin_error_t *err) {
    unpacker_t stored = {.rest = context_restored(self->ctx)};
    self->receiver->sealed = stored.rest.size ? unpack_integer(&stored) : 0;
    if (stored.failed || self->receiver->sealed < 0)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored epoch is damaged");
    const char *failure = tell(self, TOCSIN_EPOCH_RESUMED);
    self->receiver->has_resumed = !failure;
    return !failure || tocsin_error_set(err, TOCSIN_ERROR_RUN, "its callback failed: %s", failure);
}

static void *open_caller(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    app_receiver_t *receiver = app_receiver(context_host(ctx)->plan, node, err);
    if (!receiver)
        return NULL;
    caller_t *self = memory_alloc(sizeof *self);
    *self = (caller_t){ctx, context_vitals(ctx), receiver, .schema = plan_input_schema(&node->inputs[0])};
    self->row.columns = foreign_columns(self->schema, &self->arena, &self->row.count);
    if (self->receiver->has_resumed || resume(self, err))
        return self;
    close_caller(self);
    return NULL;
}

static void call_with_row(void *state, size_t port, const record_t *record) {
    (void)port;
    caller_t *self = state;
    if (context_has_failed(self->ctx))
        return;
    const app_callbacks_t *callbacks = &self->receiver->callbacks;
    arena_reset(&self->scratch);
    self->row.values = foreign_lend_row(self->schema, record->values, &self->scratch);
    self->has_rows = true;
    stopwatch_set(&self->vitals->calling, true);
    const char *failure = callbacks->on_row(callbacks->context, &self->row, self->receiver->sealed + 1);
    stopwatch_set(&self->vitals->calling, false);
    vitals_add(self->vitals, VITAL_OUT, !failure);
    heed(self, failure);
}

static void seal(void *state, buffer_t *out) {
    caller_t *self = state;
    if (self->has_rows && !context_has_failed(self->ctx)) {
        self->receiver->sealed++;
        self->has_rows = false;
        self->awaits_commit = context_host(self->ctx)->store != NULL;
        heed(self, tell(self, TOCSIN_EPOCH_SEALED));
    }
    pack_integer(out, self->receiver->sealed);
}

static void tell_of_commit(void *state) {
    caller_t *self = state;
    if (self->awaits_commit && !context_has_failed(self->ctx))
        heed(self, tell(self, TOCSIN_EPOCH_DURABLE));
    self->awaits_commit = false;
}

static const operator_t caller_operator = {
    .name = "app",
    .traits = OPERATOR_SINK | OPERATOR_CALLS_BACK,
    .open = open_caller,
    .close = close_caller,
    .record = call_with_row,
    .snapshot = seal,
    .committed = tell_of_commit,
};

static plan_node_t *plan_caller(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    (void)problems;
    plan_node_t *node = plan_add(plan, request->name, &caller_operator, NULL, NULL);
    plan_connect(plan, node, request->input);
    node->is_result = true;
    node->signature = "app epoch";
    node->detail = "the program's callback";
    return node;
}

static const option_t options[] = {{0}};

const sink_type_t app_sink = {
    .name = "app",
    .help = "Gives rows to a callback of the program that embeds the job.",
    .options = options,
    .plan = plan_caller,
};
