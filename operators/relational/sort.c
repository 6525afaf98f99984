// ORDER BY and LIMIT. The rows are kept in memory alone: a table passes whole between two markers, and the only
// other input that is sorted is one that is read to its end with no checkpoint.
#include "operators/relational/order.h"

#include "runtime/context.h"
#include "runtime/memory.h"

#include <stdlib.h>

enum { SPARE_ROWS = 1024 };

typedef struct {
    const sort_key_t *keys;
    size_t key_count;
    int64_t limit;
} sort_config_t;

typedef struct {
    record_t record;
    int64_t place;
} kept_t;

typedef struct {
    const sort_config_t *config;
    const schema_t *schema;
    context_t *ctx;
    kept_t *rows;
    size_t count, capacity;
    int64_t seen; // Rows of this table.
} sort_t;

static int compare_rows(const void *left_row, const void *right_row, void *object) {
    const sort_t *self = object;
    const kept_t *left = left_row;
    const kept_t *right = right_row;
    for (size_t i = 0; i < self->config->key_count; i++) {
        sort_key_t key = self->config->keys[i];
        value_t first = left->record.values[key.column];
        value_t second = right->record.values[key.column];
        int order = value_compare(self->schema->fields[key.column].type, first, second);
        bool is_reversed = first.null || second.null ? !key.nulls_first : key.descending;
        if (order)
            return is_reversed ? -order : order;
    }
    return left->place < right->place ? -1 : 1;
}

static void keep_first(sort_t *self, size_t count) {
    while (self->count > count)
        free((void *)self->rows[--self->count].record.values);
}

static void sort_and_cut(sort_t *self) {
    if (self->count)
        qsort_r(self->rows, self->count, sizeof *self->rows, compare_rows, self);
    if (self->config->limit >= 0)
        keep_first(self, (size_t)self->config->limit);
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    sort_t *self = object;
    int64_t limit = self->config->limit;
    if (self->config->key_count == 0) {
        if (limit < 0 || self->seen < limit) {
            self->seen++;
            context_emit(self->ctx, record);
        }
        return;
    }
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + SPARE_ROWS;
        self->rows = memory_resize(self->rows, self->capacity, sizeof *self->rows);
    }
    self->rows[self->count++] =
        (kept_t){{row_clone(self->schema, record->values), record->time, record->arrival}, self->seen++};
    if (limit >= 0 && self->count / 2 > (size_t)limit + SPARE_ROWS)
        sort_and_cut(self);
}

static void emit_table(void *object) {
    sort_t *self = object;
    sort_and_cut(self);
    for (size_t i = 0; i < self->count; i++)
        context_emit(self->ctx, &self->rows[i].record);
    keep_first(self, 0);
}

static void on_notice(void *object, const notice_t *notice) {
    sort_t *self = object;
    if (notice->kind == NOTICE_TABLE) {
        emit_table(self);
        self->seen = 0;
    }
}

static void snapshot(void *self, buffer_t *out) {
    pack_integer(out, ((sort_t *)self)->seen);
}

static void *open_sort(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    sort_t *self = memory_alloc(sizeof *self);
    unpacker_t in = {.rest = context_restored(ctx)};
    *self = (sort_t){.config = node->config, .schema = node->schema, .ctx = ctx, .seen = unpack_integer(&in)};
    return self;
}

static void close_sort(void *object) {
    sort_t *self = object;
    keep_first(self, 0);
    free(self->rows);
    free(self);
}

static const operator_t sort_operator = {.name = "sort",
                                         .traits = OPERATOR_KEYED | OPERATOR_MINDS_ORDER,
                                         .open = open_sort,
                                         .close = close_sort,
                                         .record = on_record,
                                         .notice = on_notice,
                                         .end = emit_table,
                                         .snapshot = snapshot};

plan_node_t *sort_plan(plan_t *plan, const char *owner, const plan_node_t *input, const sort_key_t *keys,
                       size_t key_count, int64_t limit) {
    arena_t *arena = plan->arena;
    const sort_config_t config = {arena_copy(arena, keys, key_count * sizeof *keys), key_count, limit};
    plan_node_t *node = plan_add(plan, owner, &sort_operator, arena_copy(arena, &config, sizeof config), input->schema);
    plan_connect(plan, node, input);
    const char *detail = "";
    for (size_t i = 0; i < key_count; i++)
        detail = arena_printf(arena, "%s%s%s%s", detail, i ? ", " : "ORDER BY ",
                              input->schema->fields[keys[i].column].name, keys[i].descending ? " DESC" : "");
    node->detail =
        limit < 0 ? detail : arena_printf(arena, "%s%sLIMIT %lld", detail, key_count ? " " : "", (long long)limit);
    if (key_count)
        node->bound = limit < 0 ? "the whole table" : "about twice the limit";
    return node;
}

int64_t sort_bare_limit(const plan_node_t *node) {
    const sort_config_t *config = node->config;
    return node->op == &sort_operator && config->key_count == 0 ? config->limit : -1;
}
