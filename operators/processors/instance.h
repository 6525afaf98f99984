// One running processor, for the files of this folder alone.
#pragma once

#include "operators/processors/holdings.h"
#include "runtime/exhibit.h"
#include "runtime/log.h"

enum { TIMER_NAME_MAX = 255 };

// A row that waits for its callback to succeed.
typedef struct emission {
    struct emission *next;
    value_t values[];
} emission_t;

// What lasts for one callback.
typedef struct {
    bool has_key; // False in `open`.
    bool has_failed;
    int64_t time;
    const tocsin_timer_t *timer; // The one that fired, or NULL.
    int64_t streak;              // How many before it in a row were set with no time to wait.
    const value_t *key;          // Once it has been unpacked.
    text_t cursor;               // The entry that a walk of the map gave last. Empty at its start.
    emission_t *first, *last;
} call_t;

typedef struct {
    tocsin_context_t context; // First, so that the user's pointer leads here.
    const processor_spec_t *spec;
    context_t *ctx;
    void *user;
    bool is_open;

    arena_t arena;
    const schema_t *key_schema;
    tocsin_row_t input, output, key; // Their columns.

    holdings_t holdings;
    call_t call;
    tocsin_error_t error;
    buffer_t name, payload;
    arena_t scratch; // For one function of the host's.

    bool has_started, has_ended;
    int64_t wake_at;
    log_limit_t lost_timers;
} processor_t;

extern const struct tocsin_host processor_host;

// Fails the callback, unless it has failed already. Returns -1.
PRINTF_LIKE(2) int processor_refuse(processor_t *self, const char *format, ...);
// The `by` columns of the key in hand.
const value_t *processor_key(processor_t *self);
const exhibit_t *processor_exhibit(const plan_node_t *node, arena_t *arena);
