// A real sink on the harness's clock, whose transport is the test.
#pragma once

#include "operators/delivery/delivery.h"
#include "tests/support/harness.h"

// The harness's clock starts here.
#define POST_START (1000 * DAY)

typedef struct {
    harness_t *h;
    const plan_node_t *input;
    const plan_node_t *sink;
    delivery_keys_t keys;
    bool takes_alerts, replays;

    attempt_t answers[DELIVERY_MAX_ADDRESSES]; // What each address answers: zeroed, it takes everything.
    const char *poison;                        // A request with this in it is refused.
    bool is_silent;                            // No request ends.
    buffer_t requests[DELIVERY_MAX_ADDRESSES];
    buffer_t log;
} post_t;

// The one post of this test, with keys to adjust before it starts. Plain rows are `n INT`.
post_t *post_new(bool takes_alerts);
void post_start(const char *type);
void post_destroy(void);
// Opens the plan again from the last checkpoint.
void post_crash(void);

// Times are ages: so long before now.
void post_fire(const char *id, int64_t started);
void post_resolve(const char *id, int64_t started, int64_t ended);
// `labels` is names and values in turn, ending with NULL.
void post_alert(const char *severity, const char *summary, const char *const *labels);

// The bodies sent to that address since the last call, a line each.
const char *post_take(size_t address);
// Likewise, but only the values of the members so named, with spaces between them.
const char *post_take_values(size_t address, const char *name);
size_t post_count(const char *text, const char *part);
int64_t post_vital(vital_t vital);
