#include "tests/operators/over/bench.h"

#include "runtime/memory.h"

#include <criterion/criterion.h>
#include <stdlib.h>

over_bench_t *over_bench_new(bool restarts_always) {
    static const int host = COLUMN_HOST;
    over_bench_t *self = memory_zalloc(1, sizeof *self);
    self->h = harness_new();
    self->h->restarts_always = restarts_always;
    self->input = harness_input(self->h, "ts TIMESTAMP, host STRING, n BIGINT, x DOUBLE, s STRING, ok BOOLEAN");
    self->spec = (over_spec_t){.keys = {&host, 1}, .time = COLUMN_TS, .calls = self->calls, .ttl = TIME_NEVER};
    return self;
}

void over_bench_destroy(over_bench_t **self_p) {
    harness_destroy(&(*self_p)->h);
    free(*self_p);
    *self_p = NULL;
}

static void add_call(over_bench_t *self, over_call_t call) {
    cr_assert_lt(self->spec.call_count, COUNT_OF(self->calls));
    self->calls[self->spec.call_count++] = call;
}

void over_bench_aggregate(over_bench_t *self, const char *call, frame_t frame) {
    arena_t *arena = &self->h->arena;
    const schema_t *schema = self->input->schema;
    int *column = ARENA_NEW(arena, int, 1);
    *column = type_find_field(schema, (text_t){strchr(call, ')') - 1, 1});
    const expr_t *argument = *column < 0 ? NULL : expr_column(arena, *column, schema->fields[*column].type, "v");
    const aggregate_syntax_t syntax = {.name = arena_string(arena, (text_t){call, strcspn(call, "(")}),
                                       .args = &argument,
                                       .arg_count = argument != NULL,
                                       .distinct = strstr(call, "DISTINCT") != NULL};
    expr_error_t err;
    const aggregate_t *aggregate = aggregate_bind(arena, &syntax, &err);
    cr_assert_not_null(aggregate, "%s", err.message);
    add_call(self, (over_call_t){.kind = OVER_AGGREGATE,
                                 .call = {aggregate, column, strstr(call, "FILTER") ? COLUMN_OK : -1, call},
                                 .frame = frame});
}

void over_bench_lag(over_bench_t *self, int column, int64_t offset, int fallback, bool ignore_nulls) {
    add_call(self,
             (over_call_t){.kind = OVER_LAG, .call.text = "lag", .lag = {column, fallback, offset, ignore_nulls}});
}

void over_bench_row_number(over_bench_t *self) {
    add_call(self, (over_call_t){.kind = OVER_ROW_NUMBER, .call.text = "row_number()"});
}

void over_bench_start(over_bench_t *self) {
    size_t width = COLUMN_COUNT + self->spec.call_count;
    field_t *fields = ARENA_NEW(&self->h->arena, field_t, width);
    memcpy(fields, self->input->schema->fields, COLUMN_COUNT * sizeof *fields);
    for (size_t i = 0; i < self->spec.call_count; i++) {
        const over_call_t *call = &self->calls[i];
        const type_t *type = call->kind == OVER_LAG ? fields[call->lag.column].type : &type_int;
        fields[COLUMN_COUNT + i] = (field_t){
            .name = call->call.text, .type = call->call.aggregate ? aggregate_type(call->call.aggregate) : type};
    }
    self->spec.schema = type_struct(&self->h->arena, fields, width);
    self->node = over_plan(self->h->plan, "q", self->input, &self->spec);
    harness_start(self->h, self->node);
}

const char *over_bench_answers(over_bench_t *self) {
    const char *row = harness_take(self->h);
    for (size_t i = 0; *row && i < COLUMN_COUNT; i++)
        row = strchr(row, '|') + 2;
    return arena_string(&self->h->arena, (text_t){row, strcspn(row, "\n")});
}

void over_bench_expect(over_bench_t *self, const char *cells, const char *answers) {
    harness_push(self->h, self->input, arena_printf(&self->h->arena, "%s | null | null | null | null", cells));
    const char *got = over_bench_answers(self);
    cr_assert_str_eq(got, answers, "%s gave %s, not %s", cells, got, answers);
}

void over_bench_advance(over_bench_t *self, int64_t watermark) {
    harness_advance(self->h, self->input, watermark);
}
