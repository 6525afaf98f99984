// From a command's words to alerts and their keys. On a fault each fails the request, with the nearest name.
#pragma once

#include "actors/control/request.h"
#include "operators/alerts/matchers.h"

typedef struct {
    text_t *items;
    size_t count;
} words_t;

// One alert, and what its labels must be.
typedef struct {
    const plan_node_t *node;
    matchers_t matchers;
    matchers_t severity; // Those that the alert's own severity has met.
} choice_t;

typedef struct {
    choice_t *items;
    size_t count;
} selection_t;

words_t words_unpack(unpacker_t *in, arena_t *arena);

// NULL on a fault.
const plan_node_t *selection_find_alert(request_t *request, text_t name);
// Reads [ALERT [VALUE...]] [MATCHER...]. With no words it is every alert.
bool selection_read(request_t *request, words_t words, selection_t *selection);
// Reads a value for each of the alert's `by` columns, in their order. The word null in a column of text is that text.
const value_t *selection_read_key(request_t *request, const plan_node_t *alert, words_t words);

// The column that is an alert's `by` at that index.
const field_t *selection_by_field(const plan_node_t *alert, size_t index);
