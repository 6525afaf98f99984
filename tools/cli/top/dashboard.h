// The screen of `top`, and what the keys have made of it.
#pragma once

#include "tools/cli/top/sampler.h"
#include "tools/cli/top/scene.h"

// Zero it, and open its watch.
typedef struct {
    watch_t watch;
    sampler_t sampler;
    arena_t arena; // A scene's.
    table_cursor_t node;
    table_cursor_t actor;
    sort_t sort;
    buffer_t typed; // The filter, while it is being edited.
    bool is_typing;
    bool is_on_actors;
    bool shows_help;
    bool is_quitting;
} dashboard_t;

void dashboard_free(dashboard_t *self);
// It replaces the last one.
scene_t dashboard_scene(dashboard_t *self);
void dashboard_draw(dashboard_t *self);
void dashboard_press(dashboard_t *self, keystroke_t key);
