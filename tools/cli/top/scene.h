// What the parts of the screen are drawn from. It lasts for one frame or one key.
#pragma once

#include "tools/cli/top/table.h"
#include "tools/cli/top/watch.h"

typedef enum { SORT_GRAPH, SORT_RATE, SORT_LATENCY, SORT_LAG, SORT_LOSSES, SORT_STATE, SORTS } sort_t;

typedef struct {
    const watch_t *watch;
    const stats_t *now;
    const stats_t *before;
    stats_diagnosis_t diagnosis;
    arena_t *arena;
} scene_t;

static inline double scene_rate(const scene_t *self, size_t node, vital_t vital) {
    return stats_rate(self->now, self->before, node, vital);
}

// These borrow the scene.
table_t nodes_table(const scene_t *scene, sort_t sort);
table_t actors_table(const scene_t *scene);

enum { DETAILS_HEIGHT = 5 };

void details_of_node(const scene_t *scene, size_t index, area_t area);
void details_of_actor(const scene_t *scene, size_t index, area_t area);
