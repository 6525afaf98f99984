#include "tests/operators/groups/grouping.h"

#include <criterion/criterion.h>

enum { MOST_CALLS = 8 };

grouping_t grouping_start(group_spec_t spec, const char *const *names, bool restarts_always) {
    static const int key_column = 1;
    static const int value_column = 2;
    harness_t *h = harness_new();
    const plan_node_t *in = harness_input(h, "ts TIMESTAMP, k STRING, v BIGINT");
    const expr_t *value = expr_column(&h->arena, value_column, &type_bigint, "v");
    aggregate_call_t calls[MOST_CALLS];
    field_t fields[MOST_CALLS + 2];
    size_t width = 0;
    if (spec.keys.count)
        fields[width++] = in->schema->fields[key_column];
    if (spec.window.kind != WINDOW_NONE)
        fields[width++] = (field_t){.name = "window", .type = &window_type};
    for (; *names; names++) {
        expr_error_t err;
        const aggregate_t *aggregate =
            aggregate_bind(&h->arena, &(aggregate_syntax_t){.name = *names, .args = &value, .arg_count = 1}, &err);
        cr_assert_not_null(aggregate, "%s", err.message);
        calls[spec.call_count++] =
            (aggregate_call_t){aggregate, &value_column, -1, arena_printf(&h->arena, "%s(v)", *names)};
        fields[width++] = (field_t){.name = *names, .type = aggregate_type(aggregate)};
    }
    spec.keys.indexes = &key_column;
    spec.calls = calls;
    spec.ttl = spec.ttl ? spec.ttl : TIME_NEVER;
    spec.schema = type_struct(&h->arena, fields, width);
    const plan_node_t *node = group_plan(h->plan, "q", in, &spec);
    h->restarts_always = restarts_always;
    harness_start(h, node);
    return (grouping_t){h, in, node};
}

void grouping_end(const grouping_t *self, int64_t last_time) {
    harness_notify(self->h, self->in, (notice_t){.kind = NOTICE_END, .time = last_time});
}
