#include "tests/support/harness.h"

#include "runtime/memory.h"
#include "runtime/text/ddl.h"
#include "runtime/text/number.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "runtime/time/timestamp.h"

#include <criterion/criterion.h>
#include <stdlib.h>

// The source that a test plays. Like a real one, it sends its watermark again after a restart.
typedef struct {
    context_t *context;
    int64_t watermark;
} puppet_t;

static void *open_puppet(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    puppet_t *self = (puppet_t *)node->config;
    self->context = ctx;
    return self;
}

static void close_puppet(void *self) {
    (void)self;
}

static void poll_puppet(void *object) {
    const puppet_t *self = object;
    context_advance(self->context, self->watermark);
}

static const operator_t puppet_operator = {
    .name = "puppet", .traits = OPERATOR_SOURCE, .open = open_puppet, .close = close_puppet, .poll = poll_puppet};

static puppet_t *puppet_of(const plan_node_t *input) {
    return (puppet_t *)input->config;
}

harness_t *harness_new(void) {
    harness_t *self = memory_zalloc(1, sizeof *self);
    self->plan = plan_new(&self->arena, "test");
    self->store = store_memory_new();
    self->watermark = self->last_time = TIME_MIN;
    return self;
}

void harness_destroy(harness_t **self_p) {
    harness_t *self = *self_p;
    solo_destroy(&self->solo);
    store_destroy(&self->store);
    buffer_free(&self->rows);
    buffer_free(&self->rejects);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

const schema_t *harness_schema(harness_t *self, const char *ddl) {
    tocsin_error_t err;
    size_t at = 0;
    const schema_t *schema = ddl_parse_schema(text_of(ddl), &at, &self->arena, &err);
    cr_assert_not_null(schema, "%s", err.message);
    return schema;
}

const plan_node_t *harness_input(harness_t *self, const char *ddl) {
    puppet_t *puppet = ARENA_NEW(&self->arena, puppet_t, 1);
    puppet->watermark = TIME_MIN;
    const char *name = arena_printf(&self->arena, "input%zu", self->plan->node_count);
    return plan_add(self->plan, name, &puppet_operator, puppet, harness_schema(self, ddl));
}

static void write_cell(const type_t *type, value_t value, buffer_t *out) {
    if (value.null || type->kind != TYPE_TIMESTAMP)
        render_plain(type, value, out);
    else
        buffer_printf(out, "%s%s", value.integer < 0 ? "-" : "", duration_label(llabs(value.integer)).text);
}

static void collect_row(void *object, const record_t *record) {
    harness_t *self = object;
    const schema_t *schema = self->result->schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        buffer_append_string(&self->rows, i ? " | " : "");
        write_cell(schema->fields[i].type, record->values[i], &self->rows);
    }
    buffer_append_char(&self->rows, '\n');
    self->last_time = record->time;
}

static void collect_watermark(void *self, int64_t watermark) {
    ((harness_t *)self)->watermark = watermark;
}

static void collect_notice(void *self, const notice_t *notice) {
    ((harness_t *)self)->has_ended |= notice->kind == NOTICE_END;
}

static void collect_reject(void *object, const record_t *letter) {
    harness_t *self = object;
    buffer_printf(&self->rejects, "%.*s: %.*s\n", TEXT_ARGS(value_as_text(letter->values[2])),
                  TEXT_ARGS(value_as_text(letter->values[3])));
}

static void poll_what_is_due(harness_t *self) {
    chain_t *chain = self->solo->chain;
    chain_flush(chain);
    while (chain_next_wake(chain) <= self->now) {
        chain_dispatch(chain, NULL);
        chain_flush(chain);
    }
}

static void open_plan(harness_t *self) {
    self->solo = solo_new(self->plan);
    self->solo->host.store = self->store;
    self->solo->host.virtual_time = &self->now;
    self->solo->host.is_quiet = true;
    if (self->result)
        chain_outlet(self->solo->chain, self->result, false,
                     (receiver_t){self, collect_row, collect_watermark, collect_notice});
    for (size_t i = 0; i < self->plan->node_count; i++)
        chain_outlet(self->solo->chain, self->plan->nodes[i], true, (receiver_t){self, .record = collect_reject});
    tocsin_error_t err;
    cr_assert(solo_open(self->solo, &err), "%s", err.message);
    poll_what_is_due(self);
}

void harness_start(harness_t *self, const plan_node_t *result) {
    self->result = result;
    plan_finish(self->plan);
    open_plan(self);
}

void harness_restart(harness_t *self) {
    tocsin_error_t err;
    cr_assert(solo_checkpoint(self->solo, ++self->epoch, &err), "%s", err.message);
    solo_destroy(&self->solo);
    self->has_ended = false;
    open_plan(self);
}

static void finish_step(harness_t *self) {
    poll_what_is_due(self);
    if (self->restarts_always)
        harness_restart(self);
}

static bool parse_time(text_t cell, int64_t *time_p) {
    if (cell.size && cell.data[0] == '-' && duration_parse(text_after(cell, 1), time_p)) {
        *time_p = -*time_p;
        return true;
    }
    return duration_parse(cell, time_p) || timestamp_parse(cell, NULL, time_p);
}

static value_t parse_cell(const type_t *type, text_t cell) {
    value_t value = {0};
    bool ok = true;
    if (text_is(cell, "null"))
        value = VALUE_NULL;
    else if (type_is_text(type))
        value = value_text(cell);
    else if (type->kind == TYPE_BOOLEAN)
        value.integer = text_is(cell, "true");
    else if (type->kind == TYPE_DOUBLE)
        ok = real_parse(cell, &value.real);
    else if (type->kind == TYPE_TIMESTAMP)
        ok = parse_time(cell, &value.integer);
    else
        ok = type_is_integral(type) && integer_parse(cell, &value.integer);
    cr_assert(ok, "bad cell: %.*s", TEXT_ARGS(cell));
    return value;
}

void harness_push(harness_t *self, const plan_node_t *input, const char *cells) {
    // A copy that is then freed shows up an operator that keeps what it was only lent.
    char *copy = memory_strdup(cells);
    value_t *values = memory_zalloc(input->schema->field_count, sizeof *values);
    const char *cell = copy;
    for (size_t i = 0; i < input->schema->field_count; i++) {
        size_t size = strcspn(cell, "|");
        values[i] = parse_cell(input->schema->fields[i].type, text_trim((text_t){cell, size}));
        cell += size + (cell[size] == '|');
    }
    harness_push_values(self, input, values);
    free(values);
    free(copy);
}

void harness_push_values(harness_t *self, const plan_node_t *input, const value_t *values) {
    record_t record = {.values = values, .time = self->now, .arrival = self->now};
    for (size_t i = input->schema->field_count; i-- > 0;)
        if (input->schema->fields[i].type->kind == TYPE_TIMESTAMP && !values[i].null)
            record.time = values[i].integer;
    context_emit(puppet_of(input)->context, &record);
    finish_step(self);
}

void harness_advance(harness_t *self, const plan_node_t *input, int64_t watermark) {
    puppet_t *puppet = puppet_of(input);
    puppet->watermark = time_max(puppet->watermark, watermark);
    context_advance(puppet->context, watermark);
    finish_step(self);
}

void harness_notify(harness_t *self, const plan_node_t *input, notice_t notice) {
    context_notify(puppet_of(input)->context, &notice);
    // A restart would make an input that has ended, or is idle, an open one again.
    if (notice.kind == NOTICE_END || notice.kind == NOTICE_IDLE)
        poll_what_is_due(self);
    else
        finish_step(self);
}

void harness_wait(harness_t *self, int64_t duration) {
    int64_t until = self->now + duration;
    for (int64_t wake; (wake = chain_next_wake(self->solo->chain)) <= until;) {
        self->now = time_max(self->now, wake);
        poll_what_is_due(self);
    }
    self->now = until;
}

static const char *take(harness_t *self, buffer_t *lines) {
    const char *taken = arena_string(&self->arena, buffer_text(lines));
    lines->size = 0;
    return taken;
}

const char *harness_take(harness_t *self) {
    return take(self, &self->rows);
}

const char *harness_take_rejects(harness_t *self) {
    return take(self, &self->rejects);
}

int64_t harness_vital(const harness_t *self, const plan_node_t *node, vital_t vital) {
    return board_read_node(self->solo->host.board, node, vital);
}
