// Calls a processor's code for each row, timer and expiry, and keeps or undoes what it did.
#include "operators/processors/instance.h"

#include "runtime/foreign.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

enum { ALARMS_PER_POLL = 256 };
// Nothing tells an operator that a pause is over.
#define PAUSED_POLL (100 * MILLISECOND)

// Calls

static void begin_call(processor_t *self, int64_t time) {
    self->call = (call_t){.has_key = true, .time = time};
    holdings_mark(&self->holdings);
}

// False if it failed, and has been undone.
static bool end_call(processor_t *self, int status) {
    if (status)
        processor_refuse(self, "its callback returned %d", status);
    self->call.has_key = false;
    if (self->call.has_failed)
        holdings_undo(&self->holdings);
    else
        holdings_keep(&self->holdings);
    return !self->call.has_failed;
}

static void report_failure(processor_t *self, const schema_t *schema, const value_t *row) {
    if (self->spec->fails_job)
        context_fail(self->ctx, "%s", self->error.message);
    else
        context_reject_row(self->ctx, REJECT_EVALUATE, self->error.message, schema, row);
}

static void send_rows(const processor_t *self, int64_t arrival) {
    for (const emission_t *row = self->call.first; row; row = row->next)
        context_emit(self->ctx, &(record_t){row->values, row->values[self->spec->time_column].integer, arrival});
}

static void put_down(processor_t *self) {
    holdings_put_down(&self->holdings);
    int64_t due = *state_next_deadline(self->holdings.alarms);
    if (due < self->wake_at)
        context_wake_at(self->ctx, self->wake_at = due);
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    processor_t *self = object;
    const processor_spec_t *spec = self->spec;
    holdings_t *holdings = &self->holdings;
    key_of_row(&self->name, spec->input, record->values, spec->by);
    holdings_take_up(holdings, buffer_text(&self->name));
    begin_call(self, record->time);
    // A key whose clock lags the watermark is remembered for as long as any other.
    holdings->head.seen = time_max(holdings->head.seen, time_max(record->time, context_watermark(self->ctx)));
    tocsin_row_t row = self->input;
    row.values = foreign_lend_row(spec->input, record->values, &holdings->arena);
    if (end_call(self, spec->code->row(self->user, &self->context, &row)))
        send_rows(self, record->arrival);
    else
        report_failure(self, spec->input, record->values);
    put_down(self);
    context_settle_alarms(self->ctx);
}

// Timers

// Never behind the watermark, so that the rows of a timer are late for nobody.
static int64_t time_of_timer(const processor_t *self, tocsin_clock_t clock) {
    if (clock == TOCSIN_EVENT_TIME)
        return context_watermark(self->ctx);
    return time_max(context_present(self->ctx),
                    self->spec->time_is_arrival ? context_now(self->ctx) : self->holdings.head.seen);
}

// The timer is gone even if its callback fails, which would otherwise fail for ever.
static void fire_timer(processor_t *self, tocsin_clock_t clock, text_t name) {
    holdings_t *holdings = &self->holdings;
    member_t member;
    name = holdings_copy(holdings, name);
    if (!holdings_follow(holdings, (list_kind_t)clock, name, &member))
        return;
    unpacker_t in = {.rest = member.payload};
    const tocsin_timer_t timer = {arena_string(&holdings->arena, unpack_string(&(unpacker_t){.rest = name})),
                                  unpack_integer(&in), clock};
    int64_t streak = unpack_integer(&in);
    holdings_remove(holdings, (list_kind_t)clock, name);

    begin_call(self, time_of_timer(self, clock));
    self->call.timer = &timer;
    self->call.streak = streak;
    const tocsin_processor_t *code = self->spec->code;
    if (end_call(self, code->timer ? code->timer(self->user, &self->context, &timer)
                                   : processor_refuse(self, "the code no longer has a `timer` callback"))) {
        send_rows(self, context_now(self->ctx));
    } else {
        tocsin_error_wrap(&self->error, "timer '%s'", timer.name);
        report_failure(self, self->key_schema, processor_key(self));
    }
    self->call.timer = NULL;
}

static void expire(processor_t *self) {
    holdings_t *holdings = &self->holdings;
    const list_t *lists = holdings->head.lists;
    if (self->spec->code->expire) {
        begin_call(self, context_watermark(self->ctx));
        if (end_call(self, self->spec->code->expire(self->user, &self->context))) {
            send_rows(self, context_now(self->ctx));
        } else {
            tocsin_error_wrap(&self->error, "`expire`");
            report_failure(self, self->key_schema, processor_key(self));
        }
    } else if (lists[LIST_EVENT_TIMERS].count || lists[LIST_WALL_TIMERS].count) {
        vitals_add(context_vitals(self->ctx), VITAL_EVICTED, 1);
        log_limited(&self->lost_timers, LOG_LEVEL_WARNING, context_node(self->ctx)->owner,
                    "`ttl` forgot a key whose timers had yet to fire; raise it, or add an `expire` callback");
    }
    holdings_clear(holdings);
}

static void on_deadline(holdings_t *holdings, int kind, text_t key, text_t name, int64_t deadline) {
    processor_t *self = (processor_t *)((char *)holdings - offsetof(processor_t, holdings));
    holdings_take_up(holdings, key);
    if (name.size)
        fire_timer(self, (tocsin_clock_t)kind, name);
    else if (holdings_expiry(holdings, &holdings->head) <= deadline) // An edit may have lengthened `ttl`.
        expire(self);
    put_down(self);
    if (kind != LIST_WALL_TIMERS)
        context_settle_alarms(self->ctx);
}

// A stop pauses the job. A timer that fired behind its last marker would fire again at the next start.
static void on_poll(void *object) {
    processor_t *self = object;
    if (self->has_ended)
        return;
    if (!self->has_started)
        holdings_retime(&self->holdings);
    self->has_started = true;
    int64_t now = context_now(self->ctx);
    bool is_paused = context_is_paused(self->ctx);
    if (!is_paused)
        context_ring_alarms(self->ctx, now, ALARMS_PER_POLL);
    self->wake_at = time_max(*state_next_deadline(self->holdings.alarms), is_paused ? now + PAUSED_POLL : TIME_MIN);
    context_wake_at(self->ctx, self->wake_at);
}

static void on_end(void *object) {
    processor_t *self = object;
    context_ring_alarms(self->ctx, context_now(self->ctx), SIZE_MAX);
    self->has_ended = true;
}

// Instances

static void close_processor(void *object) {
    processor_t *self = object;
    if (self->is_open && self->spec->code->close)
        self->spec->code->close(self->user);
    holdings_free(&self->holdings);
    arena_free(&self->arena);
    arena_free(&self->scratch);
    buffer_free(&self->name);
    buffer_free(&self->payload);
    free(self);
}

static tocsin_row_t describe(const schema_t *schema, arena_t *arena) {
    tocsin_row_t row = {0};
    row.columns = foreign_columns(schema, arena, &row.count);
    return row;
}

static processor_t *processor_new(const processor_spec_t *spec, context_t *ctx, tocsin_error_t *err) {
    processor_t *self = memory_alloc(sizeof *self);
    *self = (processor_t){.context = {&processor_host},
                          .spec = spec,
                          .ctx = ctx,
                          .user = spec->data,
                          .holdings = {.spec = spec, .ctx = ctx, .fire = on_deadline},
                          .call.time = TIME_MIN,
                          .wake_at = TIME_MIN};
    self->key_schema = exhibit_keyed_schema(&self->arena, spec->input, spec->by, &(field_t){0}, 0);
    self->input = describe(spec->input, &self->arena);
    self->output = describe(spec->output, &self->arena);
    self->key = describe(self->key_schema, &self->arena);
    int status = spec->code->open ? spec->code->open(&self->user, &self->context) : 0;
    self->is_open = status == 0;
    if (status)
        processor_refuse(self, "its `open` returned %d", status);
    if (!self->call.has_failed)
        return self;
    *err = self->error;
    close_processor(self);
    return NULL;
}

bool processor_try(const processor_spec_t *spec, tocsin_error_t *err) {
    processor_t *self = processor_new(spec, NULL, err);
    if (!self)
        return false;
    close_processor(self);
    return true;
}

static void *open_processor(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    processor_t *self = processor_new(node->config, ctx, err);
    if (self)
        holdings_open(&self->holdings);
    return self;
}

static const operator_t processor_operator = {.name = "processor",
                                              .traits = OPERATOR_KEYED | OPERATOR_MINDS_ORDER | OPERATOR_HAS_TIMERS,
                                              .open = open_processor,
                                              .close = close_processor,
                                              .record = on_record,
                                              .end = on_end,
                                              .poll = on_poll,
                                              .exhibit = processor_exhibit};

// A key may be a hidden column, such as `_peer`.
static const bool *columns_read(arena_t *arena, const processor_spec_t *spec) {
    bool *reads = ARENA_NEW(arena, bool, spec->input->field_count);
    for (size_t i = 0; i < spec->input->field_count; i++)
        reads[i] = !spec->input->fields[i].hidden;
    for (size_t i = 0; i < spec->by.count; i++)
        reads[spec->by.indexes[i]] = true;
    return reads;
}

plan_node_t *processor_plan(plan_t *plan, const char *owner, const plan_node_t *input, const processor_spec_t *spec) {
    arena_t *arena = plan->arena;
    plan_node_t *node = plan_add(plan, owner, &processor_operator, spec, spec->output);
    plan_input_t *edge = plan_connect(plan, node, input);
    edge->keys = spec->by;
    edge->reads = columns_read(arena, spec);
    buffer_t signature = {0};
    buffer_printf(&signature, "keys (%s)", columns_describe(arena, spec->input, spec->by));
    if (spec->value)
        buffer_printf(&signature, "; value %s", type_name(spec->value, arena));
    if (spec->map_key)
        buffer_printf(&signature, "; %s", type_name(type_map(arena, spec->map_key, spec->map_value), arena));
    node->signature = arena_take_string(arena, &signature);
    node->detail = arena_printf(arena, "%s; %s", spec->origin, node->signature);
    const char *keys = !spec->by.count ? "one key"
                       : spec->ttl == TIME_NEVER
                           ? "none: every key that its code does not forget"
                           : arena_printf(arena, "the keys of the last %s", duration_label(spec->ttl).text);
    node->bound = arena_printf(arena, "%s; at most %s and %s timers for a key", keys, size_label(spec->max_state).text,
                               count_label(spec->max_timers).text);
    return node;
}
