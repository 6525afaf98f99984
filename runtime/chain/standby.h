// Lets keyed rules miss the rows that fail their guards.
//
// Such a row can still matter: it resolves a key that is firing. But once a rule has said that a key is at rest, it
// wants no more from such rows than the newest and the last of them. A standby keeps those once for all the
// rules with the same keys, and has a rule catch up before it needs them. A key that it does not know is at rest only
// for the rules that have no keys at all, so it stores nothing and may forget at any time.
#pragma once

#include "runtime/chain/instance.h"

// It lives in the arena. Its members have the keys and the input of `like`.
standby_t *standby_new(arena_t *arena, const plan_input_t *like, size_t seat_count);
bool standby_suits(const standby_t *self, const plan_input_t *input);
void standby_enrol(standby_t *self, port_t *port, size_t seat);

// Notes a row, and adds the members for which its key is not at rest.
void standby_note(standby_t *self, const record_t *record, uint64_t *seats);
// A member is about to get that row.
void standby_prepare(standby_t *self, size_t seat);

// Has the members catch up on one key. False if there was none that needed it.
bool standby_catch_up(standby_t *self);
// Has them catch up for good, and forgets every key.
void standby_release(standby_t *self);
