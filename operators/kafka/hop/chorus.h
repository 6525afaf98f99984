// One watermark made from those of a hop's senders. The slowest holds it, and so does one that says nothing.
//
// An idle sender must not hold time, but its member may be lost at any moment while rows gather in its partitions. So
// it lets time pass only pulse by pulse: each pulse brings it to where the others were at the one before. Times of
// pulses are the broker's, so a replay of the topic comes to the same watermarks.
#pragma once

#include "runtime/pack.h"
#include "runtime/time/clock.h"

typedef struct {
    int64_t watermark;
    int64_t pledge; // Where its next pulse will bring it.
    bool is_idle;
} voice_t;

typedef struct {
    voice_t *voices;
    size_t count, idle_count;
    int64_t watermark;
    // Of what senders gave before there was a watermark: the earliest beginning and the latest resumption, or TIME_MIN.
    int64_t began, resumed;
    int64_t idle_lag; // As in hop_t.
    // While all are idle, time moves on from `idle_base` at `idle_since`. That is TIME_MIN until there is a base.
    int64_t idle_base, idle_since;
} chorus_t;

void chorus_init(chorus_t *self, size_t count, int64_t idle_lag);
void chorus_free(chorus_t *self);

void chorus_wake(chorus_t *self, size_t sender);
void chorus_advance(chorus_t *self, size_t sender, int64_t watermark);
// With nothing waiting for it, idleness leaves time where it makes no row late.
void chorus_pulse(chorus_t *self, size_t sender, int64_t watermark, int64_t at, bool is_awaited);
void chorus_offer_origin(chorus_t *self, int64_t origin, bool is_resumed);
// TIME_MIN if none was offered. Once there is a watermark, one that was offered is final.
int64_t chorus_origin(const chorus_t *self);

static inline bool chorus_is_idle(const chorus_t *self) {
    return self->idle_count == self->count;
}

void chorus_save(const chorus_t *self, buffer_t *out);
void chorus_restore(chorus_t *self, unpacker_t *in);
