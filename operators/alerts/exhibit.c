#include "operators/alerts/exhibit.h"

#include "operators/alerts/instance.h"

enum { COLUMN_PHASE, COLUMN_SINCE, COLUMN_DEADLINE, COLUMN_TIME, COLUMN_ROW, COLUMNS };

static int64_t phase_start(const life_t *life) {
    if (life->phase == PHASE_QUIET)
        return life->ends_at;
    return life->phase == PHASE_PENDING ? life->held_since : life->starts_at;
}

static bool show(const exhibit_t *exhibit, void *instance, const void *entry, showing_t *showing) {
    static const char *const phases[] = {
        [PHASE_QUIET] = "quiet", [PHASE_PENDING] = "pending", [PHASE_FIRING] = "firing"};
    const alert_t *self = instance;
    const subject_t *subject = entry;
    text_t key = state_key_of(self->subjects, entry).bytes;
    context_rouse(self->ctx, key);
    value_t *rest = showing_put_key(showing, exhibit, self->spec->by.count, key);
    rest[COLUMN_PHASE] = value_text(text_of(phases[subject->life.phase]));
    rest[COLUMN_SINCE] = exhibit_time(phase_start(&subject->life));
    rest[COLUMN_DEADLINE] =
        subject->awaits_clock ? VALUE_NULL : exhibit_time(life_deadline(&subject->life, &self->spec->timing));
    rest[COLUMN_TIME] = subject->row ? exhibit_time(subject->life.newest) : VALUE_NULL;
    rest[COLUMN_ROW] = subject->row ? value_items(subject->row, self->input->field_count) : VALUE_NULL;
    showing->take(showing, exhibit->schema, showing->row);
    return false;
}

const exhibit_t *alert_exhibit(const plan_node_t *node, arena_t *arena) {
    const schema_t *input = node->inputs[0].from->schema;
    const field_t fields[COLUMNS] = {
        [COLUMN_PHASE] = {"_phase", &type_string, false},
        [COLUMN_SINCE] = {"_since", &type_timestamp, false},
        [COLUMN_DEADLINE] = {"_deadline", &type_timestamp, false},
        [COLUMN_TIME] = {"_time", &type_timestamp, false},
        [COLUMN_ROW] = {"_row", input, false},
    };
    const alert_spec_t *spec = node->config;
    const schema_t *schema = exhibit_keyed_schema(arena, input, spec->by, fields, COLUMNS);
    return arena_copy(arena, &(exhibit_t){.schema = schema, .is_main = true, .show = show}, sizeof(exhibit_t));
}
