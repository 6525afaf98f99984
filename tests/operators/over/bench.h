// An OVER node by `host` on the harness, whose rows are "ts | host | n | x | s | ok".
#pragma once

#include "operators/over/over.h"
#include "tests/support/harness.h"

enum { COLUMN_TS, COLUMN_HOST, COLUMN_N, COLUMN_X, COLUMN_S, COLUMN_OK, COLUMN_COUNT };

#define ROWS(from, to) ((frame_t){.start = (from), .end = (to)})
#define RANGE(from, to) ((frame_t){.is_range = true, .start = (from), .end = (to)})

typedef struct {
    harness_t *h;
    const plan_node_t *input, *node;
    over_spec_t spec;
    over_call_t calls[32];
} over_bench_t;

over_bench_t *over_bench_new(bool restarts_always);
void over_bench_destroy(over_bench_t **self_p);
// `call` is like "count(*)", "sum(n)" or "count(DISTINCT s) FILTER", which filters by `ok`.
void over_bench_aggregate(over_bench_t *self, const char *call, frame_t frame);
void over_bench_lag(over_bench_t *self, int column, int64_t offset, int fallback, bool ignore_nulls);
void over_bench_row_number(over_bench_t *self);
void over_bench_start(over_bench_t *self);
// The calls' columns of the row that has just come out, or "" if none has.
const char *over_bench_answers(over_bench_t *self);
// Pushes a row and checks its answers. Cells that are left out are NULL.
void over_bench_expect(over_bench_t *self, const char *cells, const char *answers);
void over_bench_advance(over_bench_t *self, int64_t watermark);
