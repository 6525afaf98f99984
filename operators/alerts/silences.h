// Silences, as commands see them. Each instance of an alert has its own copy of those that apply to it, and these
// functions run on its actor.
#pragma once

#include "operators/alerts/alert.h"
#include "operators/alerts/matchers.h"

// Its times are by the wall clock.
typedef struct {
    text_t id;
    text_t selector; // As it was typed.
    text_t comment;
    int64_t starts_at;
    int64_t ends_at;
    matchers_t matchers;
    matchers_t severity; // What the alert's own must be. An edit to the topology can change that.
    int64_t muted;       // Firings, in this run.
} silence_t;

// Without its matchers.
silence_t silence_copy(const silence_t *self, arena_t *arena);

// Takes a copy.
void alert_add_silence(alert_t *self, const silence_t *silence);
// What it muted is announced, if it still fires and no other silence has it.
void alert_remove_silence(alert_t *self, text_t id);
// Copies those in force, without their matchers.
silence_t *alert_list_silences(alert_t *self, arena_t *arena, size_t *count_p);
