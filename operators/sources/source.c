// The operator that runs every connector.
#include "operators/sources/connector.h"

#include "operators/formats/input.h"
#include "operators/kafka/cluster/spec.h"
#include "runtime/chain/sifting.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"

#include <stdio.h>
#include <stdlib.h>

enum { SHOWN_BYTES = 120 };

static const connector_t *connector_of(const source_t *self) {
    return self->config->type->connector;
}

bool source_wants_column(const plan_node_t *node, size_t column) {
    return (int)column == ((const source_spec_t *)node->config)->event_time || plan_column_is_read(node, column);
}

value_t *source_new_row(const source_t *self) {
    size_t count = self->spec->schema->field_count;
    value_t *row = memory_zalloc(count, sizeof *row);
    for (size_t column = 0; column < count; column++)
        row[column] = VALUE_NULL;
    return row;
}

void source_refit_row(const source_t *self, value_t **row_p, const source_config_t *former) {
    value_t *row = source_new_row(self);
    for (hidden_t hidden = 0; hidden < HIDDEN_COUNT; hidden++)
        if (former->columns[hidden] >= 0)
            source_set_hidden(self, row, hidden, (*row_p)[former->columns[hidden]]);
    free(*row_p);
    *row_p = row;
}

static bool refuse_time(source_t *self, value_t time, int64_t arrival, refusal_t *refusal) {
    const char *column = self->spec->schema->fields[self->spec->event_time].name;
    refusal->reason = time.null ? REJECT_DECODE : REJECT_FUTURE;
    if (time.null) {
        snprintf(refusal->error, sizeof refusal->error, "the event time '%s' is missing or NULL", column);
        return false;
    }
    int64_t lead = time_add(time.integer, -arrival);
    symptoms_note_future(&self->symptoms, lead);
    snprintf(refusal->error, sizeof refusal->error,
             "the event time '%s' is %s ahead of the clock, and max_future is %s", column, elapsed_label(lead).text,
             duration_label(self->config->keys.max_future).text);
    return false;
}

static inline void count_rows(source_t *self, int64_t count, int64_t arrival) {
    vitals_add(self->vitals, VITAL_IN, count);
    vitals_set(self->vitals, VITAL_LAST_ROW_AT, arrival);
}

static inline record_t make_record(const source_t *self, const value_t *row, int64_t time, int64_t arrival) {
    // The row may have waited in a buffer while the watermark went on.
    if (self->spec->event_time < 0)
        time = arrival = time_max(arrival, self->timeline.watermark);
    return (record_t){row, time, arrival};
}

void source_emit(source_t *self, track_t *track, value_t *row, int64_t time, int64_t arrival) {
    record_t record = make_record(self, row, time, arrival);
    count_rows(self, 1, arrival);
    source_set_hidden(self, row, HIDDEN_ARRIVAL, value_integer(record.arrival));
    timeline_emit(&self->timeline, track, &record);
}

void source_pass_time(source_t *self, track_t *track, int64_t time) {
    record_t record = make_record(self, NULL, time, self->now);
    timeline_pass(&self->timeline, track, &record);
}

void source_count_sifted(source_t *self, int64_t count) {
    count_rows(self, count, self->now);
    context_count_sifted(self->ctx, count);
}

bool source_admit(source_t *self, track_t *track, value_t *row, int64_t arrival, refusal_t *refusal) {
    value_t time = self->spec->event_time < 0 ? value_integer(arrival) : row[self->spec->event_time];
    if (time.null || (self->spec->is_live && time.integer > time_add(arrival, self->config->keys.max_future)))
        return refuse_time(self, time, arrival, refusal);
    if (self->symptoms.unseen_count)
        symptoms_note_row(&self->symptoms, row);
    source_emit(self, track, row, time.integer, arrival);
    return true;
}

void source_reject(source_t *self, reject_reason_t reason, const char *error, const char *position, text_t raw) {
    vitals_add(self->vitals, VITAL_IN, 1);
    if (reason != REJECT_FUTURE)
        symptoms_note_undecoded(&self->symptoms);
    if (self->config->keys.on_error == ON_ERROR_FAIL)
        context_fail(self->ctx, "%s: %s", position, error);
    else
        context_reject(self->ctx, reason, error, position, raw);
}

void source_pass_over(source_t *self, decoding_t *decoding, const char *position) {
    text_t shown = input_as_utf8(text_trim(decoding->record), decoding->scratch);
    vitals_add(self->vitals, VITAL_DROPPED, 1);
    if (!context_host(self->ctx)->is_quiet)
        log_limited(&self->presumptions, LOG_LEVEL_WARNING, self->name, "%s: passed over as %s: %.*s", position,
                    decoding->presumed, TEXT_ARGS(utf8_prefix(shown, SHOWN_BYTES)));
    decoding->presumed = NULL;
}

static bool takes_backlog_only(const source_t *self) {
    return context_host(self->ctx)->takes_backlog_only && !self->config->facts.is_table;
}

void source_end(source_t *self) {
    self->has_ended = true;
    context_watch(self->ctx, -1, 0);
    context_follow_clock(self->ctx, TIME_NEVER);
    if (takes_backlog_only(self))
        context_rest(self->ctx);
    else
        context_notify(self->ctx, &(notice_t){.kind = NOTICE_END, .time = self->timeline.newest});
}

static void close_source(void *state) {
    source_t *self = state;
    if (self->connector)
        connector_of(self)->close(self->connector);
    symptoms_free(&self->symptoms);
    timeline_free(&self->timeline);
    free(self->wanted);
    free(self);
}

static bool feeds_hop(const plan_node_t *node) {
    bool found = node->traits & OPERATOR_RELAYS;
    for (size_t i = 0; i < node->consumer_count && !found; i++)
        found = feeds_hop(node->consumers[i]);
    return found;
}

// Returns its rules of time.
static time_rules_t take_node(source_t *self, const plan_node_t *node) {
    const source_spec_t *spec = self->spec = node->config;
    const source_keys_t *keys = &spec->config->keys;
    self->config = spec->config;
    self->wanted = memory_zalloc(spec->schema->field_count, sizeof *self->wanted);
    for (size_t column = 0; column < spec->schema->field_count; column++)
        self->wanted[column] = source_wants_column(node, column);
    const host_t *host = context_host(self->ctx);
    return (time_rules_t){.has_event_time = spec->event_time >= 0,
                          .is_live = spec->is_live,
                          .replays = spec->replays,
                          .delay = keys->watermark,
                          .idle = keys->idle,
                          .outage_after = keys->outage_after,
                          .tick = host->shard ? cluster_tick(host->plan->cluster, host->shard->count) : 0,
                          .feeds_hop = host->shard && feeds_hop(node)};
}

static void begin_watching(source_t *self, const plan_node_t *node) {
    const reading_t *reading = self->config->reading;
    vigil_init(&self->vigil, &self->timeline, node);
    symptoms_init(&self->symptoms, &self->timeline, node);
    if (self->spec->is_live && reading && (reading->format->infer || reading->format->is_columnar))
        symptoms_await_columns(&self->symptoms, reading->schema, self->wanted);
}

static void *open_source(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    source_t *self = memory_zalloc(1, sizeof *self);
    *self = (source_t){.ctx = ctx, .name = node->owner, .vitals = context_vitals(ctx)};
    time_rules_t rules = take_node(self, node);
    unpacker_t stored = {.rest = context_restored(ctx)};
    unpacker_t *restored = stored.rest.size ? &stored : NULL;
    timeline_init(&self->timeline, ctx, rules, restored);
    begin_watching(self, node);
    self->connector = connector_of(self)->open(self->config->connector_config, self, restored, err);
    if (stored.failed)
        tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored position is damaged");
    if (self->connector && !stored.failed)
        return self;
    close_source(self);
    return NULL;
}

static void replan_source(void *state, const plan_node_t *node) {
    source_t *self = state;
    const source_config_t *former = self->config;
    bool *formerly_wanted = self->wanted;
    timeline_set_rules(&self->timeline, take_node(self, node));
    for (fitting_t *fitting = LIST_FIRST(&self->fittings); fitting; fitting = LIST_NEXT(fitting, link))
        fitting->refit(fitting, former);
    free(formerly_wanted);
    symptoms_free(&self->symptoms);
    begin_watching(self, node);
    if (connector_of(self)->adjust)
        connector_of(self)->adjust(self->connector, self->config->connector_config);
    self->is_replanned = true;
}

static void poll_source(void *state) {
    source_t *self = state;
    if (connector_of(self)->turn_away && context_must_yield(self->ctx)) {
        connector_of(self)->turn_away(self->connector);
        context_wake_at(self->ctx, TIME_MIN);
        return;
    }
    if (!self->has_started)
        timeline_start(&self->timeline);
    else if (self->is_replanned)
        timeline_retell(&self->timeline);
    self->has_started = true;
    self->is_replanned = false;
    self->now = timeline_now(&self->timeline);
    self->wake_at = TIME_NEVER;
    if (!self->is_replaying)
        vigil_begin(&self->vigil, self->now);
    bool is_caught_up = connector_of(self)->poll(self->connector);
    // What cannot replay has no backlog, but for its journal.
    if (takes_backlog_only(self) && self->spec->is_live && !self->is_replaying &&
        (is_caught_up || !self->spec->replays))
        source_end(self);
    if (!self->has_ended && !self->is_replaying)
        source_wake_at(self, timeline_settle(&self->timeline, self->now, is_caught_up));
    source_wake_at(self, vigil_end(&self->vigil, self->now));
    source_wake_at(self, symptoms_review(&self->symptoms, self->now, self->has_ended));
    context_wake_at(self->ctx, self->has_ended ? TIME_NEVER : self->wake_at);
}

static void snapshot_source(void *state, buffer_t *out) {
    source_t *self = state;
    timeline_save(&self->timeline, out);
    if (connector_of(self)->snapshot)
        connector_of(self)->snapshot(self->connector, out);
}

static void commit_source(void *state) {
    source_t *self = state;
    if (connector_of(self)->committed)
        connector_of(self)->committed(self->connector);
}

static const operator_t source_operator = {
    .name = "source",
    .traits = OPERATOR_SOURCE,
    .open = open_source,
    .close = close_source,
    .poll = poll_source,
    .snapshot = snapshot_source,
    .committed = commit_source,
    .replan = replan_source,
};

plan_node_t *source_plan(plan_t *plan, const char *name, const source_spec_t *spec) {
    const source_config_t *config = spec->config;
    plan_node_t *node = plan_add(plan, name, &source_operator, spec, spec->schema);
    node->is_result = true;
    if (spec->is_live)
        node->traits |= OPERATOR_LIVE;
    if (config->facts.is_pushed)
        node->traits |= OPERATOR_PUSHED;
    if (config->type->connector->turn_away)
        node->traits |= OPERATOR_TURNS_AWAY;
    if (config->facts.decodes_ahead && config->reading->format->has_independent_lines)
        node->traits |= OPERATOR_USES_CREW;
    node->needs_reopening = config->facts.decodes_ahead || (config->reading && config->reading->format->is_columnar);
    // A watermark taken from the wall clock would make every row of an old log late.
    node->signature = arena_printf(plan->arena, "%s position; %s time", config->type->name,
                                   spec->event_time < 0 ? "arrival" : "event");
    node->detail = config->facts.detail;
    if (config->reading)
        node->detail = arena_printf(plan->arena, "%s as %s", node->detail, config->reading->format->name);
    if (spec->event_time >= 0)
        node->detail =
            arena_printf(plan->arena, "%s, time %s, watermark %s", node->detail,
                         spec->schema->fields[spec->event_time].name, duration_label(config->keys.watermark).text);
    return node;
}
