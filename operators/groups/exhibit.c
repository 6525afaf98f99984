// Each open group, as the row that it would emit now.
#include "operators/groups/grouper.h"

#include "runtime/exhibit.h"
#include "runtime/memory.h"

static bool show(const exhibit_t *exhibit, void *instance, const void *entry, showing_t *showing) {
    grouper_t *self = instance;
    const group_spec_t *spec = &self->config.spec;
    span_t span = {0};
    const cell_t *cell = self->config.shape->find_open(self, (tally_t *)entry, showing->place.time, &span);
    if (!cell)
        return false;
    const value_t bounds[] = {value_integer(span.start), value_integer(span.end)};
    value_t *rest = showing_put_key(showing, exhibit, spec->keys.count, state_key_of(self->entries, entry).bytes);
    if (spec->window.kind != WINDOW_NONE)
        *rest++ = value_items(bounds, COUNT_OF(bounds));
    eval_begin(&self->eval, NULL, context_now(self->ctx));
    if (cell_results(&self->config.layout, cell, rest, &self->eval))
        showing->skip(showing, self->eval.error);
    else
        showing->take(showing, exhibit->schema, showing->row);
    cell_clear(&self->config.layout, self->merged);
    showing->place.time = span.start + 1;
    return self->config.shape != &group_direct;
}

const exhibit_t *grouper_exhibit(const plan_node_t *node, arena_t *arena) {
    const exhibit_t exhibit = {.schema = node->schema, .is_output = true, .is_main = true, .show = show};
    return arena_copy(arena, &exhibit, sizeof exhibit);
}
