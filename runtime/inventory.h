// How each of a job's tables is doing. Tables are no nodes of its plan: every operator that needs one loads it for
// itself, and the first to do so reports here. Any thread may call these.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct inventory inventory_t;

typedef struct {
    const char *name; // It lives as long as the plan.
    const void *reporter;
    int64_t rows;      // In the version that is in use.
    int64_t loaded_at; // Likewise.
    int64_t refused;   // Versions.
    bool is_stale;     // The newest version was refused.
} table_status_t;

inventory_t *inventory_new(void);
void inventory_destroy(inventory_t **self_p);
void inventory_note_loaded(inventory_t *self, const void *reporter, const char *name, int64_t rows, int64_t now);
// The reporter has kept the old version of all its tables.
void inventory_note_refused(inventory_t *self, const void *reporter);
// False past the last.
bool inventory_read(inventory_t *self, size_t index, table_status_t *table);
