// What joins one job's `app` sources and sinks, by name, to the program that embeds it. It lasts through reloads.
#pragma once

#include "operators/app/inlet.h"
#include "runtime/extensions.h"
#include "runtime/plan.h"

// The definition of an EXTENSION_SINK, which jobs share.
typedef struct {
    tocsin_row_fn *on_row;
    tocsin_epoch_fn *on_epoch; // May be NULL.
    void *context;
} app_callbacks_t;

// What one job has told them. Only the sink's running instance changes it.
typedef struct {
    app_callbacks_t callbacks;
    bool has_resumed;
    int64_t sealed;
} app_receiver_t;

// Whether a program has attached what every `app` node of the plan needs.
bool app_check(const plan_t *plan, tocsin_error_t *err);

// As a node opens. These check it likewise, and lend for as long as the plan's extensions last.
inlet_t *app_inlet(const plan_t *plan, const plan_node_t *source, tocsin_error_t *err);
app_receiver_t *app_receiver(const plan_t *plan, const plan_node_t *sink, tocsin_error_t *err);

// Lets the program find a source that is open and will not be turned back. Does nothing for any other node.
void app_offer_inlet(const plan_t *plan, const plan_node_t *node);

// For any thread. These see only the inlets that have been offered.

typedef struct {
    inlet_t *inlet;
    int64_t position; // Of its last push.
} app_mark_t;

inlet_t *app_find_inlet(const extensions_t *extensions, const char *name);
app_mark_t *app_mark_inlets(const extensions_t *extensions, arena_t *arena, size_t *count_p);
