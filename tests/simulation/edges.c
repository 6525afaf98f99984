#include "tests/simulation/edges.h"

#include "config/findings.h"
#include "config/kinds/sink.h"
#include "config/tests/stand_in.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "tests/simulation/processor.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    const edges_t *edges;
    const script_t *script;
} role_t;

typedef struct {
    role_t role;
    source_t *source;
    track_t track;
    value_t *row;
    int64_t next;
} player_t;

static void *open_player(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)err;
    player_t *self = memory_alloc(sizeof *self);
    *self = (player_t){.role = *(const role_t *)config, .source = source, .row = source_new_row(source)};
    self->next = restored ? unpack_integer(restored) : 0;
    timeline_join(&source->timeline, &self->track, source->timeline.watermark);
    return self;
}

static void close_player(void *object) {
    free(((player_t *)object)->row);
    free(object);
}

static value_t unless_negative(int64_t number) {
    return number < 0 ? VALUE_NULL : value_integer(number);
}

static bool play(void *object) {
    player_t *self = object;
    source_t *source = self->source;
    dice_t *dice = self->role.edges->dice;
    int burst = dice ? dice_between(dice, 0, self->role.edges->longest_burst) : INT32_MAX;
    for (; burst > 0 && !context_must_yield(source->ctx); burst--) {
        if (self->next == self->role.script->count) {
            source_end(source);
            return false;
        }
        const event_t *event = &self->role.script->events[self->next++];
        value_t values[] = {value_integer(event->ts), unless_negative(event->k), value_integer(event->g),
                            unless_negative(event->v), value_text(event->s)};
        for (size_t i = 0; i < COUNT_OF(values); i++)
            self->row[i] = source->wanted[i] ? values[i] : VALUE_NULL;
        source_emit(source, &self->track, self->row, event->ts, source->now);
    }
    source_wake_at(source, source->now + (dice ? dice_between(dice, 0, 5) * MILLISECOND : 0));
    return false;
}

static void save_player(void *object, buffer_t *out) {
    pack_integer(out, ((player_t *)object)->next);
}

static bool define_source(edges_t *self, node_t *node) {
    static const connector_t player = {
        .open = open_player, .close = close_player, .poll = play, .snapshot = save_player};
    static const source_type_t type = {.name = "script", .connector = &player};
    source_settings_t settings;
    const source_spec_t *real = stand_in_read_source(node, &settings);
    if (!real)
        return false;
    role_t role = {self, &self->scenario->scripts[node->name[1] - '0']};
    source_config_t config = *real->config;
    config.type = &type;
    config.connector_config = arena_copy(node->plan->arena, &role, sizeof role);
    stand_in_plan_source(node, real, &config);
    return true;
}

typedef struct {
    ledger_t *ledger;
    const schema_t *schema;
    context_t *ctx;
} clerk_t;

static void *open_clerk(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    ledger_t *ledger = (ledger_t *)node->config;
    unpacker_t in = {.rest = context_restored(ctx)};
    size_t kept = in.rest.size ? (size_t)unpack_integer(&in) : 0;
    assert(kept <= ledger->lines.size);
    buffer_append(&ledger->withdrawn, buffer_text(&ledger->lines).data + kept, ledger->lines.size - kept);
    ledger->lines.size = kept;
    clerk_t *self = memory_alloc(sizeof *self);
    *self = (clerk_t){ledger, node->inputs[0].from->schema, ctx};
    return self;
}

// Says whether the receiver is slow just now, and if so asks for a poll when it no longer is.
static bool must_wait(const clerk_t *self) {
    const edges_t *edges = self->ledger->edges;
    if (!edges->dice || !dice_one_in(edges->dice, edges->sink_wait_odds))
        return false;
    context_wake_at(self->ctx, context_now(self->ctx) + dice_between(edges->dice, 1, 30) * MILLISECOND);
    return true;
}

static void enter(void *object, size_t port, const record_t *record) {
    (void)port;
    const clerk_t *self = object;
    render_json_row(self->schema, record->values, &self->ledger->lines);
    buffer_append_char(&self->ledger->lines, '\n');
    if (must_wait(self))
        context_set_congested(self->ctx, true);
}

static void stop_waiting(void *object) {
    const clerk_t *self = object;
    context_set_congested(self->ctx, false);
    context_set_epoch_held(self->ctx, false);
}

static void save_clerk(void *object, buffer_t *out) {
    const clerk_t *self = object;
    pack_integer(out, (int64_t)self->ledger->lines.size);
    context_set_epoch_held(self->ctx, must_wait(self));
}

static bool define_sink(edges_t *self, node_t *node) {
    static const operator_t clerk = {.name = "ledger",
                                     .traits = OPERATOR_SINK,
                                     .open = open_clerk,
                                     .close = free,
                                     .record = enter,
                                     .poll = stop_waiting,
                                     .snapshot = save_clerk};
    const relation_t *input = sink_node_read_input(node);
    if (!input)
        return false;
    assert(self->ledger_count < EDGES_MOST_SINKS);
    ledger_t *ledger = &self->ledgers[self->ledger_count++];
    *ledger = (ledger_t){.name = node->name, .edges = self};
    plan_node_t *sink = plan_add(node->plan, node->name, &clerk, ledger, NULL);
    sink->signature = "length";
    plan_connect(node->plan, sink, input->node);
    return true;
}

static bool define(const topology_hooks_t *hooks, node_t *node) {
    edges_t *self = (edges_t *)hooks;
    if (node->kind == &source_kind)
        return define_source(self, node);
    return node->kind == &sink_kind ? define_sink(self, node) : node->kind->define(node);
}

bool edges_open(edges_t *self, const scenario_t *scenario, tocsin_error_t *err) {
    *self = (edges_t){.hooks = {.define = define}, .scenario = scenario};
    processor_register(&self->extensions);
    self->topology = topology_new(&(topology_origin_t){.name = "simulated.toml",
                                                       .text = buffer_text(&scenario->topology),
                                                       .hooks = &self->hooks,
                                                       .extensions = &self->extensions});
    if (self->topology->plan)
        return true;
    buffer_t findings = {0};
    findings_write(&self->topology->document, &findings);
    tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the topology was refused:\n%s", buffer_string(&findings));
    buffer_free(&findings);
    return false;
}

void edges_close(edges_t *self) {
    for (size_t i = 0; i < self->ledger_count; i++) {
        buffer_free(&self->ledgers[i].lines);
        buffer_free(&self->ledgers[i].withdrawn);
    }
    topology_destroy(&self->topology);
    extensions_free(&self->extensions);
}
