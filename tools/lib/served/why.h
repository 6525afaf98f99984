// What `tocsin why` has found out, for the files that gather it and word it.
#pragma once

#include "actors/control/request.h"
#include "actors/control/stats.h"
#include "operators/alerts/inquiry.h"
#include "operators/delivery/receipts.h"

// A part of a condition, with its value on the last row.
typedef struct {
    size_t depth; // 0 for the whole.
    const char *expression;
    const type_t *type;
    value_t value;
    const char *error; // Or NULL.
} term_t;

typedef struct {
    const char *name;
    term_t *terms; // The whole comes first. With no row there is only that, and it is NULL.
    size_t count;
} condition_t;

typedef struct {
    const stats_node_t *sink;
    bool is_direct; // No query comes between.
    bool is_traced;
    text_t id;
    bool has_resolved;
    tracing_t tracing;
} route_t;

typedef struct {
    arena_t *arena;
    bool wants_json;
    const plan_node_t *node;
    const alert_spec_t *spec;
    const value_t *key;
    text_t spellings[2]; // Of the key: as it was given, and with NULL for the text "null".
    dossier_t dossier;
    int merit;        // Of the dossier, among those that instances have given.
    size_t partition; // In a cluster: the one that gave it.

    const stats_t *stats;
    condition_t conditions[2];
    size_t condition_count;
    const stats_node_t **inputs; // Everything upstream, and then the alert.
    size_t input_count;
    route_t *routes;
    size_t route_count;
} why_t;

// why_reason.c

void why_weigh_conditions(why_t *self);
// "quiet", "pending" or "firing".
const char *why_phase(const why_t *self);
// When it entered that phase, or TIME_MIN.
int64_t why_since(const why_t *self);
const char *why_reason(const why_t *self);
// What happens at the deadline: "fires", "resolves" or "expires".
const char *why_prospect(const why_t *self);
// The source whose watermark is the slowest, or "".
const char *why_held_by(const why_t *self);
const char *why_transition_name(transition_kind_t kind);

void why_write_text(const why_t *self, buffer_t *out);
void why_write_json(const why_t *self, buffer_t *out);
