// How an operator shows its state as rows, for a person to read. Looking changes no result and nothing that is stored.
#pragma once

#include "runtime/context.h"

// One walk through one instance's state. Records may pass between any two rows.
typedef struct showing showing_t;

struct showing {
    // Is lent each row. `schema` is the exhibit's, with perhaps more columns hidden.
    void (*take)(showing_t *self, const schema_t *schema, const value_t *row);
    // Is told of a row that cannot be worked out.
    void (*skip)(showing_t *self, const char *why);

    // For the operator: room for a row of the exhibit's schema, and for what it borrows.
    value_t *row;
    arena_t scratch;
    // How far it has come within the entry. Each entry starts with the time TIME_MIN, and zeroes.
    struct showing_place {
        int64_t time;
        size_t part, count;
    } place;

    state_walker_t walker; // The runtime's own.
};

// An operator's own may begin with this one.
struct exhibit {
    const schema_t *schema;
    bool is_output; // Its rows are those that the operator would emit now, so its schema is the node's.
    bool is_main;   // It is what a person asks for first, of a node with several.
    // Gives `showing` the next row, if any, of an entry of the operator's first table. False if no more follow.
    bool (*show)(const exhibit_t *self, void *instance, const void *entry, showing_t *showing);
};

// For an operator: a schema of some of its input's columns, followed by `more`.
const schema_t *exhibit_keyed_schema(arena_t *arena, const schema_t *input, columns_t keys, const field_t *more,
                                     size_t count);
// Starts the row with the values of a key, which has the exhibit's first `count` columns. Returns what follows them.
value_t *showing_put_key(showing_t *self, const exhibit_t *exhibit, size_t count, text_t key);

// NULL for TIME_MIN and TIME_NEVER.
static inline value_t exhibit_time(int64_t time) {
    return time == TIME_MIN || time == TIME_NEVER ? VALUE_NULL : value_integer(time);
}

// For whoever looks: sets all but `take` and `skip`.
void showing_init(showing_t *self, const exhibit_t *exhibit);
void showing_free(showing_t *self);
// Shows at most one row, between two records. False once the walk is over. An entry that is there throughout is shown
// once, and none is shown twice.
bool showing_step(showing_t *self, const exhibit_t *exhibit, context_t *context);
