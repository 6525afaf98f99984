/* A processor: your own C, run on keyed state with timers by [processors.NAME]. See processors.md in the manual.
 *
 * A shared object defines `const tocsin_processor_t tocsin_processor`, and links against nothing: each function here
 * is inline, and goes through a table that the context points to.
 *
 * Threads. There is an instance for each actor that runs the node. Calls to one instance never overlap, though they
 * may come from different threads; different instances run at the same time. A callback must not block, nor let a C++
 * exception out.
 *
 * Ownership. A context, and all that is lent through it, is good only in the callback that got it, on that thread.
 * Whatever you pass in is copied before the function returns.
 *
 * Failure. A function that fails returns -1 and fails the callback, whatever that then returns; later calls in it do
 * nothing. A failed callback has no effect: its rows are not emitted, and its changes to state and timers are undone.
 *
 * Times are microseconds since 1970, UTC. */
#ifndef TOCSIN_PROCESSOR_H
#define TOCSIN_PROCESSOR_H

#include "base.h"
#include "value.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A release runs processors of its own ABI and of every earlier one. Structs only gain members, at their ends. */
#define TOCSIN_PROCESSOR_ABI 1

typedef enum {
    TOCSIN_EVENT_TIME = 0, /* The input's watermark. */
    TOCSIN_WALL_CLOCK = 1  /* Virtual under `tocsin test`. */
} tocsin_clock_t;

/* Only Tocsin makes these two. */
typedef struct tocsin_timer {
    const char *name;
    int64_t time; /* What it was set for. */
    tocsin_clock_t clock;
} tocsin_timer_t;

typedef struct tocsin_context {
    const struct tocsin_host *host;
} tocsin_context_t;

/* Callbacks return 0, or anything else to fail. Only `abi` and `row` are required. */
typedef struct tocsin_processor {
    uint32_t abi; /* TOCSIN_PROCESSOR_ABI */

    /* The SQL types of a key's state, such as "STRUCT<n: BIGINT, since: TIMESTAMP>", or NULL for what it does not keep.
     * State that was stored under other types is refused. */
    const char *value_type;
    const char *map_key_type;
    const char *map_value_type;
    /* The names that the node's `options` may have. Ends with NULL. */
    const char *const *options;

    /* Makes an instance. It is also called, and `close` after it, whenever a topology is loaded, to check the node.
     * `*self_p` starts as NULL, or as the data that was registered. Nothing in an instance is checkpointed. */
    int (*open)(void **self_p, tocsin_context_t *context);
    /* Follows each `open` that returned 0. */
    void (*close)(void *self);
    int (*row)(void *self, tocsin_context_t *context, const tocsin_row_t *row);
    /* The timer is no longer set. */
    int (*timer)(void *self, tocsin_context_t *context, const tocsin_timer_t *timer);
    /* The key has had no row for `ttl`. Its state and timers are forgotten when this returns. */
    int (*expire)(void *self, tocsin_context_t *context);
} tocsin_processor_t;

/* What a shared object defines, unless the node's `symbol` gives another name. */
extern TOCSIN_API const tocsin_processor_t tocsin_processor;

/* For a program that embeds libtocsin: lets its topologies say `registered = "NAME"`. The struct and its strings are
 * copied. `data` is yours, is shared by every instance, and must outlast the jobs. One thread at a time may change a
 * set-up. */
TOCSIN_API tocsin_code_t tocsin_setup_processor(tocsin_setup_t *setup, const char *name,
                                                const tocsin_processor_t *processor, void *data);

/* Use the functions below it instead. */
struct tocsin_host {
    uint32_t abi;
    int (*fail)(tocsin_context_t *context, const char *message);
    const char *(*option)(tocsin_context_t *context, const char *name);
    int (*option_duration)(tocsin_context_t *context, const char *name, int64_t *duration_p);
    const tocsin_column_t *(*from_columns)(tocsin_context_t *context, size_t *count_p);
    const tocsin_column_t *(*schema_columns)(tocsin_context_t *context, size_t *count_p);
    const tocsin_column_t *(*by_columns)(tocsin_context_t *context, size_t *count_p);
    int64_t (*time)(tocsin_context_t *context);
    int64_t (*now)(tocsin_context_t *context, tocsin_clock_t clock);
    tocsin_row_t (*key)(tocsin_context_t *context);
    int (*emit)(tocsin_context_t *context, const tocsin_value_t *values, size_t count);
    tocsin_value_t (*value_get)(tocsin_context_t *context);
    int (*value_set)(tocsin_context_t *context, tocsin_value_t value);
    int (*map_get)(tocsin_context_t *context, tocsin_value_t key, tocsin_value_t *value_p);
    int (*map_put)(tocsin_context_t *context, tocsin_value_t key, tocsin_value_t value);
    int (*map_remove)(tocsin_context_t *context, tocsin_value_t key);
    size_t (*map_size)(tocsin_context_t *context);
    int (*map_first)(tocsin_context_t *context, tocsin_value_t *key_p, tocsin_value_t *value_p);
    int (*map_next)(tocsin_context_t *context, tocsin_value_t *key_p, tocsin_value_t *value_p);
    int (*timer_set)(tocsin_context_t *context, tocsin_clock_t clock, const char *name, int64_t time);
    int (*timer_get)(tocsin_context_t *context, tocsin_clock_t clock, const char *name, int64_t *time_p);
    int (*timer_cancel)(tocsin_context_t *context, tocsin_clock_t clock, const char *name);
    int (*forget)(tocsin_context_t *context);
};

/* ---- In any callback ---- */

/* Fails the callback with this message, and returns -1. */
static inline int tocsin_fail(tocsin_context_t *context, const char *message) {
    return context->host->fail(context, message);
}

/* One of the node's `options` as text, or NULL if it is not set. It is good until `close`. */
static inline const char *tocsin_option(tocsin_context_t *context, const char *name) {
    return context->host->option(context, name);
}

/* Reads an option such as "30m" as microseconds. If it is not set, `*duration_p` is left as it is. */
static inline int tocsin_option_duration(tocsin_context_t *context, const char *name, int64_t *duration_p) {
    return context->host->option_duration(context, name, duration_p);
}

/* The columns of the rows that it gets. They are good until `close`. */
static inline const tocsin_column_t *tocsin_from_columns(tocsin_context_t *context, size_t *count_p) {
    return context->host->from_columns(context, count_p);
}

/* Likewise, those of the node's `schema`. */
static inline const tocsin_column_t *tocsin_schema_columns(tocsin_context_t *context, size_t *count_p) {
    return context->host->schema_columns(context, count_p);
}

/* Likewise, those of the node's `by`. */
static inline const tocsin_column_t *tocsin_by_columns(tocsin_context_t *context, size_t *count_p) {
    return context->host->by_columns(context, count_p);
}

/* ---- In `row`, `timer` and `expire` ---- */

/* The event time of this call, which the rows that it emits have. In `row` it is that row's. */
static inline int64_t tocsin_time(tocsin_context_t *context) {
    return context->host->time(context);
}

/* The wall clock, or the watermark, which is INT64_MIN until there is one. */
static inline int64_t tocsin_now(tocsin_context_t *context, tocsin_clock_t clock) {
    return context->host->now(context, clock);
}

/* The `by` columns of the key that this call is for. */
static inline tocsin_row_t tocsin_key(tocsin_context_t *context) {
    return context->host->key(context);
}

/* Emits a row, with a value for each column of the node's `schema`. */
static inline int tocsin_emit(tocsin_context_t *context, const tocsin_value_t *values, size_t count) {
    return context->host->emit(context, values, count);
}

/* The key's value, which is NULL until it is set. What is lent stays as it is when the state changes. */
static inline tocsin_value_t tocsin_value_get(tocsin_context_t *context) {
    return context->host->value_get(context);
}

static inline int tocsin_value_set(tocsin_context_t *context, tocsin_value_t value) {
    return context->host->value_set(context, value);
}

/* Returns 1 if the key's map has such an entry. Otherwise it returns 0, and gives NULL. `value_p` may be NULL. */
static inline int tocsin_map_get(tocsin_context_t *context, tocsin_value_t key, tocsin_value_t *value_p) {
    return context->host->map_get(context, key, value_p);
}

/* `key` is not NULL. A new entry goes last, and one that is replaced keeps its place. */
static inline int tocsin_map_put(tocsin_context_t *context, tocsin_value_t key, tocsin_value_t value) {
    return context->host->map_put(context, key, value);
}

/* Returns 1 if there was such an entry, else 0. */
static inline int tocsin_map_remove(tocsin_context_t *context, tocsin_value_t key) {
    return context->host->map_remove(context, key);
}

static inline size_t tocsin_map_size(tocsin_context_t *context) {
    return context->host->map_size(context);
}

/* These walk the map from its oldest entry. They return 1 with an entry, and 0 at the end. Entries may be put and
 * removed meanwhile. Either pointer may be NULL. There is one walk at a time, and it ends with the callback. */
static inline int tocsin_map_first(tocsin_context_t *context, tocsin_value_t *key_p, tocsin_value_t *value_p) {
    return context->host->map_first(context, key_p, value_p);
}

static inline int tocsin_map_next(tocsin_context_t *context, tocsin_value_t *key_p, tocsin_value_t *value_p) {
    return context->host->map_next(context, key_p, value_p);
}

/* Sets the key's timer of that clock and name, or moves it. A name is UTF-8, of at most 255 bytes. A timer whose time
 * has passed fires after this callback. */
static inline int tocsin_timer_set(tocsin_context_t *context, tocsin_clock_t clock, const char *name, int64_t time) {
    return context->host->timer_set(context, clock, name, time);
}

/* Returns 1 and gives its time if the timer is set, else 0. `time_p` may be NULL. */
static inline int tocsin_timer_get(tocsin_context_t *context, tocsin_clock_t clock, const char *name, int64_t *time_p) {
    return context->host->timer_get(context, clock, name, time_p);
}

/* Returns 1 if the timer was set, else 0. */
static inline int tocsin_timer_cancel(tocsin_context_t *context, tocsin_clock_t clock, const char *name) {
    return context->host->timer_cancel(context, clock, name);
}

/* Clears the key's value and map, and cancels its timers. A key that has none of these takes no room. */
static inline int tocsin_forget(tocsin_context_t *context) {
    return context->host->forget(context);
}

#ifdef __cplusplus
}
#endif

#endif
