// Resolves the firing alerts of a rule at each sink that an edit has taken from it. The rule may be gone by then, so
// its will has what a resolution needs: the job's name, the severity, and the sinks.
#include "operators/alerts/instance.h"

#include "runtime/memory.h"
#include "runtime/state/stored_terms.h"
#include "runtime/text/units.h"

#include <stdlib.h>

// In the order in which the operator adds them.
enum { TABLE_SUBJECTS, TABLE_STORMS };

// Whether the node gets that alert's rows as they are. With no alert, whether it gets any alert's, and nothing else.
static bool is_fed_by(const plan_node_t *node, const plan_node_t *alert) {
    for (size_t i = 0; i < node->input_count; i++) {
        const plan_node_t *from = node->inputs[i].from;
        bool is_own = strcmp(from->owner, node->owner) == 0;
        bool is_fed = !node->inputs[i].rejects && (is_own  ? is_fed_by(from, alert)
                                                   : alert ? from == alert
                                                           : from->op == &alert_operator);
        if (is_fed == (alert != NULL))
            return is_fed;
    }
    return !alert && node->input_count;
}

// Whether anything that the alert emits can reach the sink, even through a query.
static bool hears(const plan_t *plan, const plan_node_t *sink, const plan_node_t *alert) {
    bool *reached = memory_zalloc(plan->node_count, sizeof *reached);
    plan_mark_downstream(plan, alert, reached);
    bool is_reached = reached[sink->index];
    free(reached);
    return is_reached;
}

static void write_will(const plan_t *plan, const plan_node_t *node, buffer_t *out) {
    if (node->op != &alert_operator)
        return;
    pack_string(out, text_of(plan->name));
    pack_string(out, text_of(((const alert_spec_t *)node->config)->severity));
    bool *reached = memory_zalloc(plan->node_count, sizeof *reached);
    plan_mark_downstream(plan, node, reached);
    for (size_t i = 0; i < plan->node_count; i++) {
        if (reached[i] && plan->nodes[i]->traits & OPERATOR_SINK) {
            pack_string(out, text_of(plan->nodes[i]->owner));
            pack_bool(out, is_fed_by(plan->nodes[i], node));
        }
    }
    free(reached);
}

typedef struct {
    const stored_estate_t *estate;
    text_t job, severity;
    const char *summary;
    int64_t watermark;
    const plan_node_t *sink; // NULL: they are only counted.
    batch_t batch;
    buffer_t key, value;
    arena_t scratch;
} farewell_t;

static void add_resolution(farewell_t *self, const announcement_t *firing) {
    text_t name = text_of(self->estate->owner);
    alert_id_t id = announce_id_of(self->job, name, firing->key, firing->starts_at, firing->ordinal);
    int64_t ends_at = time_max(firing->ends_at, time_max(firing->starts_at, self->watermark));
    const value_t values[ALERT_COLUMNS] = {
        [ALERT_NAME] = value_text(name),
        [ALERT_ID] = value_text(text_of(id.text)),
        [ALERT_STATUS] = value_text(TEXT("resolved")),
        [ALERT_SEVERITY] = value_text(self->severity),
        [ALERT_SUMMARY] = value_text(text_of(self->summary)),
        [ALERT_LABELS] = firing->labels,
        [ALERT_STARTS_AT] = value_integer(firing->starts_at),
        [ALERT_ENDS_AT] = value_integer(ends_at),
        [ALERT_ROW] = VALUE_NULL,
    };
    stored_key(&self->key, self->sink ? self->sink->name : "", STORED_BEQUEST);
    buffer_append_string(&self->key, id.text);
    self->value.size = 0;
    pack_integer(&self->value, ends_at);
    if (self->sink)
        pack_row(&self->value, plan_input_schema(&self->sink->inputs[0]), values);
    batch_put(&self->batch, buffer_text(&self->key), buffer_text(&self->value));
}

static void consider(void *farewell, stored_entry_t *entry) {
    farewell_t *self = farewell;
    announcement_t firing = {.key = entry->key};
    arena_reset(&self->scratch);
    if ((entry->table == TABLE_SUBJECTS && subject_read_announced(&entry->fields, &firing, &self->scratch)) ||
        (entry->table == TABLE_STORMS && storm_read_announced(&entry->fields, &firing, &self->scratch)))
        add_resolution(self, &firing);
}

static bool take_leave(farewell_t *self, const plan_node_t *sink, bool was_direct, tocsin_error_t *err) {
    const stored_estate_t *estate = self->estate;
    // A rule that is reset may fire again with the same ids, which a resolution would have used up.
    self->sink = was_direct && !estate->is_reset && is_fed_by(sink, NULL) ? sink : NULL;
    if (!stored_estate_each(estate, consider, self, err))
        return false;
    size_t count = 0;
    if (self->batch.count)
        free(batch_net_changes(&self->batch, &count));
    if (count && self->sink) {
        stored_estate_note(estate, false, "its firing alerts are resolved at '%s': %s", sink->owner,
                           count_label((int64_t)count).text);
        batch_absorb(estate->batch, &self->batch);
    } else if (count) {
        stored_estate_note(estate, true, "its firing alerts get no resolution at '%s', so close them there: %s",
                           sink->owner, count_label((int64_t)count).text);
    }
    batch_free(&self->batch);
    return true;
}

static bool execute(const stored_estate_t *estate, tocsin_error_t *err) {
    unpacker_t will = {.rest = estate->terms.will};
    farewell_t self = {.estate = estate};
    self.job = unpack_string(&will);
    self.severity = unpack_string(&will);
    self.summary = estate->heir ? "the rule no longer sends here" : "the rule was removed";
    bool ok = stored_estate_watermark(estate, &self.watermark, err);
    while (ok && will.rest.size && !will.failed) {
        const char *name = arena_string(estate->arena, unpack_string(&will));
        bool was_direct = unpack_bool(&will);
        const plan_node_t *sink = plan_find_result(estate->plan, name);
        if (sink && sink->traits & OPERATOR_SINK && !(estate->heir && hears(estate->plan, sink, estate->heir)))
            ok = take_leave(&self, sink, was_direct, err);
    }
    batch_free(&self.batch);
    buffer_free(&self.key);
    buffer_free(&self.value);
    arena_free(&self.scratch);
    return ok;
}

const plan_executor_t alert_executor = {.write_will = write_will, .execute = execute};
