// One partition on this member, on a thread of its own: it may stand by, then takes over, and runs the job until that
// ends. It is not used again. Only the member's loop calls these.
#pragma once

#include "operators/kafka/cluster/internal_topics.h"
#include "tools/lib/cluster/member.h"
#include "tools/lib/cluster/premises.h"

typedef struct seat seat_t;

// What a member's seats share.
typedef struct {
    const plan_t *plan;
    strings_t reset;
    member_watcher_t *watcher;
    budget_t *budget;
    premises_t premises;
    cluster_shape_t shape;
    int news; // An eventfd, written when a seat has ended.
} venue_t;

typedef enum {
    SEAT_RELEASED, // As it was asked to, with a last checkpoint if it ran.
    SEAT_OUSTED,   // Its lease lapsed, or it was fenced.
    SEAT_TROUBLED, // By Kafka.
    SEAT_FAILED,
    SEAT_REFUSED, // Trying again would not help.
} seat_end_t;

typedef struct {
    seat_end_t end;
    bool has_run;
    bool has_committed; // Since its job started.
    int64_t ran_for;
    tocsin_error_t failure;
    const char *remedy; // One of the venue's `reset`, if the failure advises resetting it.
} seat_outcome_t;

// It stands by until it is promoted.
seat_t *seat_new(const venue_t *venue, size_t partition, tocsin_error_t *err);
// The lease is by CLOCK_BOOTTIME. `remedy` is NULL, or a node to reset even if its signature fits.
void seat_promote(seat_t *self, int64_t lease_until, const char *remedy);
bool seat_is_promoted(const seat_t *self);
// A lease that has lapsed stays so, and the seat is dropped.
void seat_renew(seat_t *self, int64_t now, int64_t lease_until);
// Has it end, after a last checkpoint if it runs.
void seat_release(seat_t *self);
// Has it end at once, sending nothing further.
void seat_drop(seat_t *self);
bool seat_is_leaving(const seat_t *self);
bool seat_has_ended(const seat_t *self);
// From any thread.
stats_partition_t seat_view(const seat_t *self);
// Waits for its end.
seat_outcome_t seat_destroy(seat_t **self_p);
