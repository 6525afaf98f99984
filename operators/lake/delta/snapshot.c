#include "operators/lake/delta/snapshot.h"

#include "runtime/memory.h"

#include <search.h>
#include <stdlib.h>

static int by_name(const void *left, const void *right) {
    return strcmp(((const delta_item_t *)left)->name, ((const delta_item_t *)right)->name);
}

const delta_item_t *delta_set_find(const delta_set_t *self, const char *name) {
    delta_item_t **found = tfind(&(delta_item_t){.name = name}, &self->tree, by_name);
    return found ? *found : NULL;
}

static void set_remove(delta_set_t *self, const char *name) {
    const delta_item_t *item = delta_set_find(self, name);
    if (item) {
        tdelete(item, &self->tree, by_name);
        free((void *)item);
        self->count--;
    }
}

static const char *keep(char **space_p, text_t text) {
    char *copy = *space_p;
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    *space_p += text.size + 1;
    return copy;
}

static void set_put(delta_set_t *self, delta_item_t item) {
    text_t name = text_of(item.name), uri = text_of(item.uri ? item.uri : "");
    delta_item_t *copy = memory_alloc(sizeof item + name.size + uri.size + item.partitions.size + item.line.size + 4);
    char *space = (char *)(copy + 1);
    *copy = item;
    copy->name = keep(&space, name);
    copy->uri = keep(&space, uri);
    copy->partitions.data = keep(&space, json_source(item.partitions));
    copy->line.data = keep(&space, item.line);
    set_remove(self, item.name);
    if (!tsearch(copy, &self->tree, by_name))
        abort();
    self->count++;
}

static void list_item(const void *node, VISIT visit, void *next_p) {
    const delta_item_t ***next = next_p;
    if (visit == postorder || visit == leaf)
        *(*next)++ = *(const delta_item_t *const *)node;
}

const delta_item_t **delta_set_list(const delta_set_t *self, arena_t *arena) {
    const delta_item_t **items = ARENA_NEW(arena, const delta_item_t *, self->count);
    const delta_item_t **next = items;
    twalk_r(self->tree, list_item, &next);
    return items;
}

void delta_snapshot_clear(delta_snapshot_t *self) {
    tdestroy(self->files.tree, free);
    tdestroy(self->tombstones.tree, free);
    tdestroy(self->transactions.tree, free);
    buffer_free(&self->protocol);
    buffer_free(&self->metadata);
    *self = (delta_snapshot_t){.is_whole = self->is_whole, .removed_since = self->removed_since};
}

delta_item_t delta_item_of(const delta_action_t *add, arena_t *arena) {
    json_t spelt = delta_member(add->body, "stats"), stats;
    bool has_stats = json_is_string(spelt) && json_parse(json_text(spelt, arena), &stats);
    int64_t rows = has_stats ? delta_integer(stats, "numRecords", -1) : -1;
    return (delta_item_t){
        .name = add->name,
        .number = add->number,
        .rows = rows < 0 ? -1 : rows,
        .has_deletion_vector = delta_member(add->body, "deletionVector").kind != JSON_ABSENT,
        .uri = arena_string(arena, json_source(delta_member(add->body, "path"))),
        .partitions = delta_member(add->body, "partitionValues"),
    };
}

void delta_snapshot_take(delta_snapshot_t *self, const delta_action_t *action) {
    text_t line = self->is_whole ? json_source(action->line) : TEXT("");
    delta_item_t item = {.name = action->name, .number = action->number, .line = line};
    if (action->kind == DELTA_PROTOCOL || action->kind == DELTA_METADATA) {
        buffer_t *latest = action->kind == DELTA_PROTOCOL ? &self->protocol : &self->metadata;
        latest->size = 0;
        buffer_append_text(latest, json_source(action->line));
    } else if (action->kind == DELTA_ADD) {
        arena_t arena = {0};
        set_remove(&self->tombstones, action->name);
        set_put(&self->files, self->is_whole ? item : delta_item_of(action, &arena));
        arena_free(&arena);
    } else if (action->kind == DELTA_TRANSACTION) {
        set_put(&self->transactions, item);
    } else if (action->kind == DELTA_REMOVE && self->is_whole && action->number >= self->removed_since &&
               !delta_set_find(&self->files, action->name)) {
        set_put(&self->tombstones, item);
    }
}

void delta_snapshot_apply(delta_snapshot_t *self, const delta_entry_t *entry) {
    // A commit's actions have no order, and one that both removes and adds a path leaves it live.
    for (size_t i = 0; i < entry->count; i++)
        if (entry->actions[i].kind == DELTA_REMOVE)
            set_remove(&self->files, entry->actions[i].name);
    for (size_t i = 0; i < entry->count; i++)
        delta_snapshot_take(self, &entry->actions[i]);
}
