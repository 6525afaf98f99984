// The thread that publishes a sink's segments, in order, and tries again for as long as it fails.
#pragma once

#include "operators/lake/sink/segment.h"

typedef struct shelf_thread shelf_thread_t;

// Its arguments outlive it. `spool` may be NULL.
shelf_thread_t *shelf_thread_new(const char *node, const lake_target_t *target, bool replaces, const char *spool,
                                 tocsin_error_t *err);
// Interrupts the work under way, and closes the segments that are left. Returns how many rows they hold.
int64_t shelf_thread_destroy(shelf_thread_t **self_p);

// Takes the segment's descriptor.
void shelf_thread_give(shelf_thread_t *self, segment_t segment);
// Until it has none, or fails, or that long has passed.
void shelf_thread_wait(shelf_thread_t *self, int64_t patience);

typedef struct {
    size_t finished;        // Segments, since it was last asked.
    tocsin_error_t failure; // Of the last attempt, or TOCSIN_OK.
} shelf_news_t;

// Readable when there is news.
int shelf_thread_descriptor(const shelf_thread_t *self);
void shelf_thread_hear(shelf_thread_t *self, shelf_news_t *news);
