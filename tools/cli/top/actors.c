// The table of actors.
#include "tools/cli/top/figures.h"
#include "tools/cli/top/scene.h"

#include <math.h>

// Shares from which a meter is yellow and red.
#define RAISED 0.25
#define HIGH 0.75

typedef enum { BUSY, BLOCKED, STALLED, PIPE, OPERATORS } column_t;

static const table_column_t columns[OPERATORS] = {
    [BUSY] = {"BUSY", 9, 0, 6},
    [BLOCKED] = {"BLOCKED", 9, 1, 6},
    [STALLED] = {"STALLED", 9, 2, 6},
    [PIPE] = {"PIPE", 9, 3, 6},
};

static table_cell_t meter_cell(const scene_t *scene, double share, int width) {
    tone_t tone = share >= HIGH ? TONE_BAD : share >= RAISED ? TONE_WARNING : share >= 0.005 ? TONE_GOOD : TONE_FAINT;
    return (table_cell_t){figure_meter(share, width, scene->arena), tone};
}

static table_cell_t operators_cell(const scene_t *scene, const stats_actor_t *actor) {
    if (actor->is_stuck)
        return (table_cell_t){arena_printf(scene->arena, "stuck for %s", elapsed_label(actor->turn).text), TONE_BAD};
    buffer_t list = {0};
    for (size_t i = 0; i < actor->operators.count; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", actor->operators.items[i]);
    return (table_cell_t){arena_take_string(scene->arena, &list), TONE_PLAIN};
}

static table_cell_t cell(const void *context, size_t index, size_t column, int width) {
    const scene_t *scene = context;
    const stats_actor_t *actor = &scene->now->actors[index];
    stats_shares_t shares = stats_shares(scene->now, scene->before, index);
    switch ((column_t)column) {
    case BUSY:
        return meter_cell(scene, shares.busy, width);
    case BLOCKED:
        return meter_cell(scene, shares.blocked, width);
    case STALLED:
        return meter_cell(scene, shares.stalled, width);
    case PIPE:
        if (actor->pipe_limit <= 0)
            return (table_cell_t){"", TONE_PLAIN};
        return meter_cell(scene, fmin(1, (double)actor->pipe_bytes / (double)actor->pipe_limit), width);
    case OPERATORS:
        break;
    }
    return operators_cell(scene, actor);
}

table_t actors_table(const scene_t *scene) {
    size_t count = scene->now->actor_count;
    table_row_t *rows = ARENA_NEW(scene->arena, table_row_t, count);
    for (size_t i = 0; i < count; i++) {
        const stats_actor_t *actor = &scene->now->actors[i];
        rows[i] = (table_row_t){actor->name, "", i, actor->is_stuck || actor == scene->diagnosis.bottleneck, ""};
    }
    return (table_t){"ACTOR", "OPERATORS", columns, OPERATORS, rows, count, cell, scene};
}
