// What `tap` and `state` share: which rows of a node someone wants, and how each becomes a line.
#pragma once

#include "config/topology.h"
#include "runtime/pack.h"

#include <stdatomic.h>

typedef enum { VIEW_JSON, VIEW_READABLE, VIEW_IN_COLOUR } view_style_t;

// The arguments of both requests. Each item of the answer is a line without its newline, or a note.
typedef struct {
    const char *node;
    const char *where; // Or NULL.
    int64_t limit;     // 0 for none.
    view_style_t style;
} view_request_t;

// The first byte of an item that is a remark for a person. No line has a control character there, but for an escape.
#define VIEW_NOTE '\1'

void view_request_pack(const view_request_t *self, buffer_t *out);
// False, with `in->failed` set, if it is malformed.
bool view_request_unpack(view_request_t *self, unpacker_t *in, arena_t *arena);
// The user's node of that name. NULL with the error set, which offers the nearest.
const node_t *view_find_node(const topology_t *topology, const char *name, tocsin_error_t *err);

typedef enum { VIEW_WHERE_FAILS, VIEW_ROW_FAILS, VIEW_COLUMN_FAILS, VIEW_FAULTS } view_fault_t;

// Threads share it. Zero it, and set the first four.
typedef struct {
    const view_request_t *request;
    const schema_t *schema; // Its hidden columns can be tested, and are not shown.
    bool is_alerts;
    const extensions_t *extensions; // May be NULL.
    const expr_t *where;
    _Atomic int64_t taken;
    atomic_bool has_complained[VIEW_FAULTS];
} view_t;

// Compiles the request's condition over the schema. False with the error set.
bool view_compile(view_t *self, arena_t *arena, tocsin_error_t *err);

// One thread's means to use a view. Zero it, and set the first two.
typedef struct {
    void (*send)(void *owner, text_t item);
    void *owner;
    eval_t eval;
    buffer_t line;
} viewer_t;

void viewer_free(viewer_t *self);
PRINTF_LIKE(2) void viewer_note(viewer_t *self, const char *format, ...);
// Sends a note of the fault, unless the view has had one of its kind.
void viewer_complain(viewer_t *self, view_t *view, view_fault_t fault, const char *why);
// Sends the row's line, unless the limit has been reached. `schema` is the view's, with perhaps more columns hidden.
void viewer_show(viewer_t *self, view_t *view, const schema_t *schema, const value_t *row);

static inline bool viewer_wants(viewer_t *self, view_t *view, const value_t *row, int64_t now) {
    if (!view->where)
        return true;
    eval_begin(&self->eval, row, now);
    value_t verdict = expr_run(view->where, &self->eval);
    if (self->eval.failed)
        viewer_complain(self, view, VIEW_WHERE_FAILS, self->eval.error);
    return !self->eval.failed && value_is_true(verdict);
}

static inline bool view_is_full(const view_t *self) {
    return self->request->limit && atomic_load(&self->taken) >= self->request->limit;
}
