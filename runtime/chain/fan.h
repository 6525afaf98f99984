// Passes one stream to many inputs, at a cost that follows the rules which a row concerns and not their number.
//
// A row goes to the inputs whose guards it may meet, in their order. A watermark goes to those with a deadline that it
// reaches. The others hear the time before their next row, and learn their count of rows when the fan is levelled.
#pragma once

#include "runtime/chain/instance.h"

// With fewer guarded inputs than this, their own tests are as cheap.
enum { FAN_LEAST_GUARDED = 4 };

// Whether a fan could keep rows from the node.
bool fan_can_guard(const plan_node_t *node);

// It lives in the chain's arena.
fan_t *fan_new(chain_t *chain);
void fan_add(fan_t *self, port_t *port);
// Once all its inputs are added, and everything downstream of them is wired.
void fan_finish(fan_t *self);
receiver_t fan_receiver(fan_t *self);

void fan_record(fan_t *self, const record_t *record);
void fan_notice(fan_t *self, const notice_t *notice);
// Brings every input's watermark and count up to date. Call it before anything else touches the operators downstream.
void fan_level(fan_t *self);
// Does that, unless it was done a moment ago and no deadline in another chain is known to wait for it.
void fan_end_turn(fan_t *self);
// When it wants a turn for what it has put off, or TIME_NEVER.
int64_t fan_next_wake(const fan_t *self);

typedef enum {
    CATCH_UP_SLICE, // If there is time, so that less is left for a snapshot.
    CATCH_UP_ALL,
    CATCH_UP_FOR_GOOD, // The operators may be about to leave the fan.
} catch_up_t;

// Tells keyed inputs of the rows that they have missed.
void fan_catch_up(fan_t *self, catch_up_t how);
