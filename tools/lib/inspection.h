// A node's state as lines: what `state` does alike in a running job and on a checkpoint.
#pragma once

#include "operators/relational/select.h"
#include "runtime/exhibit.h"
#include "tools/lib/view.h"

// Threads share it.
typedef struct {
    view_t view;
    const plan_node_t *step; // The operator whose state is shown.
    const exhibit_t *exhibit;
    // What makes the node's own columns of an aggregate's rows. Their conditions are not applied.
    const select_spec_t **selects;
    size_t select_count;
    const char *others; // The node's other steps that keep state, or NULL.
    atomic_bool has_named_others;
} inspection_t;

// The request names a node, or one step of it as `explain` does. NULL with the error set.
inspection_t *inspection_new(const topology_t *topology, const view_request_t *request, arena_t *arena,
                             tocsin_error_t *err);

// A walk through one instance of the step.
typedef struct {
    showing_t showing; // First, so that its functions can find the walk.
    inspection_t *inspection;
    context_t *context;
    viewer_t viewer;
    eval_t eval;
} inspector_t;

void inspector_init(inspector_t *self, inspection_t *inspection, context_t *context,
                    void (*send)(void *owner, text_t item), void *owner);
void inspector_free(inspector_t *self);
// Sends at most one line. False once the walk is over, or the limit has been reached.
bool inspector_step(inspector_t *self);
