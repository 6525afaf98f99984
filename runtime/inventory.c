#include "runtime/inventory.h"

#include "runtime/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct inventory {
    pthread_mutex_t lock;
    table_status_t *tables;
    size_t count;
};

inventory_t *inventory_new(void) {
    inventory_t *self = memory_zalloc(1, sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void inventory_destroy(inventory_t **self_p) {
    inventory_t *self = *self_p;
    if (!self)
        return;
    pthread_mutex_destroy(&self->lock);
    free(self->tables);
    free(self);
    *self_p = NULL;
}

void inventory_note_loaded(inventory_t *self, const void *reporter, const char *name, int64_t rows, int64_t now) {
    pthread_mutex_lock(&self->lock);
    size_t index = 0;
    while (index < self->count && strcmp(self->tables[index].name, name) != 0)
        index++;
    if (index == self->count) {
        self->tables = memory_resize(self->tables, ++self->count, sizeof *self->tables);
        self->tables[index] = (table_status_t){.name = name, .reporter = reporter};
    }
    table_status_t *table = &self->tables[index];
    if (table->reporter == reporter)
        *table = (table_status_t){name, reporter, rows, now, table->refused, .is_stale = false};
    pthread_mutex_unlock(&self->lock);
}

void inventory_note_refused(inventory_t *self, const void *reporter) {
    pthread_mutex_lock(&self->lock);
    for (size_t index = 0; index < self->count; index++) {
        if (self->tables[index].reporter == reporter) {
            self->tables[index].refused++;
            self->tables[index].is_stale = true;
        }
    }
    pthread_mutex_unlock(&self->lock);
}

bool inventory_read(inventory_t *self, size_t index, table_status_t *table) {
    pthread_mutex_lock(&self->lock);
    bool exists = index < self->count;
    if (exists)
        *table = self->tables[index];
    pthread_mutex_unlock(&self->lock);
    return exists;
}
