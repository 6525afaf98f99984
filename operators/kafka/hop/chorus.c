#include "operators/kafka/hop/chorus.h"

#include "runtime/memory.h"

#include <stdlib.h>

void chorus_init(chorus_t *self, size_t count, int64_t idle_lag) {
    *self = (chorus_t){.voices = memory_zalloc(count, sizeof *self->voices), .count = count, .idle_lag = idle_lag};
    self->watermark = self->began = self->resumed = self->idle_base = self->idle_since = TIME_MIN;
    for (size_t i = 0; i < count; i++)
        self->voices[i].watermark = self->voices[i].pledge = TIME_MIN;
}

void chorus_free(chorus_t *self) {
    free(self->voices);
}

static void raise_voice(chorus_t *self, voice_t *voice, int64_t watermark) {
    if (watermark <= voice->watermark)
        return;
    bool was_slowest = voice->watermark == self->watermark;
    voice->watermark = watermark;
    for (size_t i = 0; was_slowest && i < self->count; i++)
        watermark = time_min(watermark, self->voices[i].watermark);
    if (was_slowest)
        self->watermark = watermark;
}

void chorus_wake(chorus_t *self, size_t sender) {
    voice_t *voice = &self->voices[sender];
    self->idle_count -= voice->is_idle;
    self->idle_since = voice->pledge = TIME_MIN;
    voice->is_idle = false;
}

void chorus_advance(chorus_t *self, size_t sender, int64_t watermark) {
    chorus_wake(self, sender);
    raise_voice(self, &self->voices[sender], watermark);
}

static int64_t slowest_active(const chorus_t *self) {
    int64_t slowest = TIME_NEVER;
    for (size_t i = 0; i < self->count; i++)
        if (!self->voices[i].is_idle)
            slowest = time_min(slowest, self->voices[i].watermark);
    return slowest;
}

static int64_t idle_time(chorus_t *self, int64_t at, bool is_awaited) {
    int64_t fastest = TIME_MIN;
    for (size_t i = 0; i < self->count; i++)
        fastest = time_max(fastest, self->voices[i].watermark);
    int64_t origin = chorus_origin(self);
    if (self->idle_since == TIME_MIN && (fastest != TIME_MIN || origin != TIME_MIN)) {
        self->idle_base = fastest != TIME_MIN ? fastest : time_add(origin, -self->idle_lag);
        self->idle_since = at;
    }
    if (!is_awaited || self->idle_since == TIME_MIN)
        return fastest;
    return time_max(fastest, time_add(self->idle_base, time_add(at, -self->idle_since)));
}

void chorus_pulse(chorus_t *self, size_t sender, int64_t watermark, int64_t at, bool is_awaited) {
    voice_t *voice = &self->voices[sender];
    raise_voice(self, voice, time_max(watermark, voice->pledge));
    self->idle_count += !voice->is_idle;
    voice->is_idle = true;
    voice->pledge = chorus_is_idle(self) ? idle_time(self, at, is_awaited) : slowest_active(self);
}

void chorus_offer_origin(chorus_t *self, int64_t origin, bool is_resumed) {
    // What an earlier topology left in the topic can make a watermark before any origin.
    if (self->watermark != TIME_MIN && chorus_origin(self) != TIME_MIN)
        return;
    if (is_resumed)
        self->resumed = time_max(self->resumed, origin);
    else if (self->began == TIME_MIN || origin < self->began)
        self->began = origin;
}

int64_t chorus_origin(const chorus_t *self) {
    bool has_both = self->began != TIME_MIN && self->resumed != TIME_MIN;
    return has_both ? time_min(self->began, self->resumed) : time_max(self->began, self->resumed);
}

void chorus_save(const chorus_t *self, buffer_t *out) {
    pack_integer(out, self->began);
    pack_integer(out, self->resumed);
    pack_integer(out, self->idle_base);
    pack_integer(out, self->idle_since);
    pack_array(out, self->count);
    for (size_t i = 0; i < self->count; i++) {
        pack_integer(out, self->voices[i].watermark);
        pack_integer(out, self->voices[i].pledge);
        pack_bool(out, self->voices[i].is_idle);
    }
}

void chorus_restore(chorus_t *self, unpacker_t *in) {
    self->began = unpack_integer(in);
    self->resumed = unpack_integer(in);
    self->idle_base = unpack_integer(in);
    self->idle_since = unpack_integer(in);
    in->failed |= unpack_array(in) != self->count;
    self->watermark = TIME_NEVER;
    for (size_t i = 0; i < self->count; i++) {
        voice_t *voice = &self->voices[i];
        voice->watermark = unpack_integer(in);
        voice->pledge = unpack_integer(in);
        self->idle_count += voice->is_idle = unpack_bool(in);
        self->watermark = time_min(self->watermark, voice->watermark);
    }
}
