#include "operators/kafka/table/rows.h"

#include "runtime/memory.h"

#include <search.h>
#include <stdlib.h>

// A node of the tree, and the allocator's headers.
enum { OVERHEAD_PER_ROW = 48 };

static int compare_keys(const void *left, const void *right) {
    return text_compare(((const mirror_row_t *)left)->key, ((const mirror_row_t *)right)->key);
}

static void release(void *object) {
    mirror_row_t *row = object;
    if (--row->holders == 0)
        free(row);
}

static mirror_row_t **find(const rows_t *self, text_t key) {
    return (mirror_row_t **)tfind(&(mirror_row_t){.key = key}, &self->tree, compare_keys);
}

bool rows_put(rows_t *self, text_t key, const schema_t *schema, const value_t *values, const partition_t *partition,
              size_t limit) {
    value_t whole = value_items(values, schema->field_count);
    size_t size = sizeof(mirror_row_t) + value_borrowed_size(schema, whole) + key.size;
    mirror_row_t **slot = find(self, key);
    size_t bytes = self->bytes + size + OVERHEAD_PER_ROW - (slot ? (*slot)->size : 0);
    if (bytes > limit)
        return false;
    mirror_row_t *row = memory_alloc(size);
    char *space = (char *)(row + 1);
    *row = (mirror_row_t){.holders = 1, .size = size + OVERHEAD_PER_ROW, .partition = partition};
    row->generation = partition->generation;
    row->values = value_copy_into(schema, whole, &space);
    row->key = (text_t){memcpy(space, key.data, key.size), key.size};
    if (slot) {
        release(*slot);
        *slot = row;
    } else if (tsearch(row, &self->tree, compare_keys)) {
        self->count++;
    } else {
        free(row);
        return false;
    }
    self->bytes = bytes;
    return true;
}

bool rows_remove(rows_t *self, text_t key) {
    mirror_row_t **slot = find(self, key);
    if (!slot)
        return false;
    mirror_row_t *row = *slot;
    tdelete(row, &self->tree, compare_keys);
    self->count--;
    self->bytes -= row->size;
    release(row);
    return true;
}

bool rows_sweep(rows_t *self) {
    mirror_view_t view = rows_view(self);
    bool has_swept = false;
    for (size_t i = 0; i < view.count; i++)
        if (view.rows[i]->generation != view.rows[i]->partition->generation || view.rows[i]->partition->is_gone)
            has_swept |= rows_remove(self, view.rows[i]->key);
    mirror_view_free(&view);
    return has_swept;
}

static void add_to_view(const void *node, VISIT visit, void *object) {
    mirror_view_t *view = object;
    if (visit == postorder || visit == leaf) {
        mirror_row_t *row = *(mirror_row_t *const *)node;
        row->holders++;
        view->rows[view->count++] = row;
    }
}

mirror_view_t rows_view(const rows_t *self) {
    mirror_view_t view = {.rows = memory_zalloc(self->count + 1, sizeof(mirror_row_t *))};
    twalk_r(self->tree, add_to_view, &view);
    return view;
}

void rows_free(rows_t *self) {
    tdestroy(self->tree, release);
    *self = (rows_t){0};
}

const value_t *mirror_view_row(const mirror_view_t *view, size_t index) {
    return view->rows[index]->values.items;
}

void mirror_view_free(mirror_view_t *view) {
    for (size_t i = 0; i < view->count; i++)
        release(view->rows[i]);
    free(view->rows);
    *view = (mirror_view_t){0};
}
