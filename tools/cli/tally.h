// A job's totals, for its progress line and its closing summary.
#pragma once

#include "actors/control/lineup.h"

typedef struct {
    int64_t elapsed;
    int64_t records;
    int64_t alerts;
    int64_t muted;
    int64_t dead_letters;
    int64_t dropped;
    int64_t evicted;
    int64_t bytes_read, bytes_left;
} tally_t;

tally_t tally_read(const board_t *board, int64_t elapsed);
tally_t tally_read_member(lineup_t *lineup, int64_t elapsed);
// "ssh-guard: 2,000 records in 4.4 ms (454,545/s), 11 alerts raised, 0 dead letters", with no newline.
void tally_write(const tally_t *self, const char *job, buffer_t *out);
void tally_write_json(const tally_t *self, const char *job, buffer_t *out);
