// UNION ALL. The runtime merges the inputs' watermarks, so there is nothing to do but pass rows on.
#include "operators/relational/select.h"

#include "runtime/context.h"

static void *open_union(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)node, (void)err;
    return ctx;
}

static void close_union(void *ctx) {
    (void)ctx;
}

static void on_record(void *ctx, size_t port, const record_t *record) {
    (void)port;
    context_emit(ctx, record);
}

static const operator_t union_operator = {
    .name = "union", .open = open_union, .close = close_union, .record = on_record};

plan_node_t *union_plan(plan_t *plan, const char *owner, const plan_node_t *const *inputs, size_t count,
                        const schema_t *schema) {
    plan_node_t *node = plan_add(plan, owner, &union_operator, NULL, schema);
    for (size_t i = 0; i < count; i++)
        plan_connect(plan, node, inputs[i]);
    node->detail = arena_printf(plan->arena, "all rows of %zu inputs", count);
    return node;
}
