// Asks the group's coordinator who has which partition, on a thread of its own.
#pragma once

#include "operators/kafka/cluster/spec.h"

typedef struct rollcall rollcall_t;

typedef enum { STAKE_NONE, STAKE_OWNER, STAKE_HEIR, STAKE_UNDECIDED } stake_t;

// Of a group that was not rebalancing, and that had this member.
typedef struct {
    int64_t asked_at; // By CLOCK_BOOTTIME.
    size_t members;
    stake_t stakes[CLUSTER_MOST_PARTITIONS]; // This member's.
} roll_t;

// Writes to the eventfd `news` when there is a roll to take.
rollcall_t *rollcall_start(const cluster_spec_t *spec, size_t partitions, int news, tocsin_error_t *err);
// It asks from now on until the group has settled, and then seldom.
void rollcall_ask(rollcall_t *self, const char *member_id);
// False if there is none since the last call.
bool rollcall_take(rollcall_t *self, roll_t *roll);
// Does nothing if *self_p is NULL.
void rollcall_destroy(rollcall_t **self_p);
