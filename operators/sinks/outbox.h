// The lines that a sink has yet to write. It writes them without blocking, pushes back when they pile up, and keeps
// an epoch or the job's end waiting until they are out. A sink whose peer may be away for long saves them in the epoch
// instead.
//
// A sink's state starts with its outbox, so the functions that take `void *` serve as its operator's.
#pragma once

#include "operators/formats/format.h"
#include "operators/sinks/sink.h"
#include "runtime/context.h"

typedef struct outbox outbox_t;

struct outbox {
    context_t *ctx;
    const char *name;
    const schema_t *schema;
    void (*encode)(const schema_t *schema, const value_t *row, buffer_t *out);
    bool is_packed; // Rows are MessagePack, not lines.
    // Writes what it can at once, and returns how much. If that is not all, it has arranged a poll or failed the job.
    size_t (*write)(outbox_t *self, text_t bytes);

    vitals_t *vitals;
    buffer_t bytes;
    size_t sent;  // Of `bytes`. A line that is partly sent is kept whole.
    size_t owed;  // Of `bytes`: those from before the marker of the epoch that is held.
    int64_t rows; // Not wholly sent.
    // Of this run's rows, sent ones included: how many came before the last save, and before the last that committed.
    int64_t saved_through, kept_through;
    bool is_stalled; // The last write fell short, so only a poll tries again.
    bool is_congested;
    bool has_ended;
};

// The caller then sets `write`, and `encode` or a format.
void outbox_init(outbox_t *self, const plan_node_t *node, context_t *ctx);
void outbox_set_format(outbox_t *self, const format_t *format);
// Counts and reports what was never written.
void outbox_free(outbox_t *self);
// Takes back what outbox_save stored. False if that is damaged.
bool outbox_restore(outbox_t *self, tocsin_error_t *err);
// Writes now, even if it is stalled.
void outbox_send(outbox_t *self);
// The line that was partly sent is to be sent again from its start.
void outbox_rewind(outbox_t *self);

void outbox_record(void *state, size_t port, const record_t *record);
void outbox_flush(void *state);
void outbox_poll(void *state);
void outbox_end(void *state);
// Holds the epoch until the rows before its marker are out.
void outbox_snapshot(void *state, buffer_t *out);
// In place of that: stores those rows, if the job has a store. It goes with outbox_committed and outbox_restore.
void outbox_save(void *state, buffer_t *out);
void outbox_committed(void *state);

typedef enum { DELIVERY_AT_LEAST_ONCE, DELIVERY_EXACTLY_ONCE } delivery_t;

extern const char *const outbox_delivery_choices[];

// The entry for `delivery` in the option table of `keys`.
#define OUTBOX_DELIVERY_OPTION(keys)                                                                                   \
    {.name = "delivery",                                                                                               \
     .type = OPTION_CHOICE,                                                                                            \
     .offset = offsetof(keys, delivery),                                                                               \
     .fallback = "at-least-once",                                                                                      \
     .choices = outbox_delivery_choices,                                                                               \
     .help = "What a crash may do to the output: at-least-once may repeat rows; file and kafka sinks can be "          \
             "exactly-once."}

// Adds the sink's node, which is given `config`. NULL after reporting problems. It refuses exactly-once: a sink that
// offers that checks for it by itself.
plan_node_t *outbox_plan(plan_t *plan, const sink_request_t *request, const operator_t *op, const void *config,
                         int delivery, problems_t *problems);
