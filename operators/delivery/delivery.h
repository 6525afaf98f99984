// What the HTTP and exec sinks share: their keys, and the little that a receiver adds to the common operator.
#pragma once

#include "operators/delivery/parcel.h"
#include "operators/delivery/transport.h"
#include "operators/sinks/outbox.h"

// Each address of a sink has a bit in a parcel's `done`.
enum { DELIVERY_MAX_ADDRESSES = 16 };

typedef enum { OVERFLOW_BLOCK, OVERFLOW_DROP_OLDEST } overflow_t;

// A key that a type of sink does not have stays zero.
typedef struct {
    const char *url;
    strings_t urls;
    pairs_t headers;
    const char *ca_file;
    const char *routing_key;
    strings_t command;
    const char *dir;
    int64_t timeout;
    int64_t backoff, max_backoff;
    int64_t pace;
    int64_t batch;
    int64_t max_queue;
    int64_t stale_after;
    int64_t resend;
    int overflow;
    int delivery;
} delivery_keys_t;

// The rows of one request.
typedef struct {
    const letter_t *letters;
    size_t count;
    int64_t now;
    arena_t *scratch;
} bundle_t;

typedef struct {
    const char *name;
    bool needs_alerts;
    int64_t burst; // Requests that may go at once, ahead of `pace`.
    transport_t *(*open)(const delivery_spec_t *spec, context_t *ctx, tocsin_error_t *err);
    void (*write)(const delivery_spec_t *spec, const bundle_t *bundle, buffer_t *body);
} recipient_t;

struct delivery_spec {
    const recipient_t *recipient;
    delivery_keys_t keys;
    size_t address_count;
    const char *job;
    bool takes_alerts;
    bool replays;
};

extern const operator_t courier_operator;
extern const char *const delivery_overflow_choices[];

// Checks the keys that the sinks share, and adds the node. NULL after reporting problems.
plan_node_t *delivery_plan(plan_t *plan, const sink_request_t *request, const recipient_t *recipient,
                           const delivery_keys_t *keys, problems_t *problems);

// Entries for option tables.

#define DELIVERY_KEY(key, kind) .name = #key, .type = (kind), .offset = offsetof(delivery_keys_t, key)

#define DELIVERY_OPTIONS(default_timeout)                                                                              \
    {DELIVERY_KEY(timeout, OPTION_DURATION), .fallback = (default_timeout), .min = "1ms", .max = "1h",                 \
     .help = "How long one attempt may take."},                                                                        \
        {DELIVERY_KEY(backoff, OPTION_DURATION), .fallback = "250ms", .min = "1ms", .max = "1h",                       \
         .help = "The wait after a failed attempt. It doubles with each further failure."},                            \
        {DELIVERY_KEY(max_backoff, OPTION_DURATION), .fallback = "15s", .min = "1ms", .max = "1h",                     \
         .help = "The longest wait between attempts, unless the receiver asks for more."},                             \
        {DELIVERY_KEY(max_queue, OPTION_SIZE), .fallback = "1GiB", .min = "1KiB",                                      \
         .help = "The bound on undelivered rows."},                                                                    \
        {DELIVERY_KEY(overflow, OPTION_CHOICE), .fallback = "block", .choices = delivery_overflow_choices,             \
         .help = "At `max_queue`: hold the job's input back, or drop and count the oldest rows."},                     \
        OUTBOX_DELIVERY_OPTION(delivery_keys_t)

#define DELIVERY_HTTP_OPTIONS                                                                                          \
    {DELIVERY_KEY(headers, OPTION_PAIRS), .secret = true, .help = "Headers to add to each request."},                  \
        {DELIVERY_KEY(ca_file, OPTION_PATH), .help = "PEM certificates to trust in place of the system's."},           \
        DELIVERY_OPTIONS("10s")

#define DELIVERY_STALE_OPTION(default_age)                                                                             \
    {DELIVERY_KEY(stale_after, OPTION_DURATION), .fallback = (default_age), .min = "1s", .allows_never = true,         \
     .help = "Unsent alerts that both fired and resolved longer ago than this go out as one digest."}

#define DELIVERY_PACE_OPTION(default_pace)                                                                             \
    {DELIVERY_KEY(pace, OPTION_DURATION), .fallback = (default_pace), .max = "1h",                                     \
     .help = "The time between requests, in a long run of them."}
