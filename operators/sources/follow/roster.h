// The tails of one source, kept in step with the disk.
//
// Events say only when to look. A review then compares a fresh survey with the tails, in the same way at the first
// start, after a stop, after an event and after events were lost:
//   1. A tail stays with its inode if the text that it read is still there.
//   2. One that has lost its text looks for it under a rotated name, in a copy or a compressed file.
//   3. A file that no tail claims gets a new one, if the path matches it or if it is a generation of a followed log
//   that
//      came and went since the last review. A copy of a file that is being read waits until it is needed for step 2.
#pragma once

#include "operators/sources/follow/tail.h"
#include "runtime/log.h"

enum { ROSTER_FILE_LIMIT = 4096, ROSTER_OPEN_LIMIT = 256, ROSTER_GONE_LIMIT = 1024 };

typedef struct {
    source_t *source;
    const char *path;
    bool starts_at_end;
    watcher_t watcher;

    tail_t **tails; // Each family together, from the oldest generation to the newest; then those that are gone.
    size_t count, capacity;
    size_t present; // Those that are not gone.
    size_t open_count;

    int64_t reviewed_at; // Every file that is older has been seen. TIME_MIN before the first review of the first run.
    bool has_reviewed;   // In this run.
    int unsettled;       // Reviews in a row during which names changed.
    int64_t review_at;   // TIME_MIN while the tails may be out of date; otherwise a retry, or TIME_NEVER.
    log_limit_t gaps, troubles;
} roster_t;

// roster.c

bool roster_init(roster_t *self, source_t *source, const char *path, unpacker_t *restored, tocsin_error_t *err);
void roster_free(roster_t *self);
void roster_save(roster_t *self, buffer_t *out);
void roster_add(roster_t *self, tail_t *tail);
// Opens it, closing another if need be. If it cannot, it sees to it that the tail is reviewed.
bool roster_open(roster_t *self, tail_t *tail);
void roster_close(roster_t *self, tail_t *tail);
void roster_join(roster_t *self, tail_t *tail);
// Flushes and closes it. Unless the path matches it, it is then gone.
void roster_finish(roster_t *self, tail_t *tail);
// Puts the tails in order, watches them, and forgets the oldest that are gone.
void roster_arrange(roster_t *self);
// Something cannot be read or watched. It is logged, shown in `_health`, and tried again shortly.
PRINTF_LIKE(2) void roster_report_trouble(roster_t *self, const char *format, ...);
void roster_report_gap(roster_t *self, const tail_t *tail, const char *cause);

// review.c

// No tail may hold a whole record.
void roster_review(roster_t *self);
